"""What a fit aims at and how much each row counts: clipped returns and weights."""

import math

import numpy as np

from mosaics.engine import simd
from mosaics.engine.data.panel import Panel
from mosaics.engine.errors import unknown
from mosaics.engine.jit import kernel
from mosaics.engine.work import in_parallel, report

OUTCOMES = 4
EARNED, TARGET, WEIGHT, MONTH = range(OUTCOMES)
_WINDOW, _NEEDED = 36, 12  # months of history for a variance
_FLOOR = 1 / 25  # of the month's median variance, so that a stale price cannot own a fit


def outcomes(panel: Panel, winsorize: float, demean: bool, weights: str) -> np.ndarray:
    """(rows, 4) float32: what a portfolio earns, target, weight, and position in `panel.months`.

    They lie side by side because the kernels visit rows out of order.
    """
    report("Clipping returns and weighting rows", 0)
    table = simd.aligned((len(panel), OUTCOMES), np.float32)
    table[:, TARGET], table[:, WEIGHT] = in_parallel(
        lambda make: make(),
        [lambda: target(panel, winsorize, demean), lambda: row_weights(panel, weights)],
    )
    table[:, MONTH] = panel.per_row(np.arange(len(panel.months), dtype=np.float32))
    table[:, EARNED] = np.nan_to_num(panel.ret)
    return table


def target(panel: Panel, winsorize: float, demean: bool) -> np.ndarray:
    """Each month's returns, with the ceil(q·N) most extreme on each side moved inward."""
    clipped = panel.ret.copy()
    for values, n in zip(
        np.split(clipped, panel.starts[1:-1]), panel.returns_by_month, strict=True
    ):
        if n:
            k = min(math.ceil(round(winsorize * n, 9)), (n - 1) // 2)
            ordered = np.sort(values)
            values.clip(ordered[k], ordered[n - 1 - k], out=values)
            if demean:
                values -= np.nanmean(values)
    return clipped


def row_weights(panel: Panel, weights: str) -> np.ndarray:
    """1/σ², scaled so that the first median variance has weight one."""
    if weights == "equal":
        return np.ones(len(panel))
    if weights == "volatility":
        variance = _past_variance(panel)
    elif weights in panel.columns:
        given = panel.columns[weights].astype(float)
        variance = np.where(np.isfinite(given) & (given >= 0), given, np.nan)
    else:
        raise unknown("weighting or column", weights, ["volatility", "equal", *panel.columns])
    known = [v[~np.isnan(v)] for v in np.split(variance, panel.starts[1:-1])]
    medians = np.array([np.median(v) if len(v) else 0.0 for v in known])
    if not medians.any():
        return np.ones(len(panel))
    first = medians[medians > 0][0]
    median = panel.per_row(np.where(medians > 0, medians, first))
    return first / np.where(np.isnan(variance), median, np.maximum(variance, median * _FLOOR))


def _past_variance(panel: Panel) -> np.ndarray:
    """The variance of each asset's earlier returns, less their months' means; NaN if too few."""
    totals = np.add.reduceat(np.nan_to_num(panel.ret), panel.starts[:-1])
    relative = panel.ret - panel.per_row(totals / np.maximum(panel.returns_by_month, 1))
    variance = np.full(len(panel), np.nan)
    history = np.full((len(panel.assets), _WINDOW), np.nan)
    latest = np.full(len(panel.assets), panel.months[0], np.int64)
    _roll(panel.asset.copy(), panel.month.copy(), relative, history, latest, variance)
    return variance


@kernel
def _roll(
    asset: np.ndarray,
    month: np.ndarray,
    relative: np.ndarray,
    history: np.ndarray,
    latest: np.ndarray,
    variance: np.ndarray,
) -> None:
    """history[a] is a ring of asset a's last 36 calendar months, up to month latest[a].

    Each variance is summed afresh, since running sums would keep the rounding of a huge return.
    """
    for i in range(len(asset)):
        ring = history[asset[i]]
        for skipped in range(max(latest[asset[i]] + 1, month[i] - _WINDOW), month[i]):
            ring[skipped % _WINDOW] = np.nan
        n, total, squares = 0, 0.0, 0.0
        for value in ring:
            if value == value:
                n, total, squares = n + 1, total + value, squares + value * value
        if n >= _NEEDED:
            variance[i] = max(squares - total * total / n, 0.0) / (n - 1)
        ring[month[i] % _WINDOW] = relative[i]
        latest[asset[i]] = month[i]
