"""Factor returns, from the files as their authors publish them or from any monthly table."""

import re
from dataclasses import dataclass

import pandas as pd

from mosaics.engine.data.reading import cells, french
from mosaics.engine.data.reading.series import every_month, read_monthly
from mosaics.engine.data.reading.tables import Source, Table, open_tables
from mosaics.engine.errors import InputError, unknown

# By a header's letters and digits, in lower case.
_NAMES = {
    **{name: name for name in ("smb", "hml", "rmw", "cma", "ivol", "pead", "fin", "mgmt", "perf")},
    **dict.fromkeys(("mktrf", "mktexcess"), "mkt_rf"),
    **dict.fromkeys(("rf", "riskfree"), "rf"),
    **dict.fromkeys(("mom", "umd", "wml"), "mom"),
    **dict.fromkeys(("hmlm", "hmldevil"), "hml_m"),
    **{f"r{name}": f"q_{name}" for name in ("mkt", "me", "ia", "roe", "eg")},
}
_SHARED = ("mkt_rf", "hml", "rf")  # in several files: the first wins, and later ones fill its gaps
_LAYOUTS = {
    "q5": ({"q_mkt", "q_me", "q_ia", "q_roe"}, "percent"),
    "Stambaugh-Yuan": ({"mgmt", "perf"}, "decimal"),
    "Daniel-Hirshleifer-Sun": ({"pead", "fin"}, "percent"),
}
# Factors' monthly deviations lie near 3%, so in either unit they are far from this.
_BETWEEN_UNITS = 0.3


@dataclass(frozen=True)
class Factors:
    returns: pd.DataFrame  # decimal, by the month in which they are earned
    notes: tuple[str, ...]  # how each file was read


def read_factors(*sources: Source, unit: str | None = None) -> Factors:
    """Read files or frames of monthly factor returns.

    French's, q5, Stambaugh-Yuan and Daniel-Hirshleifer-Sun files have known units. Any other
    table needs `unit`, "percent" or "decimal". A unit that the values belie is refused.
    """
    if unit not in (None, "percent", "decimal"):
        raise unknown("unit", unit, ("percent", "decimal"))
    if not sources:
        raise InputError("read_factors needs at least one file or frame.")
    series: dict[str, pd.Series] = {}
    notes = []
    for table in (table for source in sources for table in open_tables(source)):
        frame = _named(read_monthly(table))
        own, why = _unit(table, frame, unit)
        notes.append(f"Factors {', '.join(frame)} from {table.name} are read as {own}, {why}.")
        for name, values in (frame / (100 if own == "percent" else 1)).items():
            if name in series and name not in _SHARED:
                raise InputError(f"The factor {name!r} is given twice.")
            series[name] = series[name].combine_first(values) if name in series else values
    return Factors(every_month(pd.DataFrame(series)), tuple(notes))


def is_factor(name: str) -> bool:
    return _key(name) in _NAMES


def _key(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    """The five-factor and mispricing files build their own size factors."""
    names = {name: _NAMES.get(_key(name), name) for name in frame}
    if len(set(names.values())) < len(names):
        raise InputError(f"Two of the columns {', '.join(names)} name the same factor.")
    frame = frame.rename(columns=names)
    if "mgmt" in frame:
        return frame.rename(columns={"mkt_rf": "sy_mkt", "smb": "sy_smb"})
    return frame.rename(columns={"smb": "smb_ff5"}) if "rmw" in frame else frame


def _unit(table: Table, frame: pd.DataFrame, stated: str | None) -> tuple[str, str]:
    """The unit, and the reason for it."""
    deviation = frame.drop(columns="rf", errors="ignore").std().median()
    seems = (
        None
        if len(frame) < 12 or pd.isna(deviation)
        else "percent"
        if deviation > _BETWEEN_UNITS
        else "decimal"
    )
    if french.is_french(table):
        known = [("percent", "as French publishes them")]
    elif cells.has_percent_signs(table.head.iloc[:, -1]):
        known = [("decimal", "once their percent signs are applied")]
    else:
        fits = ((title, own) for title, (marks, own) in _LAYOUTS.items() if marks <= set(frame))
        known = [(own, f"as in the {title} layout") for title, own in fits]
    for own, why in [*known, *[(stated, "as stated")] * bool(stated)]:
        if own and seems in (None, own):
            return own, why
    look = f", which look like {seems}" if seems else ""
    if stated:
        raise InputError(f"The factors in {table.name}{look}, cannot be {stated} as stated.")
    raise InputError(f"State the unit, percent or decimal, of the factors in {table.name}{look}.")
