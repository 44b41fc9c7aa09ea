"""Forests as sums of rules, which is how BART predicts.

A rule adds its weight to the rows that meet its few conditions. A split that stands for many draws
is one rule of the posterior mean, and all the rules of one condition are one table for each
variable. So the mean of 200,000 trees costs some ten thousand rules.
"""

from typing import NamedTuple

import numpy as np

from mosaics.engine import simd
from mosaics.engine.forecast.chain import Draws
from mosaics.engine.forecast.masks import add_where, count, greater, wide_zeros
from mosaics.engine.forecast.prior import MAX_DEPTH
from mosaics.engine.forecast.sweep import FIRST_BIN
from mosaics.engine.jit import kernel
from mosaics.engine.simd import BYTES, load, store
from mosaics.engine.work import chunks, in_parallel

BINS = 256
BLOCK = 2 * BYTES  # rows that go through the rules together


def to_bins(x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(variables, rows) int8: how many of each variable's edges lie below the value."""
    bins = np.empty(x.shape[::-1], np.int8)
    in_parallel(
        lambda rows: _bin(np.ascontiguousarray(x[rows], float), edges, bins, rows.start),
        chunks(len(x), 1024),
    )
    return bins


def in_blocks(bins: np.ndarray) -> np.ndarray:
    """(blocks, 2·variables, BLOCK). Line 2j + 1 is variable j, and line 2j is its mirror image.

    So either side of a cut is one comparison: a line is above a bound.
    """
    p, n = bins.shape
    padded = np.pad(bins, ((0, 0), (0, -n % BLOCK))).reshape(p, -1, BLOCK).transpose(1, 0, 2)
    blocks = simd.aligned((len(padded), 2 * p, BLOCK), np.int8)
    blocks[:, 1::2], blocks[:, ::2] = padded, ~padded
    return blocks


class Rules(NamedTuple):
    """One or more functions. Each has a run of rules for each number of conditions from one up."""

    constant: np.ndarray  # by function
    tables: np.ndarray  # (variables, BINS), which every function adds; or no rows
    runs: np.ndarray  # (functions, MAX_DEPTH): how many rules
    weight: np.ndarray  # float32, by rule
    line: np.ndarray  # int32, by condition
    bound: np.ndarray  # int8

    @classmethod
    def summed(
        cls, splits: np.ndarray, steps: np.ndarray, constant: float, variables: int
    ) -> "Rules":
        root = splits[:, 0] < 0
        cells = splits[root, 1] * BINS + splits[root, 2] + 1
        tables = np.bincount(cells, steps[root], variables * BINS).reshape(-1, BINS).cumsum(axis=1)
        deeper = np.flatnonzero(~root).astype(np.int32)
        rules = _lay_out(
            splits, deeper, steps[deeper].astype(np.float32), np.array([len(deeper)], np.int32)
        )
        return cls(np.array([constant]), tables.astype(np.float32), *rules)

    @classmethod
    def by_draw(cls, draws: Draws) -> "Rules":
        rules = _lay_out(draws.splits, draws.split, draws.step, draws.counts)
        return cls(draws.constant, np.zeros((0, BINS), np.float32), *rules)

    def predict(self, blocks: np.ndarray, rows: int) -> np.ndarray:
        """(functions, rows)."""
        out = np.empty((len(blocks), len(self.runs), BLOCK), np.float32)
        size = max(2**20 // (len(self.weight) + 1), 1)
        in_parallel(
            lambda some: _apply(blocks[some], *self[1:], out[some]), chunks(len(blocks), size)
        )
        return out.transpose(1, 0, 2).reshape(len(self.runs), -1)[:, :rows] + self.constant[:, None]

    def on_integers(self, edges: np.ndarray) -> "Rules":
        """The same functions of values 0 to 255, for rules that were fitted to such values.

        Then fits with different edges can all read one set of blocks.
        """
        variable, right = self.line >> 1, (self.line & 1) == 1
        cut = np.where(right, self.bound, -2 - self.bound.astype(int)) - FIRST_BIN
        cut = edges[variable, cut].astype(int) + FIRST_BIN
        bins = (
            to_bins(np.arange(BINS)[:, None].repeat(len(edges), axis=1), edges).astype(int)
            - FIRST_BIN
        )
        tables = np.take_along_axis(self.tables, bins, axis=1)
        return self._replace(tables=tables, bound=np.where(right, cut, -2 - cut).astype(np.int8))


def partial_dependence(draws: Draws, blocks: np.ndarray, rows: int, grid: np.ndarray) -> np.ndarray:
    """(draws, variables, points): the mean over rows with one variable held at each bin of `grid`.

    Each curve is relative to its own mean. `grid` is (variables, points) int8.
    """
    curves = np.zeros((len(draws.counts), *grid.shape), np.float32)
    real = (np.arange(len(blocks) * BLOCK) < rows).astype(np.int8)
    _depend(draws.splits, draws.split, draws.step, draws.counts, blocks, real, grid, curves)
    return curves - curves.mean(axis=2, keepdims=True)


@kernel
def _bin(x: np.ndarray, edges: np.ndarray, bins: np.ndarray, first: int) -> None:
    for j in range(len(edges)):
        for i in range(len(x)):
            below = 0
            for step in (128, 64, 32, 16, 8, 4, 2, 1):
                below += step * (edges[j, np.uint64(below + step - 1)] < x[i, j])
            bins[j, first + i] = below + FIRST_BIN


@kernel
def _conditions(splits: np.ndarray, k: int, line: np.ndarray, bound: np.ndarray, at: int) -> int:
    """Write those of split k's right side from `at` on, and return how many there are."""
    region, depth = 2 * k + 1, 0
    while region >= 0:
        cut = splits[region >> 1, 2] + FIRST_BIN
        line[at + depth] = 2 * splits[region >> 1, 1] + (region & 1)
        bound[at + depth] = cut if region & 1 else -2 - cut
        region, depth = splits[region >> 1, 0], depth + 1
    return depth


@kernel
def _lay_out(
    splits: np.ndarray, split: np.ndarray, step: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each function's rules in order of depth, so that loops over conditions are predictable."""
    depths, conditions = np.zeros(len(splits), np.int64), 0
    line, bound = np.empty(MAX_DEPTH, np.int32), np.empty(MAX_DEPTH, np.int8)
    for k in range(len(splits)):
        depths[k] = _conditions(splits, k, line, bound, 0)
    for k in split:
        conditions += int(depths[k])
    runs, weight = np.zeros((len(counts), MAX_DEPTH), np.int32), np.empty(len(split), np.float32)
    line, bound = np.empty(conditions, np.int32), np.empty(conditions, np.int8)
    first = rule = at = 0
    for f in range(len(counts)):
        for depth in range(1, MAX_DEPTH + 1):
            for k in range(first, first + counts[f] if rule < first + counts[f] else 0):
                if depths[split[k]] == depth:
                    weight[rule] = step[k]
                    at += _conditions(splits, split[k], line, bound, at)
                    rule += 1
                    runs[f, depth - 1] += 1
        first += counts[f]
    return runs, weight, line, bound


@kernel
def _apply(
    blocks: np.ndarray,
    tables: np.ndarray,
    runs: np.ndarray,
    weight: np.ndarray,
    line: np.ndarray,
    bound: np.ndarray,
    out: np.ndarray,
) -> None:
    """out (blocks, functions, BLOCK). A block's sums stay in registers as the rules go by."""
    for b in range(len(blocks)):
        base, rule, at = b * blocks.shape[1] * BLOCK, np.uint64(0), np.uint64(0)
        for f in range(len(runs)):
            low = high = wide_zeros()
            for depth in range(MAX_DEPTH):
                for _ in range(runs[f, depth]):
                    where = base + line[at] * BLOCK
                    first = greater(load(blocks, where), bound[at])
                    second = greater(load(blocks, where + BYTES), bound[at])
                    for _ in range(depth):
                        at += np.uint64(1)
                        where = base + line[at] * BLOCK
                        first = first & greater(load(blocks, where), bound[at])
                        second = second & greater(load(blocks, where + BYTES), bound[at])
                    low, high = (
                        add_where(low, first, weight[rule]),
                        add_where(high, second, weight[rule]),
                    )
                    rule, at = rule + np.uint64(1), at + np.uint64(1)
            store(out, (b * len(runs) + f) * BLOCK, low)
            store(out, (b * len(runs) + f) * BLOCK + BYTES, high)
            for j in range(len(tables)):
                for i in range(BLOCK):
                    out[b, f, i] += tables[j, np.uint8(blocks[b, 2 * j + 1, i] - FIRST_BIN)]


@kernel
def _depend(
    splits: np.ndarray,
    split: np.ndarray,
    step: np.ndarray,
    counts: np.ndarray,
    blocks: np.ndarray,
    real: np.ndarray,
    grid: np.ndarray,
    curves: np.ndarray,
) -> None:
    """Where a variable's conditions hold, a rule adds its step times the share meeting the rest."""
    line, bound = np.empty(MAX_DEPTH, np.int32), np.empty(MAX_DEPTH, np.int8)
    variable = np.full((len(splits), MAX_DEPTH + 1), -1, np.int32)
    share, span = (
        np.zeros((len(splits), MAX_DEPTH), np.float32),
        np.zeros((len(splits), MAX_DEPTH, 2), np.int32),
    )
    rows = real.sum()
    for k in range(len(splits)):
        depth, found = _conditions(splits, k, line, bound, 0), 0
        for c in range(depth):
            j, seen = line[c] >> 1, False
            for earlier in range(found):
                seen |= variable[k, earlier] == j
            if seen:
                continue
            met = rows if depth == 1 else 0
            for i in range(0, len(real) if depth > 1 else 0, BYTES):
                mask = greater(load(real, i), 0)
                for other in range(depth):
                    if line[other] >> 1 != j:
                        where = (i // BLOCK * blocks.shape[1] + line[other]) * BLOCK + i % BLOCK
                        mask = mask & greater(load(blocks, where), bound[other])
                met += count(mask)
            low, high = 0, grid.shape[1]  # the grid ascends
            for own in range(depth):
                if line[own] == 2 * j + 1:
                    while low < high and grid[j, low] <= bound[own]:
                        low += 1
                elif line[own] == 2 * j:
                    while low < high and ~grid[j, high - 1] <= bound[own]:
                        high -= 1
            variable[k, found], share[k, found] = j, met / rows
            span[k, found, 0], span[k, found, 1] = low, high
            found += 1
    at = 0
    for draw in range(len(counts)):
        for e in range(at, at + counts[draw]):
            k, c = split[e], 0
            while variable[k, c] >= 0:
                for point in range(span[k, c, 0], span[k, c, 1]):
                    curves[draw, variable[k, c], point] += step[e] * share[k, c]
                c += 1
        at += counts[draw]
