"""Results that fill in from the background: chance draws, and the trees of the stability check.

Each piece is stored as soon as it is made, so the work can be stopped and taken up again.
"""

import math
import time
from itertools import chain, islice

import pandas as pd

from mosaics.dashboard.cache import Bundle, ResultCache
from mosaics.dashboard.run import Run
from mosaics.engine import Chance, Stability, Tree
from mosaics.engine.evaluate.chance import Layer, best_value, draw_best, layers_of
from mosaics.engine.evaluate.stability import Variation, plans, vary

DRAWS = 99
_STRETCHES = [range(first, min(first + 25, DRAWS)) for first in range(0, DRAWS, 25)]  # to share out
_SLICE = 2.7  # seconds, so that it ends just before one of the polls that renew it


class Slow:
    def __init__(self, cache: ResultCache) -> None:
        self._cache = cache

    def chances(self, run: Run, tree: Tree) -> dict[Layer, Chance]:
        """The draws made so far, for each layer that the tree has."""
        return {
            layer: Chance(layer, best_value(tree, layer), tuple(chain(*self._draws(run, layer))))
            for layer in layers_of(tree)
        }

    def draw_for_a_while(self, run: Run, tree: Tree, part: int = 0, parts: int = 1) -> None:
        """Add draws to the first unfinished layer, then leave the worker to other tabs."""
        for layer, found in self.chances(run, tree).items():
            if len(found.draws) < DRAWS:
                self.draw(run, tree, layer, time.monotonic() + _SLICE, slice(part, None, parts))
                break

    def draw(
        self, run: Run, tree: Tree, layer: Layer, until: float = math.inf, own: slice = slice(None)
    ) -> None:
        """Go on with the `own` stretches of a layer's draws."""
        for stretch, draws in list(zip(_STRETCHES, self._draws(run, layer), strict=True))[own]:
            try:
                for value in islice(
                    draw_best(tree, 0, layer, stretch.start + len(draws)), len(stretch) - len(draws)
                ):
                    draws.append(value)
                    if time.monotonic() > until:
                        return
            finally:
                self._cache.put_json(_draws_key(run, layer, stretch), draws)

    def _draws(self, run: Run, layer: Layer) -> list[list[float]]:
        return [self._cache.get_json(_draws_key(run, layer, own)) or [] for own in _STRETCHES]

    def stability(self, run: Run) -> Bundle:
        """The tables so far, with the number of trees `done` and `due`."""
        return self._cache.get(f"{run.backtest_key}/stability") or {"done": 0, "due": math.inf}

    def vary_for_a_while(self, run: Run, tree: Tree) -> None:
        until, todo, key = time.monotonic() + _SLICE, plans(tree), f"{run.backtest_key}/variations"
        kept = self._cache.get(key) or {"about": []}
        found = [
            Variation(*about, kept["high"][str(i)].to_numpy())  # type: ignore[call-arg]
            for i, about in enumerate(kept["about"])
        ]
        for plan in todo[len(found) :]:
            found.append(vary(tree, plan))
            high = pd.DataFrame({str(i): variation.high for i, variation in enumerate(found)})
            self._cache.put(key, {"about": [variation[:-1] for variation in found], "high": high})
            if time.monotonic() > until:
                break
        counts = {"done": len(found), "due": len(todo)}
        tables = stability_tables(Stability(tree, found))
        self._cache.put(f"{run.backtest_key}/stability", tables | counts)


def stability_tables(found: Stability) -> Bundle:
    """By the names of their files."""
    return {
        "stability_runs": found.runs,
        "stability_splits": found.splits,
        "stability_agreement": found.agreement,
        "stability_newest": found.membership(newest=True),
    }


def _draws_key(run: Run, layer: Layer, stretch: range) -> str:
    owner = run.regime_layer if layer == "regimes" else run
    return f"{owner.key}/chance of {layer} from {stretch.start}"
