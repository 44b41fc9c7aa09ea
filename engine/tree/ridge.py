"""Ridge regression from moments, tuned on two halves, for several nodes at a time.

Tuning takes some forty small solves for each of some two hundred children of a node. The matrices
are too small for BLAS to pay, so the fits run side by side, one in each lane of a vector: work
arrays end in an axis of `LANES`. Characteristics come first in the Cholesky factor, so their block
is factorised once and shared by every macro penalty.
"""

import numpy as np

from mosaics.engine.jit import bare, bare_inlined, kernel
from mosaics.engine.simd import BYTES, aligned, fma, load, maximum, registers, sqrt, store, zeros

LANES = BYTES // 8
_ROWS, _COLUMNS = 4, 4 if BYTES == 64 else 3  # a tile of the factor, which fits the registers


@bare
def _row(i: int) -> int:
    """The offset of row i of a packed triangle of vectors."""
    return i * (i + 1) // 2 * LANES


@bare
def _centre(gram: np.ndarray, p: int, means: np.ndarray, cov: np.ndarray) -> None:
    """The weighted means and covariance of [p predictors, return], from a Gram matrix."""
    weight = load(gram, _row(p) + p * LANES)
    for i in range(p + 1):
        total = load(gram, _row(p) + i * LANES if i < p else _row(p + 1) + p * LANES)
        mean = total / weight
        store(means, i * LANES, mean)
        source = _row(i if i < p else p + 1)
        for j in range(0, min(i + 1, p) * LANES, LANES):
            store(cov, _row(i) + j, load(gram, source + j) / weight - mean * load(means, j))


@bare_inlined
def _products(factor: np.ndarray, p: int, row: int, column: int, tile: np.ndarray) -> None:
    """tile[c, r] = Σ factor[row + r, k]·factor[column + c, k], over k below `column`."""
    sums = registers(factor)
    for n in range(_ROWS * _COLUMNS):
        sums[n] = zeros(factor)
    for k in range(0, column * LANES, LANES):
        for r in range(_ROWS):
            x = load(factor, _row(min(row + r, p)) + k)
            for c in range(_COLUMNS):
                y = load(factor, _row(min(column + c, p)) + k)
                sums[c * _ROWS + r] = fma(x, y, sums[c * _ROWS + r])
    for n in range(_ROWS * _COLUMNS):
        store(tile, n * LANES, sums[n])


@bare
def _factorise(
    cov: np.ndarray,
    p: int,
    first: int,
    stop: int,
    penalty: np.ndarray,
    factor: np.ndarray,
    tile: np.ndarray,
) -> None:
    """Columns first:stop of the Cholesky factor of cov + penalty·I, given the earlier columns.

    Row p, the return's, comes out as the forward-substituted right-hand side. The diagonal holds
    reciprocals. No exact pivot is below the penalty, so one that rounding put there is raised.
    """
    lam = load(penalty, 0)
    one = lam / lam
    for column in range(first, stop, _COLUMNS):
        for row in range(column, p + 1, _ROWS):
            _products(factor, p, row, column, tile)
            for j in range(column, min(column + _COLUMNS, stop)):
                for i in range(max(row, j), min(row + _ROWS, p + 1)):
                    known = load(tile, ((j - column) * _ROWS + i - row) * LANES)
                    for k in range(column * LANES, j * LANES, LANES):
                        known = fma(load(factor, _row(i) + k), load(factor, _row(j) + k), known)
                    rest = load(cov, _row(i) + j * LANES) - known
                    if i == j:
                        value = one / sqrt(maximum(rest + lam, lam))
                    else:
                        value = rest * load(factor, _row(j) + j * LANES)
                    store(factor, _row(i) + j * LANES, value)


@bare
def _solve(factor: np.ndarray, means: np.ndarray, p: int, coef: np.ndarray) -> None:
    """Back-substitute for the slopes, then the intercept, into coef[:p + 1]."""
    for j in range(0, p * LANES, LANES):
        store(coef, j, load(factor, _row(p) + j))
    intercept = load(means, p * LANES)
    for i in range(p - 1, -1, -1):
        slope = load(coef, i * LANES) * load(factor, _row(i) + i * LANES)
        store(coef, i * LANES, slope)
        intercept = intercept - slope * load(means, i * LANES)
        minus = zeros(coef) - slope
        for j in range(0, i * LANES, LANES):
            store(coef, j, fma(minus, load(factor, _row(i) + j), load(coef, j)))
    store(coef, p * LANES, intercept)


