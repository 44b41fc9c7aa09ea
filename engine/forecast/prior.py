"""BART's prior on trees and on split variables (the paper's eqs. 8, 9 and 11).

A tree is a heap: node 1 is the root, and node i's children are 2i and 2i + 1. `nodes` is
(trees, NODES, 4), and a row goes right when its bin is above the node's cut.
"""

import math

import numpy as np

from mosaics.engine.jit import bare, bare_inlined, subkernel

MAX_DEPTH = 6  # the prior would go deeper in two trees in a million
NODES, MAX_LEAVES = 2 ** (MAX_DEPTH + 1), 2**MAX_DEPTH
VARIABLE, CUT, RULE, LEAF = range(4)  # VARIABLE is −1 at a leaf, and LEAF is its position
_BASE, _POWER = 0.95, 2
_A, _B = 0.5, 1.0  # of the beta prior on α/(α + P)


@bare_inlined
def cuts_left(
    nodes: np.ndarray, t: int, node: int, variable: int, cuts: np.ndarray
) -> tuple[int, int]:
    """The first cut of a variable that lies inside a node, and one past the last."""
    low, high = 0, cuts[variable]
    while node > 1:
        if nodes[t, node >> 1, VARIABLE] == variable:
            cut = nodes[t, node >> 1, CUT]
            low, high = (max(low, cut + 1), high) if node & 1 else (low, min(high, cut))
        node >>= 1
    return low, high


@bare_inlined
def is_open(nodes: np.ndarray, t: int, node: int, variable: int, cuts: np.ndarray) -> bool:
    low, high = cuts_left(nodes, t, node, variable, cuts)
    return low < high


@bare
def split_probability(nodes: np.ndarray, t: int, node: int, cuts: np.ndarray) -> float:
    """Eq. (8), or zero where no variable has a cut left."""
    depth = 0
    while node >> (depth + 1):
        depth += 1
    if depth < MAX_DEPTH:
        for variable in range(len(cuts)):  # at most `depth` of them can be used up
            if len(cuts) > depth or is_open(nodes, t, node, variable, cuts):
                return _BASE / (1 + depth) ** _POWER
    return 0.0


@bare
def open_mass(
    nodes: np.ndarray, t: int, node: int, cuts: np.ndarray, log_share: np.ndarray
) -> float:
    """The log of the summed shares of the variables that a node can split on."""
    mass = -np.inf
    for variable in range(len(cuts)):
        if is_open(nodes, t, node, variable, cuts):
            mass = np.logaddexp(mass, log_share[variable])
    return mass


@bare
def draw_variable(
    nodes: np.ndarray, t: int, node: int, cuts: np.ndarray, shares: np.ndarray, u: float, v: float
) -> int:
    """In proportion to its share, among those open in the node. u and v are uniform.

    shares[0] are the logs of the shares, and shares[1] their running totals.
    """
    variable, size = 0, len(cuts)
    while size > 1:
        variable += (size >> 1) * (shares[1, variable + (size >> 1) - 1] <= u)
        size -= size >> 1
    if is_open(nodes, t, node, variable, cuts):
        return variable
    mass = open_mass(nodes, t, node, cuts, shares[0])
    for other in range(len(cuts)):
        if is_open(nodes, t, node, other, cuts):
            variable, v = other, v - math.exp(shares[0, other] - mass)
            if v < 0:
                break
    return variable


@subkernel
def _log_gamma(rng: np.random.Generator, shape: float) -> float:
    """The log of a gamma variate, which for a small shape is too small for a float."""
    if shape >= 1:
        return math.log(rng.standard_gamma(shape))
    return math.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential() / shape


@subkernel
def draw_shares(
    rng: np.random.Generator,
    nodes: np.ndarray,
    splits: np.ndarray,
    cuts: np.ndarray,
    shares: np.ndarray,
    alpha: float,
) -> float:
    """Draw the split probabilities given `splits`, each a tree and a node. Returns the next α.

    A split on j has the prior s[j]/Σs over the variables open in its node, and eq. (11) holds only
    if all are. Write s as gammas over their total, and give each split an exponential variable with
    its open total as rate: the gammas are then independent again, each with a rate of its own.
    """
    p, log_share = len(cuts), shares[0]
    counts, log_rate, unrestricted = np.zeros(p), np.full(p, -np.inf), 0
    for k in range(len(splits)):
        t, node = splits[k, 0], splits[k, 1]
        counts[nodes[t, node, VARIABLE]] += 1
        ancestor, restricted = node >> 1, False
        while ancestor:
            restricted |= not is_open(nodes, t, node, nodes[t, ancestor, VARIABLE], cuts)
            ancestor >>= 1
        unrestricted += not restricted
        if restricted:
            own = _log_gamma(rng, 1.0) - open_mass(nodes, t, node, cuts, log_share)
            for j in range(p):
                if is_open(nodes, t, node, j, cuts):
                    log_rate[j] = np.logaddexp(log_rate[j], own)
    shared, top = _log_gamma(rng, alpha + unrestricted), -np.inf
    for j in range(p):
        rate = np.logaddexp(shared, log_rate[j]) if log_rate[j] > -np.inf else shared
        log_share[j] = _log_gamma(rng, alpha / p + counts[j]) - rate
        top = max(top, log_share[j])
    total = logs = 0.0
    for j in range(p):
        total += math.exp(log_share[j] - top)
        shares[1, j] = total
    for j in range(p):
        log_share[j] -= top + math.log(total)
        shares[1, j] /= total
        logs += log_share[j]

    for _ in range(3):  # Metropolis steps on log α
        other = alpha * math.exp(rng.standard_normal() * 2.4 / p**0.5)
        if -rng.standard_exponential() < _log_density(other, p, logs) - _log_density(
            alpha, p, logs
        ):
            alpha = other
    return alpha


@bare
def _log_density(alpha: float, p: int, logs: float) -> float:
    """Of log α, given Σ log s."""
    dirichlet = math.lgamma(alpha) - p * math.lgamma(alpha / p) + alpha / p * logs
    return dirichlet + _A * math.log(alpha) - (_A + _B) * math.log(alpha + p)
