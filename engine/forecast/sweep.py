"""One sweep of the sampler: for each tree a Metropolis-Hastings move, then its leaves' values.

`leaves` is (trees, MAX_LEAVES, 2), with each leaf's node and its count of rows; `values` is
(trees, MAX_LEAVES); and `sizes` has each tree's number of leaves. A twig is a node whose children
are both leaves. Grow splits a leaf, prune joins a twig, and change gives a twig another rule. New
rules are drawn from their prior, so their probabilities cancel from every ratio.
"""

import math

import numpy as np

from mosaics.engine.forecast.passes import flag_right, relabel, shift_and_sum
from mosaics.engine.forecast.prior import (
    CUT,
    LEAF,
    MAX_LEAVES,
    RULE,
    VARIABLE,
    cuts_left,
    draw_variable,
    split_probability,
)
from mosaics.engine.jit import bare, bare_inlined

NODE, ROWS = range(2)
SCRATCH = 2 * MAX_LEAVES  # room for sums by leaf, which `normals` also has at its end
UNIFORMS = 6  # for each tree
FIRST_BIN = -128  # bins are signed bytes
_STAY, _GROW, _PRUNE, _CHANGE = range(4)
_P_GROW = _P_PRUNE = 0.35  # the rest is change; a lone leaf can only grow


@bare_inlined
def _is_twig(nodes: np.ndarray, t: int, left: int) -> bool:
    """Whether a leaf is the left child of a twig."""
    return left & 1 == 0 and nodes[t, left + 1, VARIABLE] < 0


@bare_inlined
def _both_stop(nodes: np.ndarray, t: int, node: int, cuts: np.ndarray) -> float:
    left = split_probability(nodes, t, 2 * node, cuts)
    return (1 - left) * (1 - split_probability(nodes, t, 2 * node + 1, cuts))


@bare_inlined
def _growth_ratio(
    nodes: np.ndarray, t: int, node: int, cuts: np.ndarray, leaves: int, twigs: int
) -> float:
    """Prior times proposal ratio of growing `node`, with `leaves` before and `twigs` after."""
    p = split_probability(nodes, t, node, cuts)
    forward = (1.0 if leaves == 1 else _P_GROW) / leaves
    return p * _both_stop(nodes, t, node, cuts) / (1 - p) * (_P_PRUNE / twigs) / forward


@bare_inlined
def _propose(
    nodes: np.ndarray,
    leaves: np.ndarray,
    t: int,
    size: int,
    cuts: np.ndarray,
    shares: np.ndarray,
    u: np.ndarray,
) -> tuple[int, int, int, int, float]:
    """The move, its node, the new variable and cut, and the ratio but for the likelihood."""
    twigs = 0
    for k in range(size):
        twigs += _is_twig(nodes, t, leaves[t, k, NODE])
    move = (
        _GROW
        if size == 1 or u[t, 0] < _P_GROW
        else _PRUNE
        if u[t, 0] < _P_GROW + _P_PRUNE
        else _CHANGE
    )
    if move == _GROW:
        node = int(leaves[t, int(u[t, 1] * size), NODE])
        if split_probability(nodes, t, node, cuts) == 0:
            return _STAY, 0, 0, 0, 0.0
    else:
        node, wanted = 0, int(u[t, 1] * twigs)
        for k in range(size):
            if _is_twig(nodes, t, leaves[t, k, NODE]):
                node, wanted = (leaves[t, k, NODE] >> 1 if wanted == 0 else node), wanted - 1
    if move == _PRUNE:
        return move, node, 0, 0, 1 / _growth_ratio(nodes, t, node, cuts, size - 1, twigs)

    old_variable, old_cut = nodes[t, node, VARIABLE], nodes[t, node, CUT]
    if move == _CHANGE and u[t, 0] > (1 + _P_GROW + _P_PRUNE) / 2:  # half only move the cut
        variable = int(old_variable)
    else:
        variable = draw_variable(nodes, t, node, cuts, shares, u[t, 2], u[t, 3])
    low, high = cuts_left(nodes, t, node, variable, cuts)
    cut = low + int(u[t, 4] * (high - low))
    before = _both_stop(nodes, t, node, cuts) if move == _CHANGE else 0.0
    nodes[t, node, VARIABLE], nodes[t, node, CUT] = variable, cut
    if move == _CHANGE:
        ratio = _both_stop(nodes, t, node, cuts) / before
    else:
        twigs += node == 1 or nodes[t, node ^ 1, VARIABLE] >= 0
        ratio = _growth_ratio(nodes, t, node, cuts, size, twigs)
    nodes[t, node, VARIABLE], nodes[t, node, CUT] = old_variable, old_cut
    return move, node, variable, cut, ratio


@bare_inlined
def _evidence(rows: float, total: float, noise: float, prior: float) -> tuple[float, float]:
    """A leaf's marginal likelihood, as √factor · exp(exponent), given two precisions."""
    variance = 1 / (prior + rows * noise)
    return prior * variance, 0.5 * (noise * total) ** 2 * variance


