"""The regime layer: dividing the months before any tree grows.

A set of months is a few unbroken spells, so with running totals of each month's moments a candidate
costs a few subtractions and a solve. No row is read twice, even by a chance draw.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.sample import Sample
from mosaics.engine.errors import RegimeError
from mosaics.engine.jit import kernel
from mosaics.engine.settings import Settings
from mosaics.engine.tree import moments as mom
from mosaics.engine.tree import pairs, regressor
from mosaics.engine.tree.fit import Fits, Model
from mosaics.engine.tree.grower import Candidates, Limits, Node, grow_nodes, unused_steers
from mosaics.engine.tree.rules import MONTH, PERIOD, RECESSION, Condition, Split
from mosaics.engine.tree.sharpe import sharpe_gaps
from mosaics.engine.work import chunks, in_parallel, report

SEARCHED = ("macro", "calendar")
_OWN = {"recessions": RECESSION, "periods": PERIOD}
_DEFAULT_MONTHS = 48
_HINDSIGHT = (
    "Recessions are dated with hindsight, so these forecasts could not have been made live."
)


def monthly_values(panel: Panel, settings: Settings) -> dict[str, np.ndarray]:
    """Each variable that the run's regimes can split on, over `panel.months`."""
    if settings.regimes == "calendar":
        return {MONTH: panel.months}
    if settings.regimes in _OWN:
        ranges = settings.periods or panel.recessions
        return {_OWN[settings.regimes]: months.inside(panel.months, ranges)}
    return panel.states


def select(chosen: np.ndarray, conditions: Iterable[Condition], values: dict) -> np.ndarray:
    """Those of the chosen months that meet the conditions."""
    for (variable, cut), left in conditions:
        chosen = chosen[(values[variable][chosen] <= cut) == left]
    return chosen


