"""Moments: all that a linear fit needs to know about a set of rows.

With z = [characteristics, macro states, 1, return], they are Σw·zzᵀ, to fit, and Σzzᵀ, to score. An
array of moments ends in the axes (2, size·(size + 1)/2): weighted then plain, each a lower triangle
by rows. Moments add across rows, so a node's are its parent's less its sibling's.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from mosaics.engine import simd
from mosaics.engine.data.sample import Sample
from mosaics.engine.tree import gram
from mosaics.engine.work import chunks, in_parallel

WEIGHTED, PLAIN = 0, 1
_CELL_COST = 14  # closing a cell takes about as long as adding this many rows
_MAX_CELLS = 2**16  # keys are uint16
_TASK_ROWS = 2**16
# Jumping about in gigabytes is slow, so a huge panel is scanned a stretch of months at a time.
_STRETCH, _FEWEST_ROWS = 2_000_000, 300_000


def entry(i: int, j: int) -> int:
    """Where element (i, j), j ≤ i, lies in a packed triangle."""
    return i * (i + 1) // 2 + j


def size_of(moments: np.ndarray) -> int:
    """The length of z."""
    return int((2 * moments.shape[-1]) ** 0.5)


def count(moments: np.ndarray) -> np.ndarray:
    """The number of rows."""
    one = size_of(moments) - 2
    return moments[..., PLAIN, entry(one, one)]


def sum_of_squares(moments: np.ndarray) -> np.ndarray:
    """Σr²."""
    return moments[..., PLAIN, -1]


def weighted_mean(moments: np.ndarray) -> np.ndarray:
    """Σw·r / Σw."""
    one = size_of(moments) - 2
    return moments[..., WEIGHTED, entry(one + 1, one)] / moments[..., WEIGHTED, entry(one, one)]


def return_row(moments: np.ndarray, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The last row of each of moments (n, 2, packed), had its returns been scale·r + shift."""
    size, (a, b) = size_of(moments), (scale[:, None, None], shift[:, None, None])
    row = moments[..., -size:]
    ones = np.concatenate([moments[..., 1 - 2 * size : -size], row[..., -2:-1]], axis=-1)
    changed = a * row + b * ones
    changed[..., -1:] = a * changed[..., -1:] + b * changed[..., -2:-1]
    return changed


