"""Portfolio weights, and what holding them earns and trades.

A book is a set of portfolios that share no row, such as one for each group or each quintile. No
weight depends on a row's return, or on whether it turns out to have one.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.errors import InputError, unknown
from mosaics.engine.jit import kernel

_HIGHEST_COST = 0.1  # of a typical stock; more is percent or basis points


class Book(NamedTuple):
    names: tuple[str, ...]
    rows: np.ndarray  # int32 rows of the panel, ascending
    portfolio: np.ndarray  # int32 positions in `names`
    weight: np.ndarray
    legs: int = 1  # what a flat charge is paid on

    def holdings(self, panel: Panel) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "portfolio": pd.Index(self.names)[self.portfolio],
                "month": months.periods(panel.month[self.rows]),
                "asset": panel.assets[panel.asset[self.rows]],
                "weight": self.weight,
            }
        )


def shares(panel: Panel, rows: np.ndarray, cell: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Each row's size over the total absolute size of its cell in its month."""
    return _shares(np.searchsorted(rows, panel.starts), cell, size, cell.max(initial=0) + 1)


def long_short(
    panel: Panel,
    names: tuple[str, ...],
    rows: np.ndarray,
    portfolio: np.ndarray,
    long: np.ndarray,
    size: np.ndarray,
) -> Book:
    """One unit long and one short, by size within each leg. With an empty leg there is neither."""
    leg = 2 * portfolio + long
    cells = panel.positions[rows] * (2 * len(names)) + leg
    filled = np.zeros(len(panel.months) * 2 * len(names), bool)
    filled[cells] = True
    both = filled[cells ^ 1]
    weight = shares(panel, rows, leg, size) * (2.0 * long - 1)
    return Book(names, rows[both], portfolio[both], weight[both], legs=2)


