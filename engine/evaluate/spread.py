"""Whether the leaves really differ: the out-of-sample R² of High less that of Low."""

import numpy as np
import pandas as pd

from mosaics.engine.tree.fit import r_squared
from mosaics.engine.tree.tree import Tree

_DRAWS, _FEWEST_MONTHS = 999, 12


def high_less_low(tree: Tree, seed: int = 0) -> pd.DataFrame:
    """For the leaves' forecasts and the global model's, with a 95% interval.

    The interval is from a circular block bootstrap of the test months, in blocks of T^(1/3). The
    leaves' row also carries their estimation noise. Empty without a year of test months.
    """
    test = tree.timeline["month"][tree.timeline["sample"] == "test"]
    monthly = tree.statistics.monthly.merge(tree.nodes[["regime", "node", "group"]])
    totals = monthly.groupby(["group", "month"])[["squares", "errors", "errors_global"]].sum()
    rows = []
    if len(test) >= _FEWEST_MONTHS and "High" in totals.index:
        sums = [
            totals.loc[group].reindex(test, fill_value=0).to_numpy() for group in ("High", "Low")
        ]
        t, block = len(test), round(len(test) ** (1 / 3))
        starts = np.random.default_rng(seed).integers(t, size=(_DRAWS, -(-t // block), 1))
        picks = np.r_[[np.arange(t)], ((starts + np.arange(block)) % t).reshape(_DRAWS, -1)[:, :t]]
        high, low = (np.array([column[picks].sum(axis=1) for column in s.T]) for s in sums)
        for forecast, column in (("leaves", 1), ("global", 2)):
            r2 = r_squared(high[column], high[0]), r_squared(low[column], low[0])
            if not np.isnan(gaps := r2[0] - r2[1])[0]:
                interval = np.nanquantile(gaps[1:], [0.025, 0.975])
                rows.append((forecast, r2[0][0], r2[1][0], gaps[0], *interval))
    return pd.DataFrame(rows, columns=["forecast", "high", "low", "gap", "lower", "upper"])
