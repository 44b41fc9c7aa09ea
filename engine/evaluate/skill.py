"""Where a tree's forecasts, or the user's signal, order the returns, and for how long."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from mosaics.engine.data.panel import Panel
from mosaics.engine.evaluate.books import buckets, cell_ranks, order_by_month
from mosaics.engine.evaluate.inference import mean_test
from mosaics.engine.evaluate.leaves import SAMPLES, mean_over_months
from mosaics.engine.evaluate.rank_ic import monthly_ic
from mosaics.engine.evaluate.spread import tree_spread
from mosaics.engine.tree.groups import GROUPS
from mosaics.engine.tree.tree import Tree
from mosaics.engine.work import report

HORIZONS = range(1, 13)
_QUANTILES = 5


@dataclass(frozen=True, eq=False)
class Skill:
    """Each table covers every regime's stocks together (All), its groups and its leaves."""

    tree: Tree

    @cached_property
    def table(self) -> pd.DataFrame:
        """The mean monthly rank IC and top less bottom quintile, with Newey-West t-statistics."""
        columns: dict[str, Any] = {}
        for sample, suffix in SAMPLES.items():
            for name, monthly in (("ic", self._next_month), ("spread", self._spreads)):
                own = monthly[self._during(sample)]
                columns[name + suffix] = mean_over_months(own)
                columns[f"{name}_t{suffix}"] = [mean_test(v[~np.isnan(v)]).t for v in own.T]
        return self._parts.drop(columns=["grouping", "cell"]).assign(**columns)

    @cached_property
    def decay(self) -> pd.DataFrame:
        """The rank IC with the return of each later month. Horizon 1 is the month forecast."""
        panel, tables = self.tree.panel, []
        month, end = panel.months[self.tree.months], self.tree.training_window[1].ordinal
        for horizon, ret in zip(HORIZONS, _later_returns(panel), strict=False):
            report("Measuring the decay", horizon / len(HORIZONS))
            ics = self._next_month if horizon == 1 else self._ics(ret)
            chosen = self._during("train") & (month + horizon - 1 <= end), self._during("test")
            means = {
                f"ic{s}": mean_over_months(ics[own])
                for s, own in zip(SAMPLES.values(), chosen, strict=True)
            }
            tables.append(self._parts[["regime", "node", "group"]].assign(horizon=horizon, **means))
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    @cached_property
    def spread(self) -> pd.DataFrame:
        """High's out-of-sample rank IC less Low's, with its interval."""
        return tree_spread(self.tree, by_ic=True)

    @cached_property
    def _groupings(self) -> np.ndarray:
        """Each node's cell when all are together, by group and by leaf."""
        nodes = self.tree.nodes
        group = pd.Index(GROUPS).get_indexer(nodes["group"]).clip(min=0)
        within = nodes["leaf"].groupby(nodes["regime"]).cumsum().to_numpy() - 1
        return np.array([0 * group, group, within.clip(min=0)])

    @cached_property
    def _parts(self) -> pd.DataFrame:
        tree, parts = self.tree, []
        leaves = tree.nodes[tree.nodes["leaf"]].sort_values(
            tree.settings.measure, ascending=False, kind="stable"
        )
        for regime, own in leaves.groupby("regime"):
            parts.append((regime, None, "All", tree.regimes["rule"][regime - 1], 0, 0))
            groups = [
                (i, g) for i, g in enumerate(GROUPS) if len(own) > 1 and g in set(own["group"])
            ]
            parts += [(regime, None, group, "", 1, cell) for cell, group in groups]
            parts += [
                (regime, leaf.node, leaf.group, leaf.rule, 2, self._groupings[2, leaf.Index])
                for leaf in own.itertuples()
            ]
        columns = ["regime", "node", "group", "rule", "grouping", "cell"]
        return pd.DataFrame(parts, columns=columns).astype({"node": "Int64"})

    def _during(self, sample: str) -> np.ndarray:
        return (self.tree.timeline["sample"] == sample).to_numpy()

    def _by_part(self, values: np.ndarray) -> np.ndarray:
        """From (months of the panel, groupings, cells) to (months of the timeline, parts)."""
        parts, regimes = self._parts, self.tree.timeline["regime"].to_numpy()
        own = values[self.tree.months][:, parts["grouping"], parts["cell"]]
        return np.where(regimes[:, None] == parts["regime"].to_numpy(), own, np.nan)

    @cached_property
    def _next_month(self) -> np.ndarray:
        return self._ics(None)

    def _ics(self, ret: np.ndarray | None) -> np.ndarray:
        routed = self.tree.routed
        return self._by_part(
            monthly_ic(self.tree.panel, routed.forecast, routed.leaf, self._groupings, ret)
        )

    @cached_property
    def _spreads(self) -> np.ndarray:
        """Equally weighted. A row without a return is held, and earns nothing."""
        panel, routed = self.tree.panel, self.tree.routed
        rows, cells = np.flatnonzero(routed.leaf >= 0), self._groupings.max() + 1
        forecast, earned = routed.forecast[rows], np.nan_to_num(panel.ret[rows])
        order, spreads = order_by_month(panel, rows, forecast), []
        shape = len(panel.months), cells, _QUANTILES
        for grouping in self._groupings:
            cell = grouping[routed.leaf[rows]].astype(np.int32)
            bucket = buckets(cell_ranks(panel, rows, cell, forecast, order), _QUANTILES)
            where = np.ravel_multi_index((panel.positions[rows], cell, bucket), shape)
            totals, counts = (np.bincount(where, w, np.prod(shape)) for w in (earned, None))
            means = (totals / np.where(counts > 0, counts, np.nan)).reshape(shape)
            spreads.append(means[..., -1] - means[..., 0])
        return self._by_part(np.stack(spreads, axis=1))


def _later_returns(panel: Panel) -> Iterator[np.ndarray]:
    """Each row's return, then its asset's return one calendar month later, two months later…"""
    by_asset = np.argsort(panel.asset, kind="stable")
    when = panel.asset[by_asset].astype(np.int64) * 2**20 + panel.month[by_asset]
    earned, at = panel.ret[by_asset].astype(np.float32), np.arange(len(panel))
    for later in count():
        ret = np.empty(len(panel), np.float32)
        ret[by_asset] = np.where(when[at] == when + later, earned[at], np.nan)
        yield ret
        at += (when[at] <= when + later) & (at + 1 < len(at))
