"""Memory while serving a stored data set, and time at ten times the paper's rows. Linux only.

python benchmarks/scale.py
"""

import os
import re
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright
from timing import cold, line, machine, paper_market, serving
from tree import fixed_tree

from mosaics.engine import save


def settle(page: Page) -> None:
    page.wait_for_selector("main.running")
    page.wait_for_selector("main.done", timeout=900_000)
    time.sleep(3)


def peak_memory(characteristics: int, all_months: bool) -> None:
    """The server's peak resident size through tuned trees, their charts and a chance draw."""
    panel = paper_market(characteristics=characteristics)
    limit = (2 * 4 * len(panel) * characteristics) / 1e6 + 600
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ["MOSAICS_HOME"] = home
        save(panel, "large")
        del panel
        with serving(home) as (address, process):
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(address)
            page.wait_for_selector(".graph-tree .bartext", timeout=60_000)
            page.get_by_role("combobox", name="Data set").click()
            page.get_by_role("option", name="large").click()
            start = time.perf_counter()
            settle(page)
            first = time.perf_counter() - start - 3
            if all_months:
                page.get_by_role("textbox", name="Last training month").fill("2022-12")
                page.keyboard.press("Enter")
                settle(page)
            page.get_by_role("slider", name="Depth").press("ArrowLeft")
            settle(page)
            status = Path(f"/proc/{process}/status").read_text()
    peak = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6
    line(f"{characteristics} characteristics: from picking it to the first tree", f"{first:.1f} s")
    line("  the server's peak memory", f"{peak:,.0f} MB", f"≤ {limit:,.0f} MB", peak <= limit)


def ten_times_the_rows() -> None:
    """The two sizes take turns, so that a drift in the machine's speed falls on both."""
    small, panel = paper_market(), paper_market(share=10)
    runs = (small, fixed_tree(small, min_leaf=30)), (panel, fixed_tree(panel, min_leaf=300))
    times = np.median([[cold(*run, repeats=1) for run in runs] for _ in range(3)], axis=0)
    ratio = times[1] / times[0]
    line(
        f"Fixed penalty, {len(panel):,} rows",
        f"{times[1]:.1f} s, {ratio:.1f}×",
        "≤ about 10×",
        ratio <= 11,
    )


if __name__ == "__main__":
    machine()
    peak_memory(51, all_months=True)
    peak_memory(200, all_months=False)
    ten_times_the_rows()
