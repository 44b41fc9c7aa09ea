"""Which rows a node holds. They are worked out only when something must scan them."""

import numpy as np

from mosaics.engine.data.outcomes import MONTH
from mosaics.engine.data.ranks import as_predictor
from mosaics.engine.data.sample import Sample, among
from mosaics.engine.jit import kernel
from mosaics.engine.simd import prefetch
from mosaics.engine.tree.grower import Node
from mosaics.engine.tree.rules import Split
from mosaics.engine.work import chunks, in_parallel


class NodeRows:
    """Some of a regime's rows, followed down one tree."""

    def __init__(self, sample: Sample, months: np.ndarray, with_return: bool = True) -> None:
        self._sample, self._root = sample, (months, with_return)
        self._known: dict[int, np.ndarray] = {}

    def __getitem__(self, node: Node) -> np.ndarray:
        if (rows := self._known.get(node.number)) is not None:
            return rows
        if node.parent and node.parent.split:
            sides = divide(self._sample, self[node.parent], node.parent.split)
            self._known.update(enumerate(sides, 2 * node.parent.number))
            self._known.pop(node.parent.number, None)  # a node is done with once it is divided
            return sides[node.number % 2]
        return self._known.setdefault(1, self._sample.rows(*self._root))

    def sizes(self, node: Node, split: Split) -> list[int]:
        return [len(side) for side in divide(self._sample, self[node], split)]


def months_of(sample: Sample, rows: np.ndarray) -> np.ndarray:
    return sample.outcomes[rows, MONTH].astype(np.intp)


def divide(sample: Sample, rows: np.ndarray, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """The rows that go left, and those that go right."""
    if split.among:
        left = among(sample.panel, split.variable)[rows]
        return rows[left], rows[~left]
    if split.variable in sample.panel.states:
        left = (sample.panel.states[split.variable] <= split.cut)[months_of(sample, rows)]
        return rows[left], rows[~left]
    ranks, column = sample.ranks.values, sample.ranks.names.index(split.variable)
    cut = float(as_predictor(split.cut))
    parts = in_parallel(lambda s: _divide(ranks, rows[s], column, cut), chunks(len(rows), 2**15))
    lefts, rights = zip((rows[:0], rows[:0]), *parts, strict=True)
    return np.concatenate(lefts), np.concatenate(rights)


@kernel
def _divide(
    ranks: np.ndarray, rows: np.ndarray, column: int, cut: float
) -> tuple[np.ndarray, np.ndarray]:
    """Writes each row to both sides and advances one, so that nothing depends on a branch."""
    left, right = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    lefts = 0
    for i in range(len(rows)):
        prefetch(ranks, rows[min(i + 32, len(rows) - 1)] * ranks.shape[1] + column)
        left[lefts] = right[i - lefts] = rows[i]
        lefts += ranks[rows[i], column] <= cut
    return left[:lefts], right[: len(rows) - lefts]
