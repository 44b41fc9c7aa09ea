"""Scoring a forecast that is given, and not refitted for each side of a split.

The forecast is the user's signal or, under `criterion="ic"`, the node's own model's. Each row is a
pair (a, b): for R² the signal and the target, and for the pooled IC their ranks within the month.
Either follows from six sums, which add across rows.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mosaics.engine.data.panel import Panel
from mosaics.engine.data.ranks import as_predictor, centred_ranks, rank
from mosaics.engine.data.sample import Sample, memo
from mosaics.engine.jit import kernel
from mosaics.engine.simd import prefetch
from mosaics.engine.tree.fit import r_squared
from mosaics.engine.tree.grower import Candidates, Node
from mosaics.engine.tree.rows import NodeRows, months_of
from mosaics.engine.tree.rules import Split
from mosaics.engine.tree.search import Search, candidate_splits
from mosaics.engine.work import chunks, in_parallel

N, BB = 0, 4  # among the sums of 1, a, b, a², b² and ab
_TASK_ROWS = 2**15
_UNFITTED = ("r2_mean", "r2_global", "r2_global_oos", "penalty", "penalty_macro")


class PairSearch:
    """As `Search`, for a run with a signal or the IC criterion."""

    wide = False

    def __init__(self, sample: Sample, train: np.ndarray, test: np.ndarray) -> None:
        self.sample, self.splits = sample, candidate_splits(sample)
        self._train, self._test = NodeRows(sample, train), NodeRows(sample, test)
        self._fitter = None if sample.settings.signal else Search(sample, train, test)
        how = sample.settings.signal or (self._fitter and self._fitter.model)
        self._key = sample.key, how, sample.settings.criterion, train.tobytes()
        self._lefts_key, self._own_key = (self._key, *self.splits), (self._key, test.tobytes())
        self._sums = sample.memo("pair sums", 2**25)

    def candidates(self, node: Node) -> Candidates:
        sums = self._lefts(node)
        return pair_candidates(self.sample, self.splits, sums[:-1], sums[-1])

    def measure(self, nodes: list[Node]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        statistics, coefficients = self._fitter.measure(nodes) if self._fitter else ({}, None)
        own: dict[Node, np.ndarray] = {}

        def scan(i: int) -> np.ndarray:
            slopes = None if coefficients is None else coefficients[i]
            sides = (rows[nodes[i]] for rows in (self._train, self._test))
            return np.array([monthly_pairs(self.sample, rows, slopes).sum(0) for rows in sides])

        for i, node in enumerate(nodes):  # from the top, as rows are divided
            if self._fitter or not node.children:
                own[node] = self._sums.fetch((self._own_key, node.rule), lambda i=i: scan(i))  # type: ignore[misc]
        for node in reversed(nodes):
            if node not in own:
                own[node] = own[node.children[0]] + own[node.children[1]]
        train, test = np.stack([own[node] for node in nodes], axis=1)
        models = np.full((len(nodes), 1), np.nan) if coefficients is None else coefficients
        return statistics | pair_statistics(self.sample, train, test), models

    def _lefts(self, node: Node) -> np.ndarray:
        """(splits + 1, 6): each split's left child, then the node itself."""

        def find() -> np.ndarray:
            if self._fitter or not (parent := node.parent):
                return self._scan(node)
            smaller = min(parent.children, key=lambda child: child.size)
            return (
                self._scan(node) if node is smaller else self._lefts(parent) - self._lefts(smaller)
            )

        return self._sums.fetch((self._lefts_key, node.rule), find)

    def _scan(self, node: Node) -> np.ndarray:
        sample, rows = self.sample, self._train[node]
        a, b = pairs(sample, rows, self._fitter.coefficients(node) if self._fitter else None)
        cuts = as_predictor(sample.settings.cuts)
        parts = in_parallel(
            lambda s: _below_cuts(sample.ranks.values, rows[s], a[s], b[s], cuts),
            chunks(len(rows), _TASK_ROWS),
        )
        by_cut = np.sum(parts, axis=0)[:, :, sample.ranks.positions(sample.columns.ranked)]
        lefts = by_cut.transpose(2, 0, 1).reshape(-1, 6)
        monthly = _by_month(months_of(sample, rows), a, b, len(sample.panel.months))
        of_states = [
            monthly[sample.panel.states[name] <= 0].sum(axis=0)
            for name, _ in self.splits[len(lefts) :]
        ]
        return np.vstack([lefts, *of_states, monthly.sum(axis=0)])


