"""Best-first growth: the rule that picks each split, and the rules that stop it.

The same grower divides months into regimes and a regime's rows into leaves.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from mosaics.engine.tree.fit import Fits, r_squared
from mosaics.engine.tree.rules import Condition, Split
from mosaics.engine.tree.steer import GROW, STOP, Action
from mosaics.engine.work import in_parallel

TIE = 1e-7


class Candidates(NamedTuple):
    """Every way to split one node. Arrays are (splits, 2), left then right, but for `score`."""

    splits: Sequence[Split]
    size: np.ndarray  # rows, or months for regimes
    squares: np.ndarray
    value: np.ndarray  # R², or under that criterion the pooled IC
    score: np.ndarray
    parent_value: float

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
        """A candidate counts only if a child's value is no lower than its parent's."""
        return (self.value >= self.parent_value).any(axis=1) & ~np.isnan(self.score)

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
    steer: str | None = None  # "imposed", "stopped" or "grown", if the user had a hand in it
    children: list["Node"] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return self.number.bit_length()

    @property
    def rule(self) -> frozenset[Condition]:
        """What identifies this node's rows from one tree to the next."""
        return frozenset(self.conditions)

    def divide(self, split: Split, sizes: Iterable[float]) -> None:
        self.split = split
        self.children = [
            Node(2 * self.number + side, size, self, (*self.conditions, (split, side == 0)))
            for side, size in enumerate(sizes)
        ]


@dataclass(frozen=True)
class Limits:
    min_size: int
    depth: int | None = None
    leaves: int | None = None
    variables: frozenset[str] | None = None  # those that may split; None for all
    steers: Mapping[int, Action] = field(default_factory=dict)  # by node; they override the rest

    def allowed(self, candidates: Candidates) -> np.ndarray:
        names = self.variables
        return np.array([names is None or s.variable in names for s in candidates.splits], bool)

    def large_enough(self, candidates: Candidates) -> np.ndarray:
        return candidates.size.min(axis=1) >= self.min_size


def grow_nodes(
    size: float,
    search: Callable[[Node], Candidates],
    sizes: Callable[[Node, Split], Sequence[int]],
    limits: Limits,
    side_by_side: bool = True,
) -> list[Node]:
    """Split the best leaf until none can split. `sizes` measures a split that was not searched.

    Returns every node, by number. With `side_by_side`, branches are searched at the same time.
    """
    offers: dict[Node, tuple[float, int]] = {}  # the score and position of each node's split
    seen: set[Node] = set()
    steered = {number: position for position, number in enumerate(limits.steers)}

    def offer(node: Node) -> None:
        """Give a node the children that it will have if its turn comes."""
        if node in seen:
            return
        seen.add(node)
        steer = limits.steers.get(node.number)
        if steer == STOP:
            node.steer = "stopped"
            return
        shallow = steer == GROW or limits.depth is None or node.depth < limits.depth
        if shallow and node.size >= 2 * limits.min_size:
            node.candidates = search(node)
        if isinstance(steer, Split):
            impose(node, steer)
        elif found := node.candidates:
            gains = ~np.isnan(found.score) if steer else found.improves
            best = found.best(limits.allowed(found) & limits.large_enough(found) & gains)
            if best is not None:
                offers[node], node.steer = (found.score[best], best), "grown" if steer else None
                node.divide(found.splits[best], found.size[best])

    def impose(node: Node, split: Split) -> None:
        """It takes its turn by its score or, having none, ahead of the rest."""
        found, turn = node.candidates, (np.inf, steered[node.number])
        if found and split in found.splits:
            own = found.splits.index(split)
            sides = found.size[own].tolist()
            turn = turn if np.isnan(found.score[own]) else (found.score[own], own)
        else:
            sides = sizes(node, split)
        if min(sides) >= 2:
            offers[node], node.steer = turn, "imposed"
            node.divide(split, sides)

    nodes = [Node(1, size)]
    if limits.leaves is None:  # then every offer is taken, so they can be made in any order
        offer(nodes[0])
        _explore(offer, side_by_side, nodes[0])
    leaves = nodes[:]
    while True:
        room = limits.leaves is None or len(leaves) < limits.leaves
        due = [leaf for leaf in leaves if room or leaf.number in steered]
        for leaf in due:
            offer(leaf)
        if not (ready := [leaf for leaf in due if leaf in offers]):
            break
        top = max(offers[leaf][0] for leaf in ready)
        tied = (leaf for leaf in ready if not offers[leaf][0] < top - TIE)
        node = min(tied, key=lambda leaf: (offers[leaf][1], leaf.number))
        node.order = len(leaves)
        leaves.remove(node)
        leaves += node.children
        nodes += node.children
    for leaf in leaves:
        leaf.split, leaf.children = None, []
    return sorted(nodes, key=lambda node: node.number)


def unused_steers(nodes: list[Node], limits: Limits) -> list[str]:
    """A sentence for each steer that could not be followed."""
    by_number, notes = {node.number: node for node in nodes}, []
    for number, action in limits.steers.items():
        if number not in by_number:
            notes += [f"There is no N{number} to steer."] * (action != STOP)
        elif not by_number[number].steer:
            why = (
                "the leaf size allows no split"
                if action == GROW
                else f"{action} leaves a side empty"
            )
            notes.append(f"N{number} stays whole, since {why}.")
    return notes


def _explore(offer: Callable[[Node], None], side_by_side: bool, node: Node) -> None:
    """Depth first, so that few nodes wait with their matrices."""
    for child in node.children:
        offer(child)
    branches = [child for child in node.children if child.children]
    if side_by_side:
        in_parallel(partial(_explore, offer, True), branches)
    else:
        for branch in sorted(branches, key=lambda branch: -branch.size):
            _explore(offer, False, branch)
