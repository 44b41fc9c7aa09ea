"""Tables read into arrays, and sorted by month and asset."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.reading import cells, files
from mosaics.engine.data.reading.tables import Table
from mosaics.engine.errors import InputError
from mosaics.engine.work import in_parallel, report

MOST_CATEGORIES = 1000
_MAX_VALUES = 4 * 10**9
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def read_columns(
    tables: Sequence[Table],
    keys: Sequence[str],
    numeric: Mapping[str, type],
    optional: Collection[str] = (),
    letters: Collection[str] = (),
) -> dict[str, pd.Series]:
    """Some columns of the tables, one under another. The index is each row's number, from 0.

    `keys` become categoricals, and `numeric` the given types. An `optional` column is left out if
    it turns out to hold no numbers or, not being `numeric`, to have too many values for a category.
    """
    parts: dict[str, list] = {name: [] for name in (*keys, *numeric, *optional)}
    seen: set[str] = set()  # the columns that have held a number
    numbered, before = [], 0

    def convert(name: str) -> None:
        column = batch[own[name]]
        if name not in numeric:
            parts[name].append(pd.factorize(column))
            if name in optional and len(parts[name][-1][1]) > MOST_CATEGORIES:
                del parts[name]
        elif name in optional and name not in seen and not cells.holds_numbers(column):
            del parts[name]
        else:
            with np.errstate(over="ignore"):
                values: np.ndarray = cells.numbers(column, decimal, name in letters).astype(
                    numeric[name]
                )
            parts[name].append(values)
            if name not in seen and not np.isnan(values).all():
                seen.add(name)

    for number, table in enumerate(tables):
        try:
            own, decimal = {name: table.find(name) for name in parts}, table.decimal
            for batch, done in table.batches(list(own.values())):
                report("Reading the data", (number + done) / len(tables))
                in_parallel(convert, list(parts))
                numbered.append(batch.index + before)
                files.check_shape("This import", numbered[-1].max(), 0)
                if numbered[-1].max() * len(parts) > _MAX_VALUES:
                    raise InputError(
                        f"A data set can hold {_MAX_VALUES:,} values; choose fewer columns."
                    )
        except InputError as error:
            if len(tables) == 1 or table.name in str(error):
                raise
            raise InputError(f"{table.name}: {error}") from error
        before = numbered[-1].max() + 1 if numbered else 0
    if not numbered:
        raise InputError(f"There are no rows in {tables[0].name}.")
    index, columns = numbered[0].append(numbered[1:]), {}
    for name in list(parts):
        some = parts.pop(name)
        values: Any = np.concatenate(some) if name in numeric else _categorical(some)
        if name in numeric or name in keys or len(values.categories) <= MOST_CATEGORIES:
            columns[name] = pd.Series(values, index, name=name, copy=False)
    return columns


def _categorical(parts: list[tuple[np.ndarray, pd.Index]]) -> pd.Categorical:
    plain = [pd.Index(np.asarray(d)) if d.dtype == "category" else pd.Index(d) for _, d in parts]
    positions, labels = pd.factorize(plain[0].append(plain[1:]))
    own = np.split(
        positions.astype(np.int32), np.cumsum([len(distinct) for distinct in plain])[:-1]
    )
    codes = [np.append(new, np.int32(-1))[old] for new, (old, _) in zip(own, parts, strict=True)]
    return pd.Categorical.from_codes(np.concatenate(codes), labels)


def labelled(column: pd.Series) -> pd.Categorical:
    """Sorted text labels, without stray spaces."""
    text = pd.Index(column.cat.categories.astype(str)).str.strip()
    positions, labels = pd.factorize(text.where(text != ""), sort=True)
    return pd.Categorical.from_codes(np.r_[positions, -1][column.cat.codes], labels)


def asset_codes(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes into sorted labels, which are integers if they can be without losing a character."""
    text = labelled(column.astype("category"))
    codes, labels = text.codes, text.categories
    if (codes < 0).any():
        raise InputError(
            f"Column {column.name!r} is empty in row {column.index[np.argmax(codes < 0)] + 1}; if "
            "that row holds totals, units or a note, delete it."
        )
    if len(codes) and labels[codes[-1]].lower() in _TOTALS and (codes == codes[-1]).sum() == 1:
        raise InputError(
            f"Row {column.index[-1] + 1} is a totals row ({labels[codes[-1]]!r}); delete it."
        )
    if labels.str.fullmatch(r"(0|[1-9]\d{0,17})(\.0)?").all():
        labels = labels.str.removesuffix(".0").astype(np.int64)
    positions, assets = pd.factorize(labels, sort=True)
    return positions.astype(np.int32)[codes], assets


