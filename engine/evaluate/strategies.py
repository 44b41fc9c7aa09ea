"""The paper's strategies, as books of weights along a backtest's path."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mosaics.engine.data.panel import Panel
from mosaics.engine.data.sample import large_caps
from mosaics.engine.evaluate.books import (
    Book,
    buckets,
    cell_ranks,
    long_short,
    order_by_month,
    shares,
)
from mosaics.engine.evaluate.windows import Path
from mosaics.engine.tree.groups import GROUPS

STRATEGIES = (
    *(f"{kind}_{w}" for kind in ("decile", "quintile", "sign") for w in ("vw", "ew")),
    "forecast",
    "differential_vw",
    "differential_ew",
)
LEAF_COUNTS = (1, 3, 5, 7)
PORTFOLIOS = (
    "Global",
    "Aggregate",
    *GROUPS,
    *(name.format(k) for name in ("T{0}−B{0}", "T{}", "B{}") for k in LEAF_COUNTS),
)
Books = Iterator[tuple[str, Book]]  # each with its strategy


def book_makers(path: Path, span: slice) -> list[tuple[str, Callable[[], Books]]]:
    """Independent pieces of work, each with its set of stocks, for a span of rows."""
    rows = (span.start + np.flatnonzero(path.group[span] >= 0)).astype(np.int32)
    universes = {"all": rows}
    if path.panel.cap is not None:
        universes["large caps"] = rows[large_caps(path.panel)[rows]]
    makers = (_global_books, _leaf_books, _differential_books)
    return [(name, partial(make, path, own)) for name, own in universes.items() for make in makers]


def _weightings(panel: Panel, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if panel.cap is not None:
        yield "vw", panel.sizes[rows].astype(float)
    yield "ew", np.ones(len(rows))


def _global_books(path: Path, rows: np.ndarray) -> Books:
    everyone: dict[tuple[str, ...], np.ndarray] = {("Global",): np.zeros(len(rows), np.int32)}
    return _forecast_books(path.panel, rows, path.routed.forecast_global[rows], everyone)


def _leaf_books(path: Path, rows: np.ndarray) -> Books:
    divisions = {("Aggregate",): np.zeros(len(rows), np.int32), GROUPS: path.group[rows]}
    return _forecast_books(path.panel, rows, path.routed.forecast[rows], divisions)


def _forecast_books(
    panel: Panel,
    rows: np.ndarray,
    forecast: np.ndarray,
    divisions: dict[tuple[str, ...], np.ndarray],
) -> Books:
    """The paper's eq. (6), and the top bucket less the bottom, within each portfolio's rows."""

    def weighted(names: tuple[str, ...], portfolio: np.ndarray, size: np.ndarray) -> Book:
        held = slice(None) if size.all() else np.flatnonzero(size)
        own = rows[held], portfolio[held]
        return Book(names, *own, shares(panel, *own, size[held]))

    order, sign = order_by_month(panel, rows, forecast), 2.0 * (forecast >= 0) - 1
    sizes = dict(_weightings(panel, rows))
    for names, portfolio in divisions.items():
        yield "forecast", weighted(names, portfolio, forecast)
        for weighting, size in sizes.items():
            yield f"sign_{weighting}", weighted(names, portfolio, sign * size)
        ranks = cell_ranks(panel, rows, portfolio, forecast, order)
        for kind, count in (("decile", 10), ("quintile", 5)):
            bucket = buckets(ranks, count)
            ends = np.flatnonzero((bucket == 0) | (bucket == count - 1))
            for weighting, size in sizes.items():
                held = ends[size[ends] > 0]
                legs = rows[held], portfolio[held], bucket[held] > 0, size[held]
                yield f"{kind}_{weighting}", long_short(panel, names, *legs)


def _differential_books(path: Path, rows: np.ndarray) -> Books:
    """Tk − Bk: the mean of the portfolios of the k leaves with the highest R²_CMG, less the lowest.

    A leaf that is empty in a month drops out of its leg's mean. A tree needs 2k leaves.
    """
    panel, nodes = path.panel, path.nodes
    differentials = nodes[nodes["leaf"]].groupby(["window", "regime"])["r2_cmg"]
    place = differentials.rank(method="first", ascending=False).reindex(nodes.index).to_numpy()
    count = differentials.transform("count").reindex(nodes.index).to_numpy()
    leaf = path.routed.leaf[rows]
    for weighting, size in _weightings(panel, rows):
        own, leaves = rows[size > 0], leaf[size > 0]
        inside = shares(panel, own, leaves, size[size > 0])
        for k in LEAF_COUNTS:
            top, bottom = (end & (count >= 2 * k) for end in (place <= k, place > count - k))
            held = np.flatnonzero((top | bottom)[leaves])
            long, chosen, part = top[leaves[held]], own[held], inside[held]
            side, strategy = (~long).astype(np.int32), f"differential_{weighting}"
            yield strategy, long_short(panel, (f"T{k}−B{k}",), chosen, 0 * side, long, part)
            yield (
                strategy,
                Book((f"T{k}", f"B{k}"), chosen, side, shares(panel, chosen, side, part)),
            )
