"""Public US data: French's portfolios as a panel, with macro series, factors and recessions."""

import os
import tempfile
import urllib.request
from collections.abc import Callable
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from mosaics.engine.data import store
from mosaics.engine.data.factors import read_factors
from mosaics.engine.data.macro import read_macro
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.read import read_panel
from mosaics.engine.data.reading import french
from mosaics.engine.data.reading.series import read_recessions
from mosaics.engine.data.reading.tables import open_tables
from mosaics.engine.errors import InputError
from mosaics.engine.work import report, step

CREDIT = (
    "Portfolios and factors are Kenneth French's; q5 factors are by Hou, Mo, Xue and Zhang; macro "
    "predictors by Amit Goyal and Ivo Welch; liquidity by Ľuboš Pástor and Robert Stambaugh; and "
    "recession dates by the NBER, through FRED."
)
_SORTS = ("OP_5x5", "INV_5x5", "AC_5x5", "BETA_5x5", "VAR_5x5", "RESVAR_5x5")
_PORTFOLIOS = (
    "25_Portfolios_5x5",
    *(f"25_Portfolios_ME_{sort}" for sort in (*_SORTS, "Prior_1_0", "Prior_12_2", "Prior_60_13")),
    "49_Industry_Portfolios",
)
_FACTORS = ("F-F_Research_Data_Factors", "F-F_Research_Data_5_Factors_2x3", "F-F_Momentum_Factor")
_TIMEOUT, _MOST_BYTES = 30, 50 * 2**20


class Download(NamedTuple):
    role: str  # the argument of `read_panel`
    name: str  # to save it under
    pattern: str  # of its name in a folder, where it may be unpacked or of another year
    url: str


def _from_french(role: str, stem: str) -> Download:
    url = f"https://mba.tuck.dartmouth.edu/pages/faculty/ken.french/ftp/{stem}_CSV.zip"
    return Download(role, f"{stem}_CSV.zip", f"{stem}[._][Cc][Ss][Vv]*", url)


DOWNLOADS = (
    *(_from_french("source", stem) for stem in _PORTFOLIOS),
    *(_from_french("factors", stem) for stem in _FACTORS),
    Download(
        "factors",
        "q5_factors_monthly_2024.csv",
        "q5_factors_monthly*.csv",
        "https://global-q.org/uploads/1/2/2/6/122679606/q5_factors_monthly_2024.csv",
    ),
    Download(
        "macro",
        "PredictorData.csv",
        "PredictorData*",
        "https://docs.google.com/spreadsheets/d/1bM7vCWd3WOt95Sf9qjLPZjoiafgF_8EG"
        "/gviz/tq?tqx=out:csv&sheet=Monthly",
    ),
    Download(
        "macro",
        "liq_data_1962_2025.txt",
        "liq_data_1962_*.txt",
        "https://faculty.chicagobooth.edu/-/media/faculty/lubos-pastor/data/liq_data_1962_2025.txt",
    ),
    Download(
        "recessions",
        "USREC.csv",
        "USREC.csv",
        "https://fred.stlouisfed.org/graph/fredgraph.csv?id=USREC",
    ),
)
_READERS: dict[str, Callable[[Path], object]] = {
    "source": lambda path: french.read_portfolios(open_tables(path)),
    "factors": read_factors,
    "macro": read_macro,
    "recessions": read_recessions,
}


def fetch(folder: str | os.PathLike[str] | None = None, refresh: bool = False) -> Panel:
    """Download what `downloads/` under `MOSAICS_HOME` lacks, or with `refresh` all, and read it.

    With `folder`, the files are taken from there and nothing is downloaded. `MOSAICS_MIRROR`
    names a server that has them all, to use in place of their authors' sites.
    """
    place = Path(folder) if folder else store.home() / "downloads"
    paths: dict[str, list[Path]] = {role: [] for role in _READERS}
    lacking = []
    for number, file in enumerate(DOWNLOADS):
        found = max(place.rglob(file.pattern), key=lambda path: path.name, default=None)
        if not folder and (refresh or not found):
            try:
                with step(f"Downloading {file.name}", number, len(DOWNLOADS)):
                    found = _download(file, place)
            except (OSError, HTTPException, InputError) as error:
                reason = str(getattr(error, "reason", error)).rstrip(".")
                rest = [f for f in DOWNLOADS[number + 1 :] if not any(place.rglob(f.pattern))]
                raise _by_hand(
                    f"{file.name} could not be downloaded ({reason})", [file, *rest], place
                ) from error
        if found:
            paths[file.role].append(found)
        else:
            lacking.append(file)
    if lacking:
        raise _by_hand(f"{len(lacking)} of the {len(DOWNLOADS)} files are missing", lacking, place)
    panel = read_panel(
        paths["source"],
        macro=paths["macro"],
        factors=paths["factors"],
        recessions=paths["recessions"],
    )
    return replace(panel, about={**panel.about, "notes": [CREDIT, *panel.about["notes"]]})


def _by_hand(problem: str, files: list[Download], place: Path) -> InputError:
    listed = "".join(f"\n{file.name} from {file.url}" for file in files)
    return InputError(f"{problem}. Save these by hand in {place}, and try again:{listed}")


def _download(file: Download, place: Path) -> Path:
    """A reply is kept only once it has been read as what it should be."""
    mirror = os.environ.get("MOSAICS_MIRROR")
    url = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
    place.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place.parent, prefix=".fetching-") as folder:
        draft = Path(folder, file.name)
        with urllib.request.urlopen(url, timeout=_TIMEOUT) as reply, draft.open("wb") as out:
            while block := reply.read(2**16):
                report("Downloading", 0)
                if out.tell() + out.write(block) > _MOST_BYTES:
                    raise InputError("the reply is far too large")
            if reply.length:
                raise InputError("the reply was cut short")
        _READERS[file.role](draft)
        return draft.replace(place / file.name)
