"""A column of returns made simple and decimal, with CRSP's codes and delisting returns."""

import numpy as np
import pandas as pd

from mosaics.engine.data.reading.recipe import Unit
from mosaics.engine.errors import InputError

_LOWEST = -1.1  # a total loss, less a month of any real risk-free rate
_HIGHEST = 1e9  # its square must fit float32 with room to spare
_CRSP_CODES = (-44, -55, -66, -77, -88, -99)


def likely_unit(values: np.ndarray) -> str:
    """One of decimal, percent, gross and prices."""
    known = values[np.isfinite(values) & (values != 0) & ~np.isin(values, _CRSP_CODES)]
    if not len(known) or (typical := np.median(np.abs(known))) < 0.5:
        return "decimal"
    if (known < 0).mean() > 0.02:
        return "percent"
    return "gross" if 0.8 < typical < 1.25 else "prices"


def as_decimal(column: pd.Series, unit: Unit | None, coded: bool = False) -> pd.Series:
    """With `coded`, CRSP's numbers for a missing return are missing."""
    written = column.to_numpy(float)
    if coded and unit != "percent":
        written = np.where(np.isin(written, _CRSP_CODES), np.nan, written)
    if unit is None and (likely := likely_unit(written)) != "decimal":
        advice = f"state unit='{likely}'" if likely != "prices" else "name it as price instead"
        reading = {"percent": "percent", "gross": "gross returns", "prices": "prices"}[likely]
        raise InputError(
            f"Column {column.name!r} looks like {reading}, with a typical size of "
            f"{np.nanmedian(np.abs(written)):.3g}; {advice}, or state the unit that it has."
        )
    values = written / 100 if unit == "percent" else written - (unit == "gross")
    if (bad := (values < _LOWEST) | (values > _HIGHEST)).any():
        row = int(np.argmax(bad))
        hint = "" if unit == "percent" else "use unit='percent' if they are in percent, and "
        raise InputError(
            f"Column {column.name!r} holds {written[row]:g} in row {column.index[row] + 1}, which "
            f"is not a possible {unit or 'decimal'} return; {hint}leave missing returns empty."
        )
    return pd.Series(values, column.index, name=column.name)


def compound(ret: np.ndarray, delisting: np.ndarray) -> np.ndarray:
    """Both returns, or whichever there is."""
    both = (1 + ret) * (1 + delisting) - 1
    return np.where(np.isnan(delisting), ret, np.where(np.isnan(ret), delisting, both))