@bare_inlined
def _split_evidence(
    rows: float, total: float, right_rows: float, right: float, noise: float, prior: float
) -> tuple[float, float]:
    f0, e0 = _evidence(rows - right_rows, total - right, noise, prior)
    f1, e1 = _evidence(right_rows, right, noise, prior)
    return f0 * f1, e0 + e1


@bare_inlined
def _place(nodes: np.ndarray, leaves: np.ndarray, t: int, k: int, node: int, rows: int) -> None:
    leaves[t, k, NODE], leaves[t, k, ROWS] = node, rows
    nodes[t, node, VARIABLE], nodes[t, node, LEAF] = -1, k


@bare
def sweep(
    bins: np.ndarray,
    cuts: np.ndarray,
    residual: np.ndarray,
    leaf: np.ndarray,
    nodes: np.ndarray,
    leaves: np.ndarray,
    values: np.ndarray,
    sizes: np.ndarray,
    shares: np.ndarray,
    flags: np.ndarray,
    shift: np.ndarray,
    sums: np.ndarray,
    u: np.ndarray,
    normals: np.ndarray,
    total: float,
    noise: float,
    prior: float,
) -> None:
    """`total` is the sum of the residuals. A `noise` precision of zero samples the prior."""
    width, before, drawn = len(flags), 0, 0
    shift[:] = 0
    for t in range(len(sizes)):
        size, at = int(sizes[t]), t * width
        move, node, variable, cut, ratio = _propose(nodes, leaves, t, size, cuts, shares, u)
        a = b = int(nodes[t, node if move == _GROW else 2 * node, LEAF])
        b = b if move == _GROW else int(nodes[t, 2 * node + 1, LEAF])
        from_a = from_b = 0
        new_rule = move in (_GROW, _CHANGE)
        if new_rule:
            other, above = b if move == _CHANGE else -2, cut + FIRST_BIN
            from_a, from_b = flag_right(leaf, at, bins, variable * width, above, a, other, flags)
        pending = residual, leaf, before * width, shift, sizes[before]
        shift_and_sum(*pending, at, flags, sums, size - 1, new_rule)

        # From here on, sums are of the residuals that the other trees leave.
        sums[size - 1] = total
        for k in range(size - 1):
            sums[size - 1] -= sums[k]
        for k in range(size):
            sums[k] += leaves[t, k, ROWS] * values[t, k]
        if move != _STAY:
            rows, both = int(leaves[t, a, ROWS]), sums[a]
            if move == _GROW:
                old = _evidence(rows, both, noise, prior)
            else:
                rows, both = rows + leaves[t, b, ROWS], both + sums[b]
                old = _split_evidence(rows, both, leaves[t, b, ROWS], sums[b], noise, prior)
            right_rows, right = (
                from_a + from_b,
                sums[-1] + from_a * values[t, a] + from_b * values[t, b],
            )
            if move == _PRUNE:
                new = _evidence(rows, both, noise, prior)
            else:
                new = _split_evidence(rows, both, right_rows, right, noise, prior)
                ratio *= noise == 0 or 0 < right_rows < rows  # no leaf may be empty
            if ratio and u[t, 5] < ratio * math.sqrt(new[0] / old[0]) * math.exp(new[1] - old[1]):
                if move != _GROW:  # give b's rows the value of a, before they mix
                    shift[:] = 0
                    shift[b] = values[t, b] - values[t, a]
                    total += leaves[t, b, ROWS] * shift[b]
                    shift_and_sum(
                        residual, leaf, at, shift, size, at, flags, normals[-SCRATCH:], 0, False
                    )
                if move == _PRUNE:
                    size -= 1
                    relabel(leaf, at, b, a, flags, -1)
                    _place(nodes, leaves, t, a, node, rows)
                    sums[a] = both
                    if b != size:  # the last leaf fills the gap
                        relabel(leaf, at, size, b, flags, -1)
                        _place(nodes, leaves, t, b, leaves[t, size, NODE], leaves[t, size, ROWS])
                        sums[b], values[t, b] = sums[size], values[t, size]
                else:
                    if move == _GROW:
                        b, size = size, size + 1
                    relabel(leaf, at, b, a, flags, b)
                    nodes[t, node, VARIABLE], nodes[t, node, CUT], nodes[t, node, RULE] = (
                        variable,
                        cut,
                        -1,
                    )
                    _place(nodes, leaves, t, a, 2 * node, rows - right_rows)
                    _place(nodes, leaves, t, b, 2 * node + 1, right_rows)
                    sums[a], sums[b], values[t, b] = both - right, right, values[t, a]
                sizes[t] = size

        for k in range(size):
            variance = 1 / (prior + leaves[t, k, ROWS] * noise)
            value = noise * sums[k] * variance + math.sqrt(variance) * normals[drawn + k]
            shift[k] = values[t, k] - value
            values[t, k] -= shift[k]  # as rounded, so that values and residuals stay in step
            total += leaves[t, k, ROWS] * np.float64(shift[k])
        before, drawn = t, drawn + size
    shift_and_sum(residual, leaf, before * width, shift, sizes[before], 0, flags, sums, 0, False)
