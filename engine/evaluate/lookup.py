"""One stock: its way through a tree, its leaves over time, and the terms of its newest forecast."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mosaics.engine.data.ranks import as_rank
from mosaics.engine.data.sample import column_of, ranks_of
from mosaics.engine.data.universe import spelled
from mosaics.engine.errors import InputError
from mosaics.engine.tree.rules import rule_text
from mosaics.engine.tree.tree import INTERCEPT, Tree


def look_up(tree: Tree, asset: object) -> "Stock":
    labels = tree.panel.assets.astype(str)
    code = labels.get_loc(spelled(str(asset), labels.tolist(), "asset"))
    rows = np.flatnonzero((tree.panel.asset == code) & (tree.routed.leaf >= 0))
    if not rows.size:
        raise InputError(f"{asset} has no row in the months of this run.")
    return Stock(tree, rows)


@dataclass(frozen=True, eq=False)
class Stock:
    """`path` and `forecast` are those of its last month in the run."""

    tree: Tree
    rows: np.ndarray

    @cached_property
    def history(self) -> pd.DataFrame:
        return self.tree.forecast_table(self.tree.panel, self.tree.routed, self.rows)

    @cached_property
    def path(self) -> pd.DataFrame:
        """Each step down from the root: the node reached, its condition, and the stock's value."""
        regime, node = map(int, self.history[["regime", "node"]].iloc[-1])
        steps = self.tree.conditions(node, regime)
        rows = [
            (
                node >> (len(steps) - i),
                rule_text([step]),
                *self._values(column_of(self.tree.panel, step[0])),
            )
            for i, step in enumerate(steps, 1)
        ]
        return pd.DataFrame(rows, columns=["node", "condition", "value", "rank"])

    @cached_property
    def forecast(self) -> pd.DataFrame:
        """Each term of the leaf's model, largest first. They add up to the forecast."""
        tree, last = self.tree, self.history.iloc[-1]
        if tree.regressors is not None:
            raise InputError("A scikit-learn model's forecast is not a sum of terms.")
        rows = []
        if signal := tree.settings.signal:
            rows.append((signal, *self._values(signal), last["forecast"]))
        for name, slope in tree.coefficients.loc[last["regime"], last["node"]].dropna().items():
            if name == INTERCEPT:
                rows.append((name, None, np.nan, slope))
                continue
            value, rank = self._values(name)
            x = value / tree.scales[name] if name in tree.scales else (rank - 0.5) * 12**0.5
            rows.append((name, value, rank, slope * x))
        table = pd.DataFrame(rows, columns=["term", "value", "rank", "contribution"])
        return table.sort_values(
            "contribution", key=abs, ascending=False, kind="stable", ignore_index=True
        )

    @cached_property
    def _ranked(self) -> list[str]:
        used = {*self.tree.nodes["variable"], *self.tree.coefficients, self.tree.settings.signal}
        return [name for name in self.tree.panel.columns if name in used]

    def _values(self, name: str) -> tuple[Any, float]:
        """In the last month: as the data have it, and its rank."""
        panel, row = self.tree.panel, self.rows[-1]
        if name in panel.states:
            return panel.states[name][panel.positions[row]], np.nan
        if name in panel.categories:
            return panel.categories[name][row], np.nan
        ranks = ranks_of(panel, self._ranked)
        rank = as_rank(ranks.column(name)[row]) if name in ranks.names else np.nan
        return float(panel.columns.get(name, panel.sizes)[row]), rank
