"""Tables with one row for each month: macro levels, factors and recessions."""

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.reading import cells, french
from mosaics.engine.data.reading.header import DATE_NAMES
from mosaics.engine.data.reading.rows import date_columns, dates_of, read_columns
from mosaics.engine.data.reading.tables import Source, Table, open_tables
from mosaics.engine.errors import InputError


def read_monthly(table: Table) -> pd.DataFrame:
    """The numeric columns, indexed by every month from the first to the last."""
    if french.is_french(table):
        for _, read in french.monthly_tables(table):
            return every_month(read())
        raise InputError(f"{table.name} has no table of months.")
    dated = date_columns(table, table.first_of(*DATE_NAMES) or table.columns[0])
    others = [name for name in table.columns if name not in dated and name.lower() != "year"]
    names = [
        n for n in others if not n.startswith("Unnamed: ") and cells.holds_numbers(table.head[n])
    ]
    if not names:
        raise InputError(f"There is no numeric series beside the dates in {table.name}.")
    columns = read_columns([table], dated, dict.fromkeys(names, float))
    dates = dates_of(columns, dated)
    index = months.periods(months.parse(dates, f"The date column of {table.name}"))
    if index.has_duplicates:
        row = int(index.duplicated().argmax())
        raise InputError(
            f"There is more than one row for {index[row]} in {table.name} (row "
            f"{dates.index[row] + 1}); these series must be monthly."
        )
    frame = pd.DataFrame({name: columns[name].to_numpy() for name in names}, index)
    return every_month(frame.replace([np.inf, -np.inf], np.nan))


def every_month(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.reindex(pd.period_range(frame.index.min(), frame.index.max(), freq="M"))


def read_recessions(source: Source) -> tuple[str, ...]:
    """From a monthly series that is 1 in a recession and 0 otherwise, such as FRED's USREC."""
    (table, *more) = open_tables(source)
    flags = read_monthly(table).dropna()
    if more or flags.shape[1] != 1 or not flags.isin([0, 1]).all(axis=None):
        raise InputError(f"{table.name} should be one monthly series of 0 and 1, for recessions.")
    spells = months.spells(flags.index.asi8[flags.iloc[:, 0] == 1])
    return tuple(f"{months.label(first)}:{months.label(last)}" for first, last in spells)