def order_by_month(panel: Panel, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Positions in `rows`, from the lowest value of each month to the highest."""
    bounds = np.searchsorted(rows, panel.starts)
    parts = zip(bounds, np.split(values, bounds[1:-1]), strict=False)
    return np.concatenate([start + np.argsort(part) for start, part in parts])


def cell_ranks(
    panel: Panel, rows: np.ndarray, cell: np.ndarray, values: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """Average rank over (count + 1), within each cell and month."""
    return _ranks(np.searchsorted(rows, panel.starts), cell, values, order, cell.max(initial=0) + 1)


def buckets(ranks: np.ndarray, count: int) -> np.ndarray:
    """From 0 for the lowest. Equal values share a bucket, and a rank on an edge goes down."""
    return (ranks * count - 1e-9).astype(np.int32)


def trade(
    panel: Panel, book: Book, restart: int = 0, costs: np.ndarray | None = None
) -> pd.DataFrame:
    """A row for each portfolio in each month that it holds something and the panel has returns.

    All start from cash, and do so again at position `restart` of the panel's months. With
    each row's `costs`, `own_cost` is what the trades come to at those.
    """
    bounds = np.searchsorted(book.rows, panel.starts)

    def at(prices: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(book.names), len(panel.months), 5))
        held = book.rows, book.portfolio, book.weight, prices
        _trade(bounds, *held, panel.asset, panel.ret, len(panel.assets), restart, sums)
        return sums

    sums = at(np.ones(len(book.rows), np.float32))
    p, t = np.nonzero(sums[:, :, 3] * panel.returns_by_month)
    keys = {"portfolio": pd.Index(book.names)[p], "month": months.periods(panel.months[t])}
    ret, traded, net, assets, no_return = sums[p, t].T
    counts = {"assets": assets.astype(int), "no_return": no_return.astype(int), "legs": book.legs}
    paid = {} if costs is None else {"own_cost": at(costs[book.rows])[p, t, 1]}
    return pd.DataFrame(keys | {"ret": ret, "traded": traded, **paid, "net": net} | counts)


def own_costs(panel: Panel, column: str) -> np.ndarray:
    """Each row's one-way cost. One that is missing is the median of its month, or of the last."""
    if column not in panel.columns:
        raise unknown("column of costs", column, panel.columns)
    costs = pd.Series(panel.columns[column]).replace([np.inf, -np.inf], np.nan)
    if (costs < 0).any() or not costs.median() <= _HIGHEST_COST:
        raise InputError(
            f"{column!r} should hold costs as decimals (0.001 is 10 basis points), but runs from "
            f"{costs.min():.3g} with a median of {costs.median():.3g}."
        )
    typical = costs.groupby(panel.month).median().ffill().fillna(0).to_numpy()
    return np.where(costs.isna(), panel.per_row(typical), costs).astype(np.float32)


@kernel
def _shares(bounds: np.ndarray, cell: np.ndarray, size: np.ndarray, cells: int) -> np.ndarray:
    out = np.empty(len(size))
    for t in range(len(bounds) - 1):
        totals = np.zeros(cells)
        for i in range(bounds[t], bounds[t + 1]):
            totals[cell[i]] += abs(size[i])
        for i in range(bounds[t], bounds[t + 1]):
            out[i] = size[i] / totals[cell[i]]
    return out


@kernel
def _ranks(
    bounds: np.ndarray, cell: np.ndarray, values: np.ndarray, order: np.ndarray, cells: int
) -> np.ndarray:
    """Twice a tie's average rank is the count before it plus the count after it, plus one."""
    out = np.empty(len(values))
    for t in range(len(bounds) - 1):
        seen, first = np.zeros(cells), bounds[t]
        while first < bounds[t + 1]:
            stop = first + 1
            while stop < bounds[t + 1] and values[order[stop]] == values[order[first]]:
                stop += 1
            for i in range(first, stop):
                out[order[i]] = seen[cell[order[i]]]
            for i in range(first, stop):
                seen[cell[order[i]]] += 1
            for i in range(first, stop):
                out[order[i]] += seen[cell[order[i]]]
            first = stop
        for i in range(bounds[t], bounds[t + 1]):
            out[i] = (out[i] + 1) / (2 * seen[cell[i]] + 2)
    return out


@kernel
def _trade(
    bounds: np.ndarray,
    rows: np.ndarray,
    portfolio: np.ndarray,
    weight: np.ndarray,
    price: np.ndarray,
    asset: np.ndarray,
    ret: np.ndarray,
    assets: int,
    restart: int,
    sums: np.ndarray,
) -> None:
    """sums[p, t] = return, value traded, Σw, assets held, and those of them without a return.

    Last month's weights drift to w·(1 + r)/(1 + the portfolio's return). All of that counts as
    sold, and then what is kept is taken back. A portfolio that lost everything starts afresh.
    Selling out before a month with no holdings is charged to the next month that has some.
    Each trade counts `price` times, and a stock that is sold out keeps the price it last had.
    """
    value, last, was = np.zeros(assets), np.full(assets, -1), np.zeros(assets)
    count = len(sums)
    gross, scale, owed = np.zeros(count), np.zeros(count), np.zeros(count)
    for t in range(len(bounds) - 1):
        for p in range(count):
            if t == restart:
                scale[p] = owed[p] = 0
            owed[p] += gross[p] * scale[p]
            gross[p] = 0
        for i in range(bounds[t], bounds[t + 1]):
            p, a, w, r = portfolio[i], asset[rows[i]], weight[i], ret[rows[i]]
            drifted = value[a] * scale[p] * (last[a] == (t - 1) * count + p)
            if r != r:
                r = 0.0
                sums[p, t, 4] += 1
            sums[p, t, 0] += w * r
            sums[p, t, 1] += abs(w - drifted) * price[i] - abs(drifted) * was[a]
            sums[p, t, 2] += w
            sums[p, t, 3] += 1
            value[a], last[a] = w * max(1 + r, 0.0), t * count + p
            was[a] = price[i]
            gross[p] += abs(value[a]) * price[i]
        for p in range(count):
            scale[p] = 1 / (1 + sums[p, t, 0]) if sums[p, t, 0] > -1 + 1e-9 else 0.0
            if sums[p, t, 3]:
                sums[p, t, 1] = max(sums[p, t, 1] + owed[p], 0.0)
                owed[p] = 0
