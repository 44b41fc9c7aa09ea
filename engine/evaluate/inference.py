"""Inference on monthly series: a regression's intercept, and the block bootstrap."""

from typing import NamedTuple

import numpy as np

FEWEST_MONTHS = 12


class Estimate(NamedTuple):
    value: float
    t: float
    p_value: float  # two-sided


def intercept(y: np.ndarray, x: np.ndarray, newey_west: bool = True) -> Estimate:
    """The OLS intercept of y (T) on x (T, k). All NaN without a year of degrees of freedom.

    Newey-West uses Bartlett weights on ⌊4·(T/100)^(2/9)⌋ lags. Its p-value allows for the noise
    in that variance, without which a few years reject far too often: with b = (lags + 1)/(T − k),
    t·√(1 − b) is taken as Student's t with 1.5/b degrees of freedom.
    """
    from scipy.special import stdtr  # slow to import

    months, design = len(y), np.c_[np.ones(len(y)), x]
    if months - x.shape[1] < FEWEST_MONTHS:
        return Estimate(np.nan, np.nan, np.nan)
    solver = np.linalg.pinv(design)
    coefficients = solver @ y
    residuals, value = y - design @ coefficients, float(coefficients[0])
    if residuals @ residuals <= 1e-20 * (y @ y):  # an exact fit leaves only rounding to test
        return Estimate(value, np.nan, np.nan)
    if newey_west:
        scores, lags = solver[0] * residuals, int(4 * (months / 100) ** (2 / 9))
        variance = scores @ scores + 2 * sum(
            (1 - lag / (lags + 1)) * (scores[lag:] @ scores[:-lag]) for lag in range(1, lags + 1)
        )
        t, b = value / variance**0.5, (lags + 1) / (months - x.shape[1])
        return Estimate(value, float(t), float(2 * stdtr(1.5 / b, -abs(t) * (1 - b) ** 0.5)))
    freedom = months - np.linalg.matrix_rank(design)
    t = value / (residuals @ residuals / freedom * (solver[0] @ solver[0])) ** 0.5
    return Estimate(value, float(t), float(2 * stdtr(freedom, -abs(t))))


def mean_test(series: np.ndarray) -> Estimate:
    return intercept(series, np.empty((len(series), 0)))


def block_bootstrap(months: int, draws: int, rng: np.random.Generator) -> np.ndarray:
    """(draws, months) positions, in circular blocks of months^(1/3)."""
    block = round(months ** (1 / 3))
    starts = rng.integers(months, size=(draws, -(-months // block), 1))
    return ((starts + np.arange(block)) % months).reshape(draws, -1)[:, :months]
