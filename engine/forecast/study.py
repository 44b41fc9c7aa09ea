"""`study`: BART and its rivals month by month, beside the mosaic's backtest on the same rows."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from mosaics.engine.data import months, store
from mosaics.engine.data.panel import Panel
from mosaics.engine.disk import DiskCache
from mosaics.engine.evaluate import books, performance
from mosaics.engine.evaluate.backtest import Backtest, grow_windows
from mosaics.engine.evaluate.leaves import mean_over_months
from mosaics.engine.evaluate.rank_ic import monthly_ic
from mosaics.engine.forecast.importance import Importance
from mosaics.engine.forecast.rolling import INFLUENTIAL, Plan, Progress
from mosaics.engine.settings import Settings
from mosaics.engine.tree.fit import r_squared
from mosaics.engine.tree.groups import GROUPS
from mosaics.engine.tree.grow import run_of
from mosaics.engine.tree.route import route
from mosaics.engine.work import in_parallel

QUINTILES = ("Q1", "Q2", "Q3", "Q4", "Q5")
_CACHE_BYTES = 2**31
_LONGEST_WINDOW, _BINS = 4, 20  # years; bins of forecasts


def study(
    panel: Panel, settings: Settings | None = None, cache: bool = True, **options: Any
) -> "Study":
    """Fit each model to each month, and forecast with the mean of the fits before.

    The keywords are the fields of `Settings`. With `cache`, every fit and forecast is kept under
    `MOSAICS_HOME`, so that a later or longer study goes on from them.
    """
    kept = fit_cache() if cache else None
    return deque(unfold(Plan(*run_of(panel, settings, options), kept)), maxlen=1)[0]()


def fit_cache() -> DiskCache:
    return DiskCache(store.home() / "fits", _CACHE_BYTES)


def unfold(plan: Plan) -> Iterator[Callable[[], "Study"]]:
    """After every few months, a function that gives the study so far."""
    test = grow_windows(plan.settings, plan.samples, strict=False)
    for progress in plan.run(lambda done: Importance(plan, done.fits).names):
        yield partial(Study, plan, test, Progress(dict(progress.fits), dict(progress.forecasts)))


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The result of `study`. Tables are made when first asked for; docs/python.md lists them."""

    plan: Plan
    backtest: Backtest
    progress: Progress

    def __repr__(self) -> str:
        first, last = (months.label(self.plan.panel.months[t]) for t in self._months[[0, -1]])
        found = ", ".join(f"{row.model} {row.r2_oos:.2%}" for row in self.scores.itertuples())
        return "\n".join([f"Study of {first} to {last}. R² out of sample: {found}", *self.notes])

    @cached_property
    def importance(self) -> Importance:
        return Importance(self.plan, self.progress.fits)

    @property
    def notes(self) -> list[str]:
        wanted = "influential" in self.plan.settings.rivals and self.progress.forecasts
        none = ["No characteristic is influential, so there is no refit on those alone."]
        lacking = none if wanted and INFLUENTIAL not in self._forecasts else []
        return [*self.backtest.notes, *self.plan.notes, *lacking]

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """One row for each asset and month: the backtest's columns, and one for each model."""
        path = self.backtest.path
        table = path.routed.table(path.panel, self._rows, path.nodes[["group", "window"]])
        return table.drop(columns=["forecast", "forecast_global"]).assign(**self._forecasts)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each model's R² and rank IC over all the months."""
        panel, cell = self.plan.panel, np.full(len(self.plan.panel), -1, np.int32)
        cell[self._rows] = 0

        def ic(forecast: np.ndarray) -> float:
            whole = np.zeros(len(panel))
            whole[self._rows] = forecast
            return float(
                mean_over_months(monthly_ic(panel, whole, cell, np.zeros((1, 1), int))[:, 0, 0])
            )

        r2 = self._r2(self._sums(0 * self._rows, 1)).iloc[0]
        ics = [ic(forecast) for forecast in self._forecasts.values()]
        names = list(self._forecasts)
        return pd.DataFrame(
            {
                "model": names,
                "n_oos": int(r2["n_oos"]),
                "r2_oos": r2[names].to_numpy(),
                "ic_oos": ics,
            }
        )

    @cached_property
    def periods(self) -> pd.DataFrame:
        """R² in every window of one to four calendar years (the paper's Table A.3)."""
        year = self.plan.panel.month[self._rows] // 12
        sums, tables = self._sums(year - year[0], year[-1] - year[0] + 1), []
        sums = sums[: len(np.trim_zeros(sums["n_oos"].to_numpy(), "b"))]  # years with no return yet
        for length in range(1, _LONGEST_WINDOW + 1):
            table = self._r2(sums.rolling(length).sum()[length - 1 :])
            last = table.index + 1970 + year[0]
            keys = pd.DataFrame(
                {"years": length, "first": last - length + 1, "last": last}, table.index
            )
            tables.append(keys.join(table))
        return pd.concat(tables).query("n_oos > 0").reset_index(drop=True)

    @cached_property
    def inside(self) -> pd.DataFrame:
        """R² inside the backtest's groups, and inside its first tree's regimes and leaves."""
        path, tree = self.backtest.path, self.backtest.trees[0]
        groups = self._r2(self._sums(path.group[self._rows], len(GROUPS)))
        by_node = self._sums(
            route(tree, path.panel, self._months).leaf[self._rows], len(tree.nodes)
        )
        leaves = tree.nodes[tree.nodes["leaf"]].sort_values(
            ["regime", tree.settings.measure], ascending=[True, False]
        )
        regimes = self._r2(by_node.groupby(tree.nodes["regime"]).sum()).reset_index(drop=True)
        parts = {
            "group": groups.assign(group=GROUPS),
            "regime": tree.regimes[["regime", "rule"]].join(regimes)[
                : len(regimes) * (len(regimes) > 1)
            ],
            "leaf": leaves[["regime", "node", "group", "rule"]].join(self._r2(by_node)),
        }
        table = pd.concat(parts, names=["kind"]).reset_index("kind").query("n_oos > 0")
        table = table.astype({"regime": "Int64", "node": "Int64"}).reset_index(drop=True)
        return table[["kind", "regime", "node", "group", "rule", "n_oos", *self._forecasts]]

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """Realised against predicted, in twenty bins of each model's forecasts (Figure 5)."""
        known, tables = ~np.isnan(self._target), []
        for model, forecast in self._forecasts.items():
            rows = pd.DataFrame({"forecast": forecast[known], "ret": self._target[known]})
            edges = np.quantile(rows["forecast"], np.arange(1, _BINS) / _BINS) if len(rows) else []
            bins = rows.groupby(np.searchsorted(edges, rows["forecast"]))
            quartiles = {"lower": bins["ret"].quantile(0.25), "upper": bins["ret"].quantile(0.75)}
            tables.append(bins.mean().assign(n=bins.size(), **quartiles, model=model))
        return pd.concat(tables, ignore_index=True)[
            ["model", "n", "forecast", "ret", "lower", "upper"]
        ]

    @cached_property
    def returns(self) -> pd.DataFrame:
        """Each model's equally weighted quintiles by forecast, and the top less the bottom."""
        panel, rows = self.plan.panel, self._rows

        def traded(model: str) -> pd.DataFrame:
            forecast, everyone, equal = self._forecasts[model], 0 * rows, np.ones(len(rows))
            order = books.order_by_month(panel, rows, forecast)
            bucket = books.buckets(books.cell_ranks(panel, rows, everyone, forecast, order), 5)
            ends = (bucket == 0) | (bucket == 4)
            both = (
                books.Book(QUINTILES, rows, bucket, books.shares(panel, rows, bucket, equal)),
                books.long_short(
                    panel, ("Q5−Q1",), rows[ends], everyone[ends], bucket[ends] > 0, equal[ends]
                ),
            )
            return pd.concat([books.trade(panel, book) for book in both])

        tables = dict(zip(self._forecasts, in_parallel(traded, self._forecasts), strict=True))
        return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)

    def performance(self, cost: float = 0.0, flat: bool = False) -> pd.DataFrame:
        """Of `returns`: before costs, as in the paper, unless `cost` gives basis points."""
        return performance.performance(self.returns, cost, flat)

    @cached_property
    def _months(self) -> np.ndarray:
        return np.array(sorted(self.progress.forecasts))

    @cached_property
    def _rows(self) -> np.ndarray:
        return self.plan.samples[0].rows(self._months, with_return=False)

    @cached_property
    def _target(self) -> np.ndarray:
        return self.plan.samples[0].target[self._rows].astype(float)

    @cached_property
    def _forecasts(self) -> dict[str, np.ndarray]:
        by_month = [self.progress.forecasts[t] for t in self._months]
        own = {model: np.concatenate([found[model] for found in by_month]) for model in by_month[0]}
        if self.plan.settings.signal:
            return own
        routed = self.backtest.path.routed
        return own | {
            "mosaic": routed.forecast[self._rows],
            "global": routed.forecast_global[self._rows],
        }

    def _sums(self, cell: np.ndarray, cells: int) -> pd.DataFrame:
        """By cell: the rows with a return, their Σr², and each model's Σ(r − r̂)²."""
        known = ~np.isnan(self._target)
        target, cell = self._target[known], cell[known]
        squares = {"n_oos": None, "squares": target**2}
        squares |= {model: (target - f[known]) ** 2 for model, f in self._forecasts.items()}
        return pd.DataFrame({name: np.bincount(cell, v, cells) for name, v in squares.items()})

    def _r2(self, sums: pd.DataFrame) -> pd.DataFrame:
        r2 = {model: r_squared(sums[model], sums["squares"]) for model in self._forecasts}
        return pd.DataFrame({"n_oos": sums["n_oos"].astype(int), **r2})
