"""Cross-sectional ranks.

A rank is the average rank within the month over (non-missing count + 1), and 0.5 if missing. It is
kept as the predictor (rank − 0.5)·√12 in float32. That map is monotone and a cut goes through the
same one, so a rank equal to a cut stays equal to it.
"""

import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from mosaics.engine import simd
from mosaics.engine.data.panel import Panel
from mosaics.engine.jit import kernel
from mosaics.engine.work import in_parallel, report

_SCALE = 12**0.5
_SPARE = 3  # columns at the end of each row, for `Ranks.beside`
MISSING = 2**32 - 1  # the high half of a missing value's sort key


@dataclass(eq=False)
class Ranks:
    names: tuple[str, ...]
    values: np.ndarray  # (rows, len(names) and spare columns, rounded up to whole vectors)
    _guest: Hashable = field(default=None, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def beside(self, key: Hashable, outcomes: np.ndarray) -> np.ndarray:
        """A matrix whose rows end as those of `outcomes` do.

        The first outcomes to ask are copied into the spare columns here. Reading a row out of
        order then costs one address translation and not two, which makes a tree a tenth faster.
        """
        with self._lock:
            if self._guest is None:
                self.values[:, -_SPARE:] = np.nan_to_num(outcomes[:, -_SPARE:])
                self._guest = key
        return self.values if self._guest == key else outcomes

    def positions(self, names: Sequence[str]) -> np.ndarray:
        return np.array([self.names.index(name) for name in names], np.int64)

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]


def as_predictor(rank: float | Sequence[float] | np.ndarray) -> np.ndarray:
    return ((np.asarray(rank, float) - 0.5) * _SCALE).astype(np.float32)


def as_rank(predictor: float) -> float:
    return float(predictor) / _SCALE + 0.5


def rank(panel: Panel, source: Mapping[str, np.ndarray], names: Sequence[str]) -> Ranks:
    """Rank float32 columns in each month, over all of its rows."""
    report("Ranking characteristics", 0)
    values = simd.aligned((len(panel), -(-(len(names) + _SPARE) // 8) * 8), np.float32)

    def rank_month(columns: list[np.ndarray], t: int) -> None:
        report("Ranking characteristics", t / len(panel.months))
        rows = slice(panel.starts[t], panel.starts[t + 1])
        _write_ranks(sorted_keys(np.stack([column[rows] for column in columns])), values[rows])

    # Asking for the columns anew lets a stored panel drop the pages that are done with.
    for run in np.array_split(np.arange(len(panel.months)), 4):
        in_parallel(partial(rank_month, [source[name] for name in names]), run)
    return Ranks(tuple(names), values)


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """Each row of a float32 matrix, ranked as a predictor is."""
    ranks = np.zeros(values.shape[::-1], np.float32)
    _write_ranks(sorted_keys(values), ranks)
    return np.ascontiguousarray(ranks.T)


def sorted_keys(values: np.ndarray) -> np.ndarray:
    """Each row of a float32 matrix in order, as uint64: the value's order above its position.

    NumPy sorts plain integers with vector instructions, several times faster than any argsort.
    """
    keys = _keys(values.view(np.uint32))
    keys.sort(axis=1)
    return keys


@kernel
def _keys(bits: np.ndarray) -> np.ndarray:
    keys = np.empty(bits.shape, np.uint64)
    for c in range(bits.shape[0]):
        for i in range(bits.shape[1]):
            size = np.int64(bits[c, i]) & 0x7FFFFFFF
            order = 2**31 - size if bits[c, i] >= 2**31 else 2**31 + size
            keys[c, i] = (MISSING if size > 0x7F800000 else order) << 32 | i
    return keys


@kernel
def _write_ranks(keys: np.ndarray, out: np.ndarray) -> None:
    """keys (columns, n) from `sorted_keys`; out (n, width) starts at zero, the missing rank."""
    for c in range(len(keys)):
        row = keys[c]
        present = len(row)
        while present and row[present - 1] >> 32 == MISSING:
            present -= 1
        first = 0
        while first < present:
            stop = first + 1
            while stop < present and row[stop] >> 32 == row[first] >> 32:
                stop += 1
            value = ((first + stop + 1) / (2 * present + 2) - 0.5) * _SCALE
            while first < stop:
                out[row[first] & MISSING, c] = value
                first += 1
