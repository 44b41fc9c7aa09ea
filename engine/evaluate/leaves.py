"""What takes a pass over a tree's rows: leaf portfolios, rank ICs, groups and transitions."""

from functools import cached_property

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.outcomes import EARNED, TARGET
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.sample import large_caps, outcomes_of
from mosaics.engine.evaluate.rank_ic import monthly_ic
from mosaics.engine.jit import kernel
from mosaics.engine.settings import Settings
from mosaics.engine.tree.fit import r_squared
from mosaics.engine.tree.groups import GROUPS
from mosaics.engine.tree.route import Routed
from mosaics.engine.tree.sharpe import sharpe_ratio
from mosaics.engine.tree.tree import Tree
from mosaics.engine.work import chunks, in_parallel, report

SAMPLES = {"train": "", "test": "_oos"}  # and the suffix of their columns
_SUMS = ("assets", "no_return", "ret", "cap", "cap_ret", "squares", "errors", "errors_global")


class LeafStatistics:
    """With `large_caps`, all but `transitions` cover only each month's largest 30% by cap."""

    def __init__(self, tree: Tree, large_caps: bool = False) -> None:
        self._tree, self._large_caps = tree, large_caps
        leaves = tree.nodes[tree.nodes["leaf"]]
        self._leaves = leaves.sort_values(
            ["regime", tree.settings.measure], ascending=[True, False], kind="stable"
        )
        self._months = tree.months
        self._in = {s: (tree.timeline["sample"] == name).to_numpy() for name, s in SAMPLES.items()}

    @cached_property
    def table(self) -> pd.DataFrame:
        """The paper's Table 1. A portfolio earns zero on a row with no return (`no_return`)."""
        sums, columns = self._sums, {}
        for suffix, chosen in self._in.items():
            columns[f"ic{suffix}"] = mean_over_months(self._ics[chosen, 0, : len(self._leaves)])
            for name, returns in portfolio_returns(sums).items():
                columns[f"avg_{name}{suffix}"] = mean_over_months(returns[chosen])
                columns[f"std_{name}{suffix}"] = pd.DataFrame(returns[chosen]).std().to_numpy()
                columns[f"sr_{name}{suffix}"] = sharpe_ratio(returns[chosen])
            columns[f"no_return{suffix}"] = sums["no_return"][chosen].sum(axis=0).astype(int)
            if self._large_caps:
                columns |= _fit({k: v[chosen].sum(axis=0) for k, v in sums.items()}, suffix)
        own = self._leaves.drop(columns=["depth", "split", "variable", "cut", "steer", "leaf"])
        if self._large_caps:
            own = own[["regime", "node", "rule", "group"]]
        return own.assign(**columns).reset_index(drop=True)

    @cached_property
    def group_fit(self) -> pd.DataFrame:
        """The R² of All, High, Medium and Low in each regime (the paper's Table 3)."""
        regimes, groups = (self._leaves[name].to_numpy() for name in ("regime", "group"))
        keys = [(regime, group) for regime in np.unique(regimes) for group in ("All", *GROUPS)]
        members = np.array([(regimes == r) & ((groups == g) | (g == "All")) for r, g in keys])
        table = pd.DataFrame(keys, columns=["regime", "group"]).assign(leaves=members.sum(axis=1))
        for suffix, chosen in self._in.items():
            sums = {
                name: members @ values[chosen].sum(axis=0) for name, values in self._sums.items()
            }
            table = table.assign(**_fit(sums, suffix))
        return table[table["leaves"] > 0].reset_index(drop=True)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """`group_fit`, with each group's rank IC."""
        table, regimes = self.group_fit, self._tree.timeline["regime"].to_numpy()
        ics = np.c_[self._ics[:, 2, 0], self._ics[:, 1, : len(GROUPS)]]
        ics = ics[:, [("All", *GROUPS).index(group) for group in table["group"]]]
        ics = np.where(regimes[:, None] == table["regime"].to_numpy(), ics, np.nan)
        return table.assign(
            **{f"ic{s}": mean_over_months(ics[chosen]) for s, chosen in self._in.items()}
        )

    @cached_property
    def monthly(self) -> pd.DataFrame:
        """Sums for each leaf in each month that it has assets. They add up to any node's."""
        t, k = np.nonzero(self._sums["assets"])
        keys = {name: self._leaves[name].to_numpy()[k] for name in ("regime", "node")}
        when = {"month": months.periods(self._tree.panel.months[self._months][t])}
        table = pd.DataFrame(when | keys | {name: v[t, k] for name, v in self._sums.items()})
        return table.astype({"assets": int, "no_return": int})

    @cached_property
    def transitions(self) -> pd.DataFrame:
        """The share of a leaf's assets in each leaf a month later, averaged over months.

        It counts assets present in both months, and pairs of months in the same regime.
        """
        panel, count = self._tree.panel, len(self._leaves)
        regimes = np.zeros(len(panel.months), np.int64)
        regimes[self._months] = self._tree.timeline["regime"]
        linked = np.r_[False, (np.diff(panel.months) == 1) & (np.diff(regimes) == 0)] & (
            regimes > 0
        )
        total = np.zeros((count, count))
        _add_transitions(
            panel.starts, panel.asset.copy(), len(panel.assets), self._place, linked, total
        )
        source, target = np.nonzero(total)
        regime, node = (self._leaves[name].to_numpy() for name in ("regime", "node"))
        share = total[source, target] / total.sum(axis=1)[source]
        return pd.DataFrame(
            {"regime": regime[source], "node": node[source], "to": node[target], "share": share}
        )

    @cached_property
    def _place(self) -> np.ndarray:
        """Each row's leaf, as a position in `table`; −1 if its month is left out."""
        report("Measuring the leaves", 0)
        places = np.full(len(self._tree.nodes) + 1, -1, np.int32)
        places[self._leaves.index] = range(len(self._leaves))
        return places[self._tree.routed.leaf]

    @cached_property
    def _counted(self) -> np.ndarray:
        """As `_place`, with the rows that do not count in one more leaf of their own."""
        if not self._large_caps:
            return self._place
        small = ~large_caps(self._tree.panel) & (self._place >= 0)
        return np.where(small, np.int32(len(self._leaves)), self._place)

    @cached_property
    def _sums(self) -> dict[str, np.ndarray]:
        """Each (months of the timeline, leaves)."""
        tree, cells = self._tree, len(self._leaves) + 1
        sums = monthly_sums(tree.panel, tree.settings, self._counted, cells, tree.routed)
        return {name: values[self._months, :-1] for name, values in sums.items()}

    @cached_property
    def _ics(self) -> np.ndarray:
        """(months of the timeline, by leaf / by group / together, groups)."""
        count = len(self._leaves)
        by_group = [GROUPS.index(group) for group in self._leaves["group"]]
        groupings = np.array([range(count + 1), [*by_group, 3], [0] * count + [1]])
        forecast = self._tree.routed.forecast
        return monthly_ic(self._tree.panel, forecast, self._counted, groupings)[self._months]


