"""A backtest's tables, as the Evidence and Portfolios pages and the command line show them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from mosaics.dashboard.cache import Bundle
from mosaics.dashboard.result import Result
from mosaics.dashboard.words import on_extremes
from mosaics.engine import Backtest, InputError
from mosaics.engine.evaluate import performance
from mosaics.engine.evaluate.performance import DEFAULT_COST
from mosaics.engine.evaluate.windows import by_window

KINDS = {
    "decile": "Top less bottom decile",
    "quintile": "Top less bottom quintile",
    "forecast": "Forecast-weighted",
    "sign": "Sign-adjusted",
    "differential": "Top less bottom leaves",
}


@dataclass(frozen=True)
class Trading:
    """Which portfolios are in view, and at what cost."""

    kind: str = "decile"
    weighting: str = "vw"
    stocks: str = "all"
    sample: str = "out"
    cost: float = DEFAULT_COST
    charge: str = "traded"  # or "flat"

    OPTIONS: ClassVar = ("strategy", "weighting", "among", "sample", "cost", "charge")

    def checked(self) -> "Trading":
        """Given the values of the page's `OPTIONS`, which a link can set to anything."""
        if self.kind not in KINDS or not 0 <= float(self.cost) <= 10_000:
            raise InputError("That strategy or cost is not one of the choices.")
        return replace(self, cost=float(self.cost))

    @property
    def strategy(self) -> str:
        return self.kind if self.kind == "forecast" else f"{self.kind}_{self.weighting}"

    @property
    def flat(self) -> bool:
        return self.charge == "flat"


@dataclass(frozen=True, eq=False)
class Evidence:
    result: Result  # the run's single tree
    notes: list[str]
    timeline: pd.DataFrame  # with `strongest`: whether the regime is its window's most predictable
    factors: pd.DataFrame
    windows: pd.DataFrame
    window_nodes: pd.DataFrame
    window_leaves: pd.DataFrame
    losses: pd.DataFrame
    backtest_spread: pd.DataFrame
    diebold_mariano: pd.DataFrame
    accuracy: pd.DataFrame
    local_global: pd.DataFrame
    returns: pd.DataFrame
    weights: pd.DataFrame

    @classmethod
    def of(cls, result: Result, test: Backtest) -> "Evidence":
        regimes = by_window([tree.regimes for tree in test.trees])
        values = regimes.groupby("window")[result.measure]
        best = regimes[result.measure] == values.transform("max")
        regimes["strongest"] = best & (values.transform("size") > 1)
        unsaid = [note for note in result.tree.notes if note not in "".join(test.notes)]
        return cls(
            result,
            [*unsaid, *test.notes, *on_extremes(test.panel.ret)],
            test.path.timeline.merge(regimes[["window", "regime", "strongest"]]),
            performance.factor_table(test.panel),
            test.windows,
            test.path.nodes,
            test.leaves,
            test.losses,
            test.spread,
            test.diebold_mariano,
            test.accuracy,
            test.local_global,
            test.returns,
            test.weights(),
        )

    def pack(self) -> Bundle:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    def tables(self, cost: float = DEFAULT_COST, flat: bool = False) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its file."""
        own = {field.name: getattr(self, field.name) for field in fields(self)[4:]}
        figures = performance.performance(self.returns, cost, flat)
        return own | {"performance": figures, "alphas": self.alphas(self.returns, cost, flat)}

    @cached_property
    def tested(self) -> bool:
        return bool((self.timeline["sample"] == "out").any())

    @property
    def capless(self) -> bool:
        return self.result.tree.panel.cap is None

    def possible(self, trading: Trading) -> Trading:
        """The nearest view that these data allow."""
        changes: dict[str, Any] = {"weighting": "ew", "stocks": "all"} if self.capless else {}
        return replace(trading, **changes, sample=trading.sample if self.tested else "in")

    def in_view(self, table: pd.DataFrame, trading: Trading) -> pd.DataFrame:
        """The chosen rows of `returns` or `weights`, with `portfolio` as their only name."""
        chosen = self.possible(trading)
        keys = [name for name in ("sample", "strategy", "stocks") if name in table]
        for name in keys:
            table = table[table[name] == getattr(chosen, name)]
        return table.drop(columns=keys)

    def earned(self, trading: Trading) -> pd.DataFrame:
        """Returns after costs, by month and portfolio."""
        returns = self.in_view(self.returns, trading)
        table = performance.after_costs(returns, trading.cost, trading.flat)
        return table.set_axis(table.columns.get_level_values(0), axis=1)

    def performance(self, trading: Trading) -> pd.DataFrame:
        """With each portfolio's CAPM alpha."""
        returns = self.in_view(self.returns, trading)
        capm = dict([next(iter(performance.factor_models(self.factors).items()))])
        alphas = performance.alphas(returns, self.factors, capm, trading.cost, trading.flat)
        figures = performance.performance(returns, trading.cost, trading.flat)
        return figures.assign(**alphas[["alpha", "t", "p_value"]])

    def alphas(
        self,
        returns: pd.DataFrame,
        cost: float,
        flat: bool,
        newey_west: bool = True,
        chosen: tuple[str, ...] = (),
    ) -> pd.DataFrame:
        own = [name for name in chosen if name in self.factors]
        models = performance.factor_models(self.factors, own)
        return performance.alphas(returns, self.factors, models, cost, flat, newey_west)


def in_window(nodes: pd.DataFrame, window: int) -> pd.DataFrame:
    """One window's rows of a table of nodes, each with its `name`."""
    own = nodes[nodes["window"] == window]
    regime = "R" + own["regime"].astype(str) + "·" if own["regime"].max() > 1 else ""
    return own.assign(name=regime + "N" + own["node"].astype(str))
