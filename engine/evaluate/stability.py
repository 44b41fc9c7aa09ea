"""Stability: whether other months or other settings choose the same splits and the same stocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.sample import Sample, prepare
from mosaics.engine.errors import InputError
from mosaics.engine.evaluate.inference import block_bootstrap
from mosaics.engine.evaluate.windows import window_samples
from mosaics.engine.tree.grow import grow_sample, sample_of
from mosaics.engine.tree.route import route
from mosaics.engine.tree.steer import MAX_DEPTH
from mosaics.engine.tree.tree import Tree
from mosaics.engine.work import step

SOURCES = ("windows", "bootstrap", "settings")
DRAWS, MAX_DRAWS = 20, 1000
_WINSORIZE = (0.0, 0.01, 0.025, 0.05)


class Plan(NamedTuple):
    source: str
    label: str
    sample: Callable[[], Sample]


class Variation(NamedTuple):
    """What one other tree chose."""

    source: str
    label: str
    first: list[str]  # the variable at the root of each regime's tree
    used: list[str]
    high: np.ndarray  # packed bits, one for each row of the panel


def stability(tree: Tree, draws: int = DRAWS, seed: int = 0) -> "Stability":
    """Regrow the tree in each backtest window, on bootstrap draws of months, and over a sweep."""
    if not 0 <= draws <= MAX_DRAWS:
        raise InputError(f"draws should be from 0 to {MAX_DRAWS:,}, not {draws}.")
    todo, found = plans(tree, draws, seed), []
    for number, plan in enumerate(todo):
        with step(f"Stability: tree {number + 1} of {len(todo)}", number, len(todo)):
            found.append(vary(tree, plan))
    return Stability(tree, found)


def plans(tree: Tree, draws: int = DRAWS, seed: int = 0) -> list[Plan]:
    return [*_windows(tree), *_sweep(tree), *(_draw(tree, seed, n) for n in range(draws))]


def _windows(tree: Tree) -> Iterator[Plan]:
    for sample in window_samples(tree.panel, tree.settings):
        label = f"{sample.settings.train_start} to {sample.settings.train_end}"
        yield Plan("windows", label, partial(replace, sample))


def _sweep(tree: Tree) -> Iterator[Plan]:
    """One setting at a time."""
    settings = tree.settings
    others: dict[str, set[float]] = {
        "depth": {max(settings.depth - 1, 2), min(settings.depth + 1, MAX_DEPTH)},
        "min_leaf": {max(settings.min_leaf // 2, 1), min(2 * settings.min_leaf, 1_000_000)},
        "winsorize": set(_WINSORIZE),
    }
    for name, values in others.items():
        for value in sorted(values - {getattr(settings, name)}):
            changed = settings.changed(**{name: value})
            yield Plan("settings", f"{name} {value:g}", partial(prepare, tree.panel, changed))


def _draw(tree: Tree, seed: int, number: int) -> Plan:
    def sample() -> Sample:
        own = sample_of(tree)
        train = own.window.train
        picks = block_bootstrap(len(train), 1, np.random.default_rng([seed, number]))[0]
        window = replace(own.window, train=np.sort(train[picks]), test=own.window.test[:0])
        return replace(own, window=window, draw=object())

    return Plan("bootstrap", f"draw {number + 1}", sample)


def vary(tree: Tree, plan: Plan) -> Variation:
    other = grow_sample(plan.sample(), strict=False)
    splits = other.nodes.dropna(subset="variable")
    first, used = (sorted(set(t["variable"])) for t in (splits[splits["node"] == 1], splits))
    high = _in_high(other, route(other, tree.panel, tree.months).leaf)
    return Variation(plan.source, plan.label, first, used, np.packbits(high))


def _in_high(tree: Tree, leaf: np.ndarray) -> np.ndarray:
    return np.r_[tree.nodes["group"] == "High", False][leaf]


@dataclass(frozen=True, eq=False)
class Stability:
    """Shares are of the trees from each source. High is measured on every row of the run."""

    tree: Tree
    variations: list[Variation]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """`kept` is the share of the tree's High rows that each other tree puts in High too."""
        own, rows = np.packbits(self._high), []
        for source, label, first, _, high in self.variations:
            both, size = (int(np.bitwise_count(bits).sum()) for bits in (own & high, high))
            kept, share = both / (self._high.sum() or np.nan), size / len(self._rows)
            rows.append((source, label, ", ".join(first), kept, share))
        return pd.DataFrame(rows, columns=["source", "label", "first_split", "kept", "high"])

    @cached_property
    def splits(self) -> pd.DataFrame:
        """How often each variable splits a root (`first`), and any node (`used`)."""
        rows = []
        for source, found in self._by_source.items():
            for name in sorted({name for v in self.variations for name in v.used}):
                picks = [(name in v.first, name in v.used) for v in found]
                rows.append((source, name, *np.mean(picks, axis=0)))
        return pd.DataFrame(rows, columns=["source", "variable", "first", "used"])

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """How many rows, inside and outside the tree's High, land in High in `times` of `trees`."""
        rows = []
        for source, counts in self._counts.items():
            trees = len(self._by_source[source])
            for high in (True, False):
                own = counts[self._rows[self._high[self._rows] == high]]
                tally = np.bincount(own, minlength=trees + 1)
                rows += [(source, high, times, trees, n) for times, n in enumerate(tally)]
        return pd.DataFrame(rows, columns=["source", "high", "times", "trees", "n"])

    def membership(self, newest: bool = False) -> pd.DataFrame:
        """How often each asset and month, or each asset of the newest month, lands in High."""
        panel, rows = self.tree.panel, self._rows
        rows = rows[rows >= panel.starts[self.tree.months[-1]]] if newest else rows
        keys = {
            "asset": panel.assets[panel.asset[rows]],
            "month": months.periods(panel.month[rows]),
            "high": self._high[rows],
        }
        often = {s: c[rows] / len(self._by_source[s]) for s, c in self._counts.items()}
        return pd.DataFrame(keys | often)

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.flatnonzero(self.tree.routed.leaf >= 0)

    @cached_property
    def _high(self) -> np.ndarray:
        return _in_high(self.tree, self.tree.routed.leaf)

    @cached_property
    def _by_source(self) -> dict[str, list[Variation]]:
        found = {s: [v for v in self.variations if v.source == s] for s in SOURCES}
        return {source: some for source, some in found.items() if some}

    @cached_property
    def _counts(self) -> dict[str, np.ndarray]:
        counts = {s: np.zeros(len(self.tree.panel), np.uint16) for s in self._by_source}
        for found in self.variations:
            counts[found.source] += np.unpackbits(found.high, count=len(self.tree.panel))
        return counts
