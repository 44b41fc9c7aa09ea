"""Kenneth French's files: a preamble, then several tables of months and of years, in percent."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.reading import cells
from mosaics.engine.data.reading.rows import Rows
from mosaics.engine.data.reading.tables import Table
from mosaics.engine.errors import InputError

_MISSING = (-99.99, -999)
_MONTH = re.compile(r"\d{6}")
# The first table whose title matches gives each column.
_TITLES = {
    "ret": r"value.weighted returns",
    "firms": r"number of firms",
    "size": r"average (market cap|firm size)",
    "bm": r"average of be/me",
    "op": r"average of op\b",
    "agr": r"average of investment",
}


def is_french(table: Table) -> bool:
    preamble = " ".join(table.opening[:3]).lower()
    return bool(re.search(r"file was created (using|by)\b.*\bdatabase", preamble))


def monthly_tables(table: Table) -> Iterator[tuple[str, Callable[[], pd.DataFrame]]]:
    """The text above each table of months, and a function that reads that table as written."""
    above: list[str] = []
    header: list[str] = []
    body: list[Sequence[str]] = []
    for line in (*table.lines(), ["end"]):
        first = line[0].strip() if line else ""
        if header and _MONTH.fullmatch(first):
            body.append(line)
        elif first or any(cell.strip() for cell in line):
            if body:
                yield " ".join(above).lower(), partial(_numbers, table.name, header, body)
            if header:
                above, header, body = [], [], []
            if not first:
                header = [cell.strip() for cell in line[1:] if cell.strip()]
            elif not first[0].isdigit():
                above.append(first)


def _numbers(name: str, header: list[str], body: list[Sequence[str]]) -> pd.DataFrame:
    if short := [line[0] for line in body if len(line) <= len(header)]:
        raise InputError(f"In {name}, the line for {short[0]} is cut short.")
    dates = months.parse(pd.Series([line[0] for line in body]), f"The date column of {name}")
    text = pd.Series([cell for line in body for cell in line[1 : len(header) + 1]], name=name)
    text.index //= len(header)
    values = cells.numbers(text, cells.decimal_mark(text.to_frame())).reshape(len(body), -1)
    return pd.DataFrame(
        np.where(np.isin(values, _MISSING), np.nan, values), months.periods(dates), header
    )


def read_portfolios(tables: Sequence[Table]) -> Rows:
    """Each portfolio is an asset, with its value-weighted return. Months are as in the files."""
    parts = []
    for table in tables:
        found: dict[str, pd.Series] = {}
        for title, read in monthly_tables(table):
            for name, pattern in _TITLES.items():
                if name not in found and re.search(pattern, title):
                    found[name] = read().stack()
        if "ret" not in found:
            raise InputError(
                f"{table.name} has no table of monthly value-weighted returns; if it holds "
                "factors, give it as factors."
            )
        own = pd.DataFrame(found).dropna(subset="ret").rename_axis(["month", "asset"]).reset_index()
        family = re.sub(r"^\d+_(Portfolios_)?|_?(Portfolios|5x5)$", "", table.stem) or "ME_BM"
        parts.append(own.assign(asset=f"{family}: " + own["asset"]))
    frame = pd.concat(parts, ignore_index=True)
    frame["ret"] /= 100
    if {"firms", "size"} <= set(frame):
        frame["cap"] = frame["firms"] * frame["size"]
    others = {
        name: values.astype(float if name == "ret" else np.float32)
        for name, values in frame.drop(columns=["asset", "month"]).items()
    }
    return Rows.of(frame["asset"], frame["month"], others)
