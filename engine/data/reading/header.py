"""Finding the header among a sheet's first lines, under any title."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

DATE_NAMES = (
    *("eom", "month", "date", "yyyymm", "mthcaldt", "caldt", "dlstdt", "observation_date"),
    *("datetime", "period", "ym", "yearmonth", "year_month", "mdate", "datadate", "day", "time"),
)
WITHIN = 40  # lines
_LIKE_A_DATE = re.compile(r"\d{6}$|\d{8}$|\d{1,4}[-/.m]\d{1,2}\b")
Grid = Sequence[Sequence[str]]


class Header(NamedTuple):
    score: tuple[bool, int, int]  # to choose between separators, or sheets
    names: list[str]
    first: int  # the line after it


def find_header(lines: Grid, keys: Collection[str] = ()) -> Header:
    """The first full line that names a key column or stands over dates, or else the fullest.

    yfinance's three header lines give names such as "Close|AAPL".
    """
    lines = [[cell.strip() for cell in line] for line in lines]
    widths = Counter(len(line) for line in lines if len(line) > 1)
    fullest = {w: max(sum(map(bool, x)) for x in lines if len(x) == w) for w in widths}
    wanted, best = {*DATE_NAMES, *(key.lower() for key in keys)}, Header((False, 0, 0), [], 0)
    for i, line in enumerate(lines[:WITHIN]):
        if len(line) < 2:
            continue
        below = next((later for later in lines[i + 1 :] if any(later)), [""])
        if {line[0].lower(), below[0].lower()} == {"price", "ticker"} and len(below) == len(line):
            fields, tickers = (line, below) if line[0].lower() == "price" else (below, line)
            names = ["Date", *map("|".join, zip(fields[1:], tickers[1:], strict=True))]
            first = lines.index(below) + 1
            first += first < len(lines) and not any(lines[first][1:])
            return Header((True, len(lines), len(names)), names, first)
        filled = sum(map(bool, line))
        over_dates = not line[0] and filled and bool(_LIKE_A_DATE.match(below[0]))
        named = filled > 1 and not wanted.isdisjoint(cell.lower() for cell in line)
        is_key = bool(named or over_dates) and 2 * filled >= fullest[len(line)]
        if (score := (is_key, widths[len(line)], 0 if is_key else filled)) > best.score:
            undated = over_dates and not named
            best = Header(score, ["date", *line[1:]] if undated else list(line), i + 1)
    return best
