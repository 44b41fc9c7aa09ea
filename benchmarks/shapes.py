"""Every page, export and command on shapes of data that nothing was tuned to.

python benchmarks/shapes.py [part of a shape's name]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from playwright.sync_api import Page, Request, sync_playwright
from timing import machine, seconds, serving

from mosaics.engine import grow, load, save, simulate

NINE = [cut / 10 for cut in range(1, 10)]
SHAPES = {
    "50 assets": ((50, 600, 21), {"min_leaf": 6}),
    "300 assets, 100 years": ((300, 1200, 21), {"min_leaf": 10, "regimes": "macro"}),
    "5 characteristics": ((1000, 600, 5), {}),
    "200 characteristics": ((1000, 240, 200), {}),
    "Nine cuts": ((1000, 600, 21), {"cuts": NINE}),
    "Depth 8": ((4500, 600, 21), {"depth": 8, "min_leaf": 10, "regimes": "macro"}),
    "17M rows": ((48_330, 360, 51), {"min_leaf": 300}),
}
PAGES = ("Mosaic", "Regimes", "Signal", "Evidence", "Portfolios", "Data")
EXPORTS = ("report.html", "tables.xlsx")


class Reply(NamedTuple):
    at: float
    size: int


class Watch:
    """The requests that fill a page, which is all but the polls and what they keep filling in."""

    def __init__(self, page: Page) -> None:
        self.page, self.open, self.replies = page, set(), []
        page.on("request", lambda request: self._counts(request) and self.open.add(request))
        page.on("requestfinished", self._finished)
        page.on("requestfailed", self.open.discard)

    @staticmethod
    def _counts(request: Request) -> bool:
        output = request.post_data_json["output"] if request.method == "POST" else "status."
        return not any(word in output for word in ("status.", "chance", "stable", "agreement"))

    def _finished(self, request: Request) -> None:
        if request in self.open:
            self.open.remove(request)
            at, response = time.perf_counter(), request.response()
            assert response and response.ok, request.post_data_json["output"]
            size = len(response.body()) if response.status == 200 else 0
            self.replies.append(Reply(at, size))

    def until_filled(self, start: float) -> float:
        self.page.wait_for_timeout(300)
        self.page.wait_for_selector("main.done, main.error", timeout=3_600_000)
        assert not (problem := self.page.inner_text("#problem")), problem
        quiet = time.perf_counter()
        while self.open or time.perf_counter() - max(quiet, self.replies[-1].at) < 1.5:
            self.page.wait_for_timeout(100)
        return self.replies[-1].at - start


def in_browser(page: Page, address: str, query: str) -> dict[str, float]:
    watch, times = Watch(page), {}
    for name in PAGES:
        start = time.perf_counter()
        if name == PAGES[0]:
            page.goto(f"{address}?{query}")
        else:
            page.get_by_role("link", name=name).click()
        times[name] = watch.until_filled(start)
    for name in EXPORTS:
        get = partial(
            page.request.get, f"{address}export/{name}?{query}", timeout=0, fail_on_status_code=True
        )
        times[name] = seconds(get)
    return times | {"Largest reply, MB": max(reply.size for reply in watch.replies) / 1e6}


def measure(size: tuple[int, ...], options: dict) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ["MOSAICS_HOME"] = home
        save(simulate(*size), "shape")
        times = {"Python": seconds(lambda: grow(load("shape"), **options).leaves)}
        given = [f"--{k}={','.join(map(str, v)) if k == 'cuts' else v}" for k, v in options.items()]
        command = [
            Path(sys.executable).with_name("mosaics"),
            "run",
            "shape",
            f"--out={home}/out",
            *given,
        ]
        times["Command"] = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
        with serving(home) as (address, _):
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            return times | in_browser(
                browser.new_page(), address, urlencode({"data": "shape"} | options, True)
            )


if __name__ == "__main__":
    machine()
    with tempfile.TemporaryDirectory() as os.environ["MOSAICS_HOME"]:
        subprocess.run([Path(sys.executable).with_name("mosaics"), "warm"], check=True)
    grow(simulate(200, 60), min_leaf=5).leaves  # noqa: B018  (loads the kernels)
    wanted = sys.argv[1:] or [""]
    for name, shape in SHAPES.items():
        if any(word in name for word in wanted):
            times = ", ".join(f"{what} {value:.1f}" for what, value in measure(*shape).items())
            print(f"{name}: {times}", flush=True)
