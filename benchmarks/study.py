"""The BART paper's rolling study with every model, from an empty cache: at its size, and on China.

python benchmarks/study.py
"""

import os
import resource
import sys
import tempfile
from pathlib import Path

from timing import line, machine, seconds

from mosaics.engine import Settings, read_panel, simulate, study
from mosaics.engine.forecast.rolling import Plan

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from samples import CHINA, CHINA_COLUMNS


def paper_size() -> None:
    panel, found = simulate(4000, 252, 102), []
    settings = Settings(train_end="2011-12", last_month="2022-12")
    with tempfile.TemporaryDirectory() as os.environ["MOSAICS_HOME"]:
        study(simulate(100, 20), n_trees=5, sweeps=10)  # compiles
        took = seconds(lambda: found.append(study(panel, settings)))
        again = seconds(lambda: study(panel, settings).scores)
        estimate = Plan(found[0].plan.panel, settings).seconds()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(found[0])
    what = f"{len(found[0].progress.forecasts)} months from {len(found[0].progress.fits)} fits"
    line(what, f"{took:.0f} s (estimated {estimate:.0f} s)", "about 300 s", took <= 330)
    line("Peak memory", f"{peak:.2f} GB", "3 GB", peak < 3)
    line("Again, from the cache", f"{again:.1f} s")


def china() -> None:
    panel, found = read_panel(CHINA, **CHINA_COLUMNS, exclude=["next_excess"]), []
    with tempfile.TemporaryDirectory() as os.environ["MOSAICS_HOME"]:
        took = seconds(lambda: found.append(study(panel)))
    print(panel, found[0], sep="\n")
    line("The China panel", f"{took:.0f} s")


if __name__ == "__main__":
    machine()
    paper_size()
    if CHINA.exists():
        china()
