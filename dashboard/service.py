"""From a run to its results: by the cache if they are there, else by a job of bounded size."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import pandas as pd
from cachetools import TTLCache

from mosaics.dashboard.cache import Bundle
from mosaics.dashboard.config import Config
from mosaics.dashboard.evidence import Evidence
from mosaics.dashboard.forecasts import duration
from mosaics.dashboard.jobs import Jobs, Lane
from mosaics.dashboard.result import Result
from mosaics.dashboard.run import Run
from mosaics.dashboard.tasks import Tasks
from mosaics.engine import InputError, Tree
from mosaics.engine.data import store
from mosaics.engine.disk import DiskCache
from mosaics.engine.forecast.study import fit_cache
from mosaics.engine.work import THREADS

Call = tuple[Any, ...]  # a task's name, then its arguments after the run
_CACHE_BYTES = 2**30
_QUICK = 2.0  # seconds: what should take longer goes to a lane of its own


class Executor(Protocol):
    def workers(self) -> int: ...
    def run(self, run: Run, calls: Sequence[Call]) -> None: ...


class Embedded(NamedTuple):
    """Runs tasks on the job's own thread, where each one uses every core."""

    tasks: Tasks

    def workers(self) -> int:
        return 1

    def run(self, run: Run, calls: Sequence[Call]) -> None:
        for name, *arguments in calls:
            getattr(self.tasks, name)(run, *arguments)


class Work(NamedTuple):
    """A job, as `Jobs.want` takes it."""

    key: str
    do: Callable[[], object]
    lane: Lane


class Service:
    def __init__(self, config: Config | None = None) -> None:
        self.config = config = config or Config()
        self.jobs, self._lock = Jobs(config.max_seconds), threading.Lock()
        self._estimates: TTLCache[str, float] = TTLCache(1000, 20)
        self._executor: Executor
        if config.broker:
            from mosaics.dashboard.workers import Workers, shared_tasks  # Celery is slow to import

            self.tasks, self._executor = shared_tasks(config.broker), Workers(config.broker)
        else:
            self.tasks = Tasks(DiskCache(store.home() / "cache", _CACHE_BYTES), fit_cache())
            self._executor = Embedded(self.tasks)

    def growing(self, run: Run) -> Work:
        return Work(run.key, lambda: self._executor.run(run, [("grow",)]), self._lane(run, 1))

    def scoring(self, run: Run) -> Work:
        key = f"{run.key}/skill"
        return Work(key, lambda: self._executor.run(run, [("score",)]), self._lane(run, 1))

    def testing(self, run: Run) -> Work:
        def do() -> None:
            if (count := self._executor.workers()) > 1:
                self._executor.run(run, [("grow_windows", part, count) for part in range(count)])
            self._executor.run(run, [("test",)])

        return Work(run.backtest_key, do, self._lane(run, 6))

    def drawing(self, run: Run) -> Work:
        def do() -> None:
            count = self._executor.workers()
            self._executor.run(run, [("draw", part, count) for part in range(count)])

        return Work(f"{run.key}/chance", do, "background")

    def varying(self, run: Run) -> Work:
        key = f"{run.backtest_key}/stability"
        return Work(key, lambda: self._executor.run(run, [("vary",)]), "background")

    def studying(self, run: Run) -> Work:
        """One worker goes forward through the months, and the others fit back from the last."""

        def do() -> None:
            self._check_size(self.tasks.plan(run).seconds() / (count := self._executor.workers()))
            helpers = [("fit_months", part, count - 1) for part in range(count - 1)]
            self._executor.run(run, [("study",), *helpers])

        return Work(run.study_key, do, "study")

    def estimating(self, run: Run) -> Work:
        def do() -> None:
            seconds = self.tasks.plan(run).seconds() / self._executor.workers()
            self._check_size(seconds)
            with self._lock:
                self._estimates[run.study_key] = seconds

        return Work(f"{run.study_key}/time", do, self._lane(run, 1))

    def estimate(self, run: Run) -> float | None:
        """Roughly how long the rest of the study will take, if that was worked out just now."""
        with self._lock:
            return self._estimates.get(run.study_key)

    def result(self, run: Run) -> Result:
        return self._waited(lambda: self.tasks.cached(run), lambda: self.growing(run))

    def skill(self, run: Run) -> Bundle:
        self.result(run)
        return self._waited(lambda: self.tasks.cached_skill(run), lambda: self.scoring(run))

    def evidence(self, run: Run) -> Evidence:
        self.result(run)
        return self._waited(lambda: self.tasks.cached_evidence(run), lambda: self.testing(run))

    def table(self, run: Run, name: str, compute: Callable[[Tree], pd.DataFrame]) -> pd.DataFrame:
        """A further table of a run's tree, computed when it is first asked for."""
        key = f"{run.key}/{name}"
        if (bundle := self.tasks.cache.get(key)) is None:
            bundle = {"table": self.made(run, lambda: compute(self.tasks.tree(run)))}
            self.tasks.cache.put(key, bundle)
        return bundle["table"]

    def made(self, run: Run, make: Callable[[], Any], trees: int = 1) -> Any:
        """What `make` returns, from a job in this process that is about as large as `trees`."""
        found: list[Any] = []
        self.result(run)
        self.jobs.finish(f"made/{id(found)}", lambda: found.append(make()), self._lane(run, trees))
        return found[0]

    def _waited(self, cached: Callable[[], Any], work: Callable[[], Work]) -> Any:
        """Even a request that waits goes through the queue, so that nothing escapes its bounds."""
        if (found := cached()) is None:
            self.jobs.finish(*work())
        if (found := found or cached()) is None:
            raise InputError("The result was dropped from the cache at once; try again.")
        return found

    def _lane(self, run: Run, trees: int) -> Lane:
        seconds = trees * _tree_seconds(run)
        self._check_size(seconds)
        return "quick" if seconds < _QUICK else "long"

    def _check_size(self, seconds: float) -> None:
        if seconds > self.config.max_seconds:
            raise InputError(
                f"This is too large for this server: it would take about {duration(seconds)}, and "
                f"the limit is {duration(self.config.max_seconds)}. Use fewer characteristics, "
                "cuts or months."
            )


def _tree_seconds(run: Run) -> float:
    """A rough cost, from the measured 5.6 core-seconds at the paper's size."""
    settings, panel = run.settings, run.panel
    predictors = len(settings.predictors or (*panel.characteristics, *panel.states))
    ranked = (
        len({*settings.predictors, *settings.split_on})
        if settings.predictors and settings.split_on
        else len(panel.characteristics)
    )
    size = (0.25 if settings.paired else ((predictors + 10) / 69) ** 2) * ranked / 51
    scans = 0.6 * len(panel) / 1.74e6 * math.log(len(settings.cuts) + 1, 3) * settings.depth / 6
    nodes = min(2**settings.depth, len(panel) / len(panel.months) / settings.min_leaf)
    nodes += len(settings.steer)
    solves = (
        0.2 * nodes / 64 * len(settings.cuts) / 2 * (settings.n_regimes if settings.layered else 1)
    )
    return 5.6 * size * (scans + solves) / THREADS
