"""`backtest`: trees regrown through time, and what their forecasts are worth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.sample import Sample
from mosaics.engine.errors import InputError, unknown
from mosaics.engine.evaluate import accuracy, performance, strategies
from mosaics.engine.evaluate.books import Book, own_costs, trade
from mosaics.engine.evaluate.performance import DEFAULT_COST
from mosaics.engine.evaluate.pools import local_global
from mosaics.engine.evaluate.spread import ic_spread, r2_spread
from mosaics.engine.evaluate.strategies import PORTFOLIOS, STRATEGIES
from mosaics.engine.evaluate.windows import Path, by_window, window_samples
from mosaics.engine.settings import MODELS, Settings
from mosaics.engine.tree.grow import grow_sample, refit, run_of
from mosaics.engine.tree.rules import Split
from mosaics.engine.tree.tree import Tree
from mosaics.engine.work import in_parallel, report, step

STOCKS = ("all", "large caps")


def backtest(panel: Panel, settings: Settings | None = None, **options: Any) -> "Backtest":
    """Train on `train_years`, forecast the next `refit_years`, roll on, and regrow the tree.

    The keywords are the fields of `Settings`. A later window whose months or rows cannot be
    divided as asked goes undivided, and the result's notes say so.
    """
    panel, settings = run_of(panel, settings, options)
    return grow_windows(settings, window_samples(panel, settings))


def grow_windows(
    settings: Settings,
    samples: list[Sample],
    strict: bool = True,
    grown: Callable[[int], Tree | None] = lambda _: None,
) -> "Backtest":
    """`grown` gives the tree of any window, counted from 0, that has been grown elsewhere."""
    trees = []
    for number, sample in enumerate(samples):
        with step(f"Backtest window {number + 1} of {len(samples)}", number, len(samples)):
            trees.append(grown(number) or grow_sample(sample, strict and number == 0))
    return Backtest(settings, Path(trees))


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """The result of `backtest`. Tables are made when first asked for; docs/python.md lists them."""

    settings: Settings
    path: Path

    def __repr__(self) -> str:
        tested = self.path.timeline["month"][self.path.timeline["sample"] == "out"]
        when = f"{tested.iloc[0]} to {tested.iloc[-1]}" if len(tested) else "no month"
        count = f"{len(self.trees)} window{'s' * (len(self.trees) > 1)}"
        return "\n".join([f"Backtest of {count}, tested on {when}", *self.notes])

    @property
    def panel(self) -> Panel:
        return self.path.panel

    @property
    def trees(self) -> list[Tree]:
        """Each window's tree. Its out-of-sample values cover only the months that it forecasts."""
        return self.path.trees

    @cached_property
    def notes(self) -> tuple[str, ...]:
        windows: dict[str, list[str]] = {}
        for number, tree in enumerate(self.trees, 1):
            for note in tree.notes:
                windows.setdefault(note, []).append(str(number))
        return tuple(
            note if len(some) == len(self.trees) else f"Window {', '.join(some)}: {note}"
            for note, some in windows.items()
        )

    @cached_property
    def windows(self) -> pd.DataFrame:
        rows = []
        for tree in self.trees:
            (first, last), nodes = tree.training_window, tree.nodes
            later = tree.timeline["month"][tree.timeline["month"] > last]
            root = tree.regime_nodes.iloc[0] if len(tree.regimes) > 1 else nodes.iloc[0]
            split = "" if root["leaf"] else str(Split(root["variable"], root["cut"]))
            counts = len(tree.regimes), nodes["leaf"].sum()
            rows.append((first, last, later.min(), later.max(), *counts, split))
        dates = ["train_start", "train_end", "test_start", "test_end"]
        table = pd.DataFrame(rows, columns=[*dates, "regimes", "leaves", "first_split"])
        table = table.astype(dict.fromkeys(dates, "period[M]"))
        return table.set_axis(table.index + 1).reset_index(names="window")

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """One row for each asset and month after the first training window."""
        panel, routed = self.panel, self.path.routed
        first = panel.starts[self.path.first_forecast]
        rows = first + np.flatnonzero(routed.leaf[first:] >= 0)
        return routed.table(panel, rows, self.path.nodes[["group", "window", "regime", "node"]])

    @cached_property
    def leaves(self) -> pd.DataFrame:
        """Each window's leaf table (the paper's Tables 1 and IA.1 to IA.3)."""
        return by_window([replace(tree).leaves for tree in self.trees])  # copies keep no rows

    @cached_property
    def losses(self) -> pd.DataFrame:
        return accuracy.losses(self.path)

    @cached_property
    def spread(self) -> pd.DataFrame:
        path, signal = self.path, bool(self.settings.signal)
        if self.settings.criterion == "ic":
            return ic_spread(self.panel, path.routed, path.nodes, path.during("out"), signal)
        return r2_spread(self.losses, signal)

    @cached_property
    def diebold_mariano(self) -> pd.DataFrame:
        return accuracy.diebold_mariano(self.losses)

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """The paper's Table 4: each model refitted in the same leaves and groups."""
        own = (
            {}
            if self.settings.linear
            else {"signal" if self.settings.signal else "yours": self.trees}
        )
        tables = {}
        for number, (model, trees) in enumerate((own | self._refitted).items()):
            report("Scoring the forecasts", number / len(MODELS))
            tables[model] = accuracy.accuracy(self.path if trees is self.trees else Path(trees))
        return _by_model(tables)

    @cached_property
    def local_global(self) -> pd.DataFrame:
        """The paper's Table 5. A signal is fitted to no pool, so it has none."""
        if self.settings.signal:
            return pd.DataFrame(columns=["model", "pool"], dtype="str")
        return _by_model({m: local_global(self.trees, t) for m, t in self._refitted.items()})

    @cached_property
    def _refitted(self) -> dict[str, list[Tree]]:
        report("Refitting the leaves", 0)
        return {
            model: self.trees
            if model == self.settings.model
            else in_parallel(lambda t, m=model: refit(t, model=m, penalty="cv"), self.trees)  # type: ignore[misc]
            for model in MODELS
            if not self.settings.signal
        }

    @cached_property
    def returns(self) -> pd.DataFrame:
        """Every portfolio's monthly return before costs, in and out of sample."""
        report("Trading the portfolios", 0)
        restart, column = self.path.first_forecast, self.settings.cost_column
        costs = own_costs(self.panel, column) if column else None
        table = self._each_book(0, lambda book: trade(self.panel, book, restart, costs))
        later = table["month"].array.asi8 > months.ordinal(self.trees[0].settings.train_end)
        table.insert(0, "sample", pd.Categorical.from_codes(~later * 1, ["out", "in"]))
        keys = ["sample", "strategy", "stocks", "portfolio", "month"]
        return table.sort_values(keys, ignore_index=True)

    def weights(self, month: object = None, strategy: str | None = None) -> pd.DataFrame:
        """What each portfolio holds in a month, by default the newest. month="all" gives all."""
        if strategy not in (None, *STRATEGIES):
            raise unknown("strategy", strategy, STRATEGIES)
        panel, shown = self.panel, self.panel.months[self.path.months]
        first, last = shown[[0, -1] if month == "all" else [-1, -1]]
        if month not in (None, "all") and (first := months.ordinal(month)) not in shown:
            raise InputError(f"The backtest has no month {months.label(first)}.")
        span = first, (last if month == "all" else first) + 1
        start, stop = np.searchsorted(panel.month, span)
        return self._each_book(start, lambda book: book.holdings(panel), stop, strategy)

    def performance(self, cost: float = DEFAULT_COST, flat: bool = False) -> pd.DataFrame:
        """After `cost` basis points of the value traded or, if `flat`, of each leg each month."""
        return performance.performance(self.returns, cost, flat)

    def alphas(
        self,
        cost: float = DEFAULT_COST,
        flat: bool = False,
        newey_west: bool = True,
        factors: Sequence[str] = (),
    ) -> pd.DataFrame:
        """After costs, under every model that the panel's factors allow, and on any `factors`."""
        table = performance.factor_table(self.panel)
        models = performance.factor_models(table, factors)
        return performance.alphas(self.returns, table, models, cost, flat, newey_west)

    def _each_book(
        self,
        start: int,
        tabulate: Callable[[Book], pd.DataFrame],
        stop: int | None = None,
        only: str | None = None,
    ) -> pd.DataFrame:
        def tables(work: tuple[str, Callable[[], strategies.Books]]) -> list[pd.DataFrame]:
            return [
                tabulate(book).assign(strategy=strategy, stocks=work[0])
                for strategy, book in work[1]()
                if only in (None, strategy)
            ]

        parts = in_parallel(tables, strategies.book_makers(self.path, slice(start, stop)))
        if not any(parts):
            raise InputError("These data have no market caps, so nothing is value-weighted.")
        table = pd.concat([table for part in parts for table in part], ignore_index=True)
        keys = {"strategy": STRATEGIES, "stocks": STOCKS, "portfolio": PORTFOLIOS}
        table = table.astype({name: pd.CategoricalDtype(kinds) for name, kinds in keys.items()})
        return table[[*keys, *table.columns.drop(list(keys))]]


def _by_model(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)
