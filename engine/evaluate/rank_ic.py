"""Rank IC: the rank correlation of forecast and return, within a month and a group of rows."""

import numpy as np

from mosaics.engine.data.panel import Panel
from mosaics.engine.data.ranks import MISSING, sorted_keys
from mosaics.engine.jit import kernel
from mosaics.engine.work import chunks, in_parallel


def monthly_ic(
    panel: Panel,
    forecast: np.ndarray,
    leaf: np.ndarray,
    groupings: np.ndarray,
    ret: np.ndarray | None = None,
) -> np.ndarray:
    """(months, groupings, groups); NaN where either side does not vary.

    groupings[g, k] is the group of leaf k under grouping g. One sort of a month serves them all.
    `ret` stands in for the panel's returns.
    """
    earned = panel.ret if ret is None else ret
    ics = np.full((len(panel.months), len(groupings), groupings.max() + 1), np.nan)

    def months(run: slice) -> None:
        for t in range(run.start, run.stop):
            rows = slice(panel.starts[t], panel.starts[t + 1])
            if panel.returns_by_month[t] and leaf[rows.start] >= 0:
                pairs = np.array([forecast[rows], earned[rows]], np.float32)
                pairs[0, missing := np.isnan(pairs[1])] = np.nan
                present = len(missing) - np.count_nonzero(missing)
                _correlate(sorted_keys(pairs), present, leaf[rows], groupings, ics[t])

    in_parallel(months, chunks(len(panel.months), 32))
    return ics


@kernel
def _correlate(
    keys: np.ndarray, present: int, leaf: np.ndarray, groupings: np.ndarray, out: np.ndarray
) -> None:
    """keys (2, n) from `sorted_keys`, of which the first `present` are not missing."""
    ranks = np.empty((2, keys.shape[1]))
    for g in range(len(groupings)):
        group, sums = groupings[g], np.zeros((out.shape[1], 3))
        for side in range(2):
            order, seen = keys[side], np.zeros(out.shape[1])
            first = 0
            while first < present:
                stop = first + 1
                while stop < present and order[stop] >> 32 == order[first] >> 32:
                    stop += 1
                # Twice a tie's average rank is the count before it plus the count after it, plus 1.
                for i in range(first, stop):
                    ranks[side, order[i] & MISSING] = seen[group[leaf[order[i] & MISSING]]]
                for i in range(first, stop):
                    seen[group[leaf[order[i] & MISSING]]] += 1
                for i in range(first, stop):
                    ranks[side, order[i] & MISSING] += seen[group[leaf[order[i] & MISSING]]]
                first = stop
        for i in range(present):
            row = keys[0, i] & MISSING
            k = group[leaf[row]]
            x, y = ranks[0, row] - seen[k], ranks[1, row] - seen[k]
            sums[k, 0] += x * y
            sums[k, 1] += x * x
            sums[k, 2] += y * y
        for k in range(len(sums)):
            out[g, k] = sums[k, 0] / np.sqrt(sums[k, 1] * sums[k, 2])
