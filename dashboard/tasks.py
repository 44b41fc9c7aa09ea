"""The work of each job, written once. A task reads and writes the caches, and returns nothing.

So it can run on a thread of the server or on a Celery worker. One that takes `part` and `parts`
does its share of work that several workers can divide.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cachetools import LRUCache

from mosaics.dashboard.cache import Bundle, ResultCache
from mosaics.dashboard.evidence import Evidence
from mosaics.dashboard.forecasts import Forecasts
from mosaics.dashboard.result import Result, pack_tree, skill_tables, unpack_tree
from mosaics.dashboard.run import Run
from mosaics.dashboard.slow import Slow
from mosaics.engine import Backtest, Tree, grow
from mosaics.engine.data.sample import Sample
from mosaics.engine.data.universe import universe
from mosaics.engine.disk import Cache
from mosaics.engine.errors import RegimeError
from mosaics.engine.evaluate.backtest import grow_windows
from mosaics.engine.evaluate.windows import window_samples
from mosaics.engine.forecast.rolling import Plan
from mosaics.engine.forecast.study import unfold
from mosaics.engine.settings import BACKTEST, STUDY
from mosaics.engine.tree.grow import grow_sample

NAMES = ("grow", "score", "grow_windows", "test", "draw", "vary", "fit_months", "study")
_SHOW_EVERY = 3.0  # seconds, at least, between a running study's results


class Tasks:
    def __init__(self, results: Cache, fits: Cache) -> None:
        self.cache, self._fits = ResultCache(results), fits
        self.slow = Slow(self.cache)
        self._recent: LRUCache[str, Any] = LRUCache(48)
        self._lock = threading.Lock()

    def cached(self, run: Run) -> Result | None:
        return self._kept(run.key, lambda bundle: Result.unpack(bundle, run.panel))

    def cached_evidence(self, run: Run) -> Evidence | None:
        if (result := self.cached(run)) is None:
            return None
        return self._kept(run.backtest_key, lambda bundle: Evidence(result, **bundle))

    def cached_skill(self, run: Run) -> Bundle | None:
        return self._kept(f"{run.key}/skill", dict)

    def cached_forecasts(self, run: Run) -> Forecasts | None:
        """The study as far as it has come."""
        unpack = lambda bundle: Forecasts.unpack(bundle, run.panel)  # noqa: E731
        return self._kept(run.study_key, unpack, lambda found: found.finished)

    def tree(self, run: Run) -> Tree:
        """A copy of the run's tree, which may hold row-level arrays, with all of its settings."""
        tree, later = self._result(run).tree, run.settings.model_dump(include={*BACKTEST, *STUDY})
        return replace(tree, settings=tree.settings.changed(**later))

    def backtest(self, run: Run) -> Backtest:
        def grown(number: int) -> Tree | None:
            bundle = self.cache.get(f"{run.backtest_key}/window {number}")
            return unpack_tree(bundle, run.panel) if bundle else None

        return grow_windows(self.tree(run).settings, self._windows(run), grown=grown)

    def plan(self, run: Run) -> Plan:
        return Plan(universe(run.panel, run.settings), run.settings, self._fits)

    def grow(self, run: Run) -> None:
        self._result(run)

    def score(self, run: Run) -> None:
        self.cache.put(f"{run.key}/skill", skill_tables(self.tree(run)))

    def grow_windows(self, run: Run, part: int, parts: int) -> None:
        for number, sample in list(enumerate(self._windows(run)))[part::parts]:
            tree = grow_sample(sample, strict=number == 0)
            self.cache.put(f"{run.backtest_key}/window {number}", pack_tree(tree))

    def test(self, run: Run) -> None:
        self._keep(run.backtest_key, Evidence.of(self._result(run), self.backtest(run)))

    def draw(self, run: Run, part: int, parts: int) -> None:
        self.slow.draw_for_a_while(run, self.tree(run), part, parts)

    def vary(self, run: Run) -> None:
        self.slow.vary_for_a_while(run, self.tree(run))

    def fit_months(self, run: Run, part: int, parts: int) -> None:
        self.plan(run).fit_ahead(part, parts)

    def study(self, run: Run) -> None:
        """Stores what it has now and then, spending at most a tenth of its time on that."""
        due, latest = 0.0, None
        for latest in unfold(self.plan(run)):
            if (start := time.monotonic()) > due:
                self._keep(run.study_key, Forecasts.of(latest()))
                due = start + max(_SHOW_EVERY, 10 * (time.monotonic() - start))
        assert latest
        self._keep(run.study_key, Forecasts.of(latest()))

    def _windows(self, run: Run) -> list[Sample]:
        tree = self.tree(run)
        return window_samples(tree.panel, tree.settings)

    def _result(self, run: Run) -> Result:
        if result := self.cached(run):
            self._restore(run.key, result)
            return result
        if run.settings.layered and run.key != run.regime_layer.key:
            self._result(run.regime_layer)  # which can show while the trees grow
        result = Result.of(_grow(run))
        quick = run.settings.regimes != "calendar" and run.settings.criterion == "r2"
        if result.has_regimes and quick:
            self.slow.draw(run, result.tree, "regimes")
        return self._keep(run.key, result)

    def _restore(self, key: str, found: Any) -> None:
        """Another process can be waiting for what this one holds only in memory."""
        if key not in self.cache:
            self.cache.put(key, found.pack())

    def _kept(
        self, key: str, unpack: Callable[[Bundle], Any], final: Callable[[Any], bool] = bool
    ) -> Any:
        with self._lock:
            found = self._recent.get(key)
        if (found is None or not final(found)) and (bundle := self.cache.get(key)):
            found = unpack(bundle)
            with self._lock:
                self._recent[key] = found
        return found

    def _keep(self, key: str, found: Any) -> Any:
        self.cache.put(key, found.pack())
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
