"""An import's files, with each row moved to the month whose return it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mosaics.engine.data.reading import returns
from mosaics.engine.data.reading.recipe import Recipe
from mosaics.engine.data.reading.rows import Rows
from mosaics.engine.data.reading.sources import Contents, read_contents, read_delistings
from mosaics.engine.data.reading.tables import Source, Table, open_tables
from mosaics.engine.errors import InputError


@dataclass(eq=False)
class Aligned:
    main: Contents
    rows: Rows  # the main file's, by the month that they predict
    history: Rows  # by the month in which each of `ret` was earned
    ret: np.ndarray
    kind: str | None  # of returns: raw or excess, if known
    delistings: Rows | None

    @property
    def last_month(self) -> int:
        """That has a return, delistings aside."""
        return int(self.history.month[~np.isnan(self.ret)].max(initial=self.history.month[0] - 1))

    def earned(self, rows: Rows, delisted: bool = True) -> np.ndarray:
        """The return of each of some rows, or NaN."""
        found = self.history.find(rows)
        ret = np.where(found >= 0, self.ret[found], np.nan)
        if not (self.delistings and delisted):
            return ret
        return returns.compound(ret, self.delistings.take("dlret", self.delistings.find(rows)))


def align(
    tables: Sequence[Table], given: Recipe, returns_from: Source | None, delistings: Source | None
) -> Aligned:
    main = read_contents(tables, given, joined=returns_from is not None)
    timing, own = main.proposal.recipe.timing, main.rows
    month = own.month + np.int32(timing != "aligned")
    rows = Rows(own.assets, own.asset, month, own.columns, own.categories)
    if returns_from is None:
        earning, history = main, rows if timing == "lead" else own
    else:
        earning = _join(main, rows, returns_from, given)
        history = earning.rows
    assert earning.ret is not None
    ret = earning.ret
    if given.max_return:
        main.dropped[f"returns above {given.max_return:g}"] = int((ret > given.max_return).sum())
        ret = np.where(ret > given.max_return, np.nan, ret)
    if delistings is not None and earning.has_delistings:
        raise InputError("These returns already include delisting returns, so leave that file out.")
    last = None if delistings is None else read_delistings(open_tables(delistings))
    return Aligned(main, rows, history, ret, given.returns or earning.proposal.recipe.returns, last)


def _join(main: Contents, rows_at: Rows, source: Source, given: Recipe) -> Contents:
    """Read a file of returns, and give the main rows its caps, prices and codes, lagged a month."""
    tables = open_tables(source, given.key_columns)
    named = {
        role: name
        for role in ("asset", "month")
        if (name := getattr(given, role)) and name.lower() in tables[0].lower
    }
    own = Recipe(**named, ret=given.ret, unit=given.unit, timing="same-month", characteristics=())
    other = read_contents(tables, own)
    before = other.rows.find(rows_at, -1)
    if main.cap is None and other.cap is not None and given.cap is None:
        main.cap = np.where(before >= 0, other.cap[before], np.nan)
    taken = {name.lower() for name in (*main.rows.columns, *main.rows.categories)}
    for name in (name for name in other.rows.columns if name.lower() not in taken):
        if name == "prc" or name not in other.characteristics:
            main.rows.columns[name] = other.rows.take(name, before)
    for name, labels in other.rows.categories.items():
        if name.lower() not in taken:
            main.rows.categories[name] = labels.take(before, allow_fill=True)
    main.notes.append(f"Returns are joined from {tables[0].name}, which has {other.read:,} rows.")
    return other
