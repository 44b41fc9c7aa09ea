"""The dashboard in a real browser: a first-ever start, and the time from a change to its chart.

python benchmarks/browser.py
"""

import shutil
import statistics
import tempfile
import time

from playwright.sync_api import Page, sync_playwright
from timing import line, machine, serving

# Resolves, in milliseconds since the key press, when a graph has been drawn anew.
_WATCH = """graph => { window.drawn = new Promise(resolve => {
    let start;
    addEventListener("keydown", () => { start = performance.now(); }, {capture: true});
    document.querySelector(`.graph-${graph} .js-plotly-plot`)
        .once("plotly_afterplot", () => resolve(performance.now() - start));
}); }"""


def change(page: Page, slider: str | None, key: str, graph: str = "tree") -> float:
    """Seconds until the graph is drawn. The key goes to the slider, or to what has the focus."""
    if slider:
        page.get_by_role("slider", name=slider).focus()
    page.evaluate(_WATCH, graph)
    page.keyboard.press(key)
    milliseconds = page.evaluate("window.drawn")
    time.sleep(1.5)
    return milliseconds / 1000


def next_strategy(page: Page) -> float:
    page.get_by_role("combobox", name="Strategy").click()
    page.wait_for_timeout(500)
    page.keyboard.press("ArrowDown")
    return change(page, None, "Enter", "wealth")


def changes_of_tree(page: Page) -> float:
    """Returns the time of a cached result."""
    times = []
    for what, slider, key in (
        ("A change of depth, no new node", "Depth", "ArrowLeft"),
        ("A change back, to a cached result", "Depth", "ArrowRight"),
        ("A change of window, every node new", "Last training month", "ArrowLeft"),
    ):
        times.append(took := statistics.median(change(page, slider, key) for _ in range(3)))
        line(what, f"{took:.2f} s", "aim 0.5 s", took <= 0.5)
    return times[1]


def changes_of_portfolio(page: Page, cached: float) -> None:
    page.get_by_role("link", name="Portfolios").click()
    page.wait_for_selector(".graph-differential .point", timeout=120_000)
    costs = [change(page, "Cost", "ArrowRight", "wealth") for _ in range(5)]
    for what, times in (("cost", costs), ("strategy", [next_strategy(page) for _ in range(4)])):
        took = statistics.median(times)
        line(f"A change of {what}", f"{took:.2f} s", "as a cached result", took <= cached)


def main() -> None:
    machine()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        start = time.perf_counter()
        with serving(folder, NUMBA_CACHE_DIR=folder) as (address, _):
            page.goto(address)
            page.wait_for_selector(".graph-tree .bartext", timeout=120_000)
            first = time.perf_counter() - start
            line(
                "First-ever start to first chart, compiling included",
                f"{first:.1f} s",
                "< 30 s",
                first < 30,
            )
            page.wait_for_selector(".graph-deciles .hm")
            changes_of_portfolio(page, changes_of_tree(page))


if __name__ == "__main__":
    main()
