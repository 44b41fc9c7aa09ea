"""Whether the leaves really differ: the out-of-sample R² or rank IC of High less that of Low.

Each table has a row for the global model's forecasts and one for the leaves', with a 95% interval.
The first is the test, since the leaves' forecasts also differ by their estimation noise. It is
empty without a year of months.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mosaics.engine.data.panel import Panel
from mosaics.engine.evaluate.inference import FEWEST_MONTHS, block_bootstrap
from mosaics.engine.evaluate.leaves import mean_over_months
from mosaics.engine.evaluate.rank_ic import monthly_ic
from mosaics.engine.tree.fit import r_squared
from mosaics.engine.tree.groups import GROUPS
from mosaics.engine.tree.route import Routed
from mosaics.engine.tree.tree import Tree

_DRAWS = 999
_ENDS = ("High", "Low")


def tree_spread(tree: Tree, by_ic: bool = False) -> pd.DataFrame:
    """In the tree's own measure, unless `by_ic`."""
    tested = (tree.timeline["sample"] == "test").to_numpy()
    if by_ic or tree.settings.criterion == "ic":
        return ic_spread(
            tree.panel, tree.routed, tree.nodes, tree.months[tested], bool(tree.settings.signal)
        )
    monthly = tree.statistics.monthly.merge(tree.nodes[["regime", "node", "group"]])
    losses = monthly[monthly["month"].isin(tree.timeline["month"][tested])]
    return r2_spread(losses, bool(tree.settings.signal))


def r2_spread(losses: pd.DataFrame, signal: bool) -> pd.DataFrame:
    """`losses` has sums of squares by month and group. A signal has only the first row."""
    test = np.unique(losses["month"].array.asi8)
    keys = [losses["group"], losses["month"].array.asi8]
    totals = losses.groupby(keys)[["squares", "errors", "errors_global"]].sum()
    totals = totals.reindex(pd.MultiIndex.from_product([_ENDS, test]), fill_value=0)

    def r2(forecast: str, group: str, picks: np.ndarray) -> np.ndarray:
        names = "errors_global" if forecast == "global" else "errors", "squares"
        return r_squared(*(totals[name][group].to_numpy()[picks].sum(axis=1) for name in names))

    return _high_less_low(len(test), r2, signal)


def ic_spread(
    panel: Panel, routed: Routed, nodes: pd.DataFrame, test: np.ndarray, signal: bool
) -> pd.DataFrame:
    """Of the mean over the test months of the rank IC within each group."""
    tested = panel.per_row(np.isin(np.arange(len(panel.months)), test))
    group = np.where(tested, routed.groups(nodes), np.int32(-1))
    forecasts = {"global": routed.forecast_global} | ({} if signal else {"leaves": routed.forecast})
    ics = {
        name: monthly_ic(panel, values, group, np.arange(len(GROUPS))[None])[test, 0]
        for name, values in forecasts.items()
    }

    def ic(forecast: str, group: str, picks: np.ndarray) -> np.ndarray:
        return mean_over_months(ics[forecast][picks.T, GROUPS.index(group)])

    return _high_less_low(len(test), ic, signal)


def _high_less_low(
    months: int, value: Callable[[str, str, np.ndarray], np.ndarray], signal: bool
) -> pd.DataFrame:
    """`value(forecast, group, picks)` gives one number for each row of picked months."""
    rows = []
    if months >= FEWEST_MONTHS:
        draws = block_bootstrap(months, _DRAWS, np.random.default_rng(0))
        picks = np.r_[[np.arange(months)], draws]
        for forecast in ("global", "leaves")[: 2 - signal]:
            high, low = (value(forecast, group, picks) for group in _ENDS)
            if not np.isnan(gaps := high - low)[0]:
                interval = np.nanquantile(gaps[1:], [0.025, 0.975])
                rows.append((forecast, high[0], low[0], gaps[0], *interval))
    return pd.DataFrame(rows, columns=["forecast", "high", "low", "gap", "lower", "upper"])
