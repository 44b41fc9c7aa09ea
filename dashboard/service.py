"""From a data set's name and settings to a result: by the cache if it is there, else by a job."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
from cachetools import LRUCache, TTLCache

from mosaics.dashboard.cache import Bundle, ResultCache
from mosaics.dashboard.evidence import Evidence
from mosaics.dashboard.forecasts import Forecasts
from mosaics.dashboard.jobs import Jobs
from mosaics.dashboard.result import Result
from mosaics.dashboard.run import Run
from mosaics.dashboard.slow import Slow
from mosaics.engine import Panel, Settings, Tree, backtest, grow
from mosaics.engine.data import store
from mosaics.engine.data.universe import universe
from mosaics.engine.errors import RegimeError
from mosaics.engine.forecast.rolling import Plan
from mosaics.engine.forecast.study import unfold
from mosaics.engine.settings import BACKTEST

_SHOW_EVERY = 3.0  # seconds, at least, between a running study's results


class Service:
    def __init__(self) -> None:
        self.jobs = Jobs()
        self._disk = ResultCache(store.home() / "cache")
        self.slow = Slow(self._disk)
        self._recent: LRUCache[str, Any] = LRUCache(16)
        self.estimates: TTLCache[str, float] = TTLCache(1000, 20)
        self._lock = threading.Lock()

    def cached(self, run: Run) -> Result | None:
        return self._kept(run.key, lambda bundle: Result.unpack(bundle, run.panel))

    def result(self, run: Run) -> Result:
        """The cached result, or else one computed now."""
        if result := self.cached(run):
            return result
        if run.settings.layered and run.key != run.regime_layer.key:
            self.result(run.regime_layer)  # which can show while the trees grow
        result = Result.of(_grow(run))
        quick = run.settings.regimes != "calendar" and run.settings.criterion == "r2"
        if result.has_regimes and quick:
            self.slow.draw(run, result.tree, "regimes")
        return self._keep(run.key, result)

    def tree(self, run: Run) -> Tree:
        """A copy of the run's tree, which may hold row-level arrays, with all of its settings."""
        tree, later = self.result(run).tree, run.settings.model_dump(include=set(BACKTEST))
        return replace(tree, settings=tree.settings.changed(**later))

    def cached_evidence(self, run: Run) -> Evidence | None:
        return self._kept(run.backtest_key, lambda bundle: Evidence(self.result(run), **bundle))

    def evidence(self, run: Run) -> Evidence:
        if evidence := self.cached_evidence(run):
            return evidence
        test = backtest(run.panel, self.tree(run).settings)
        return self._keep(run.backtest_key, Evidence.of(self.result(run), test))

    def cached_forecasts(self, run: Run) -> Forecasts | None:
        """The study as far as it has come."""
        with self._lock:
            found = self._recent.get(run.study_key)
        if found is None and (bundle := self._disk.get(run.study_key)):
            found = Forecasts.unpack(bundle, run.panel)
        return found

    def study_seconds(self, run: Run) -> float:
        """Roughly how long the rest of the study will take."""
        seconds = Plan(*self._universe(run)).seconds()
        with self._lock:
            self.estimates[run.study_key] = seconds
        return seconds

    def run_study(self, run: Run) -> None:
        """Stores what it has now and then, spending at most a tenth of its time on that."""
        due, latest = 0.0, None
        for latest in unfold(Plan(*self._universe(run))):
            if (start := time.monotonic()) > due:
                self._keep(run.study_key, Forecasts.of(latest()))
                due = start + max(_SHOW_EVERY, 10 * (time.monotonic() - start))
        assert latest
        self._keep(run.study_key, Forecasts.of(latest()))

    def _universe(self, run: Run) -> tuple[Panel, Settings]:
        return universe(run.panel, run.settings), run.settings

    def table(self, run: Run, name: str, compute: Callable[[Tree], pd.DataFrame]) -> pd.DataFrame:
        """A further table of a run's tree, computed when it is first asked for."""
        key = f"{run.key}/{name}"
        if (bundle := self._disk.get(key)) is None:
            bundle = {"table": compute(self.tree(run))}
            self._disk.put(key, bundle)
        return bundle["table"]

    def _kept(self, key: str, unpack: Callable[[Bundle], Any]) -> Any:
        with self._lock:
            found = self._recent.get(key)
        if found is None and (bundle := self._disk.get(key)):
            found = unpack(bundle)
            with self._lock:
                self._recent[key] = found
        return found

    def _keep(self, key: str, found: Any) -> Any:
        self._disk.put(key, found.pack())
        with self._lock:
            self._recent[key] = found
        return found


def _grow(run: Run) -> Tree:
    """Regimes that cannot be had leave the rest of the page working, with a note that says why."""
    try:
        return grow(run.panel, run.settings)
    except RegimeError as error:
        split_on = [name for name in run.settings.split_on or () if name not in run.panel.states]
        plain = run.settings.changed(regimes="none", first_split=None, periods=())
        tree = grow(run.panel, plain, split_on=split_on or None)
        return replace(tree, notes=(f"{error} This is the tree without regimes.", *tree.notes))
