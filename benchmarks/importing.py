"""A paper-size CSV file through `mosaics import`, against pandas reading and ranking it.

python benchmarks/importing.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import line, machine, paper_market, seconds

from mosaics.engine import load

_WRITE = "import importing, sys; importing.write(sys.argv[1])"


def write(path: str) -> None:
    frame = paper_market().to_frame().astype({"month": str})
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), path)


def run(*command: str) -> tuple[float, float]:
    """A process's seconds, and its peak memory in MB."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=Path(__file__).parent)
    usage = []
    took = seconds(lambda: usage.append(os.wait4(process.pid, 0)))
    assert usage[0][1] == 0
    return took, usage[0][2].ru_maxrss * 1024 / 1e6


def main() -> None:
    machine()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MOSAICS_HOME"], path = folder, str(Path(folder, "panel.csv"))
        run(sys.executable, "-c", _WRITE, path)
        command = str(Path(sys.executable).with_name("mosaics")), "import", path, "--replace"
        options = ["--name", "big", "--timing", "aligned", "--cap", "cap"]
        run(*command, *options)  # compiles
        took, peak = run(*command, *options)
        opening, panel = seconds(lambda: load("big")), load("big")
        names = list(panel.characteristics)
        plain = seconds(lambda: pd.read_csv(path).groupby("month")[names].rank())
        size, limit = Path(path).stat().st_size, 3 * 4 * len(panel) * len(names) / 1e6 + 500
    line(f"pandas.read_csv and groupby().rank(), on {size / 1e9:.2f} GB", f"{plain:.1f} s")
    line("mosaics import", f"{took:.1f} s, {took / plain:.2f}×", "0.5×", took <= plain / 2)
    line("Its peak memory", f"{peak:,.0f} MB", f"{limit:,.0f} MB", peak <= limit)
    line("Opening the stored data set", f"{opening:.2f} s", "well under 1 s", opening < 0.5)


if __name__ == "__main__":
    main()
