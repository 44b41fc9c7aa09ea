"""The local-global check (the paper's Table 5): one model for the best leaves, one for the rest."""

import numpy as np
import pandas as pd

from mosaics.engine.tree import moments as mom
from mosaics.engine.tree.fit import r_squared
from mosaics.engine.tree.groups import leading
from mosaics.engine.tree.grow import searches
from mosaics.engine.tree.tree import Tree

PERCENTS = (10, 20, 30, 40)
_POOLS = ["Global", *(f"{side} {p}%" for p in PERCENTS for side in ("High", "Non-High"))]


def local_global(ranked: list[Tree], fitted: list[Tree]) -> pd.DataFrame:
    """Leaves are ranked by the first trees, and pools are fitted with the model of the second.

    In sample is the first window; out of sample adds up every window's forecasts.
    """
    sums = np.array([_pool_sums(*pair) for pair in zip(ranked, fitted, strict=True)])
    table = pd.DataFrame({"pool": _POOLS})
    for suffix, (n, squares, errors) in (("", sums[0, 0]), ("_oos", sums[:, 1].sum(axis=0))):
        table[f"share{suffix}"] = n / (n[0] or np.nan)
        table[f"r2{suffix}"] = r_squared(errors, squares)
    return table


def _pool_sums(ranked: Tree, fitted: Tree) -> np.ndarray:
    """(training or test, rows or Σr² or Σ(r − r̂)², pools), added over the tree's regimes."""
    sums = np.zeros((2, 3, len(_POOLS)))
    tables = (table for _, table in ranked.nodes.groupby("regime"))
    for (search, nodes), table in zip(searches(fitted), tables, strict=True):
        leaf = table["leaf"].to_numpy()
        values, n = (table[name].to_numpy()[leaf] for name in (ranked.settings.measure, "n"))
        members = [np.ones(len(n), bool)]
        for percent in PERCENTS:
            best = leading(np.argsort(-values, kind="stable"), n, percent) & (len(n) > 1)
            members += [best, ~best]
        used = np.any(members, axis=1)
        moments = np.einsum("pl,hlwk->hpwk", np.array(members)[used], search.own(nodes)[:, leaf])
        found, _ = search.model.measure(moments[:-1], moments[-1], search.sample.centres)
        for part, own, suffix in ((0, moments[:-1].sum(axis=0), ""), (1, moments[-1], "_oos")):
            squares = mom.sum_of_squares(own)
            errors = np.nan_to_num((1 - found[f"r2{suffix}"]) * squares)
            sums[part][:, used] += [mom.count(own), squares, errors]
    return sums
