"""The dashboard in a real browser: a first-ever start, and the time from a change to its chart.

python benchmarks/browser.py
"""

import shutil
import statistics
import tempfile
import time

from playwright.sync_api import Page, sync_playwright
from timing import line, machine, serving

# Resolves, in milliseconds since the key press, when each named chart has been drawn anew.
_WATCH = """names => { window.drawn = Promise.all(names.map(name => new Promise(resolve => {
    let start;
    addEventListener("keydown", () => { start = performance.now(); }, {capture: true});
    document.querySelector(`.graph-${name} .js-plotly-plot`)
        .once("plotly_afterplot", () => resolve(performance.now() - start));
}))); }"""


def change(page: Page, slider: str, key: str) -> tuple[float, float]:
    """Seconds until the tree is drawn, and until the last chart is."""
    page.get_by_role("slider", name=slider).focus()
    page.evaluate(_WATCH, ["tree", "mosaic", "deciles", "transitions"])
    page.keyboard.press(key)
    times = page.evaluate("window.drawn")
    time.sleep(0.5)
    return times[0] / 1000, max(times) / 1000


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
            line("First-ever start to first chart, compiling included", f"{first:.1f} s", "< 30 s", first < 30)
            page.wait_for_selector(".graph-deciles .hm")
            for what, slider, key in (
                ("A change of depth, no new node", "Depth", "ArrowLeft"),
                ("A change back, to a cached result", "Depth", "ArrowRight"),
                ("A change of window, every node new", "Last training month", "ArrowLeft"),
            ):
                tree, last = map(statistics.median, zip(*(change(page, slider, key) for _ in range(3)), strict=True))
                line(what, f"{tree:.2f} s to the tree, {last:.2f} s to all charts", "aim 0.5 s", tree <= 0.5)


if __name__ == "__main__":
    main()