def pairs(
    sample: Sample, rows: np.ndarray, coefficients: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """For rows that ascend. A model's forecasts are ranked among these rows alone."""
    panel, signal = sample.panel, sample.settings.signal
    if signal and sample.settings.criterion != "ic":
        return panel.columns[signal][rows], sample.target[rows]
    b = _monthly_ranks(panel, None)[rows]
    if sample.signs is not None:
        b *= sample.signs[months_of(sample, rows)]
    if coefficients is None:
        return _monthly_ranks(panel, signal)[rows], b
    columns = sample.ranks.positions(sample.columns.characteristics)
    a, bounds = np.empty(len(rows), np.float32), np.searchsorted(rows, panel.starts)

    def forecast(run: slice) -> None:
        for first, stop in pairwise(bounds[run.start : run.stop + 1].tolist()):
            if stop > first:
                values = _forecast(sample.ranks.values, rows[first:stop], columns, coefficients)
                a[first:stop] = centred_ranks(values[None])[0]

    in_parallel(forecast, chunks(len(panel.months), 64))
    return a, b


def monthly_pairs(sample: Sample, rows: np.ndarray, coefficients: np.ndarray | None) -> np.ndarray:
    """(months of the panel, 6)."""
    a, b = pairs(sample, rows, coefficients)
    return _by_month(months_of(sample, rows), a, b, len(sample.panel.months))


def pair_candidates(
    sample: Sample, splits: Sequence[Split], lefts: np.ndarray, total: np.ndarray
) -> Candidates:
    sides = np.stack([lefts, total - lefts], axis=1)
    values = _value(sample, sides)
    gaps = np.abs(values[:, 0] - values[:, 1])
    return Candidates(
        splits, sides[..., N], sides[..., BB], values, gaps, float(_value(sample, total))
    )


def pair_statistics(sample: Sample, train: np.ndarray, test: np.ndarray) -> dict[str, np.ndarray]:
    """Of nodes, from their sums. A signal that is scored by its ranks has no R²."""
    measure, found = sample.settings.measure, {}
    if sample.settings.signal:
        found = dict.fromkeys(("r2", "r2_oos", *_UNFITTED), np.full(len(train), np.nan))
        found = {"n": train[:, N].astype(int), "n_oos": test[:, N].astype(int)} | found
    return found | {measure: _value(sample, train), f"{measure}_oos": _value(sample, test)}


def _value(sample: Sample, sums: np.ndarray) -> np.ndarray:
    """A side that does not vary, beyond the rounding of a subtraction, has no value."""
    n, a, b, aa, bb, ab = np.moveaxis(sums, -1, 0)
    if sample.settings.criterion != "ic":
        return r_squared(bb - 2 * ab + aa, np.where((n > 0) & (bb > 1e-10 * n), bb, 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        xx, yy = aa - a * a / n, bb - b * b / n
        varies = (n > 2) & (np.minimum(xx, yy) > 1e-7 * n)
        return np.where(varies, (ab - a * b / n) / np.sqrt(xx * yy), np.nan)


def _monthly_ranks(panel: Panel, column: str | None) -> np.ndarray:
    """Of a column, or else of the returns."""

    def ranked() -> np.ndarray:
        values = panel.columns[column] if column else panel.ret.astype(np.float32)
        return rank(panel, {"": values}, [""]).values[:, 0].copy()

    return memo(panel, "pair ranks", 16 * len(panel)).fetch(column, ranked)


@kernel
def _forecast(
    ranks: np.ndarray, rows: np.ndarray, columns: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """Less the intercept and the macro predictors, which do not order a month's rows."""
    out = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        total = 0.0
        for j in range(len(columns)):
            total += ranks[rows[i], np.uint64(columns[j])] * coefficients[j]
        out[i] = total
    return out


@kernel
def _by_month(month: np.ndarray, a: np.ndarray, b: np.ndarray, months: int) -> np.ndarray:
    sums = np.zeros((months, 6))
    for i in range(len(month)):
        x, y = np.float64(a[i]), np.float64(b[i])
        for k, value in enumerate((1.0, x, y, x * x, y * y, x * y)):
            sums[month[i], k] += value
    return sums


@kernel
def _below_cuts(
    ranks: np.ndarray, rows: np.ndarray, a: np.ndarray, b: np.ndarray, cuts: np.ndarray
) -> np.ndarray:
    """(cuts, 6, columns of `ranks`): the sums of the rows at or below each cut."""
    width = ranks.shape[1]
    sums, below = np.zeros((len(cuts), 6, width)), np.empty((4, width))
    values = np.empty((4, 6))
    for at in range(0, len(rows), 4):  # four rows to each visit of the sums
        for i in range(4):
            ahead = rows[min(at + i + 12, len(rows) - 1)] * width
            for line in range(0, width, 16):
                prefetch(ranks, ahead + line)
            own, real = min(at + i, len(rows) - 1), np.float64(at + i < len(rows))
            x, y = a[own] * real, b[own] * real
            for k, value in enumerate((real, x, y, x * x, y * y, x * y)):
                values[i, k] = value
        for c in range(len(cuts)):
            for i in range(4):
                row, cut = rows[min(at + i, len(rows) - 1)], cuts[c]
                for j in range(width):
                    below[i, j] = ranks[row, j] <= cut
            for k in range(6):
                v0, v1, v2, v3 = values[0, k], values[1, k], values[2, k], values[3, k]
                for j in range(width):
                    first = below[0, j] * v0 + below[1, j] * v1
                    sums[c, k, j] += first + (below[2, j] * v2 + below[3, j] * v3)
    return sums
