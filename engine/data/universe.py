"""The universe: the rows of a panel that a run's filters keep.

Every filter reads only what a row holds beside its return, which was known a month before it.
"""

import hashlib
import math
import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.errors import InputError, unknown

if TYPE_CHECKING:
    from mosaics.engine.settings import Settings

_BOUNDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SPELLINGS = {"≤": "<=", "≥": ">=", "==": "=", "≠": "!="}
_CONDITION = re.compile(r"(.+?)(<=|>=|==|!=|[<>=≤≥≠]|\snot\s+in\s|\sin\s)(.+)", re.I)
_KNOWN = "{} is known"
_MOST_CATEGORIES = 2000
_KEPT = 2  # universes on a panel, each with ranks of its own


class Condition(NamedTuple):
    column: str
    test: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if match := _CONDITION.fullmatch(text.strip()):
            test = " ".join(match[2].lower().split())
            return cls(match[1].strip(), _SPELLINGS.get(test, test), match[3].strip())
        raise ValueError("should read like 'price >= 5' or 'exchange in NYSE, AMEX'")

    def __str__(self) -> str:
        return " ".join(self)

    @property
    def values(self) -> list[str]:
        """A list is split at bars, or at commas if it has none."""
        if not self.test.endswith("in"):
            return [self.value]
        return [part.strip() for part in self.value.split("|" if "|" in self.value else ",")]


def universe(panel: Panel, settings: "Settings") -> Panel:
    """The panel as if its file had held only the rows that the filters keep."""
    filters = settings.filters
    if settings.signal and _has_gaps(panel, settings.signal):
        filters = "; ".join(filter(None, [filters, _KNOWN.format(settings.signal)]))
    if not filters or filters == panel.filters:
        return panel
    with panel.lock:
        kept: dict[str, Panel] = panel.derived.setdefault("universes", {})
        kept[filters] = kept.pop(filters) if filters in kept else _subset(panel, settings, filters)
        if len(kept) > _KEPT:
            kept.pop(next(iter(kept))).forget()
        return kept[filters]


def _has_gaps(panel: Panel, signal: str) -> bool:
    """Whether any row lacks the signal, or did before the filters."""
    if signal not in panel.columns:
        raise unknown("column", signal, panel.columns)
    if (key := _KNOWN.format(signal)) not in panel.derived:
        panel.derived[key] = key in panel.filters or not np.isfinite(panel.columns[signal]).all()
    return panel.derived[key]


def _keep(panel: Panel, settings: "Settings") -> np.ndarray:
    keep = np.ones(len(panel), bool)

    def narrow(mask: np.ndarray, what: str) -> None:
        np.logical_and(keep, mask, out=keep)
        if np.isnan(panel.ret[keep]).all():
            raise InputError(f"No row with a return is left after the filter {what}.")

    if settings.first_month:
        narrow(panel.month >= months.ordinal(settings.first_month), "first_month")
    if settings.last_month:
        narrow(panel.month <= months.ordinal(settings.last_month), "last_month")
    if settings.min_age:
        listed = np.full(len(panel.assets), panel.months[-1])
        np.minimum.at(listed, panel.asset, panel.month)
        narrow(panel.month - listed[panel.asset] >= settings.min_age, "min_age")
    for text in settings.where:
        narrow(meets(panel, Condition.parse(text)), repr(text))
    if settings.largest:
        narrow(_largest(panel, keep, settings.largest), "largest")
    if settings.signal:
        narrow(np.isfinite(panel.columns[settings.signal]), repr(_KNOWN.format(settings.signal)))
    return keep


def meets(panel: Panel, condition: Condition) -> np.ndarray:
    """A missing value meets no condition."""
    known = [*panel.columns, *panel.categories, *["cap"] * (panel.cap is not None)]
    name = spelled(condition.column, known, "column to filter on")
    wanted = condition.test in ("=", "in")
    if name in panel.categories:
        if condition.test in _BOUNDS:
            raise InputError(f"{name!r} holds categories, so use '=', '!=', 'in' or 'not in'.")
        column = panel.categories[name]
        labels = [spelled(v, list(column.categories), name) for v in condition.values]
        return (column.isin(labels) == wanted) & (column.codes >= 0)
    values = np.asarray(panel.columns.get(name, panel.cap))
    # Rounded as the column is, so that a value equal to the bound stays equal to it.
    numbers = np.array(pd.to_numeric(condition.values, errors="coerce"), np.float32)
    if np.isnan(numbers).any():
        raise InputError(f"{name!r} holds numbers, and {condition.value!r} is not one.")
    if condition.test in _BOUNDS:
        return _BOUNDS[condition.test](values, numbers[0])
    return (np.isin(values, numbers) == wanted) & ~np.isnan(values)


def spelled(name: str, known: list[str], kind: str) -> str:
    matches = [name] if name in known else [k for k in known if k.lower() == name.lower()]
    if len(matches) != 1:
        raise unknown(kind, name, known)
    return matches[0]


def _largest(panel: Panel, among: np.ndarray, largest: int | str) -> np.ndarray:
    """Assets tied with the smallest that is kept are kept too."""
    if panel.cap is None:
        raise InputError("These data have no market caps, so the largest cannot be picked out.")
    caps = np.where(among, panel.sizes, 0)
    floors = []
    for month in np.split(caps, panel.starts[1:-1]):
        known = np.sort(month[month > 0])
        if isinstance(largest, str):
            count = math.ceil(round(float(largest[:-1]) * len(known) / 100, 9))
        else:
            count = min(largest, len(known))
        floors.append(known[-count] if count else np.inf)
    return caps >= panel.per_row(np.array(floors))


def _net_returns(panel: Panel, rows: np.ndarray, name: str) -> np.ndarray:
    """Less the mean of the same month and category. Rows that have none form one of their own."""
    name = spelled(name, [*panel.categories, *panel.columns], "category")
    values = panel.categories[name].codes if name in panel.categories else panel.columns[name]
    codes, labels = pd.factorize(values[rows], use_na_sentinel=False)
    if len(labels) > _MOST_CATEGORIES:
        raise InputError(f"{name!r} has {len(labels):,} values, too many for a category.")
    cell, ret = panel.positions[rows] * len(labels) + codes, panel.ret[rows]
    totals, counts = (np.bincount(cell, w) for w in (np.nan_to_num(ret), ~np.isnan(ret)))
    return ret - (totals / np.maximum(counts, 1))[cell]


def _subset(panel: Panel, settings: "Settings", filters: str) -> Panel:
    rows, net_of = np.flatnonzero(_keep(panel, settings)).astype(np.int32), settings.net_of
    present = np.bincount(panel.asset[rows], minlength=len(panel.assets)) > 0
    subset = replace(
        panel,
        assets=panel.assets[present],
        asset=(np.cumsum(present, dtype=np.int32) - 1)[panel.asset[rows]],
        month=panel.month[rows],
        ret=_net_returns(panel, rows, net_of) if net_of else panel.ret[rows],
        excess=panel.excess or bool(net_of),
        cap=None if panel.cap is None else panel.cap[rows],
        columns=_Rows(panel.columns, rows),
        categories={name: column[rows] for name, column in panel.categories.items()},
        filters=filters,
    )
    digest = hashlib.sha256((panel.fingerprint + filters).encode())
    vars(subset)["fingerprint"] = digest.hexdigest()[:32]
    return subset


class _Rows(Mapping[str, np.ndarray]):
    """Some rows of each column, taken when they are asked for."""

    def __init__(self, columns: Mapping[str, np.ndarray], rows: np.ndarray) -> None:
        self._columns, self._rows = columns, rows

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name][self._rows]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
