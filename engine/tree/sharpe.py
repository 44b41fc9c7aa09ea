"""The Sharpe-ratio criterion: the gap between two children's forecast-weighted portfolios.

A portfolio earns Σr̂·r / Σ|r̂| each month. The denominator is not a moment, so this criterion needs
every candidate's forecast for every row.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from mosaics.engine import simd
from mosaics.engine.data.outcomes import EARNED
from mosaics.engine.data.ranks import as_predictor
from mosaics.engine.data.sample import Sample
from mosaics.engine.jit import kernel
from mosaics.engine.simd import broadcast, fma, load, prefetch, registers, store
from mosaics.engine.tree.fit import Fits
from mosaics.engine.tree.rules import Split
from mosaics.engine.work import in_parallel

_LANES, _ROWS = simd.BYTES // 4, 6


def sharpe_ratio(returns: np.ndarray) -> np.ndarray:
    """Mean over sample deviation, times √12, down each column. Missing months are skipped."""
    n = (~np.isnan(returns)).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(returns, axis=0) / n
        deviation = np.sqrt(np.nansum((returns - mean) ** 2, axis=0) / (n - 1))
        return np.where(deviation > 0, mean / deviation * 12**0.5, np.nan)


def sharpe_gaps(
    sample: Sample,
    rows: np.ndarray,
    splits: Sequence[Split],
    children: Fits,
    monthly: Mapping[str, np.ndarray],
) -> np.ndarray:
    """|Sharpe left − Sharpe right| of each split. `monthly` has the variables that are not ranks.

    `rows` ascend and include those without a return, which are held and earn nothing.
    """
    count, p = len(splits), len(sample.columns.characteristics)
    width, n_months = -(-count // _LANES) * _LANES, len(sample.panel.months)
    coef = np.zeros((children.coefficients.shape[1], 2, width))
    coef[:, :, :count] = (
        np.where(children.n[:, None] > 0, children.coefficients, 0).reshape(count, 2, -1).T
    )
    slopes = simd.aligned((width // _LANES, p, 2, _LANES), np.float32)
    slopes[:] = coef[:p].reshape(p, 2, width // _LANES, _LANES).transpose(2, 0, 1, 3)
    macro = np.einsum("tm,msk->tsk", sample.macro - sample.centres, coef[p:-1])
    intercepts = (coef[-1] + macro).astype(np.float32, order="C")

    # A monthly variable sends a whole month one way, as a cut at ±∞ on any column does.
    tested, cuts = np.zeros(width, np.int64), np.zeros((n_months, width), np.float32)
    for k, (variable, cut) in enumerate(splits):
        if variable in monthly:
            cuts[:, k] = np.where(monthly[variable] <= cut, np.inf, -np.inf)
        else:
            tested[k], cuts[:, k] = sample.ranks.names.index(variable), as_predictor(cut)

    columns = sample.ranks.positions(sample.columns.characteristics)
    bounds = np.searchsorted(rows, sample.panel.starts)
    sums = np.zeros((n_months, 4, width))
    data = sample.ranks.values, sample.outcomes, columns, slopes, tested
    tasks = np.unique(np.r_[0, np.searchsorted(bounds, range(0, len(rows), 2**13)), n_months])
    in_parallel(
        lambda task: _add_months(*data, rows, bounds, intercepts, cuts, sums, *task),
        pairwise(tasks),
    )
    sums = sums[sample.window.train, :, :count]
    earned, invested = sums[:, :2], sums[:, 2:]
    ratios = sharpe_ratio(earned / np.where(invested > 0, invested, np.nan))
    return np.abs(ratios[0] - ratios[1])


@kernel
def _add_months(
    ranks: np.ndarray,
    outcomes: np.ndarray,
    columns: np.ndarray,
    slopes: np.ndarray,
    tested: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    intercepts: np.ndarray,
    cuts: np.ndarray,
    sums: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """sums[t] = [Σr̂·r left, Σr̂·r right, Σ|r̂| left, Σ|r̂| right] for months first:stop.

    Six rows are forecast at once under both children of a vector of splits: twelve registers.
    """
    width, stride, p = len(tested), ranks.shape[1], len(columns)
    forecasts = np.empty((_ROWS, 2, width), np.float32)
    values, tile = np.empty(width, np.float32), registers(slopes)
    for t in range(first, stop):
        last = bounds[t + 1] - 1
        for at in range(bounds[t], last + 1, _ROWS):
            for i in range(at + 2 * _ROWS, min(at + 3 * _ROWS, len(rows))):
                prefetch(outcomes, rows[i] * outcomes.shape[1])
                for line in range(0, stride, 16):
                    prefetch(ranks, rows[i] * stride + line)
            for k in range(0, width, _LANES):
                for i in range(2 * _ROWS):
                    tile[i] = load(intercepts, (2 * t + i % 2) * width + k)
                for j in range(p):
                    where = 2 * (k * p + j * _LANES)
                    left, right = load(slopes, where), load(slopes, where + _LANES)
                    for i in range(_ROWS):
                        row = rows[np.uint64(min(at + i, last))]
                        x = broadcast(ranks, row * stride + columns[j])
                        tile[2 * i] = fma(x, left, tile[2 * i])
                        tile[2 * i + 1] = fma(x, right, tile[2 * i + 1])
                for i in range(2 * _ROWS):
                    store(forecasts, i * width + k, tile[i])
            for i in range(min(_ROWS, last + 1 - at)):
                row = rows[at + i]
                for k in range(width):
                    values[k] = ranks[row, np.uint64(tested[k])]
                earned = outcomes[row, EARNED]
                for side in range(2):
                    forecast_of, cut_of = forecasts[i, side], cuts[t]
                    gain, stake = sums[t, side], sums[t, 2 + side]
                    for k in range(width):
                        held = forecast_of[k] * np.float32((values[k] > cut_of[k]) == side)
                        gain[k] += held * earned
                        stake[k] += abs(held)
