"""The lasso from moments: minimise Σw·(r − b₀ − b·s)²/Σw + λ·Σ|b|, with λ tuned on two halves.

The solution is piecewise linear in λ, so one walk down its path gives all ten steps exactly.
Coordinate descent would need thousands of sweeps on characteristics as correlated as real ones.
"""

import numpy as np

from mosaics.engine.jit import kernel, subkernel

STEPS, RANGE = 10, 1000.0
_COLLINEAR = 1e-6  # the variance left in a predictor that the active ones already span


@subkernel
def _centre(gram: np.ndarray, means: np.ndarray, cov: np.ndarray) -> None:
    """The weighted means and full covariance of [predictors, return], from a packed Gram matrix."""
    p = len(means) - 1
    ones, last = p * (p + 1) // 2, (p + 1) * (p + 2) // 2
    weight = gram[ones + p]
    for i in range(p + 1):
        means[i] = (gram[ones + i] if i < p else gram[last + p]) / weight
        start = i * (i + 1) // 2 if i < p else last
        for j in range(min(i + 1, p)):
            cov[i, j] = cov[j, i] = gram[start + j] / weight - means[i] * means[j]


@subkernel
def _extend(cov: np.ndarray, active: np.ndarray, k: int, factor: np.ndarray) -> bool:
    """Add row k, for predictor active[k], to the Cholesky factor, unless it is collinear."""
    rest = cov[active[k], active[k]]
    for i in range(k):
        value = cov[active[k], active[i]]
        for j in range(i):
            value -= factor[k, j] * factor[i, j]
        factor[k, i] = value / factor[i, i]
        rest -= factor[k, i] ** 2
    factor[k, k] = np.sqrt(max(rest, _COLLINEAR))
    return rest > _COLLINEAR


@subkernel
def _path(cov: np.ndarray, means: np.ndarray, penalties: np.ndarray, path: np.ndarray) -> None:
    """Fill path[s] with [slopes, intercept] at penalties[s], which descend.

    At the optimum each active predictor's covariance with the residual is ±λ/2. Lower λ until
    another predictor reaches that bound and joins, or a slope reaches zero and leaves.
    """
    p = len(means) - 1
    factor, active, state = np.empty((p, p)), np.empty(p, np.int64), np.zeros(p, np.int64)
    slopes, residual, direction, change = np.zeros(p), np.empty(p), np.empty(p), np.empty(p)
    signs, bound, k, step, left = np.empty(p), penalties[0] / 2, 0, 0, -1
    for j in range(p):
        residual[j] = cov[p, j]
        bound = max(bound, abs(residual[j]))
    moves = 0
    while step < len(penalties):
        for i in range(k):
            value = signs[active[i]]
            for j in range(i):
                value -= factor[i, j] * direction[j]
            direction[i] = value / factor[i, i]
        for j in range(p):
            change[j] = 0.0
        for i in range(k - 1, -1, -1):
            value = direction[i] = direction[i] / factor[i, i]
            for j in range(i):
                direction[j] -= factor[i, j] * value
            row = cov[active[i]]
            for j in range(p):
                change[j] += row[j] * value

        length, joins, leaves, sign = bound - penalties[step] / 2, -1, -1, 0.0
        moves += 1
        if moves < 50 * (p + STEPS):  # exact ties could otherwise trade places for ever
            for j in range(p):
                for side in (1.0, -1.0):
                    closing = 1 - side * change[j]
                    if state[j] == 0 and closing > 1e-9 and (j != left or side != signs[j]):
                        distance = max(bound - side * residual[j], 0.0) / closing
                        if distance < length - 1e-12 * bound:
                            length, joins, sign = distance, j, side
            for i in range(k):
                if direction[i] * signs[active[i]] < 0:
                    distance = max(-slopes[active[i]] / direction[i], 0.0)
                    if distance < length:
                        length, joins, leaves = distance, -1, i

        bound -= length
        left = -1
        for i in range(k):
            slopes[active[i]] += length * direction[i]
        for j in range(p):
            residual[j] -= length * change[j]
        if joins >= 0:
            active[k], signs[joins] = joins, sign
            state[joins] = 1 if _extend(cov, active, k, factor) else -1
            k += state[joins] == 1
        elif leaves >= 0:
            left = active[leaves]
            slopes[left], state[left] = 0.0, 0
            k -= 1
            for i in range(leaves, k):
                active[i] = active[i + 1]
                _extend(cov, active, i, factor)
            for j in range(p):
                state[j] = max(state[j], 0)
        else:
            path[step, p] = means[p]
            for j in range(p):
                path[step, j] = slopes[j]
                path[step, p] -= slopes[j] * means[j]
            step += 1


@subkernel
def _error(gram: np.ndarray, coef: np.ndarray) -> float:
    """cᵀ·gram·c, the squared error, where c = [slopes, intercept, −1]."""
    total, at = 0.0, 0
    for i in range(len(coef)):
        below = 0.0
        for j in range(i):
            below += gram[at + j] * coef[j]
        total += coef[i] * (2 * below + gram[at + i] * coef[i])
        at += i + 1
    return total


@kernel
def fit_lasso(
    moments: np.ndarray,
    fixed: float,
    coefficients: np.ndarray,
    penalties: np.ndarray,
    squared_errors: np.ndarray,
) -> None:
    """As `fit_ridge`. With two halves λ is tuned; with one it is `fixed`."""
    halves, nodes, _, packed = moments.shape
    p = coefficients.shape[1] - 1
    whole, count = np.empty((2, packed)), p * (p + 3) // 2
    means, cov = np.empty(p + 1), np.empty((p + 1, p + 1))
    grid, errors, path = np.empty(STEPS), np.empty(STEPS), np.full((STEPS, p + 2), -1.0)
    for node in range(nodes):
        for kind in range(2):
            for k in range(packed):
                whole[kind, k] = moments[0, node, kind, k]
                whole[kind, k] += moments[1, node, kind, k] if halves == 2 else 0.0
        best, grid[0] = 0, fixed
        if whole[1, count] == 0:
            continue
        if halves == 2:
            _centre(whole[0], means, cov)
            top = 0.0
            for j in range(p):
                top = max(top, 2 * abs(cov[p, j]))
            for step in range(STEPS):
                grid[step], errors[step] = top / RANGE ** (step / (STEPS - 1)), 0.0
            if min(moments[0, node, 1, count], moments[1, node, 1, count]) > p:
                for half in range(2):
                    _centre(moments[half, node, 0], means, cov)
                    _path(cov, means, grid, path)
                    for step in range(STEPS):
                        errors[step] += _error(moments[1 - half, node, 1], path[step])
                for step in range(STEPS):
                    if errors[step] < errors[best] * (1 - 1e-12):
                        best = step
        _centre(whole[0], means, cov)
        _path(cov, means, grid[best : best + 1], path)
        squared_errors[node] = _error(whole[1], path[0])
        penalties[node, 0] = penalties[node, 1] = grid[best]
        for j in range(p + 1):
            coefficients[node, j] = path[0, j]
