"""A grown tree: its tables, and its forecasts for any rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mosaics.engine.data.panel import Panel
from mosaics.engine.data.universe import universe
from mosaics.engine.settings import Settings
from mosaics.engine.tree.route import Routed, route
from mosaics.engine.tree.rules import Condition, Split, path

if TYPE_CHECKING:
    from mosaics.engine.evaluate.leaves import LeafStatistics

INTERCEPT = "(intercept)"


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """The result of `grow`. Every R² is a fraction. docs/python.md describes the columns."""

    panel: Panel  # the run's universe
    settings: Settings
    nodes: pd.DataFrame  # by regime and node
    regime_nodes: pd.DataFrame  # the tree that divides the months
    timeline: pd.DataFrame  # month, regime, sample
    candidates: pd.DataFrame  # every split that was scored
    coefficients: pd.DataFrame  # one row for each of `nodes`
    scales: dict[str, float]  # what divides each macro predictor
    notes: tuple[str, ...] = ()
    regressors: np.ndarray | None = None  # with a scikit-learn model, one for each of `nodes`

    def __repr__(self) -> str:
        first, last = self.training_window
        market = "a simulated market" if self.panel.truth else f"{len(self.panel.assets):,} assets"
        regimes = f" in {len(self.regimes)} regimes" if len(self.regimes) > 1 else ""
        return "\n".join(
            [
                f"Tree of {self.nodes['leaf'].sum()} leaves{regimes}, trained on {market} from "
                f"{first} to {last} ({'excess' if self.panel.excess else 'raw'} returns)",
                *self.notes,
            ]
        )

    @property
    def training_window(self) -> tuple[pd.Period, pd.Period]:
        trained = self.timeline["month"][self.timeline["sample"] == "train"]
        return trained.iloc[0], trained.iloc[-1]

    @cached_property
    def months(self) -> np.ndarray:
        """The timeline's positions in `panel.months`."""
        return np.searchsorted(self.panel.months, self.timeline["month"].array.asi8)

    @cached_property
    def regimes(self) -> pd.DataFrame:
        """One row for each regime, with the best and worst in-sample value among its leaves."""
        own = self.regime_nodes[self.regime_nodes["leaf"]].astype({"regime": int})
        own = own.drop(columns=["depth", "split", "variable", "cut", "steer", "leaf"]).sort_values(
            "regime"
        )
        measure = self.settings.measure
        ends = {"leaves": "size", f"{measure}_best": "max", f"{measure}_worst": "min"}
        leaves = self.nodes[self.nodes["leaf"]].groupby("regime")[measure].agg(**ends)
        return own.join(leaves, on="regime").reset_index(drop=True)

    @cached_property
    def spells(self) -> pd.DataFrame:
        """Each unbroken run of months in one regime, in order."""
        line = self.timeline
        starts = (line["regime"].diff() != 0) | (np.diff(line["month"].array.asi8, prepend=0) != 1)
        columns = {
            "first": ("month", "first"),
            "last": ("month", "last"),
            "months": ("month", "size"),
        }
        return (
            line.groupby(starts.cumsum())
            .agg(regime=("regime", "first"), **columns)
            .reset_index(drop=True)
        )

    @property
    def leaves(self) -> pd.DataFrame:
        """The paper's Table 1, with out-of-sample values and rank ICs, best leaf first."""
        return self.statistics.table

    @cached_property
    def statistics(self) -> "LeafStatistics":
        """What takes a pass over the rows: `table`, `monthly`, `transitions` and `groups`."""
        from mosaics.engine.evaluate.leaves import LeafStatistics  # which imports this module

        return LeafStatistics(self)

    @cached_property
    def routed(self) -> Routed:
        """The leaf and forecasts of each row of the panel, as arrays."""
        return route(self, self.panel, self.months)

    def conditions(self, node: int, regime: int | None = 1) -> list[Condition]:
        """The way down to a node of a regime's tree, or with `regime=None`, of the regime tree."""
        table = self.regime_nodes if regime is None else self.nodes[self.nodes["regime"] == regime]
        splits = map(Split, table["variable"], table["cut"])
        return path(int(node), dict(zip(table["node"], splits, strict=True)))

    def predict(self, panel: Panel | None = None) -> pd.DataFrame:
        """Each row's leaf and forecasts, for the tree's own panel or another.

        Another panel goes through the tree's filters, but for those on months, and is ranked within
        its own months. Months that lack a macro state in use are left out, as are the tree's own
        months before its training window.
        """
        if panel is None or panel is self.panel:
            panel, routed = self.panel, self.routed
        else:
            panel = universe(panel, self.settings.changed(first_month=None, last_month=None))
            routed = route(self, panel)
        return self.forecast_table(panel, routed, np.flatnonzero(routed.leaf >= 0))

    def forecast_table(self, panel: Panel, routed: Routed, rows: np.ndarray) -> pd.DataFrame:
        return routed.table(panel, rows, self.nodes[["regime", "node", "group"]])