def monthly_moments(sample: Sample) -> np.ndarray:
    """(months, 2, packed): zero outside the training and test months."""

    def scan() -> np.ndarray:
        report("Summing each month", 0)
        rows = sample.rows(used)
        by_month = np.split(rows, np.searchsorted(rows, sample.panel.starts[1:-1]))
        return mom.exact(mom.Design.of(sample), by_month)

    used = np.union1d(sample.window.train, sample.window.test)
    cap = max(2**25, sample.ranks.values.nbytes // 8)
    return sample.memo("months", cap).fetch((sample.key, used.tobytes()), scan)


def running_totals(monthly: np.ndarray) -> np.ndarray:
    """totals[t] is the sum of the months before t."""
    totals = np.zeros((len(monthly) + 1, *monthly.shape[1:]))
    for t, moments in enumerate(monthly):
        np.add(totals[t], moments, out=totals[t + 1])
    return totals


@dataclass(frozen=True)
class Layer:
    """The regime tree. Its leaves, from left to right, are regimes 1, 2…"""

    nodes: list[Node]
    notes: tuple[str, ...] = ()

    @property
    def regimes(self) -> list[Node]:
        leaves = (node for node in self.nodes if not node.children)
        return sorted(leaves, key=lambda node: bin(node.number))


class RegimeSearch:
    """Fits sets of months. `totals` lets a chance draw supply its own running totals."""

    def __init__(self, sample: Sample, totals: np.ndarray | None = None) -> None:
        self.sample, self._totals = sample, totals
        self.values = monthly_values(sample.panel, sample.settings)
        self._model = Model.of(sample)

    def months(self, node: Node, among: np.ndarray | None = None) -> np.ndarray:
        """A node's training months, or its share of others."""
        chosen = self.sample.window.train if among is None else among
        return select(chosen, node.conditions, self.values)

    def grow(self) -> Layer:
        settings, total = self.sample.settings, len(self.sample.window.train)
        if settings.regimes in _OWN:
            split = Split(_OWN[settings.regimes], 0.0)
            self._check_imposed(split)
            search = lambda node: self._score(node, [split])  # noqa: E731
            hindsight = settings.regimes == "recessions" and len(self.sample.window.test) > 0
            limits = Limits(1, leaves=2, steers={1: split})
            return Layer(grow_nodes(total, search, self._sizes, limits), (_HINDSIGHT,) * hindsight)
        if settings.regimes not in SEARCHED:
            return Layer([Node(1, total)])

        shortest = settings.min_regime_months or max(min(_DEFAULT_MONTHS, total // 4), 2)
        if total < 2 * shortest:
            raise RegimeError(
                f"Two regimes of at least {shortest} months need {2 * shortest} training months, "
                f"and there are {total}."
            )
        notes = self._stuck_states(shortest) if settings.regimes == "macro" else []
        steers = self.sample.columns.steers_in(0)
        for split in (action for action in steers.values() if isinstance(action, Split)):
            if split.variable not in self.values:
                raise RegimeError(f"{settings.regimes.title()} regimes cannot be split at {split}.")
        if settings.first_split:
            self._check_imposed(first := Split(settings.first_split, 0.0))
            steers[1] = first
        limits = Limits(shortest, leaves=settings.n_regimes, steers=steers)
        nodes = grow_nodes(total, lambda n: self._candidates(n, shortest), self._sizes, limits)
        notes += [f"In the regime tree: {note}" for note in unused_steers(nodes, limits)]
        if len(nodes) == 1 and not steers:
            notes.append("No division of the months gains on either side, so there is one regime.")
        return Layer(nodes, tuple(notes))

    def fit(self, month_sets: Sequence[np.ndarray]) -> Fits:
        """One fit for each set, tuned on the halves of its own months."""
        if not self.sample.settings.linear:
            return regressor.fit_rows(
                self.sample, [self.sample.rows(chosen) for chosen in month_sets]
            )
        self._running_totals()
        runs = chunks(len(month_sets), 8)
        return Fits.join(in_parallel(lambda s: self._model.fit(self._halves(month_sets[s])), runs))

    def measure(self, nodes: list[Node]) -> dict[str, np.ndarray]:
        train = [self.months(node) for node in nodes]
        test = [self.months(node, self.sample.window.test) for node in nodes]
        sample, statistics = self.sample, dict[str, np.ndarray]()
        models: Any = [None] * len(nodes)
        if sample.settings.linear:
            moments = self._halves(train), self._sum(test)
            statistics, models = self._model.measure(*moments, sample.centres)
        elif not sample.settings.signal:
            rows = ([sample.rows(chosen) for chosen in sets] for sets in (train, test))
            return regressor.measure_rows(sample, *rows)[0]
        if sample.settings.paired:
            sums = (
                np.array([self._pairs(*own).sum(axis=0) for own in zip(sets, models, strict=True)])
                for sets in (train, test)
            )
            statistics |= pairs.pair_statistics(sample, *sums)
        return statistics

    def _pairs(self, chosen: np.ndarray, coefficients: np.ndarray | None) -> np.ndarray:
        return pairs.monthly_pairs(self.sample, self.sample.rows(chosen), coefficients)

    def _sizes(self, node: Node, split: Split) -> list[int]:
        own = self.months(node)
        return [len(select(own, [(split, left)], self.values)) for left in (True, False)]

    def _candidates(self, node: Node, shortest: int) -> Candidates:
        sample, settings = self.sample, self.sample.settings
        if settings.regimes == "macro":
            splits = [Split(name, 0.0) for name in sample.columns.split_states]
        else:
            own = sample.panel.months[self.months(node)]
            splits = [Split(MONTH, float(m)) for m in own[shortest - 1 : len(own) - shortest]]
        if not settings.linear:
            return self._score(node, splits)
        how = self._model, settings.criterion, settings.break_rule
        key = sample.key, how, self.months(node).tobytes(), tuple(splits)
        return sample.memo("regime scores", 2**23).fetch(key, lambda: self._score(node, splits))

    def _score(self, node: Node, splits: list[Split]) -> Candidates:
        settings, own = self.sample.settings, self.months(node)
        sides = [select(own, [(s, left)], self.values) for s in splits for left in (True, False)]
        size = np.reshape([len(side) for side in sides], (-1, 2))
        if settings.paired:
            monthly = self._pairs(own, None if settings.signal else self.fit([own]).coefficients[0])
            lefts = np.array([monthly[np.unique(side)].sum(axis=0) for side in sides[::2]])
            found = pairs.pair_candidates(self.sample, splits, lefts, monthly.sum(axis=0))
            if settings.regimes == "calendar" and settings.break_rule == "fit":
                weight = found.size.prod(axis=1) / found.size.sum(axis=1)
                total = self.sample.count(self.sample.window.train)
                found = found.scored(found.score * (weight / total) ** 0.5)
            return found._replace(size=size)
        fits = self.fit([*sides, own])
        children, parent = Fits(*(f[:-1] for f in fits)), Fits(*(f[-1:] for f in fits))
        found = Candidates.of(splits, children, parent)
        if settings.regimes == "calendar" and settings.break_rule == "fit":
            fall = parent.errors - children.errors.reshape(-1, 2).sum(axis=1)
            everything = self.fit([self.sample.window.train]) if node.parent else parent
            found = found.scored(fall / everything.squares)
        elif settings.criterion == "sharpe":
            held = self.sample.rows(own, with_return=False)
            found = found.scored(sharpe_gaps(self.sample, held, splits, children, self.values))
        return found._replace(size=size)

    def _running_totals(self) -> np.ndarray:
        if self._totals is None:
            self._totals = running_totals(monthly_moments(self.sample))
        return self._totals

    def _halves(self, month_sets: Sequence[np.ndarray]) -> np.ndarray:
        halves = zip(*map(self._model.halves, month_sets), strict=True)
        return np.stack([self._sum(sets) for sets in halves])

    def _sum(self, month_sets: Sequence[np.ndarray]) -> np.ndarray:
        totals = self._running_totals()
        sums = np.zeros((len(month_sets), *totals.shape[1:]))
        for chosen, out in zip(month_sets, sums, strict=True):
            _add_spells(totals.reshape(len(totals), -1), chosen, out.reshape(-1))
        return sums

    def _shorter_side(self, split: Split) -> int:
        return min(self._sizes(Node(1, 0), split))

    def _check_imposed(self, split: Split) -> None:
        if (shorter := self._shorter_side(split)) < 2:
            names = {RECESSION: "Recessions", PERIOD: "Your periods"}
            raise RegimeError(
                f"{names.get(split.variable, split.variable)} cannot divide the training months: "
                f"one side would have {shorter} of them."
            )

    def _stuck_states(self, shortest: int) -> list[str]:
        states = self.sample.columns.split_states
        shorter = {name: self._shorter_side(Split(name, 0.0)) for name in states}
        stuck = [
            f"{name} ({f'only {count} months on one side' if count else 'never changes sign'})"
            for name, count in shorter.items()
            if count < shortest and name != self.sample.settings.first_split
        ]
        sentence = f"make two regimes of {shortest} training months: {', '.join(stuck)}."
        if len(stuck) == len(states):
            raise RegimeError(f"No macro state can {sentence}")
        return [f"These states cannot {sentence}"] if stuck else []


@kernel
def _add_spells(totals: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    """Add the chosen months, which ascend, to `out`: one difference of totals for each spell."""
    first = 0
    for last in range(len(chosen)):
        if last + 1 == len(chosen) or chosen[last + 1] != chosen[last] + 1:
            before, after = totals[chosen[first]], totals[chosen[last] + 1]
            for k in range(len(out)):
                out[k] += after[k] - before[k]
            first = last + 1
