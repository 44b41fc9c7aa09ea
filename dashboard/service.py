"""From a data set's name and settings to a result: by the cache if it is there, else by a job."""

import hashlib
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from cachetools import LRUCache

from mosaics.dashboard import catalog
from mosaics.dashboard.cache import ResultCache
from mosaics.dashboard.jobs import Jobs
from mosaics.dashboard.result import Result
from mosaics.engine import Chance, Panel, Settings, Tree, grow
from mosaics.engine.data import store
from mosaics.engine.errors import RegimeError
from mosaics.engine.evaluate.chance import Layer, best_r2, draw_r2, layers_of
from mosaics.engine.jit import ENGINE_HASH, source_hash

DRAWS = 99
_SLICE = 2.7  # seconds, so that it ends just before one of the polls that renew it
_VERSION = ENGINE_HASH + source_hash(Path(__file__).parent)  # no result outlives its code


@dataclass(frozen=True)
class Run:
    """What to compute. The browser holds this, and never a result."""

    dataset: str
    settings: Settings

    @classmethod
    def from_browser(cls, data: dict[str, Any]) -> "Run":
        return cls(data["dataset"], Settings(**data["settings"]))

    def for_browser(self) -> dict[str, Any]:
        settings = self.settings.model_dump(mode="json", exclude_defaults=True)
        return {"dataset": self.dataset, "settings": settings, "key": self.key}

    @cached_property
    def panel(self) -> Panel:
        return catalog.open_panel(self.dataset)

    @cached_property
    def key(self) -> str:
        parts = _VERSION, self.panel.fingerprint, self.settings.model_dump_json()
        return hashlib.sha256("".join(parts).encode()).hexdigest()[:32]

    @cached_property
    def regime_layer(self) -> "Run":
        """The same regimes with no trees under them."""
        flat = {"depth": 1, "min_leaf": 1, "max_leaves": None, "cuts": (0.5,)}
        return Run(self.dataset, self.settings.changed(**flat))

    @property
    def layered(self) -> bool:
        return self.settings.regimes not in ("none", "mixed")


class Service:
    def __init__(self) -> None:
        self.jobs = Jobs()
        self._disk = ResultCache(store.home() / "cache")
        self._recent: LRUCache[str, Result] = LRUCache(16)
        self._lock = threading.Lock()

    def cached(self, run: Run) -> Result | None:
        with self._lock:
            result = self._recent.get(run.key)
        if result is None and (bundle := self._disk.get(run.key)):
            result = self._remember(run, Result.unpack(bundle, run.panel))
        return result

    def result(self, run: Run) -> Result:
        """The cached result, or else one computed now."""
        if result := self.cached(run):
            return result
        if run.layered and run.settings != run.regime_layer.settings:
            self.result(run.regime_layer)  # which can show while the trees grow
        result = Result.of(_grow(run))
        quick = run.settings.regimes != "calendar" and run.settings.criterion == "r2"
        if result.has_regimes and quick:
            self._draw(run, result.tree, "regimes")
        self._disk.put(run.key, result.pack())
        return self._remember(run, result)

    def table(self, run: Run, name: str, compute: Callable[[Tree], pd.DataFrame]) -> pd.DataFrame:
        """A further table of a run, computed when it is first asked for."""
        key = f"{run.key}/{name}"
        if (bundle := self._disk.get(key)) is None:
            bundle = {"table": compute(replace(self.result(run).tree))}
            self._disk.put(key, bundle)
        return bundle["table"]

    def chances(self, run: Run, result: Result) -> dict[Layer, Chance]:
        """The draws made so far, for each layer that the result has."""
        return {
            layer: Chance(layer, best_r2(result.tree, layer), tuple(self._draws(run, layer)))
            for layer in layers_of(result.tree)
        }

    def draw_for_a_while(self, run: Run) -> None:
        """Add draws to the first unfinished layer, then leave the worker to other tabs' draws."""
        result = self.result(run)
        for layer, found in self.chances(run, result).items():
            if len(found.draws) < DRAWS:
                self._draw(run, result.tree, layer, time.monotonic() + _SLICE)
                break

    def _draw(self, run: Run, tree: Tree, layer: Layer, until: float = math.inf) -> None:
        """Go on from the draws in the cache, and store each new one."""
        draws = self._draws(run, layer)
        for r2 in islice(draw_r2(tree, 0, layer, start=len(draws)), DRAWS - len(draws)):
            draws.append(r2)
            self._disk.put(self._draws_key(run, layer), {"draws": draws})
            if time.monotonic() > until:
                break

    def _draws(self, run: Run, layer: Layer) -> list[float]:
        return (self._disk.get(self._draws_key(run, layer)) or {"draws": []})["draws"]

    def _draws_key(self, run: Run, layer: Layer) -> str:
        return f"{(run.regime_layer if layer == 'regimes' else run).key}/chance of {layer}"

    def _remember(self, run: Run, result: Result) -> Result:
        with self._lock:
            self._recent[run.key] = result
        return result


def _grow(run: Run) -> Tree:
    """Regimes that cannot be had leave the rest of the page working, with a note that says why."""
    try:
        return grow(run.panel, run.settings)
    except RegimeError as error:
        split_on = [name for name in run.settings.split_on or () if name not in run.panel.states]
        plain = {
            "regimes": "none",
            "first_split": None,
            "periods": (),
            "split_on": split_on or None,
        }
        tree = grow(run.panel, run.settings, **plain)
        return replace(tree, notes=(f"{error} This is the tree without regimes.", *tree.notes))
