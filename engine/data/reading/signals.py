"""The characteristics that an asset's past returns give. docs/data.md defines each."""

import numpy as np
import pandas as pd

from mosaics.engine.data.reading.rows import Rows
from mosaics.engine.work import chunks, in_parallel, report

# The first and last month of each window, counting back from 1 for the latest.
_MOMENTUM = {"mom6m": (2, 6), "mom12m": (2, 12), "mom36m": (13, 36), "mom60m": (13, 60)}
NAMES = ("mom1m", *_MOMENTUM, "chmom", "seas1a", "maxret", "retvol", "beta", "rvar_capm")
LONGEST, _BETA_MONTHS, _NEEDED = 60, 36, 12
_CELLS = 2**20  # months by assets, at a time


def past_returns(history: Rows, ret: np.ndarray, rows: Rows) -> dict[str, np.ndarray]:
    """Each signal for `rows`, from the returns that `history` earned before each row's month."""
    first = min(history.month[0], rows.month[0] - 1)
    length = max(history.month[-1], rows.month[-1]) - first + 1
    market = pd.Series(ret).groupby(history.month - first).agg(_clipped_mean).reindex(range(length))
    asset = history.positions_of(rows.assets)[rows.asset]
    out = {name: np.full(len(rows), np.nan, np.float32) for name in NAMES}
    sides = [(codes, np.argsort(codes, kind="stable")) for codes in (history.asset, asset)]
    sides = [(codes[order], order) for codes, order in sides]

    def fill(run: slice) -> None:
        report("Working out characteristics", run.start / len(history.assets))
        known, wanted = (
            order[slice(*np.searchsorted(c, [run.start, run.stop]))] for c, order in sides
        )
        dense = np.full((length, run.stop - run.start), np.nan)
        dense[history.month[known] - first, history.asset[known] - run.start] = ret[known]
        cells = rows.month[wanted] - 1 - first, asset[wanted] - run.start
        for name, values in _signals(dense, market.to_numpy()[:, None]).items():
            out[name][wanted] = values[cells]

    in_parallel(fill, chunks(len(history.assets), max(_CELLS // length, 1)))
    return out


def _clipped_mean(returns: pd.Series) -> float:
    """The equal-weighted market, clipped at 1% so that one bad price cannot move it."""
    known = returns.dropna().to_numpy()
    return known.clip(*np.quantile(known, [0.01, 0.99])).mean() if len(known) else np.nan


def _back(values: np.ndarray, months: int) -> np.ndarray:
    return np.r_[np.full((months, values.shape[1]), np.nan), values][: len(values)]


def _windows(values: np.ndarray, months: int, fill: float = np.nan) -> np.ndarray:
    """(months, assets, window). Each window is summed afresh, so no rounding outlives it."""
    padded = np.r_[np.full((months - 1, values.shape[1]), fill), values]
    return np.lib.stride_tricks.sliding_window_view(padded, months, axis=0)


def _signals(r: np.ndarray, market: np.ndarray) -> dict[str, np.ndarray]:
    """Each (months, assets), as known at the end of the month."""

    def compounded(latest: int, earliest: int) -> np.ndarray:
        return _back(_windows(1 + r, earliest - latest + 1).prod(axis=2), latest - 1) - 1

    def total(values: np.ndarray) -> np.ndarray:
        return _windows(np.where(np.isnan(r), 0, values), _BETA_MONTHS, 0).sum(axis=2)

    with np.errstate(invalid="ignore", divide="ignore"):
        n, x, y = total(np.ones_like(r)), total(market), total(r)
        n[n < _NEEDED] = np.nan
        xx, xy, yy = (
            total(market**2) - x * x / n,
            total(market * r) - x * y / n,
            total(r**2) - y * y / n,
        )
        year, squares = _windows(r, 12).sum(axis=2), _windows(r**2, 12).sum(axis=2)
        return {
            "mom1m": r,
            **{name: compounded(*window) for name, window in _MOMENTUM.items()},
            "chmom": compounded(1, 6) - compounded(7, 12),
            "seas1a": _back(r, 11),
            "maxret": _windows(r, 12).max(axis=2),
            "retvol": np.sqrt((squares - year**2 / 12).clip(min=0) / 11),
            "beta": xy / xx,
            "rvar_capm": (yy - xy**2 / xx).clip(min=0) / (n - 2),
        }
