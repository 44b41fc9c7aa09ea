"""Best-first growth: the rule that picks each split, and the rules that stop it.

The same grower divides months into regimes and a regime's rows into leaves.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mosaics.engine.tree.fit import Fits, r_squared
from mosaics.engine.tree.rules import Condition, Split

TIE = 1e-7


class Candidates(NamedTuple):
    """Every way to split one node. Arrays are (splits, 2), left then right, but for `score`."""

    splits: Sequence[Split]
    size: np.ndarray  # rows, or months for regimes
    squares: np.ndarray
    r2: np.ndarray
    score: np.ndarray
    parent_r2: float

    @classmethod
    def of(cls, splits: Sequence[Split], children: Fits, parent: Fits) -> "Candidates":
        """Score by the paper's eq. (4), |R² left − R² right|. Children alternate left, right."""
        # A child of zero returns gets a Σr² of rounding noise when it is found by subtraction.
        real = (children.n > 0) & (children.squares > 1e-7 * parent.squares)
        r2 = r_squared(children.errors, np.where(real, children.squares, 0)).reshape(-1, 2)
        n, squares = children.n.reshape(-1, 2), children.squares.reshape(-1, 2)
        return cls(splits, n, squares, r2, np.abs(r2[:, 0] - r2[:, 1]), parent.r2[0])

    def scored(self, score: np.ndarray) -> "Candidates":
        """The same candidates under another criterion."""
        return self._replace(score=np.where(np.isnan(self.score), np.nan, score))

    @property
    def nbytes(self) -> int:
        return 64 * len(self.splits)

    @property
    def improves(self) -> np.ndarray:
        """A candidate counts only if a child's R² is no lower than its parent's."""
        return (self.r2 >= self.parent_r2).any(axis=1) & ~np.isnan(self.score)

    def best(self, counts: np.ndarray) -> int | None:
        """The highest score among those that count; on a tie, the first."""
        if not counts.any():
            return None
        score = np.where(counts, self.score, -np.inf)
        top = int(score.argmax())
        gap = score[top] - score
        # Candidates that divide the rows alike are tied, even if float32 rounding parts them.
        alike = gap <= 1e-3 * abs(score[top])
        if alike.sum() > 1:
            size, squares = np.sort(self.size), np.sort(self.squares)
            alike &= (size == size[top]).all(axis=1)
            alike &= np.abs(squares - squares[top]).max(axis=1) <= 3e-7 * squares[top].sum()
        return int(((gap <= TIE) | alike).argmax())


@dataclass(eq=False)
class Node:
    number: int  # the children of i are 2i and 2i + 1
    size: float
    parent: "Node | None" = None
    conditions: tuple[Condition, ...] = ()
    candidates: Candidates | None = None
    split: Split | None = None
    order: int | None = None  # S1, S2… in the order made
    children: list["Node"] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return self.number.bit_length()

    @property
    def rule(self) -> frozenset[Condition]:
        """What identifies this node's rows from one tree to the next."""
        return frozenset(self.conditions)

    def divide(self, split: Split, order: int, sizes: Iterable[float]) -> list["Node"]:
        self.split, self.order = split, order
        self.children = [
            Node(2 * self.number + side, size, self, (*self.conditions, (split, side == 0)))
            for side, size in enumerate(sizes)
        ]
        return self.children


@dataclass(frozen=True)
class Limits:
    min_size: int
    depth: int | None = None
    leaves: int | None = None
    variables: frozenset[str] | None = None  # those that may split; None for all

    def allowed(self, candidates: Candidates) -> np.ndarray:
        names = self.variables
        return np.array([names is None or s.variable in names for s in candidates.splits], bool)

    def large_enough(self, candidates: Candidates) -> np.ndarray:
        return candidates.size.min(axis=1) >= self.min_size


def grow_nodes(
    size: float,
    search: Callable[[Node], Candidates],
    limits: Limits,
    first: Split | None = None,
) -> list[Node]:
    """Split the best leaf until none can split. `first` is imposed on the root, whatever its score.

    Returns every node, by number.
    """
    nodes = [Node(1, size)]
    offers: dict[Node, tuple[Candidates, int]] = {}
    fresh = nodes[:]
    while limits.leaves is None or len(nodes) // 2 + 1 < limits.leaves:
        for node in fresh:
            if node.depth != limits.depth and node.size >= 2 * limits.min_size:
                found = node.candidates = search(node)
                best = found.best(
                    limits.allowed(found) & limits.large_enough(found) & found.improves
                )
                if first and node.number == 1:
                    best = found.splits.index(first)
                if best is not None:
                    offers[node] = found, best
        if not offers:
            break
        top = max(found.score[best] for found, best in offers.values())
        tied = [node for node, (found, best) in offers.items() if not found.score[best] < top - TIE]
        node = min(tied, key=lambda node: (offers[node][1], node.number))
        found, best = offers.pop(node)
        fresh = node.divide(found.splits[best], len(nodes) // 2 + 1, found.size[best])
        nodes += fresh
    return sorted(nodes, key=lambda node: node.number)
