"""What the benchmarks share: the paper-size market, a stopwatch and the report's lines."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import llvmlite.binding

from mosaics.engine import Panel, simd, simulate
from mosaics.engine.work import THREADS


def paper_market(months: int = 360, share: float = 1.0, characteristics: int = 51) -> Panel:
    """1.74M rows over 360 months, or 2.7M over 600, times `share`."""
    assets = {360: 4833, 600: 4500}[months]
    return simulate(round(assets * share), months, characteristics)


def seconds(
    run: Callable[[], object], before: Callable[[], object] = list, repeats: int = 1
) -> float:
    """The median time of `run`. `before` is not timed."""
    times = []
    for _ in range(repeats):
        before()
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def cold(panel: Panel, run: Callable[[], object], repeats: int = 5) -> float:
    """From ranked data, with compiling done and no node cached."""

    def forget_nodes() -> None:
        for name in set(panel.derived) - {"ranks", "outcomes"}:
            del panel.derived[name]

    run()
    return seconds(run, forget_nodes, repeats)


def machine() -> None:
    cpu = llvmlite.binding.get_host_cpu_name()
    print(f"{cpu}, {THREADS} threads, {8 * simd.BYTES}-bit vectors")


def line(what: str, value: str, target: str = "", met: bool = True) -> None:
    verdict = f"  ({target}: {'met' if met else 'MISSED'})" if target else ""
    print(f"{what:<58} {value}{verdict}", flush=True)


@contextmanager
def serving(home: str, **environment: str) -> Iterator[tuple[str, int]]:
    """The address and process number of a dashboard on a free port."""
    command = [str(Path(sys.executable).with_name("mosaics")), "serve", "--port", "0"]
    variables = os.environ | {"MOSAICS_HOME": home} | environment
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[3], server.pid
        finally:
            server.terminate()