@bare
def _add_error(gram: np.ndarray, p: int, coef: np.ndarray, errors: np.ndarray, slot: int) -> None:
    """errors[slot] += cᵀ·gram·c, the squared error, where c = [slopes, intercept, −1]."""
    total = load(errors, slot * LANES)
    for i in range(p + 2):
        at, odd, even = _row(i), zeros(coef), zeros(coef)
        for j in range(0, (i - 1) * LANES, 2 * LANES):
            even = fma(load(gram, at + j), load(coef, j), even)
            odd = fma(load(gram, at + j + LANES), load(coef, j + LANES), odd)
        if i % 2:
            even = fma(load(gram, at + (i - 1) * LANES), load(coef, (i - 1) * LANES), even)
        own, below = load(coef, i * LANES), odd + even
        total = fma(own, fma(own, load(gram, at + i * LANES), below + below), total)
    store(errors, slot * LANES, total)


def fit_ridge(
    moments: np.ndarray, characteristics: int, grid: np.ndarray, *out: np.ndarray
) -> None:
    """Fit each node of moments (halves, nodes, 2, packed), and fill `out`.

    grid (pairs, 2) lists (characteristics', macro states') penalties from the largest down, and
    needs two halves if it has more than one pair. `out` is the coefficients (nodes, p + 1) with the
    intercept last, the penalties (nodes, 2) and the squared errors.
    """
    # numba's own arrays would straddle cache lines and, when large, fault a small page at a time.
    work = aligned((len(moments) + 1, 2, moments.shape[-1], LANES), np.float64)
    _fit(moments, characteristics, grid, work, *out)


@kernel
def _fit(
    moments: np.ndarray,
    characteristics: int,
    grid: np.ndarray,
    work: np.ndarray,
    coefficients: np.ndarray,
    penalties: np.ndarray,
    squared_errors: np.ndarray,
) -> None:
    halves, nodes, _, packed = moments.shape
    p = coefficients.shape[1] - 1
    grams, cov, factor = work[:halves], work[halves, 0], work[halves, 1]
    means, coef = np.empty((p + 2, LANES)), np.empty((p + 2, LANES))
    penalty, errors = np.empty((2, LANES)), np.empty((len(grid), LANES))
    tile = np.empty((_COLUMNS, _ROWS, LANES))
    for batch in range(0, nodes, LANES):
        for lane in range(LANES):
            coef[p + 1, lane] = -1.0
            for half in range(halves):
                for kind in range(2):
                    source = moments[half, min(batch + lane, nodes - 1), kind]
                    for k in range(packed):
                        grams[half, kind, k, lane] = source[k]
        for pair in range(len(grid)):
            store(errors, pair * LANES, zeros(errors))

        for half in range(2 if len(grid) > 1 else 0):
            _centre(grams[half, 0], p, means, cov)
            for pair in range(len(grid)):
                for lane in range(LANES):
                    penalty[0, lane], penalty[1, lane] = grid[pair, 0], grid[pair, 1]
                if pair == 0 or grid[pair, 0] != grid[pair - 1, 0]:
                    _factorise(cov, p, np.int64(0), characteristics, penalty[0], factor, tile)
                _factorise(cov, p, characteristics, p, penalty[1], factor, tile)
                _solve(factor, means, p, coef)
                _add_error(grams[1 - half, 1], p, coef, errors, pair)

        count = _row(p) // LANES + p
        for lane in range(LANES):
            best = 0
            if min(grams[0, 1, count, lane], grams[halves - 1, 1, count, lane]) > p:
                for pair in range(len(grid)):
                    if errors[pair, lane] < errors[best, lane] * (1 - 1e-12):
                        best = pair
            penalty[0, lane], penalty[1, lane] = grid[best, 0], grid[best, 1]

        whole = grams[0]
        for k in range(0, whole.size if halves == 2 else 0, LANES):
            store(whole, k, load(whole, k) + load(grams[1], k))
        _centre(whole[0], p, means, cov)
        _factorise(cov, p, np.int64(0), characteristics, penalty[0], factor, tile)
        _factorise(cov, p, characteristics, p, penalty[1], factor, tile)
        _solve(factor, means, p, coef)
        store(errors, 0, zeros(errors))
        _add_error(whole[1], p, coef, errors, np.int64(0))
        for lane in range(min(LANES, nodes - batch)):
            squared_errors[batch + lane] = errors[0, lane]
            penalties[batch + lane, 0] = penalty[0, lane]
            penalties[batch + lane, 1] = penalty[1, lane]
            for j in range(p + 1):
                coefficients[batch + lane, j] = coef[j, lane]
