"""What to compute, and the keys under which its results are kept."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mosaics.dashboard import access, catalog
from mosaics.engine import InputError, Panel, Settings
from mosaics.engine.jit import ENGINE_HASH, source_hash
from mosaics.engine.settings import BACKTEST, STUDY
from mosaics.engine.tree.steer import Steer

_VERSION = ENGINE_HASH + source_hash(Path(__file__).parent)  # no result outlives its code
_PUBLIC_LEAF = 5


@dataclass(frozen=True)
class Run:
    """The browser holds this, and never a result."""

    dataset: str
    settings: Settings

    def __post_init__(self) -> None:
        """A public visitor could otherwise narrow a run until its figures were one asset's."""
        if access.sees_rows() or self.dataset in catalog.BUILT_IN:
            return
        if self.settings.where or self.settings.largest or self.settings.min_age:
            raise InputError("Filters on assets are not open to the public; log in to use them.")
        if self.settings.steer:
            raise InputError("Steering is not open to the public; log in to use it.")
        if self.settings.depth > 1 and self.settings.min_leaf < _PUBLIC_LEAF:
            raise InputError(f"The public can use leaves of {_PUBLIC_LEAF} assets or more.")

    @classmethod
    def from_browser(cls, data: dict[str, Any]) -> "Run":
        return cls(data["dataset"], Settings(**data["settings"]))

    def for_browser(self, key: str | None = None) -> dict[str, Any]:
        """Views are redrawn when `key` changes."""
        settings = self.settings.model_dump(mode="json", exclude_defaults=True)
        return {"dataset": self.dataset, "settings": settings, "key": key or self.key}

    @cached_property
    def panel(self) -> Panel:
        return catalog.open_panel(self.dataset)

    @cached_property
    def key(self) -> str:
        """That of the tree."""
        return self._key("tree", self.settings.without(BACKTEST + STUDY))

    @cached_property
    def backtest_key(self) -> str:
        return self._key("backtest", self.settings.without(STUDY))

    @cached_property
    def study_key(self) -> str:
        return self._key("study", self.settings)

    @cached_property
    def regime_layer(self) -> "Run":
        """The same regimes with no trees under them."""
        flat = {"depth": 1, "min_leaf": 1, "max_leaves": None, "cuts": (0.5,)}
        steer = [text for text in self.settings.steer if Steer.parse(text).regime == 0]
        return Run(self.dataset, self.settings.changed(**flat, steer=steer))

    def _key(self, stage: str, settings: Settings) -> str:
        parts = _VERSION, stage, self.panel.fingerprint, settings.model_dump_json()
        return hashlib.sha256("".join(parts).encode()).hexdigest()[:32]
