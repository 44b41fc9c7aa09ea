"""Running kernels on every core, and telling a watcher how far the work has come.

Kernels release the GIL, so plain threads use every core. Nothing forks: a fork after threads have
run can hang or return wrong numbers.
"""

import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")
Watcher = Callable[[str, float], None]

THREADS: int = numba.config.NUMBA_NUM_THREADS
_POOL = ThreadPoolExecutor(THREADS, thread_name_prefix="mosaics-kernel")


@dataclass
class _Progress:
    watcher: Watcher
    stage: str = "Starting"
    fraction: float = 0.0


_PROGRESS: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """Call `watcher(stage, fraction)` often, from any thread, during the work in this block.

    An exception from the watcher cancels the work, and leaves every cache valid.
    """
    token = _PROGRESS.set(_Progress(watcher))
    try:
        yield
    finally:
        _PROGRESS.reset(token)


def report(stage: str, fraction: float) -> None:
    """Say which stage is running and how much of it is done."""
    if progress := _PROGRESS.get():
        progress.stage, progress.fraction = stage, fraction
        progress.watcher(stage, fraction)


@contextmanager
def step(stage: str, number: float, count: float, size: float = 1) -> Iterator[None]:
    """Show whatever is reported in this block as step `number`, from 0, of a longer stage."""
    outer = _PROGRESS.get()
    if outer is None:
        yield
        return
    with watched_by(lambda _, fraction: outer.watcher(stage, (number + size * fraction) / count)):
        report(stage, 0)
        yield


def in_parallel(task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`task` on each item, in order. The results do not depend on the number of threads.

    The calling thread works too, so calls can nest and a small job never waits for a large one.
    """
    todo = list(items)
    results: dict[int, Result] = {}
    tickets = itertools.count()
    failures: list[BaseException] = []

    def work() -> None:
        try:
            while not failures and (index := next(tickets)) < len(todo):
                if progress := _PROGRESS.get():
                    progress.watcher(progress.stage, progress.fraction)
                results[index] = task(todo[index])
        except BaseException as failure:
            failures.append(failure)

    # A cancelled call stays in the queue until a thread is free, and must not keep the arrays.
    call = weakref.proxy(work)
    helpers = [_POOL.submit(copy_context().run, call) for _ in range(min(THREADS, len(todo)) - 1)]
    work()
    wait([helper for helper in helpers if not helper.cancel()])
    if failures:
        del failures[1:]
        raise failures.pop()  # nothing keeps the traceback, and so the arrays in its frames
    return [results[index] for index in range(len(todo))]


def chunks(count: int, size: int) -> list[slice]:
    """Slices of at most `size` that cover `range(count)`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
