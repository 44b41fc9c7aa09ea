"""Work that outlasts a request: a bounded pool of threads, with progress and cancel.

Each browser tab wants at most one job. Tabs that want the same key share one, and a job stops when
no tab wants it any more.
"""

import copy
import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

from cachetools import TTLCache

from mosaics.engine import InputError, watched_by

Lane = Literal["quick", "long", "background"]
_WORKERS: dict[Lane, int] = {"quick": 4, "long": 2, "background": 1}
_PATIENCE = 150  # seconds without a poll before a tab counts as closed; hidden tabs poll each 60
_REST = 1.0  # seconds without other work before a background job runs


class _Interrupted(Exception):
    """Raised inside a job to stop it."""


@dataclass(eq=False)
class Job:
    key: str
    lane: Lane
    stage: str = "Waiting for a free worker"
    fraction: float = 0.0
    error: str | None = None
    failure: InputError | None = None  # if that is where `error` came from
    succeeded: bool = False
    cancelled: bool = False
    polled: float = field(default_factory=time.monotonic)
    finished: threading.Event = field(default_factory=threading.Event)


class Jobs:
    def __init__(self) -> None:
        self._pools = {
            lane: ThreadPoolExecutor(n, f"mosaics-{lane}") for lane, n in _WORKERS.items()
        }
        self._lock = threading.Lock()
        self._tabs: TTLCache[str, tuple[int, Job | None]] = TTLCache(10_000, _PATIENCE)
        self._started: TTLCache[str, Job] = TTLCache(1000, 86_400)
        self._busy_at = 0.0

    def want(
        self, tab: str, turn: int, key: str, work: Callable[[], object], lane: Lane = "quick"
    ) -> Job | None:
        """Start or join the job for `key`, in place of the one that the tab wanted before.

        `turn` counts the tab's changes. A call from an earlier turn arrived late, and gets None.
        A background job gives way to all others, so its work must be safe to start again.
        """
        with self._lock:
            latest, own = self._tabs.get(tab, (turn, None))
            if turn < latest:
                return None
            # A finished job is there only to tell its own turn that it failed.
            same = (job for _, job in self._tabs.values() if job and job.key == key)
            alive = (job for job in same if not job.finished.is_set() and not job.cancelled)
            failed = own if own and own.key == key and own.error and turn == latest else None
            job = failed or next(alive, None)
            if job is None:
                job = Job(key, lane)
                self._pools[lane].submit(self._run, job, work)
            job.polled = time.monotonic()
            self._switch(tab, turn, job)
            return job

    def start(self, key: str, work: Callable[[], object]) -> None:
        """Start a job that no tab owns, and that runs whether or not anybody looks."""
        with self._lock:
            job = self._started[key] = Job(key, "long", polled=math.inf)
            self._pools["long"].submit(self._run, job, work)

    def started(self, key: str) -> Job | None:
        with self._lock:
            return self._started.get(key)

    def is_running(self, key: str) -> bool:
        with self._lock:
            jobs = (job for _, job in self._tabs.values() if job and job.key == key)
            return any(not job.finished.is_set() and not job.cancelled for job in jobs)

    def renew(self, tab: str) -> bool:
        """The tab still wants what it did. Returns whether that is unfinished."""
        with self._lock:
            turn, job = self._tabs.get(tab, (0, None))
            if job and not job.finished.is_set():
                self._tabs[tab], job.polled = (turn, job), time.monotonic()
                return True
            return False

    def release(self, tab: str, turn: int) -> None:
        """The tab wants nothing."""
        with self._lock:
            if turn >= self._tabs.get(tab, (turn, None))[0]:
                self._switch(tab, turn, None)

    def close(self) -> None:
        """Stop every job, so that the process can exit."""
        for tab, (turn, _) in list(self._tabs.items()):
            self.release(tab, turn)
        for job in list(self._started.values()):
            job.cancelled = True

    def _switch(self, tab: str, turn: int, job: Job | None) -> None:
        latest, before = self._tabs.get(tab, (None, None))
        self._tabs[tab] = turn, job
        if turn != latest:
            self._busy_at = time.monotonic()
        if before and all(other is not before for _, other in self._tabs.values()):
            before.cancelled = True

    def _run(self, job: Job, work: Callable[[], object]) -> None:
        def unwanted() -> bool:
            return job.cancelled or time.monotonic() - job.polled > _PATIENCE

        def must_wait() -> bool:
            return job.lane == "background" and time.monotonic() - self._busy_at < _REST

        def watch(stage: str, fraction: float) -> None:
            if unwanted() or must_wait():
                raise _Interrupted
            job.stage, job.fraction = stage, fraction
            if job.lane != "background":
                self._busy_at = time.monotonic()

        try:
            while not unwanted():
                try:
                    with watched_by(watch):
                        watch("Starting", 0)
                        work()
                    job.succeeded = True
                    break
                except _Interrupted:
                    time.sleep(0.05 * must_wait())
        except InputError as error:
            job.error, job.failure = str(error), copy.copy(error)  # which drops the traceback
        except MemoryError:
            job.error = (
                "This run needs more memory than there is; use fewer characteristics or cuts."
            )
        except Exception:
            logging.getLogger(__name__).exception("Job %s failed", job.key)
            job.error = (
                "This run failed through a fault in Mosaics; the server's log has the details."
            )
        finally:
            job.finished.set()
