"""Small seeded inputs for the tests."""

import contextlib
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from naive import Twin

from mosaics.engine import read_panel
from mosaics.engine.data.fetch import DOWNLOADS

COMMAND = str(Path(sys.executable).with_name("mosaics"))
SHARED = Path(__file__).parents[2] / "shared" / "data"
CHINA = SHARED / "stocks" / "china_a_monthly.parquet"
CHINA_COLUMNS = {"asset": "stock", "month": "date", "ret": "next_return", "timing": "lead"}
MACRO_FILES = (
    SHARED / "macro" / "PredictorData2024.csv",
    SHARED / "macro" / "liq_data_1962_2023.txt",
)
needs_real_data = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the real data are not in ../shared"
)


def random_frame(seed=0, assets=60, months=40, columns=4, awkward=True):
    """An aligned panel with gaps and missing values.

    If `awkward`, it also has tied, binary, constant, duplicated and mirrored columns.
    """
    rng = np.random.default_rng(seed)
    calendar = pd.period_range("2000-01", periods=months, freq="M")
    frame = pd.MultiIndex.from_product([calendar, range(assets)], names=["month", "asset"])
    frame = frame.to_frame(index=False)
    x = rng.normal(size=(len(frame), columns)) + 0.5 * rng.normal(size=(len(frame), 1))
    noise = rng.standard_t(4, len(frame)) * rng.uniform(0.02, 0.08, assets)[frame["asset"]]
    market = rng.normal(0.005, 0.02, months).repeat(assets)
    ret = np.maximum(0.02 * x[:, -1] * (x[:, 0] > 0.3) + market + noise, -1)
    frame["ret"] = np.where(rng.random(len(frame)) < 0.03, np.nan, ret)
    frame["cap"] = rng.lognormal(size=len(frame)).astype(np.float32)
    x[rng.random(x.shape) < 0.04] = np.nan
    values = pd.DataFrame(x.astype(np.float32)).add_prefix("x")
    if awkward:
        values = values.assign(
            tied=rng.integers(0, 5, len(frame)),
            binary=rng.integers(0, 2, len(frame)),
            constant=3.0,
            copy=values["x0"],
            mirror=-values["x0"],
        )
    return frame.join(values)[rng.random(len(frame)) > 0.1].reset_index(drop=True)


def random_levels(seed=0, count=3):
    """Macro levels that cover `random_frame` and change sign often."""
    index = pd.period_range("1990-01", "2019-12", freq="M")
    phase = np.random.default_rng(seed).uniform(0, 6, count)
    waves = np.sin(np.arange(len(index))[:, None] / (3 + np.arange(count)) + phase)
    return pd.DataFrame(waves * 10.0 ** np.arange(count), index).add_prefix("m")


def panel_of(frame, macro=None, **options):
    return read_panel(frame, timing="aligned", macro=macro, **{"cap": "cap"} | options)


def twin_of(frame, panel, **options):
    return Twin(frame, panel.macro, options)


@contextlib.contextmanager
def mirror(folder, fill=True):
    """A server on loopback with the public files, as their hosts name and pack them.

    Gives its address, and the list of paths that it is asked for.
    """
    folder.mkdir()
    for file in DOWNLOADS if fill else ():
        own = max(SHARED.rglob(file.pattern), key=lambda path: path.name)
        if file.name.endswith(".zip") and own.suffix != ".zip":
            with zipfile.ZipFile(folder / file.name, "w") as archive:
                archive.write(own, own.name)
        else:
            (folder / file.name).write_bytes(own.read_bytes())
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()
