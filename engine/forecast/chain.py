"""One Markov chain of BART: its state, its sweeps, and the draws that it keeps."""

import math
from typing import NamedTuple

import numpy as np

from mosaics.engine import simd
from mosaics.engine.forecast.prior import (
    CUT,
    LEAF,
    MAX_LEAVES,
    NODES,
    RULE,
    VARIABLE,
    draw_shares,
)
from mosaics.engine.forecast.sweep import NODE, ROWS, SCRATCH, UNIFORMS, sweep
from mosaics.engine.jit import bare, kernel, reordered


class Prior(NamedTuple):
    leaf: float  # the precision of a leaf's value
    nu: float  # σ² is nu·scale/χ²(nu)
    scale: float
    likelihood: bool = True  # without it, the chain samples the prior


class Draws(NamedTuple):
    """A forest is a constant, plus one step for each split, taken by the rows to its right.

    A split keeps its number from draw to draw for as long as it stands. The left side of split k
    is region 2k, its right side is region 2k + 1, and all rows are region −1.
    """

    splits: np.ndarray  # (splits, 3): the region it divides, its variable and its cut
    split: np.ndarray  # every draw's splits, one draw after another
    step: np.ndarray
    counts: np.ndarray  # of splits, by draw
    constant: np.ndarray
    sigma: np.ndarray
    shares: np.ndarray  # (draws, variables): the split probabilities


class Chain:
    """`bins` is (variables, rows padded to whole vectors); variable j has cuts[j] > 0 cuts."""

    def __init__(
        self,
        bins: np.ndarray,
        cuts: np.ndarray,
        y: np.ndarray,
        trees: int,
        prior: Prior,
        rng: np.random.Generator,
    ) -> None:
        (p, width), n = bins.shape, len(y)
        self._prior, self._rng, self._numbered = prior, rng, 0
        residual, leaf = simd.aligned((n,), np.float32), simd.aligned((trees, width), np.int8)
        residual[:], leaf[:, n:] = y, -1
        self.residual = residual
        self.nodes = np.full((trees, NODES, 4), -1, np.int32)
        self.nodes[:, :2, LEAF] = 0
        leaves = np.zeros((trees, MAX_LEAVES, 2), np.int32)
        leaves[:, 0, NODE], leaves[:, 0, ROWS] = 1, n
        self.sizes = np.ones(trees, np.int32)
        shares = np.array([np.full(p, -math.log(p or 1)), np.arange(1, p + 1) / (p or 1)])
        self._state = (
            *(bins.reshape(-1), cuts.astype(np.int64), residual, leaf.reshape(-1)),
            *(self.nodes, leaves, np.zeros((trees, MAX_LEAVES)), self.sizes, shares),
            *(simd.aligned((width,), np.int8), simd.aligned((MAX_LEAVES,), np.float32)),
            np.zeros(SCRATCH),
        )
        self.scalars = np.array([prior.scale, 1.0])  # σ² and α

    def run(self, sweeps: int, sparse: bool, keep: bool) -> Draws:
        """The splits that are new in these draws come with them."""
        kept, most = sweeps * keep, len(self.sizes) * (MAX_LEAVES - 1)
        out = Draws(
            np.empty((keep * most + kept * len(self.sizes), 3), np.int32),
            np.empty(kept * most, np.int32),  # pages that are never written take no memory
            np.empty(kept * most, np.float32),
            np.empty(kept, np.int32),
            np.empty(kept),
            np.empty(kept),
            np.empty((kept, len(self._state[1])), np.float32),
        )
        how = self._prior[:3], self._prior.likelihood, sweeps, sparse, self._numbered
        new = _run(self._rng, self._state, self.scalars, tuple(out), *how)
        self._numbered += new
        steps = out.counts.sum()
        return Draws(
            out.splits[:new].copy(), out.split[:steps].copy(), out.step[:steps].copy(), *out[3:]
        )


