"""From data to BART's posterior draws: cuts, priors and chains."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mosaics.engine import simd
from mosaics.engine.forecast.chain import Chain, Draws, Prior
from mosaics.engine.forecast.rules import Rules, to_bins
from mosaics.engine.work import chunks, in_parallel, report

MOST_CUTS = 255
_K, _NU = 2, 3
_CHI_SQUARED = 0.5843743741551835  # its 10% point at 3 degrees of freedom, so q = 0.9
_WORK = 3 * 10**8  # rows by trees, between reports of progress


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws are in the units of y, one chain after another, and their variables are X's columns."""

    edges: np.ndarray  # (variables, MOST_CUTS) float64, ascending, padded with infinity
    draws: Draws
    chains: int

    @cached_property
    def mean(self) -> Rules:
        draws = self.draws
        steps = np.bincount(draws.split, draws.step, len(draws.splits)) / len(draws.counts)
        return Rules.summed(draws.splits, steps, draws.constant.mean(), len(self.edges))

    @cached_property
    def each(self) -> Rules:
        return Rules.by_draw(self.draws)

    def thinned(self, every: int) -> "Posterior":
        """Every so many draws, with only the splits that they use."""
        draws = self.draws
        kept = np.arange(len(draws.counts)) % every == every - 1
        steps = kept.repeat(draws.counts)
        used, split = np.unique(draws.split[steps], return_inverse=True)
        splits = draws.splits[used]
        region = splits[:, 0]
        splits[:, 0] = np.where(region < 0, -1, 2 * np.searchsorted(used, region >> 1) + region % 2)
        by_draw = (values[kept] for values in draws[3:])
        return Posterior(
            self.edges,
            Draws(splits, split.astype(np.int32), draws.step[steps], *by_draw),
            self.chains,
        )


def sample_posterior(
    x: np.ndarray,
    y: np.ndarray,
    trees: int,
    burn: int,
    draws: int,
    sparse: bool,
    chains: int,
    seed: int | list[int],
) -> Posterior:
    """With the priors of the paper's section 3. The Dirichlet starts halfway through burn-in."""
    edges = np.array(in_parallel(_edges, x.T))
    cuts = np.isfinite(edges).sum(axis=1)
    used = np.flatnonzero(cuts)  # a constant column has no cut, and no share of the splits
    bins = simd.aligned((len(used), -(-len(y) // simd.BYTES) * simd.BYTES), np.int8)
    bins[:, : len(y)] = to_bins(x, edges)[used]
    centre, spread = y.mean(), np.ptp(y)
    scaled = (y - centre) / (spread or 1)
    variance = max(_rough_variance(x[:, used], scaled), 1e-10)
    prior = Prior((2 * _K) ** 2 * float(trees), float(_NU), variance * _CHI_SQUARED / _NU)

    def run(number: int) -> list[Draws]:
        rng = np.random.default_rng([*np.atleast_1d(seed), number])
        chain, kept, done = Chain(bins, cuts[used], scaled, trees, prior, rng), [], 0
        size = int(np.clip(_WORK // (trees * len(y)), 1, max(40_000 // trees, 1)))
        for sweeps, sparse_now, keep in (
            (burn // 2, False, False),
            (burn - burn // 2, sparse, False),
            (draws, sparse, True),
        ):
            for part in chunks(sweeps, size):
                report("Sampling BART", (number + (done + part.start) / (burn + draws)) / chains)
                kept.append(chain.run(part.stop - part.start, sparse_now, keep))
            done += sweeps
        return kept

    found, numbered = [], 0
    for parts in in_parallel(run, range(chains)):
        own = Draws(*map(np.concatenate, zip(*parts, strict=True)))
        own.splits[own.splits[:, 0] >= 0, 0] += 2 * numbered
        found.append(own._replace(split=own.split + np.int32(numbered)))
        numbered += len(own.splits)
    joined = Draws(*map(np.concatenate, zip(*found, strict=True)))
    joined.splits[:, 1] = used[joined.splits[:, 1]]
    shares = np.zeros((len(joined.counts), x.shape[1]), np.float32)
    shares[:, used] = joined.shares
    units = {"step": joined.step * np.float32(spread), "sigma": joined.sigma * spread}
    constant = centre + spread * joined.constant
    return Posterior(edges, joined._replace(constant=constant, shares=shares, **units), chains)


def _edges(column: np.ndarray) -> np.ndarray:
    """Midway between neighbouring values: all of them, or those at evenly spaced quantiles."""
    ordered = np.sort(column).astype(float)
    rises = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(rises) > MOST_CUTS:
        wanted = np.arange(1, MOST_CUTS + 1) * len(ordered) // (MOST_CUTS + 1) - 1
        rises = np.unique(rises[np.searchsorted(rises, wanted).clip(max=len(rises) - 1)])
    below, above = ordered[rises], ordered[rises + 1]
    middle = below / 2 + above / 2
    return np.r_[np.where(middle < above, middle, below), np.full(MOST_CUTS - len(rises), np.inf)]


def _rough_variance(x: np.ndarray, y: np.ndarray) -> float:
    """That of OLS residuals or, without the rows for them, of y, which has a mean of zero."""
    n, p = x.shape
    if not 0 < p < n - 1:
        return float(y @ y / max(n - 1, 1))
    x = x / np.abs(x).max(axis=0).astype(float)
    x -= x.mean(axis=0)
    slopes, _, rank, _ = np.linalg.lstsq(x.T @ x, x.T @ y)
    return float(np.square(y - x @ slopes).sum() / (n - 1 - rank))
