"""A class of 40 on one server for two minutes, while a paper-size backtest runs again and again.

python benchmarks/load.py
"""

import os
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from timing import line, machine, paper_market, serving

from mosaics.engine import Settings, save, simulate

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from client import callback, poll, post

USERS, SECONDS, THINKING = 40, 120, 10
CHOICES = {
    "depth": [3, 4, 5, 6, 7],
    "min_leaf": [20, 30, 50, 80],
    "regimes": ["none", "none", "macro"],
    "model": ["ridge", "ridge", "ols"],
    "train_end": [None, None, "1997-12"],
}
VIEW = [("value", "value", "in"), ("regime", "value", "0"), ("selected", "value", None)]
VIEW += [("folded", "data", None), ("marks", "data", None), ("truth", "checked", False)]
DEFAULT, STOP = simulate(), threading.Event()


def settle(
    address: str,
    tab: str,
    turn: int,
    settings: dict,
    dataset="simulated",
    panel=DEFAULT,
    page="mosaic",
) -> dict:
    """Poll as the browser does, until the run is there."""
    body = poll(dataset, panel, page, tab, turn, **settings)
    while (reply := post(address, body))["status"]["state"] == "running" and not STOP.is_set():
        time.sleep(0.05)
    assert reply["status"]["state"] in ("done", "running"), reply["status"]
    return reply


def student(address: str, number: int) -> list[float]:
    """Changes one setting at a time, and draws the tree. Returns the time to each result."""
    rng, settings, waits = random.Random(number), {}, []
    while not STOP.wait(rng.uniform(0.5, 1.5) * THINKING if waits else rng.uniform(0, THINKING)):
        name, start = rng.choice(list(CHOICES)), time.perf_counter()
        settings[name] = rng.choice(CHOICES[name])
        reply = settle(address, f"student {number}", len(waits) + 1, settings)
        if reply["status"]["state"] == "done":
            waits.append(time.perf_counter() - start)
            assert Settings(**reply["run"]["settings"]) == Settings(**settings)
            assert reply["status"]["summary"]["settings"].get("Depth", "6") == str(
                settings.get("depth", 6)
            )
            inputs = [
                ({"due": "tree"}, "data", reply["run"]),
                ("theme", "computedColorScheme", "light"),
                *VIEW,
            ]
            post(address, callback([({"graph": "tree"}, p) for p in ("figure", "style")], inputs))
    return waits


def cached_answers(address: str, count: int = 10**6) -> list[float]:
    body, times = poll("simulated", DEFAULT, tab="probe"), []
    while len(times) < count and not STOP.wait(0.25):
        start = time.perf_counter()
        assert post(address, body)["status"]["state"] == "done"
        times.append(time.perf_counter() - start)
    return times


def megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> None:
    machine()
    with tempfile.TemporaryDirectory() as home, serving(home) as (address, pid):
        os.environ["MOSAICS_HOME"] = home
        save(large := paper_market(600), "large")
        while settle(address, "probe", 1, {})["status"]["again"]:  # until its chance level is drawn
            time.sleep(1)
        settle(address, "warm", 1, {"regimes": "macro"}, page="portfolios")
        idle = np.quantile(cached_answers(address, 60), 0.95)

        def researcher() -> None:
            for turn in range(1, 99):
                if not STOP.is_set():
                    settle(
                        address,
                        "big",
                        turn,
                        {"winsorize": turn / 1000},
                        "large",
                        large,
                        "portfolios",
                    )

        with ThreadPoolExecutor(USERS + 2) as pool:
            students = [pool.submit(student, address, number) for number in range(USERS)]
            probe, big = pool.submit(cached_answers, address), pool.submit(researcher)
            memory = [time.sleep(1) or megabytes(pid) for _ in range(SECONDS)]
            STOP.set()
        big.result()
        waits, loaded = (
            np.concatenate([s.result() for s in students]),
            np.quantile(probe.result(), 0.95),
        )
    line(
        f"{len(waits)} changes, with no error or wrong result; waits",
        f"median {np.median(waits):.2f} s, 95% {np.quantile(waits, 0.95):.1f} s",
    )
    times = f"{1000 * loaded:.0f} ms against {1000 * idle:.0f} ms idle, {loaded / idle:.1f}×"
    line("A cached answer, 95th percentile", times, "3×", loaded <= 3 * idle)
    peaks = [max(part) for part in np.array_split(memory, 4)]
    line(
        "Peak memory in each 30 s, MB",
        ", ".join(f"{p:,.0f}" for p in peaks),
        "level",
        peaks[3] <= 1.1 * peaks[2],
    )


if __name__ == "__main__":
    main()
