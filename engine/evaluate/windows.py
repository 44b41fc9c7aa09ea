"""A backtest's windows, and the path that they make through the panel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.sample import Sample, choose_columns, choose_window, prepare
from mosaics.engine.errors import InputError
from mosaics.engine.settings import Settings
from mosaics.engine.tree.route import Routed, route
from mosaics.engine.tree.tree import Tree

MAX_WINDOWS = 200
_LONGEST_DEFAULT = 360  # months


def window_samples(panel: Panel, settings: Settings) -> list[Sample]:
    """One sample for each window, which ends with the months that the window forecasts.

    Windows follow the calendar, so a month without returns yet still gets its own refit.
    """
    window = choose_window(panel, settings, choose_columns(panel, settings))
    shown, (first, end) = panel.months[window.shown], panel.months[window.train[[0, -1]]].tolist()
    if settings.train_years:
        length = round(12 * settings.train_years)
        if first + length > shown[-1]:
            raise InputError(
                f"Training on {settings.train_years:g} years leaves no month to forecast: the "
                f"usable months run from {months.label(first)} to {months.label(shown[-1])}."
            )
    else:
        length = end - first + 1 if settings.train_end else min(end - first + 1, _LONGEST_DEFAULT)
    step = round(12 * settings.refit_years) if settings.refit_years else max(length // 6, 12)
    due = np.unique((shown[shown >= first + length] - first - length) // step).tolist() or [0]
    if len(due) > MAX_WINDOWS:
        raise InputError(
            f"A backtest can have {MAX_WINDOWS} windows, not {len(due)}; raise refit_years."
        )
    samples = []
    for start in (first + k * step for k in due):
        own = settings.changed(
            train_start=months.label(first if settings.expanding else start),
            train_end=months.label(start + length - 1),
        )
        samples.append(prepare(panel, own).until(start + length + step - 1))
    return samples


@dataclass(frozen=True, eq=False)
class Path:
    """One tree's view of each month.

    The first window's training months are in sample, as in the paper. Each later month is out of
    sample, and is seen by the tree that was trained last before it.
    """

    trees: list[Tree]

    @property
    def panel(self) -> Panel:
        return self.trees[0].panel

    @cached_property
    def timeline(self) -> pd.DataFrame:
        """month, window, regime, and sample: "in", "out" or "no returns"."""
        parts = []
        for number, tree in enumerate(self.trees, 1):
            line = tree.timeline.assign(window=number)
            parts.append(line[(line["month"] > tree.settings.train_end) | (number == 1)])
        line = pd.concat(parts, ignore_index=True)
        line["sample"] = line["sample"].replace({"train": "in", "test": "out"})
        return line[["month", "window", "regime", "sample"]]

    @cached_property
    def months(self) -> np.ndarray:
        """The timeline's positions in `panel.months`."""
        return np.searchsorted(self.panel.months, self.timeline["month"].array.asi8)

    @cached_property
    def first_forecast(self) -> int:
        """The position in `panel.months` of the first month after the first training window."""
        end = months.ordinal(self.trees[0].settings.train_end)
        return int(np.searchsorted(self.panel.months, end, "right"))

    def during(self, sample: str) -> np.ndarray:
        return self.months[self.timeline["sample"] == sample]

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """Every window's nodes."""
        return by_window([tree.nodes for tree in self.trees])

    @cached_property
    def routed(self) -> Routed:
        """Each row's leaf, as a position in `nodes`, and its forecasts."""
        out, offset = Routed.empty(len(self.panel)), 0
        for number, tree in enumerate(self.trees, 1):
            own = self.months[self.timeline["window"] == number]
            route(tree, self.panel, own, out)
            leaf = out.leaf[self.panel.starts[own[0]] : self.panel.starts[own[-1] + 1]]
            leaf[leaf >= 0] += offset
            offset += len(tree.nodes)
        return out

    @cached_property
    def group(self) -> np.ndarray:
        """Each row's position in `GROUPS`; −1 in a month that is left out."""
        return self.routed.groups(self.nodes)


def by_window(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One table from each window's, with `window` first."""
    numbered = pd.concat(dict(enumerate(tables, 1)), names=["window"])
    return numbered.reset_index("window").reset_index(drop=True)
