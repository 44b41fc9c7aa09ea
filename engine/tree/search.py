"""The search inside one regime: score each node's candidates, then measure the tree that results.

Three things are kept on the panel, keyed by a node's rule and by what they depend on. Its candidate
scores are tiny, and make a change of depth, leaf size or `split_on` touch only nodes not seen
before. Its own moments are small. Its candidates' moments are large, so they are kept under a byte
cap, only until the node is split, and are scanned again on a miss.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from mosaics.engine.data.ranks import as_predictor
from mosaics.engine.data.sample import Sample, memo, state_matrix
from mosaics.engine.tree import moments as mom
from mosaics.engine.tree.fit import Fits, Model, halve
from mosaics.engine.tree.grower import Candidates, Node
from mosaics.engine.tree.ridge import LANES
from mosaics.engine.tree.rows import NodeRows, months_of
from mosaics.engine.tree.rules import Split
from mosaics.engine.tree.sharpe import sharpe_gaps
from mosaics.engine.work import chunks, in_parallel

_MB = 2**20
_BATCH_BYTES = 48 * _MB  # candidates' moments are made and solved this much at a time


def candidate_splits(sample: Sample) -> list[Split]:
    """Every ranked characteristic is scored, in `split_on` or not, so that changing it is free."""
    states = sample.columns.split_states if sample.settings.regimes == "mixed" else ()
    splits = [Split(name, cut) for name in sample.columns.ranked for cut in sample.settings.cuts]
    return splits + [Split(name, 0.0) for name in states]


class Search:
    """With `halved`, even an untuned model's moments are in halves, so that others share them."""

    def __init__(
        self, sample: Sample, train: np.ndarray, test: np.ndarray, halved: bool = False
    ) -> None:
        self.sample, self.model = sample, Model.of(sample)
        self.splits = candidate_splits(sample)
        halves = halve(train) if halved else self.model.halves(train)
        self._halves = [NodeRows(sample, half) for half in halves]
        self._test = NodeRows(sample, test)
        self._held = NodeRows(sample, train, with_return=False)
        settings = sample.settings
        self._rows_key = sample.key, tuple(half.tobytes() for half in halves)
        self._own_key = self._rows_key, test.tobytes()
        self._scores_key = self._rows_key, self.model, settings.criterion, tuple(self.splits)
        self._scores = sample.memo("scores", 32 * _MB)
        self._own = sample.memo("own moments", 96 * _MB)
        self._cap = max(64 * _MB, sample.ranks.values.nbytes * 6 // 10 - 160 * _MB)
        self._matrices = memo(sample.panel, "matrices", self._cap)  # chance draws share its cap

    @property
    def wide(self) -> bool:
        """Whether a node's matrices are so large that only a few fit in memory."""
        return len(self._batches[0]) < len(self.sample.columns.ranked)

    @cached_property
    def _node_bytes(self) -> int:
        splits = len(self.sample.columns.ranked) * len(self.sample.settings.cuts)
        return splits * len(self._halves) * 2 * mom.entry(self._design.size, 0) * 8

    @property
    def _keeps_last_level(self) -> bool:
        """Its matrices serve only a deeper tree, and must not push out those still needed."""
        nodes = 2 ** (self.sample.settings.depth - 2)
        return not self.sample.draw and nodes * self._node_bytes <= self._cap

    @cached_property
    def _design(self) -> mom.Design:
        return mom.Design.of(self.sample)

    def candidates(self, node: Node) -> Candidates:
        return self._scores.fetch((self._scores_key, node.rule), lambda: self._score(node))

    def finish(self) -> None:
        """A chance draw's nodes never recur, so what it leaves in the shared cache goes."""
        if draw := self.sample.draw:
            self._matrices.drop(lambda key: key[1] is draw)

    def measure(self, nodes: list[Node]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Statistics and coefficients."""
        moments = self.own(nodes)
        return self.model.measure(moments[:-1], moments[-1], self.sample.centres)

    def coefficients(self, node: Node) -> np.ndarray:
        return self.model.fit(self.own([replace(node, children=[])])[:-1]).coefficients[0]

    def own(self, nodes: list[Node]) -> np.ndarray:
        """(halves and then the test months, nodes, 2, packed), taken afresh in float64.

        So no reported number depends on float32 sums or on what happened to be cached.
        """
        own = {node: self._own.get((self._own_key, node.rule)) for node in nodes}
        unseen = [node for node in nodes if not node.children and own[node] is None]
        if unseen:
            parts = [*self._halves, self._test]
            scanned = mom.exact(self._design, [rows[node] for node in unseen for rows in parts])
            own.update(zip(unseen, map(np.copy, np.split(scanned, len(unseen))), strict=True))
        for node in reversed(nodes):
            if node.children:
                own[node] = own[node.children[0]] + own[node.children[1]]
            self._own.put((self._own_key, node.rule), own[node])
        return np.stack([own[node] for node in nodes], axis=1)

    def _score(self, node: Node) -> Candidates:
        fits: list[Fits] = []
        for batch in self._batches:
            moments = self._moments(node, batch)
            if not fits:
                fits.append(self.model.fit(moments[:, -1:]))
            fits += self._fit_children(moments)
        children = Fits.join(fits[1:])
        found = Candidates.of(self.splits, children, fits[0])
        if self.sample.settings.criterion == "sharpe":
            states = self.sample.panel.states
            gaps = sharpe_gaps(self.sample, self._held[node], self.splits, children, states)
            return found.scored(gaps)
        return found

    @cached_property
    def _batches(self) -> list[tuple[str, ...]]:
        """The variables of `splits`, in order: runs of characteristics, then any macro states."""
        ranked = self.sample.columns.ranked
        cuts, count = len(self.sample.settings.cuts), -(-self._node_bytes // _BATCH_BYTES)
        runs = [ranked[run] for run in chunks(len(ranked), max(-(-len(ranked) // count), 3))]
        states = tuple(split.variable for split in self.splits[len(ranked) * cuts :])
        return runs + [states] * bool(states)

    def _moments(self, node: Node, batch: tuple[str, ...]) -> np.ndarray:
        """(halves, splits + 1, 2, packed): each split's left child, then the node itself."""
        spent = node.depth == self.sample.settings.depth - 1 and not self._keeps_last_level
        fetch = self._matrices.take if spent else self._matrices.get
        if (kept := fetch(self._key(node, batch))) is not None:
            return kept
        parent = node.parent and self._matrices.take(self._key(node.parent, batch))
        if node.parent and parent is not None:
            smaller, larger = sorted(node.parent.children, key=lambda child: child.size)
            found = {smaller: self._scan(smaller, batch)}
            found[larger] = parent - found[smaller]
        else:
            found = {node: self._scan(node, batch)}
        for owner, moments in found.items():
            if not (spent and owner is node):
                self._matrices.put(self._key(owner, batch), moments)
        return found[node]

    def _key(self, node: Node, batch: tuple[str, ...]) -> Hashable:
        return self._rows_key, self.sample.draw, self.sample.settings.cuts, batch, node.rule

    def _scan(self, node: Node, batch: tuple[str, ...]) -> np.ndarray:
        halves = [rows[node] for rows in self._halves]
        if batch[0] in self.sample.panel.states:
            return np.stack([self._scan_states(rows, batch) for rows in halves])
        columns, cuts = self.sample.ranks.positions(batch), as_predictor(self.sample.settings.cuts)
        return mom.below_cuts(self._design, halves, columns, cuts)

    def _scan_states(self, rows: np.ndarray, states: Sequence[str]) -> np.ndarray:
        """Months in which every state has the same sign are one cell."""
        low = np.c_[state_matrix(self.sample.panel, states) <= 0, np.ones(len(self.sample.macro))]
        patterns, cell = np.unique(low.astype(bool), axis=0, return_inverse=True)
        cells = cell[months_of(self.sample, rows)]
        bounds = np.cumsum(np.bincount(cells, minlength=len(patterns)))[:-1]
        moments = mom.exact(self._design, np.split(rows[np.argsort(cells, kind="stable")], bounds))
        return np.stack([moments[inside].sum(axis=0) for inside in patterns.T])

    def _fit_children(self, moments: np.ndarray) -> list[Fits]:
        halves, lefts = len(moments), moments[:, :-1]

        def fit(run: slice) -> Fits:
            children = np.empty((halves, run.stop - run.start, 2, *moments.shape[2:]))
            children[:, :, 0] = lefts[:, run]
            np.subtract(moments[:, -1:], lefts[:, run], out=children[:, :, 1])
            return self.model.fit(children.reshape(halves, -1, *moments.shape[2:]))

        full = LANES // 2  # the splits whose children fill a vector
        per_task = full * max(_MB // 2 // (full * moments[:, 0].nbytes), 1)
        return in_parallel(fit, chunks(lefts.shape[1], per_task))
