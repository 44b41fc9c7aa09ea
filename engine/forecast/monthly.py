"""BART on one month's cross-section, kept as the few arrays that the study needs of it."""

from collections.abc import Sequence

import numpy as np

from mosaics.engine.forecast.convergence import convergence
from mosaics.engine.forecast.posterior import sample_posterior
from mosaics.engine.forecast.rivals import Arrays
from mosaics.engine.forecast.rules import BINS, BLOCK, Rules, in_blocks, partial_dependence, to_bins
from mosaics.engine.forecast.sweep import FIRST_BIN

GRID = (np.arange(20) + 0.5) / 20  # the ranks at which partial dependence is taken
SUMMARY = ("shares", "usable", "dependence", "convergence")
_THINNED = 100  # draws: a forecast averages many fits, so more would add only time
_SAMPLED = 512  # rows that partial dependence averages over


def _steps(x: np.ndarray) -> np.ndarray:
    """Ranks in 256 steps, which are the same in every month."""
    return ((x / 12**0.5 + 0.5) * BINS).astype(np.int16)


def fit_bart(x: np.ndarray, y: np.ndarray, seed: int, trees: int, sweeps: int) -> Arrays:
    steps = _steps(x)
    posterior = sample_posterior(steps, y, trees, sweeps, sweeps, True, 1, seed % 2**32)
    thinned, edges = posterior.thinned(-(-sweeps // _THINNED)), posterior.edges
    bins = to_bins(steps[:: -(-len(x) // _SAMPLED)], edges)
    grid = to_bins((GRID * BINS).astype(int)[:, None].repeat(len(edges), axis=1), edges)
    curves = partial_dependence(thinned.draws, in_blocks(bins), bins.shape[1], grid)
    probes = bins[:, :BLOCK]
    of_f = convergence(thinned.each.predict(in_blocks(probes), probes.shape[1]), 1)
    of_sigma = convergence(posterior.draws.sigma[:, None], 1)
    return thinned.mean.on_integers(edges)._asdict() | {
        "shares": posterior.draws.shares.mean(axis=0),
        "usable": np.isfinite(edges[:, 0]),
        "dependence": np.array([curves.mean(axis=0), curves.var(axis=0)]),
        "convergence": np.median([*(np.resize(v, len(of_f[0])) for v in of_sigma), *of_f], axis=1),
    }


def forecast_bart(fits: Sequence[Arrays], x: np.ndarray) -> np.ndarray:
    """The fits' tables add up, so they are looked up once."""
    blocks = in_blocks((_steps(x) + FIRST_BIN).astype(np.int8).T)
    rules = [Rules(*(fit[name] for name in Rules._fields)) for fit in fits]
    tables = np.sum([own.tables for own in rules], axis=0, dtype=float).astype(np.float32)
    total = np.zeros(len(x))
    for i, own in enumerate(rules):
        total += own._replace(tables=tables[:0] if i else tables).predict(blocks, len(x))[0]
    return total / len(fits)
