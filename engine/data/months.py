"""Calendar months. Inside the engine a month is its pandas ordinal: 0 is January 1970."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mosaics.engine.errors import InputError

_FORMATS = (
    "%Y-%m-%d",
    "%Y-%m",
    "%Ym%m",
    "%m-%d-%Y",
    "%d-%m-%Y",
    "%m-%Y",
    "%d%b%Y",
    "%d-%b-%Y",
    "%b-%Y",
    "%B-%Y",
)
_TIME_OF_DAY = r"[T ]\d{1,2}:\d\d.*$"


def label(month: int) -> str:
    year, index = divmod(int(month), 12)
    return f"{year + 1970:04d}-{index + 1:02d}"


def periods(months: np.ndarray) -> pd.PeriodIndex:
    return pd.PeriodIndex.from_ordinals(np.asarray(months, np.int64), freq="M")


def ordinal(month: object) -> int:
    """One month, from anything that `parse` reads."""
    if re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", text := str(month)):
        return (int(text[:4]) - 1970) * 12 + int(text[5:]) - 1
    return int(parse(pd.Series([month]), "The month")[0])


def inside(months: np.ndarray, ranges: Iterable[str]) -> np.ndarray:
    """Whether each month lies in any range written as "2008-01:2009-06"."""
    found = np.zeros(len(months), bool)
    for text in ranges:
        first, last = map(ordinal, text.split(":"))
        found |= (first <= months) & (months <= last)
    return found


def spells(months: np.ndarray) -> list[tuple[int, int]]:
    """The first and last month of each unbroken run among ascending months."""
    runs = np.split(months, np.flatnonzero(np.diff(months) != 1) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]


def parse(values: pd.Series | pd.Index, what: str) -> np.ndarray:
    """The month of each date, as int32. A date with a time zone keeps its local month."""
    codes, distinct = pd.factorize(values)
    if (codes < 0).any():
        raise InputError(f"{what} is empty in row {np.argmax(codes < 0) + 1}.")
    dates = pd.Index(np.asarray(distinct)) if distinct.dtype == "category" else pd.Index(distinct)
    if not isinstance(dates, pd.DatetimeIndex | pd.PeriodIndex):
        dates = _read_text(dates.astype(str), what)
    return _ordinals(dates)[codes]


def _ordinals(dates: pd.DatetimeIndex | pd.PeriodIndex) -> np.ndarray:
    return np.asarray((dates.year - 1970) * 12 + dates.month - 1, np.int32)


def _read_text(written: pd.Index, what: str) -> pd.DatetimeIndex:
    """Dates by the one format that fits them all."""
    text = written.str.strip()
    for pattern, plain in (
        (_TIME_OF_DAY, ""),
        (r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3"),
        (r"^(\d{4})(\d\d)(\.0)?$", r"\1-\2"),
        (r"[/. ]", "-"),
    ):
        text = text.str.replace(pattern, plain, regex=True)
    attempts = [pd.to_datetime(text, format=form, errors="coerce") for form in _FORMATS]
    readings = [dates for dates in attempts if not dates.hasnans]
    if not readings:
        bad = written[max(attempts, key=lambda dates: dates.notna().sum()).isna()][0]
        raise InputError(f"{what} holds {bad!r}, which is not a date such as 2020-01 or 20200131.")
    differ = _ordinals(readings[0]) != _ordinals(readings[-1])
    if differ.any():
        raise InputError(
            f"{what} holds {written[differ][0]!r}, where either the day or the month could come "
            "first; write the dates as 2020-01-31."
        )
    return readings[0]