def monthly_sums(
    panel: Panel, settings: Settings, cell: np.ndarray, cells: int, routed: Routed
) -> dict[str, np.ndarray]:
    """Each (months of the panel, cells). A month's rows are all in cells, or all at −1."""
    data = cell, outcomes_of(panel, settings), panel.sizes, *routed[1:]
    sums = np.zeros((len(panel.months), cells, len(_SUMS)))
    in_parallel(
        lambda run: _add_rows(panel.starts, *data, sums, run.start, run.stop),
        chunks(len(panel.months), 32),
    )
    if settings.signal and settings.criterion == "ic":  # its units need not be a return's
        sums[:, :, -2:] = np.nan
    return dict(zip(_SUMS, np.moveaxis(sums, 2, 0), strict=True))


def portfolio_returns(sums: "dict[str, np.ndarray] | pd.DataFrame") -> dict[str, np.ndarray]:
    """Equal- and value-weighted returns from monthly sums; NaN where nothing is held."""
    with np.errstate(invalid="ignore"):
        return {"ew": sums["ret"] / sums["assets"], "vw": sums["cap_ret"] / sums["cap"]}


def _fit(sums: dict[str, np.ndarray], suffix: str) -> dict[str, np.ndarray]:
    return {
        f"n{suffix}": (sums["assets"] - sums["no_return"]).astype(int),
        f"r2{suffix}": r_squared(sums["errors"], sums["squares"]),
        f"r2_global{suffix}": r_squared(sums["errors_global"], sums["squares"]),
    }


def mean_over_months(values: np.ndarray) -> np.ndarray:
    """Down each column, skipping NaN; NaN if nothing is left."""
    count = (~np.isnan(values)).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(count > 0, count, np.nan)


@kernel
def _add_rows(
    starts: np.ndarray,
    place: np.ndarray,
    outcomes: np.ndarray,
    cap: np.ndarray,
    forecast: np.ndarray,
    forecast_global: np.ndarray,
    sums: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """sums (months, leaves, `_SUMS`) for months first:stop."""
    for t in range(first, stop):
        for row in range(starts[t], starts[t + 1]):
            k = place[row]
            if k < 0:
                break
            target, earned = np.float64(outcomes[row, TARGET]), np.float64(outcomes[row, EARNED])
            size = np.float64(cap[row])
            sums[t, k, 0] += 1
            sums[t, k, 2] += earned
            sums[t, k, 3] += size
            sums[t, k, 4] += size * earned
            if target != target:
                sums[t, k, 1] += 1
            else:
                sums[t, k, 5] += target**2
                sums[t, k, 6] += (target - forecast[row]) ** 2
                sums[t, k, 7] += (target - forecast_global[row]) ** 2


@kernel
def _add_transitions(
    starts: np.ndarray,
    asset: np.ndarray,
    assets: int,
    place: np.ndarray,
    linked: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add each month's matrix, with rows that sum to one, where linked[t] joins t − 1 to t."""
    seen, was = np.zeros(assets, np.int64), np.zeros(assets, np.int64)
    for t in range(len(linked)):
        stayed = np.zeros(len(total))
        for row in range(starts[t], starts[t + 1] if linked[t] else 0):
            stayed[was[asset[row]]] += seen[asset[row]] == t
        for row in range(starts[t], starts[t + 1]):
            a = asset[row]
            if linked[t] and seen[a] == t:
                total[was[a], place[row]] += 1 / stayed[was[a]]
            seen[a], was[a] = t + 1, max(place[row], 0)
