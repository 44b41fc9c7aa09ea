"""Whether the leaves really differ: the out-of-sample R² of High less that of Low."""

import numpy as np
import pandas as pd

from mosaics.engine.evaluate.inference import FEWEST_MONTHS, block_bootstrap
from mosaics.engine.tree.fit import r_squared
from mosaics.engine.tree.tree import Tree

_DRAWS = 999


def tree_losses(tree: Tree) -> pd.DataFrame:
    """One tree's sums of squares, by leaf and test month, with each leaf's group."""
    monthly = tree.statistics.monthly.merge(tree.nodes[["regime", "node", "group"]])
    return monthly[monthly["month"].isin(tree.timeline["month"][tree.timeline["sample"] == "test"])]


def high_less_low(losses: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """For the global model's forecasts and the leaves', with a 95% interval.

    The first is the test, since the leaves' forecasts also differ by their estimation noise.
    Empty without a year of months.
    """
    test = np.unique(losses["month"].array.asi8)
    keys = [losses["group"], losses["month"].array.asi8]
    totals = losses.groupby(keys)[["squares", "errors", "errors_global"]].sum()
    rows = []
    if len(test) >= FEWEST_MONTHS and "High" in totals.index and "Low" in totals.index:
        sums = [
            totals.loc[group].reindex(test, fill_value=0).to_numpy() for group in ("High", "Low")
        ]
        draws = block_bootstrap(len(test), _DRAWS, np.random.default_rng(seed))
        picks = np.r_[[np.arange(len(test))], draws]
        high, low = (np.array([column[picks].sum(axis=1) for column in s.T]) for s in sums)
        for forecast, column in (("global", 2), ("leaves", 1)):
            r2 = r_squared(high[column], high[0]), r_squared(low[column], low[0])
            if not np.isnan(gaps := r2[0] - r2[1])[0]:
                interval = np.nanquantile(gaps[1:], [0.025, 0.975])
                rows.append((forecast, r2[0][0], r2[1][0], gaps[0], *interval))
    return pd.DataFrame(rows, columns=["forecast", "high", "low", "gap", "lower", "upper"])
