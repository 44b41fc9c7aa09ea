"""Calendar months. Inside the engine a month is its pandas ordinal: 0 is January 1970."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mosaics.engine.errors import InputError

_DAY_FORMATS = ("%Y-%m-%d", "%m-%d-%Y", "%d-%m-%Y", "%d%b%Y", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d")
_MONTH_FORMATS = ("%Y-%m", "%Ym%m", "%m-%Y", "%b-%Y", "%Y-%b", "%b%Y")
_FORMATS = (*_DAY_FORMATS, *_MONTH_FORMATS)
_SHORT_YEARS = ("%m-%d-%y", "%d-%m-%y", "%y-%m-%d", "%d%b%y", "%d-%b-%y", "%b-%y")
_TIDYING = (
    (r"[T ]\d{1,2}:\d\d.*$", ""),  # the time of day, with any zone
    (r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3"),
    (r"^(\d{4})(\d\d)(\.0)?$", r"\1-\2"),
    (r"([A-Za-z]{3})[A-Za-z]+", r"\1"),
    (r"[/., ]+", "-"),
)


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


def of_days(days: np.ndarray) -> np.ndarray:
    return days.astype("M8[M]").astype(np.int32)


def parse(values: pd.Series, what: str) -> np.ndarray:
    """The month of each date, as int32."""
    return of_days(parse_days(values, what))


def parse_days(values: pd.Series, what: str) -> np.ndarray:
    """A date with a time zone keeps its local day. The index numbers the rows from 0."""
    codes, distinct = pd.factorize(values)

    def row(code: int) -> str:
        return f"row {values.index[np.argmax(codes == code)] + 1}"

    if (codes < 0).any():
        raise InputError(f"{what} is empty in {row(-1)}; if it holds totals or units, delete it.")
    dates = (
        distinct.categories[distinct.codes] if distinct.dtype == "category" else pd.Index(distinct)
    )
    if isinstance(dates, pd.PeriodIndex):
        dates = dates.to_timestamp()
    if isinstance(dates, pd.DatetimeIndex):
        return dates.tz_localize(None).to_numpy("M8[D]")[codes]

    written = dates.astype(str)
    attempts = _attempts(written)
    readings = [days for days in attempts if not np.isnat(days).any()]
    if not readings:
        bad = int(np.isnat(min(attempts, key=lambda days: np.isnat(days).sum())).argmax())
        raise InputError(
            f"{what} holds {written[bad]!r} in {row(bad)}, which is not a date written as the "
            "others are, such as 2020-01 or 20200131; correct it, or delete the row if it holds "
            "totals."
        )
    for other in readings[1:]:
        if (differ := of_days(readings[0]) != of_days(other)).any():
            bad = int(differ.argmax())
            raise InputError(
                f"{what} holds {written[bad]!r} in {row(bad)}, where either the day or the month "
                "could come first; write the dates as 2020-01-31."
            )
    return readings[0][codes]


def _attempts(text: pd.Index) -> list[np.ndarray]:
    """The days by each format. A year of two digits counts only if it is not in the future."""
    text = text.str.strip()
    for pattern, plain in _TIDYING:
        text = text.str.replace(pattern, plain, regex=True)

    def days(form: str) -> np.ndarray:
        return pd.to_datetime(text, format=form, errors="coerce").to_numpy("M8[D]")

    if not np.isnat(usual := days(_FORMATS[0])).any() and text.str.match(r"\d{4}").all():
        return [usual]
    soon, never = np.datetime64("today") + 62, np.datetime64("NaT", "D")
    short = (days(form) for form in _SHORT_YEARS)
    return [*map(days, _FORMATS), *(np.where(found > soon, never, found) for found in short)]
