"""The chance level: the best R², or IC, that the same search finds when nothing is predictable.

The null is a constant expected return. A draw takes the weighted training mean off the returns,
multiplies all of each month's deviations by one random sign, re-centres them on a weighted mean of
zero, and adds the mean back. That keeps volatility, co-movement and the premium.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, get_args

import numpy as np

from mosaics.engine import simd
from mosaics.engine.data.outcomes import EARNED, TARGET, WEIGHT
from mosaics.engine.data.sample import Sample
from mosaics.engine.errors import InputError, unknown
from mosaics.engine.tree import moments as mom
from mosaics.engine.tree.grow import Grown, grow_trees, sample_of
from mosaics.engine.tree.regimes import RegimeSearch, monthly_moments, running_totals
from mosaics.engine.tree.tree import Tree
from mosaics.engine.work import report

Layer = Literal["leaves", "regimes"]
MAX_DRAWS = 100_000


@dataclass(frozen=True)
class Chance:
    layer: Layer
    observed: float  # the R² or pooled IC of the tree's best leaf, or best regime
    draws: tuple[float, ...]  # the same in each draw

    def __repr__(self) -> str:
        return (
            f"Best among {self.layer}: {self.observed:.2%}; chance level {self.level:.2%}; "
            f"p = {self.p_value:.3f} from {len(self.draws)} draws"
        )

    @property
    def level(self) -> float:
        """The draws' 95th percentile. A value at or below it is within chance."""
        return float(np.quantile(self.draws, 0.95, method="weibull"))

    @property
    def p_value(self) -> float:
        return (1 + sum(draw >= self.observed for draw in self.draws)) / (1 + len(self.draws))


def chance(tree: Tree, draws: int = 99, seed: int = 0, layer: Layer = "leaves") -> Chance:
    """Repeat the tree's whole search on `draws` markets with only a premium."""
    if not 1 <= draws <= MAX_DRAWS:
        raise InputError(f"draws should be from 1 to {MAX_DRAWS:,}, not {draws}.")
    found = []
    for value in islice(draw_best(tree, seed, layer), draws):
        found.append(value)
        report("Drawing the chance level", len(found) / draws)
    return Chance(layer, best_value(tree, layer), tuple(found))


def layers_of(tree: Tree) -> list[Layer]:
    return ["regimes", "leaves"] if len(tree.regimes) > 1 else ["leaves"]


def best_value(tree: Tree, layer: Layer) -> float:
    table = tree.nodes if layer == "leaves" else tree.regime_nodes
    return float(table[tree.settings.measure][table["leaf"]].max())


def draw_best(tree: Tree, seed: int, layer: Layer, start: int = 0) -> Iterator[float]:
    """The best value of draws `start`, `start` + 1… Each depends on its number and the seed."""
    if layer not in get_args(Layer):
        raise unknown("layer", layer, get_args(Layer))
    if seed < 0:
        raise InputError(f"seed should be at least 0, not {seed}.")
    if layer == "regimes" and not tree.settings.layered:
        raise InputError(
            "This tree has no regime layer; use layer='leaves', or grow it with regimes."
        )
    null, settings = _Null(sample_of(tree), layer), tree.settings
    for draw in range(start, MAX_DRAWS):
        regimes = null.search(signs(seed, draw, len(tree.panel.months)))
        found = regimes.grow()
        if layer == "regimes" and settings.paired:
            values = regimes.measure(found.regimes)[settings.measure]
        elif layer == "regimes":
            values = regimes.fit([regimes.months(node) for node in found.regimes]).r2
        else:
            values = np.concatenate([_leaf_values(own) for own in grow_trees(regimes, found)])
        yield float(np.nanmax(values))


def signs(seed: int, draw: int, n_months: int) -> np.ndarray:
    return np.where(np.random.default_rng([seed, draw]).random(n_months) < 0.5, -1.0, 1.0)


def _leaf_values(tree: Grown) -> list[float]:
    """As a rule the search has measured every leaf already, as a candidate child of its parent."""
    settings, nodes = tree.search.sample.settings, tree.nodes
    if len(nodes) == 1 or settings.steer or (settings.paired and not settings.signal):
        values = tree.search.measure(nodes)[0][settings.measure]
        return [value for value, node in zip(values, nodes, strict=True) if not node.children]
    return [
        node.candidates.value[node.candidates.splits.index(node.split), side]
        for node in nodes
        for side, child in enumerate(node.children)
        if node.candidates and not child.children
    ]


class _Null:
    """Makes draws of one sample. In month t, a draw's return is sign[t]·r + shift[t]."""

    def __init__(self, sample: Sample, layer: Layer) -> None:
        self._sample, settings = sample, sample.settings
        self._needs_rows = (
            layer == "leaves" or settings.criterion == "sharpe" or not settings.linear
        )
        self._has_return = ~np.isnan(sample.target)
        weights = np.where(self._has_return, sample.outcomes[:, WEIGHT], 0)
        starts, train = sample.panel.starts[:-1], sample.window.train
        self._weight = np.add.reduceat(weights, starts, dtype=float)[train]
        weights *= np.nan_to_num(sample.target)
        self._total = np.add.reduceat(weights, starts, dtype=float)[train]
        self._monthly = self._totals = None
        if settings.linear and settings.layered:
            self._monthly = monthly_moments(sample)
            self._totals = running_totals(self._monthly)

    def search(self, sign: np.ndarray) -> RegimeSearch:
        mean = self._total.sum() / self._weight.sum()
        flipped = sign[self._sample.window.train] * (self._total - mean * self._weight)
        shift = mean * (1 - sign) - flipped.sum() / self._weight.sum()
        outcomes = self._flip_rows(sign, shift) if self._needs_rows else self._sample.outcomes
        if self._monthly is not None and self._totals is not None:
            row = mom.return_row(self._monthly, sign, shift)
            np.cumsum(row, axis=0, out=self._totals[1:, :, -row.shape[-1] :])
        drawn = replace(
            self._sample, outcomes=outcomes, for_scans=outcomes, draw=object(), signs=sign
        )
        return RegimeSearch(drawn, self._totals)

    def _flip_rows(self, sign: np.ndarray, shift: np.ndarray) -> np.ndarray:
        panel, real = self._sample.panel, self._sample.outcomes
        outcomes = simd.aligned(real.shape, np.float32)
        outcomes[:] = real
        signs, shifts = (panel.per_row(values.astype(np.float32)) for values in (sign, shift))
        outcomes[:, TARGET] = signs * real[:, TARGET] + shifts
        if self._sample.settings.criterion == "sharpe":
            outcomes[:, EARNED] = (signs * real[:, EARNED] + shifts) * self._has_return
        return outcomes
