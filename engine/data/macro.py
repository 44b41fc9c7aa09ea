"""Macro series: from files of monthly levels to the states that predict and define regimes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mosaics.engine.data.reading.files import reading
from mosaics.engine.data.reading.series import every_month, read_monthly
from mosaics.engine.data.reading.tables import Source, Table, open_tables
from mosaics.engine.errors import InputError

# The paper's levels, from the columns of the Goyal-Welch file in lower case.
_GOYAL_WELCH: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "tbl": lambda f: f["tbl"],
    "infl": lambda f: f["infl"].shift(),  # it is published a month late
    "tms": lambda f: f["lty"] - f["tbl"],
    "dfy": lambda f: f["baa"] - f["aaa"],
    "dy": lambda f: f["d12"] / f["index"],
    "svar": lambda f: (f["crsp_spvw"] - f["rfree"]).rolling(12).std(),
    "ni": lambda f: f["ntis"],
}
GOYAL_WELCH_MARKS = {"index", "d12", "tbl", "ntis"}
_NO_LIQUIDITY = -99

DESCRIPTIONS = {
    "tbl": "T-bill rate",
    "infl": "inflation",
    "tms": "term spread",
    "dfy": "default spread",
    "dy": "dividend yield",
    "svar": "market volatility",
    "ni": "net equity issuance",
    "liq": "market liquidity",
}


@dataclass(frozen=True)
class Macro:
    """Monthly series, each indexed by month."""

    levels: pd.DataFrame  # as known at the end of each month
    risk_free: pd.Series | None = None  # earned during each month

    @property
    def states(self) -> pd.DataFrame:
        """Each level against its own last ten years, smoothed, by the month that it predicts."""
        levels = self.levels.reindex(self.levels.index.union([self.levels.index[-1] + 1]))
        gap = levels - levels.rolling(120, min_periods=60).mean()
        return sum((12 - lag) * gap.shift(lag + 1) for lag in range(12)) / sum(range(13))


def read_macro(*sources: Source) -> Macro:
    """Read files or frames of monthly levels.

    The Goyal-Welch file (workbook or CSV) gives seven of the paper's series and the risk-free rate,
    and the Pastor-Stambaugh text file gives `liq`. In any other table, the dates are the index or
    the first column, and each numeric column is one series.
    """
    if not sources:
        raise InputError("read_macro needs at least one file or frame.")
    parts = [_read_one(table) for source in sources for table in open_tables(source)]
    levels = pd.concat([part.levels for part in parts], axis=1)
    if levels.columns.has_duplicates:
        name = levels.columns[levels.columns.duplicated()][0]
        raise InputError(f"The macro series {name!r} is given twice.")
    rates = [part.risk_free for part in parts if part.risk_free is not None]
    return Macro(every_month(levels), rates[0] if rates else None)


def is_liquidity(table: Table) -> bool:
    """Pastor and Stambaugh's file is columns of text under lines of comment."""
    return table.name.lower().endswith(".txt") and table.opening[0].startswith("%")


def _read_one(table: Table) -> Macro:
    if not is_liquidity(table):
        return _recognise(read_monthly(table))
    with reading(table.name):
        names = ["month", "liq"]
        frame = pd.read_csv(table.file.path, comment="%", sep=r"\s+", usecols=[0, 1], names=names)
    level = read_monthly(open_tables(frame)[0]).replace(_NO_LIQUIDITY, np.nan)
    return Macro(level.rolling(12).mean())


def _recognise(frame: pd.DataFrame) -> Macro:
    lower = frame.rename(columns=str.lower)
    if not GOYAL_WELCH_MARKS.issubset(lower.columns):
        return Macro(frame)
    try:
        levels = pd.DataFrame({name: level(lower) for name, level in _GOYAL_WELCH.items()})
    except KeyError as error:
        raise InputError(f"The Goyal-Welch file lacks its column {error}.") from None
    return Macro(levels, lower["rfree"])
