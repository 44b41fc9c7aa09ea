"""Work that outlasts a request: bounded pools of threads, with progress and cancel.

Each browser tab wants at most one job. Tabs that want the same key share one, and a job stops when
no tab wants it any more. Each lane has its own threads, so long work never holds up a quick change.
"""

import copy
import logging
import math
import os
import secrets
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

from cachetools import TTLCache

from mosaics.engine import InputError, watched_by

Lane = Literal["quick", "long", "study", "background"]
# The jobs that run at once, and that can be running or waiting.
_LANES: dict[Lane, tuple[int, int]] = {
    "quick": (2, 100),
    "long": (2, 50),
    "study": (1, 10),
    "background": (1, 200),
}
_PATIENCE = 150  # seconds without a poll before a tab counts as closed; hidden tabs poll each 60
_REST = 1.0  # seconds without other work before a background job runs


class Interrupted(Exception):
    """Raised inside a job to stop it."""


class BusyError(InputError):
    """A lane's queue is full."""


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


def explain(error: Exception) -> str:
    """What to tell the user of a failed job. A fault goes to the log."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This run needs more memory than there is; use fewer characteristics or cuts."
    logging.getLogger(__name__).error("A job failed", exc_info=error)
    return "This run failed through a fault in Mosaics; the server's log has the details."


def _give_way_to_requests() -> None:
    """Only on Linux does a thread have a priority of its own."""
    if sys.platform == "linux":
        os.nice(5)


class Jobs:
    def __init__(self, max_seconds: float = math.inf) -> None:
        self._pools = {
            lane: ThreadPoolExecutor(n, f"mosaics-{lane}", _give_way_to_requests)
            for lane, (n, _) in _LANES.items()
        }
        self._max_seconds, self._lock, self._busy_at = max_seconds, threading.Lock(), 0.0
        self._alive: dict[str, Job] = {}  # by key: those that are waiting or running, and wanted
        self._tabs: TTLCache[str, tuple[int, Job | None]] = TTLCache(10_000, _PATIENCE)
        self._started: TTLCache[str, Job] = TTLCache(1000, 86_400)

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
            if own and own.key != key:
                self._switch(tab, turn, None)  # which may make room
            # A finished job is there only to tell its own turn that it failed.
            failed = own if own and own.key == key and own.error and turn == latest else None
            job = failed or self._alive.get(key) or self._submit(Job(key, lane), work)
            job.polled = time.monotonic()
            self._switch(tab, turn, job)
            return job

    def finish(self, key: str, work: Callable[[], object], lane: Lane) -> None:
        """Start or join a job, and wait for it."""
        tab = secrets.token_hex(8)
        try:
            job = self.want(tab, 0, key, work, lane)
            while job and not job.finished.wait(5):
                self.renew(tab)
        finally:
            self.release(tab, 0)
            with self._lock:
                self._tabs.pop(tab, None)
        if job and not job.succeeded:
            raise InputError(job.error or "The job was stopped.")

    def start(self, key: str, work: Callable[[], object]) -> None:
        """Start a job that no tab owns, and that runs whether or not anybody looks."""
        with self._lock:
            self._started[key] = self._submit(Job(key, "long", polled=math.inf), work)

    def started(self, key: str) -> Job | None:
        with self._lock:
            return self._started.get(key)

    def is_running(self, key: str) -> bool:
        return key in self._alive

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
        with self._lock:
            for job in self._alive.values():
                job.cancelled = True

    def _submit(self, job: Job, work: Callable[[], object]) -> Job:
        if sum(other.lane == job.lane for other in self._alive.values()) >= _LANES[job.lane][1]:
            raise BusyError("The server is busy, and its queue is full.")
        self._alive[job.key] = job
        self._pools[job.lane].submit(self._run, job, work)
        return job

    def _switch(self, tab: str, turn: int, job: Job | None) -> None:
        latest, before = self._tabs.get(tab, (None, None))
        self._tabs[tab] = turn, job
        if turn != latest:
            self._busy_at = time.monotonic()
        running = before and before is not job and not before.finished.is_set()
        if before and running and all(other is not before for _, other in self._tabs.values()):
            before.cancelled = True
            self._forget(before)

    def _forget(self, job: Job) -> None:
        if self._alive.get(job.key) is job:
            del self._alive[job.key]

    def _run(self, job: Job, work: Callable[[], object]) -> None:
        def unwanted() -> bool:
            return job.cancelled or time.monotonic() - job.polled > _PATIENCE

        def must_wait() -> bool:
            return job.lane == "background" and time.monotonic() - self._busy_at < _REST

        def watch(stage: str, fraction: float) -> None:
            if unwanted() or must_wait():
                raise Interrupted
            if time.monotonic() > deadline and job.polled < math.inf:
                raise InputError(
                    f"This is too large: it ran past the limit of {self._max_seconds:g} seconds."
                )
            job.stage, job.fraction = stage, fraction
            if job.lane in ("quick", "long"):
                self._busy_at = time.monotonic()

        try:
            while not unwanted() and not job.succeeded:
                deadline = time.monotonic() + self._max_seconds
                try:
                    with watched_by(watch):
                        watch("Starting", 0)
                        work()
                    job.succeeded = True
                except Interrupted:
                    time.sleep(0.05 * must_wait())
        except Exception as error:
            job.error = explain(error)
            job.failure = (
                copy.copy(error) if isinstance(error, InputError) else None
            )  # no traceback
        finally:
            with self._lock:
                self._forget(job)
            job.finished.set()
