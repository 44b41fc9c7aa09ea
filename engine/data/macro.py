"""Macro series: from files of monthly levels to the states that predict and define regimes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineError

from mosaics.engine.data import months, tables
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
_GOYAL_WELCH_MARKS = {"index", "d12", "tbl", "ntis"}
_DATE_NAMES = ("yyyymm", "month", "date", "observation_date")
_NO_LIQUIDITY = -99
_THOUSANDS = r",(\d{3}\.)"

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


def read_macro(*sources: tables.Source) -> Macro:
    """Read files or frames of monthly levels.

    The Goyal-Welch file (workbook or CSV) gives seven of the paper's series and the risk-free rate,
    and the Pastor-Stambaugh text file gives `liq`. In any other table, the dates are the index or
    the first column, and each numeric column is one series.
    """
    if not sources:
        raise InputError("read_macro needs at least one file or frame.")
    parts = [_read_one(source) for source in sources]
    levels = pd.concat([part.levels for part in parts], axis=1)
    if levels.columns.has_duplicates:
        name = levels.columns[levels.columns.duplicated()][0]
        raise InputError(f"The macro series {name!r} is given twice.")
    rates = [part.risk_free for part in parts if part.risk_free is not None]
    return Macro(_every_month(levels), rates[0] if rates else None)


def _read_one(source: tables.Source) -> Macro:
    if isinstance(source, pd.DataFrame):
        return _recognise(_monthly(source, "the macro frame"))
    path = Path(source)
    with tables.reading(path):
        if path.suffix.lower() in (".xlsx", ".xls"):
            try:
                frame = pd.read_excel(path, engine="calamine")
            except CalamineError as error:
                raise ValueError(error) from error
        elif path.suffix.lower() == ".parquet":
            frame = tables.read_table(path)
        elif path.read_bytes().startswith(b"%"):
            frame = pd.read_csv(
                path, comment="%", sep=r"\s+", usecols=[0, 1], names=["month", "liq"]
            )
            level = _monthly(frame, path.name).replace(_NO_LIQUIDITY, np.nan)
            return Macro(level.rolling(12).mean())
        else:
            frame = tables.read_csv(path, set(_DATE_NAMES)).replace(_THOUSANDS, r"\1", regex=True)
    return _recognise(_monthly(frame, path.name))


def _monthly(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """The numeric columns, indexed by every month from the first to the last."""
    frame = (
        frame.replace("", np.nan)
        .dropna(how="all")
        .rename(columns=lambda column: str(column).strip())
    )
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"More than one column of {name} is named {repeated!r}.")
    named = [column for column in frame.columns if column.lower() in _DATE_NAMES]
    counts_rows = frame.index.dtype.kind == "i" and (frame.index < 100_000).all()
    if len(frame.columns) and (named or counts_rows):
        frame = frame.set_index((named or frame.columns)[0])
    series = {c: tables.numbers(frame[c]) for c in frame.columns if tables.holds_numbers(frame[c])}
    if not series or frame.empty:
        raise InputError(f"There is no numeric series beside the dates in {name}.")
    index = months.periods(months.parse(frame.index, f"The date column of {name}"))
    if index.has_duplicates:
        raise InputError(
            f"There is more than one row for {index[index.duplicated()][0]} in {name}; "
            "macro series must be monthly."
        )
    return _every_month(pd.DataFrame(series, index, dtype=float).replace([np.inf, -np.inf], np.nan))


def _every_month(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.reindex(pd.period_range(frame.index.min(), frame.index.max(), freq="M"))


def _recognise(frame: pd.DataFrame) -> Macro:
    lower = frame.rename(columns=str.lower)
    if not _GOYAL_WELCH_MARKS.issubset(lower.columns):
        return Macro(frame)
    try:
        levels = pd.DataFrame({name: level(lower) for name, level in _GOYAL_WELCH.items()})
    except KeyError as error:
        raise InputError(f"The Goyal-Welch file lacks its column {error}.") from None
    return Macro(levels, lower["rfree"])