@kernel
def _run(
    rng: np.random.Generator,
    state: tuple,
    scalars: np.ndarray,
    out: tuple,
    prior: tuple[float, float, float],
    likelihood: bool,
    sweeps: int,
    sparse: bool,
    numbered: int,
) -> int:
    cuts, residual = state[1:3]
    nodes, leaves, values, sizes, shares = state[4:9]
    new_splits, split, step, count, constant, sigma, kept_shares = out
    precision, nu, scale = prior
    u, normals = np.empty((len(sizes), UNIFORMS)), np.empty(len(sizes) * (MAX_LEAVES + 1) + SCRATCH)
    standing = np.empty((len(sizes) * MAX_LEAVES, 2), np.int64)
    new = at = 0
    total = _moments(residual)[0]
    for draw in range(sweeps):
        for t in range(len(sizes)):
            for k in range(UNIFORMS):
                u[t, k] = rng.random()
        for k in range(sizes.sum() + len(sizes)):
            normals[k] = rng.standard_normal()
        sweep(*state, u, normals, total, likelihood / scalars[0], precision)
        total, squares = _moments(residual)
        freedom = nu + likelihood * len(residual)
        scalars[0] = (nu * scale + likelihood * squares) / (2 * rng.standard_gamma(freedom / 2))
        splits = standing[: _list_splits(leaves, sizes, standing) if sparse or len(count) else 0]
        if sparse and len(cuts) > 1:
            scalars[1] = draw_shares(rng, nodes, splits, cuts, shares, scalars[1])
        if len(count):
            new = _number(nodes, splits, new_splits, numbered, new)
            constant[draw] = _record(nodes, values, splits, split[at:], step[at:])
            at, count[draw], sigma[draw] = at + len(splits), len(splits), math.sqrt(scalars[0])
            for j in range(len(cuts)):
                kept_shares[draw, j] = shares[1, j] - (shares[1, j - 1] if j else 0.0)
    return new


@reordered
def _moments(residual: np.ndarray) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(residual)):
        total += np.float64(residual[i])
        squares += np.float64(residual[i]) ** 2
    return total, squares


@bare
def _list_splits(leaves: np.ndarray, sizes: np.ndarray, standing: np.ndarray) -> int:
    """Each split's tree and node. A split is reached from the leftmost leaf on its right."""
    found = 0
    for t in range(len(sizes)):
        for k in range(sizes[t]):
            node = leaves[t, k, NODE]
            standing[found, 0], standing[found, 1] = t, node // (2 * (node & -node))
            found += standing[found, 1] > 0
    return found


@bare
def _number(
    nodes: np.ndarray, splits: np.ndarray, new_splits: np.ndarray, numbered: int, new: int
) -> int:
    """Give numbers to the splits that have none, and describe them. Returns how many are new."""
    first = new
    for k in range(len(splits)):
        t, node = splits[k, 0], splits[k, 1]
        if nodes[t, node, RULE] < 0:
            nodes[t, node, RULE] = numbered + new
            new_splits[new, 0], new_splits[new, 1] = t, node
            new += 1
    for k in range(first, new):
        t, node = new_splits[k, 0], new_splits[k, 1]
        new_splits[k, 0] = 2 * nodes[t, node >> 1, RULE] + (node & 1) if node > 1 else -1
        new_splits[k, 1], new_splits[k, 2] = nodes[t, node, VARIABLE], nodes[t, node, CUT]
    return new


@bare
def _leftmost(nodes: np.ndarray, values: np.ndarray, t: int, node: int) -> float:
    while nodes[t, node, VARIABLE] >= 0:
        node *= 2
    return values[t, nodes[t, node, LEAF]]


@bare
def _record(
    nodes: np.ndarray, values: np.ndarray, splits: np.ndarray, split: np.ndarray, step: np.ndarray
) -> float:
    """Write each split's number and step, and return the forest's constant."""
    for k in range(len(splits)):
        t, node = splits[k, 0], splits[k, 1]
        split[k] = nodes[t, node, RULE]
        step[k] = _leftmost(nodes, values, t, 2 * node + 1) - _leftmost(nodes, values, t, 2 * node)
    constant = 0.0
    for t in range(len(values)):
        constant += _leftmost(nodes, values, t, 1)
    return constant