def dates_of(columns: Mapping[str, pd.Series], names: Sequence[str]) -> pd.Series:
    """One column of dates, or a year's and a month's joined."""
    if len(names) == 1:
        return columns[names[0]]
    year, month = (cells.numbers(columns[name].astype("str")) for name in names)
    return pd.Series(100 * year + month, columns[names[1]].index, name=names[1])


def date_columns(table: Table, month: str) -> list[str]:
    """The column itself, after that of the year if it only counts months from 1 to 12."""
    year, text = table.first_of("year"), table.head[month].dropna().astype("str").str.strip()
    counts = text.str.fullmatch(r"(0?[1-9]|1[0-2])(\.0)?").all()
    return [year, month] if year and counts else [month]


@dataclass(eq=False)
class Rows:
    """One row for each asset and month, sorted by month and then asset."""

    assets: pd.Index
    asset: np.ndarray
    month: np.ndarray
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    categories: dict[str, pd.Categorical] = field(default_factory=dict)

    @classmethod
    def of(cls, asset: pd.Series, dates: pd.Series, others: dict[str, pd.Series]) -> "Rows":
        """`others` is emptied as its columns are sorted, so that the data are never held twice."""
        report("Sorting the rows", 0)
        (codes, assets), days = (
            asset_codes(asset),
            months.parse_days(dates, f"Column {dates.name!r}"),
        )
        month = months.of_days(days)
        keys = month.astype(np.int64) * len(assets) + codes
        order = np.argsort(keys, kind="stable")
        if (repeats := np.flatnonzero(np.diff(keys[order]) == 0)).size:
            i, j = order[repeats[0] : repeats[0] + 2]
            daily = days[i] != days[j] and 2 * len(repeats) > len(keys)
            raise InputError(
                f"Asset {assets[codes[i]]} has more than one row for {months.label(month[i])} "
                f"(rows {asset.index[i] + 1} and {asset.index[j] + 1}); "
                + (
                    "these look like daily rows, and returns must be monthly."
                    if daily
                    else "each asset-month must appear once."
                )
            )

        def take(name: str) -> np.ndarray | pd.Categorical:
            column = others.pop(name)
            return (
                labelled(column)[order] if column.dtype == "category" else column.to_numpy()[order]
            )

        rows, names = cls(assets, codes[order], month[order]), list(others)
        for name, values in zip(names, in_parallel(take, names), strict=True):
            (rows.columns if isinstance(values, np.ndarray) else rows.categories)[name] = values
        return rows

    def __len__(self) -> int:
        return len(self.month)

    @cached_property
    def _keys(self) -> np.ndarray:
        return self.month.astype(np.int64) * len(self.assets) + self.asset

    def positions_of(self, assets: pd.Index) -> np.ndarray:
        """In `self.assets`; −1 for one that is not there."""
        return self.assets.astype(str).get_indexer(assets.astype(str))

    def find(self, other: "Rows", months_later: int = 0) -> np.ndarray:
        """For each of another's rows, the position here of its asset so much later; −1 if none."""
        asset = self.positions_of(other.assets)[other.asset]
        wanted = (other.month.astype(np.int64) + months_later) * len(self.assets) + asset
        found = np.searchsorted(self._keys, wanted).clip(max=len(self) - 1)
        return np.where((self._keys[found] == wanted) & (asset >= 0), found, -1)

    def take(self, name: str, positions: np.ndarray) -> np.ndarray:
        """A column at what `find` gave; NaN for −1."""
        return np.where(positions >= 0, self.columns[name][positions], np.nan)
