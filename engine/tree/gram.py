"""The kernels that add rows up into Gram matrices. `moments.py` drives them.

A row is [characteristics, macro states, 1, return], and is added to the lower triangles of two
matrices, one weighted and one plain. Both lie in one flat array, in strips one vector wide. A strip
starts with its square on the diagonal, where the two triangles interlock; then each matrix row
below that has a weighted vector and a plain one.
"""

from functools import cache
from typing import Any

import numpy as np

from mosaics.engine.data.outcomes import MONTH, OUTCOMES, TARGET, WEIGHT
from mosaics.engine.jit import inlined, kernel, subkernel
from mosaics.engine.simd import (
    above,
    add_triangles,
    broadcast,
    fma,
    lanes,
    load,
    load_as,
    prefetch,
    registers,
    store,
    zeros,
)

BLOCK = 96  # rows gathered at a time, so that they stay in the first-level cache
TILE = 6  # matrix rows summed at a time: twelve vectors, which fit any machine's registers
SPILL = 1024  # about the most rows summed in working precision before they move to float64


@cache
def layout(size: int, step: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The tiles as (column, first row, height), where each moment lies, and the array's length."""
    plan, starts, vectors = [], [], 0
    for column in range(0, size, step):
        plan.append((column, column, step))
        starts.append(vectors * step)
        vectors, first = vectors + step + 1, column + step
        while (left := size - first) > 0:
            height = TILE if left > (TILE - 1) * -(-left // TILE) else TILE - 1
            plan.append((column, first, height))
            vectors, first = vectors + 2 * height, first + height
    i, j = np.tril_indices(size)
    strip, lane = np.divmod(j, step)
    row = i - strip * step
    weighted = np.where(row < step, row, 2 * row - step + 1) * step + lane
    on_diagonal = np.where(row == lane, step, lane) * step + row
    plain = np.where(row < step, on_diagonal, weighted + step)
    return np.array(plan), np.array(starts)[strip] + np.stack([weighted, plain]), vectors * step


@kernel
def cell_keys(
    ranks: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    cuts: np.ndarray,
    groups: np.ndarray,
    places: np.ndarray,
    keys: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Set keys[g, i] to the cell of rows[i] in group g: a number whose digits are columns' bins.

    Group g is columns[groups[g]:groups[g + 1]]. places[c, g] is what column c's digit is worth in
    group g, so the keys of eight rows and a vector of groups are one small matrix product.
    """
    width, step, sums, count = ranks.shape[1], lanes(ranks), registers(ranks), len(keys)
    stride = width + step
    bins, found = np.empty((8, stride), np.float32), np.empty((8, step), np.float32)
    for at in range(start, stop, 8):
        for i in range(8):
            row, ahead = rows[min(at + i, stop - 1)], rows[min(at + i + 16, stop - 1)]
            for j in range(0, width, step):
                prefetch(ranks, ahead * width + j)
                values, bin_ = load(ranks, row * width + j), zeros(ranks)
                for k in range(len(cuts)):
                    bin_ = bin_ + above(values, broadcast(cuts, k))
                store(bins, i * stride + j, bin_)
        for first in range(0, count, step):
            for i in range(8):
                sums[i] = zeros(ranks)
            for c in range(groups[first], groups[min(first + step, count)]):
                place = load(places, c * places.shape[1] + first)
                for i in range(8):
                    sums[i] = fma(broadcast(bins, i * stride + columns[c]), place, sums[i])
            for i in range(8):
                store(found, i * step, sums[i])
            for g in range(min(step, count - first)):
                for i in range(min(8, stop - at)):
                    keys[np.uint64(first + g), np.uint64(at + i)] = found[i, g]


@kernel
def sort_by_cell(keys: np.ndarray, rows: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: the rows in cell order, and where each cell starts."""
    starts = np.zeros(cells + 2, np.int64)
    for key in keys:
        starts[key + 2] += 1
    for cell in range(cells):
        starts[cell + 2] += starts[cell + 1]
    ordered = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        slot = np.uint64(keys[i] + 1)
        ordered[np.uint64(starts[slot])] = rows[i]
        starts[slot] += 1
    return ordered, starts[:-1]


@subkernel
def _gather(
    ranks: np.ndarray,
    outcomes: np.ndarray,
    monthly: np.ndarray,
    copies: np.ndarray,
    characteristics: int,
    size: int,
    rows: np.ndarray,
    block: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Copy rows into `block`, a vector at a time. Each copy overwrites the last one's overrun."""
    stride, width, last = block.shape[1], ranks.shape[1], outcomes.shape[1] - OUTCOMES
    for c in range(len(copies)):
        source, target = copies[c, 0], copies[c, 1]
        for i in range(len(rows)):
            store(block, i * stride + target, load_as(ranks, rows[i] * width + source, block))
    for j in range(0, size - 1 - characteristics, lanes(block)):
        for i in range(len(rows)):
            month = np.int64(outcomes[np.uint64(rows[i]), last + MONTH])
            store(
                block, i * stride + characteristics + j, load(monthly, month * monthly.shape[1] + j)
            )
    for i in range(len(rows)):
        block[i, np.uint64(size - 1)] = outcomes[np.uint64(rows[i]), last + TARGET]
        weights[i] = outcomes[np.uint64(rows[i]), last + WEIGHT]


@inlined
def _diagonal(
    block: np.ndarray, weights: np.ndarray, strip: np.ndarray, count: int, column: int, sums: Any
) -> None:
    """Sum a strip's square, weighted below the diagonal and plain above it, and fill `strip`."""
    step, stride = lanes(block), block.shape[1]
    for k in range(step + 1):
        sums[k] = zeros(block)
    for i in range(count):
        plain = load(block, i * stride + column)
        weighted = plain * broadcast(weights, i)
        store(strip, i * step, weighted)
        add_triangles(sums, block, i * stride + column, weighted, plain)
        sums[step] = fma(plain, plain, sums[step])


@inlined
def _tile(
    block: np.ndarray,
    strip: np.ndarray,
    count: int,
    column: int,
    first: int,
    height: int,
    sums: Any,
) -> None:
    """Sum `height` matrix rows of a strip, starting at row `first`."""
    step, stride = lanes(block), block.shape[1]
    for k in range(2 * height):
        sums[k] = zeros(block)
    for i in range(count):
        weighted, plain = load(strip, i * step), load(block, i * stride + column)
        for k in range(height):
            x = broadcast(block, i * stride + first + k)
            sums[2 * k] = fma(x, weighted, sums[2 * k])
            sums[2 * k + 1] = fma(x, plain, sums[2 * k + 1])


@inlined
def _flush(sums: Any, count: int, work: np.ndarray, at: int, own: int) -> None:
    """Add `count` vectors to work[0] and, if `own` is above zero, to work[own]."""
    for k in range(count):
        here = at + k * lanes(work)
        store(work, here, load(work, here) + sums[k])
    if own > 0:
        for k in range(count):
            here = at + own * work.shape[1] + k * lanes(work)
            store(work, here, load(work, here) + sums[k])


@subkernel
def _add_block(
    block: np.ndarray,
    weights: np.ndarray,
    strip: np.ndarray,
    count: int,
    plan: np.ndarray,
    work: np.ndarray,
    own: int,
    ranks: np.ndarray,
    outcomes: np.ndarray,
    upcoming: np.ndarray,
) -> None:
    """Add the first `count` rows of `block` to work[0] and work[own].

    The `upcoming` rows are prefetched a few per tile, so memory works while the arithmetic runs.
    """
    step, width, sums = lanes(block), ranks.shape[1], registers(block)
    at, fetched, pace = 0, 0, 1.2 * len(upcoming) / len(plan)
    for t in range(len(plan)):
        due = min(int((t + 1) * pace) + 1, len(upcoming))
        for i in range(fetched, due):
            row = upcoming[np.uint64(i)]
            prefetch(outcomes, (row + 1) * outcomes.shape[1] - 1)
            for line in range(0, 64, 16):  # any more of a row follows by itself
                prefetch(ranks, row * width + min(line, width - 1))
        fetched, column, first, height = due, plan[t, 0], plan[t, 1], plan[t, 2]
        if first == column:
            _diagonal(block, weights, strip, count, column, sums)
            _flush(sums, step + 1, work, at, own)
        elif height == TILE:
            _tile(block, strip, count, column, first, TILE, sums)
            _flush(sums, 2 * TILE, work, at, own)
        else:
            _tile(block, strip, count, column, first, TILE - 1, sums)
            _flush(sums, 2 * TILE - 2, work, at, own)
        at += (step + 1 if first == column else 2 * height) * step


@subkernel
def _move(source: np.ndarray, sums: np.ndarray, prefix: int, bin_: int) -> None:
    """Add `source` to sums[prefix], and to sums[bin_] unless that is negative; then clear it."""
    length = len(source)
    for j in range(0, length, lanes(sums)):
        value = load_as(source, j, sums)
        store(sums, prefix * length + j, load(sums, prefix * length + j) + value)
        if bin_ >= 0:
            store(sums, bin_ * length + j, load(sums, bin_ * length + j) + value)
    for j in range(0, length, lanes(source)):
        store(source, j, zeros(source))


@kernel
def add_cells(
    ranks: np.ndarray,
    outcomes: np.ndarray,
    monthly: np.ndarray,
    copies: np.ndarray,
    characteristics: int,
    size: int,
    plan: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    digits: int,
    cuts: int,
    block: np.ndarray,
    work: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each cell's rows, rows[starts[cell]:starts[cell + 1]], to the bins of `digits` columns.

    A row is multiplied out once, into its cell, however many columns the group has. Cells come in
    counting order, so a run of cells that share their leading digits is summed once and then added
    to the bin of the last of them. `sums` is float64 and starts at zero. On return sums[0] is the
    total and sums[digits + 1 + d * cuts + b] is bin b of column d; the top bin is not kept.
    `monthly`, `block` and `work` have the working precision, float32 or float64: work[0] holds the
    current run of cells that differ only in their last digit, and work[1 + b] that digit's bin b.
    """
    weights = np.empty(BLOCK, block.dtype)
    strip = np.empty(BLOCK * lanes(block), block.dtype)
    base, bins, none = cuts + 1, digits + 1, np.int64(-1)
    held = np.zeros(base, np.int64)  # rows in each of `work`
    for run in range(0, len(starts) - 1, base):
        prefix, leading = max(digits - 2, 0), run // base % base
        shared = bins + (digits - 2) * cuts + leading if digits > 1 and leading < cuts else -1
        for digit in range(base):
            own, end = (digit + 1) % base, starts[run + digit + 1]
            for at in range(starts[run + digit], end, BLOCK):
                stop = min(at + BLOCK, end)
                _gather(
                    ranks,
                    outcomes,
                    monthly,
                    copies,
                    characteristics,
                    size,
                    rows[at:stop],
                    block,
                    weights,
                )
                upcoming = rows[at + BLOCK : stop + BLOCK]
                _add_block(
                    block, weights, strip, stop - at, plan, work, own, ranks, outcomes, upcoming
                )
                held[0] += stop - at
                held[own] += stop - at if own else 0
                if held[0] >= SPILL or stop == starts[run + base]:
                    _move(work[0], sums, prefix, shared)
                    held[0] = 0
                if own and held[own] >= SPILL:
                    _move(work[own], sums, bins + (digits - 1) * cuts + digit, none)
                    held[own] = 0
        rest, span = run // base, base
        for level in range(digits - 2, 0, -1):
            if rest % base < cuts:
                break
            rest, span = rest // base, span * base
            if starts[run + base - span] < starts[run + base]:
                shared = bins + (level - 1) * cuts + rest % base if rest % base < cuts else -1
                _move(sums[level], sums, level - 1, shared)
    for digit in range(cuts):
        _move(work[digit + 1], sums, bins + (digits - 1) * cuts + digit, none)