@dataclass(frozen=True)
class Design:
    """The rows of a sample, laid out for the kernels."""

    ranks: np.ndarray  # (N, width) float32
    columns: np.ndarray  # the columns of `ranks` that are predictors, ascending
    outcomes: np.ndarray  # float32 rows that end with the target, the weight and the month
    macro: np.ndarray  # (months, M) float64, centred so that float32 products keep their precision

    @classmethod
    def of(cls, sample: Sample) -> "Design":
        columns = sample.ranks.positions(sample.columns.characteristics)
        return cls(sample.ranks.values, columns, sample.for_scans, sample.macro - sample.centres)

    @property
    def size(self) -> int:
        return len(self.columns) + self.macro.shape[1] + 2

    @cached_property
    def _layouts(self) -> dict[type, tuple[np.ndarray, np.ndarray]]:
        """By precision: each month's [macro states, 1], and the vector copies that pick columns."""
        layouts: dict[type, tuple[np.ndarray, np.ndarray]] = {}
        for dtype in (np.float32, np.float64):
            lanes = simd.BYTES // np.dtype(dtype).itemsize
            monthly = np.c_[self.macro, np.ones(len(self.macro))].astype(dtype)
            copies: list[tuple[int, int]] = []
            for target, source in enumerate(self.columns):
                if not copies or not source - copies[-1][0] == target - copies[-1][1] < lanes:
                    copies.append((source, target))
            padded = np.pad(monthly, ((0, 0), (0, -monthly.shape[1] % lanes)))
            layouts[dtype] = np.ascontiguousarray(padded), np.array(copies, np.int64).reshape(-1, 2)
        return layouts

    def add(
        self, rows: np.ndarray, starts: np.ndarray, digits: int, cuts: int, dtype: type
    ) -> np.ndarray:
        """Moments of rows in cell order: their total, then each column's bins but the top one."""
        monthly, copies = self._layouts[dtype]
        lanes = simd.BYTES // monthly.itemsize
        plan, positions, length = gram.layout(self.size, lanes)
        stride = (self.size // lanes + 2) * lanes  # room for a copy to overrun
        sums = simd.aligned((digits + 1 + digits * cuts, length), np.float64)
        gram.add_cells(
            self.ranks,
            self.outcomes,
            monthly,
            copies,
            len(self.columns),
            self.size,
            plan,
            rows,
            starts,
            digits,
            cuts,
            simd.aligned((gram.BLOCK, stride), dtype),
            simd.aligned((cuts + 1, length), dtype),
            sums,
        )
        sums[digits] = sums[0]
        return sums[digits:].take(positions, axis=1)


def exact(design: Design, row_sets: list[np.ndarray]) -> np.ndarray:
    """The moments of each set of rows, in float64 throughout. Shape (sets, 2, packed)."""
    tasks = [
        (index, rows[chunk])
        for index, rows in enumerate(row_sets)
        for chunk in chunks(len(rows), _TASK_ROWS // 2)
    ]
    parts = in_parallel(
        lambda task: design.add(task[1], np.array([0, len(task[1])]), 1, 0, np.float64)[0], tasks
    )
    moments = np.zeros((len(row_sets), 2, entry(design.size, 0)))
    for (index, _), part in zip(tasks, parts, strict=True):
        moments[index] += part
    return moments


def _groups(rows: int, columns: int, bins: int) -> np.ndarray:
    """Bounds of the groups of columns that share a pass: fewer passes mean more cells to close."""

    def cost(passes: int) -> float:
        small, larger = divmod(columns, passes)
        cells = bins**small * (passes - larger + larger * bins)
        return passes * rows + _CELL_COST * cells

    most = int(np.log(_MAX_CELLS) / np.log(bins))
    passes = min(range(-(-columns // most), columns + 1), key=cost)
    return np.arange(passes + 1) * columns // passes


def below_cuts(
    design: Design, row_sets: list[np.ndarray], columns: np.ndarray, cuts: np.ndarray
) -> np.ndarray:
    """The moments of each set's rows at or below each cut of each column, then of the whole set.

    Shape (sets, columns·cuts + 1, 2, packed). Products are float32 and their sums float64.
    """
    out = np.zeros((len(row_sets), len(columns) * len(cuts) + 1, 2, entry(design.size, 0)))
    for rows, target in zip(row_sets, out, strict=True):
        span = int(rows[-1] - rows[0]) if len(rows) else 0
        stretches = min(span // _STRETCH, len(rows) // _FEWEST_ROWS) + 1
        for stretch in np.array_split(rows, stretches):
            _scan(design, stretch, columns, cuts, target)
    return out


def _scan(
    design: Design, rows: np.ndarray, columns: np.ndarray, cuts: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out`, in one pass over the rows for each group of columns, in its cells' order."""
    bins = len(cuts) + 1
    groups = _groups(len(rows), len(columns), bins)
    digits = np.diff(groups).tolist()
    keys = np.empty((len(digits), len(rows)), np.uint16)
    places = simd.aligned((len(columns), len(digits)), np.float32)
    for group, (first, stop) in enumerate(pairwise(groups)):
        places[first:stop, group] = bins ** np.arange(stop - first)[::-1]
    inputs = design.ranks, rows, columns, cuts, groups, places, keys
    in_parallel(
        lambda s: gram.cell_keys(*inputs, s.start, s.stop), chunks(len(rows), _TASK_ROWS // 2)
    )
    ordered = in_parallel(
        lambda g: gram.sort_by_cell(keys[g], rows, bins ** digits[g]), range(len(digits))
    )
    shares = np.linspace(0, len(rows), min(len(rows) // _TASK_ROWS, 3) + 2).astype(int)

    def add(task: tuple[int, tuple[int, int]]) -> np.ndarray:
        group, share = task
        sorted_rows, starts = ordered[group]
        return design.add(sorted_rows, starts.clip(*share), digits[group], len(cuts), np.float32)

    parts = in_parallel(add, [(g, s) for g in range(len(digits)) for s in pairwise(shares)])

    def collect(group: int) -> None:
        sums, *others = parts[group * (len(shares) - 1) : (group + 1) * (len(shares) - 1)]
        for other in others:
            sums += other
        for k in range(1, len(cuts)):
            sums[1 + k :: len(cuts)] += sums[k :: len(cuts)][: digits[group]]
        out[groups[group] * len(cuts) : groups[group + 1] * len(cuts)] += sums[1:]
        if group == 0:
            out[-1] += sums[0]

    in_parallel(collect, range(len(digits)))
