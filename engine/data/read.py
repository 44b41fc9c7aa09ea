"""`read_panel`: from a table in one of three timings to an aligned Panel."""

from collections.abc import Collection, Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd

from mosaics.engine.data import months, tables
from mosaics.engine.data.macro import Macro, read_macro
from mosaics.engine.data.panel import Panel, no_series
from mosaics.engine.errors import InputError, unknown
from mosaics.engine.work import in_parallel, report

Timing = Literal["aligned", "same-month", "lead"]
Unit = Literal["decimal", "percent"]
Returns = Literal["raw", "excess"]

_LOWEST_RETURN = -1.1  # a total loss, less a month of any real risk-free rate
_HIGHEST_RETURN = 1e9  # its square must fit float32 with room to spare


def read_panel(
    source: tables.Source,
    *,
    asset: str = "asset",
    month: str = "month",
    ret: str = "ret",
    timing: Timing | None = None,
    cap: str | None = None,
    unit: Unit = "decimal",
    returns: Returns | None = None,
    characteristics: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    macro: Macro | pd.DataFrame | None = None,
) -> Panel:
    """Read a CSV file, a Parquet file or a frame with one row per asset and month.

    `timing` must be given, and says what a row's date is:

    - "aligned": the return's month; the other columns are already lagged.
    - "same-month": the month of the return and of the other columns, which are lagged here.
    - "lead": the month of the other columns; the return is the next month's.

    The characteristics are the other numeric columns, less `exclude`, or those named. With
    `returns="raw"`, the macro data's risk-free rate, if any, is subtracted. `macro` is the result
    of `read_macro`, or a frame of monthly levels.
    """
    if timing is None:
        raise InputError("timing must be given: 'aligned', 'same-month' or 'lead'.")
    for kind, value, options in (
        ("timing", timing, get_args(Timing)),
        ("unit", unit, get_args(Unit)),
        ("kind of returns", returns or "raw", get_args(Returns)),
    ):
        if value not in options:
            raise unknown(kind, value, options)

    report("Reading the file", 0)
    frame = tables.read_table(source, text=(asset, month))
    asset, month, ret = (tables.find(frame, name) for name in (asset, month, ret))
    cap = cap and tables.find(frame, cap)
    if (unnamed := frame[asset].isna() | frame[asset].isin([""])).any():
        cells = frame[unnamed]
        blank = (cells.isna() | cells.isin([""])).all(axis=1).to_numpy()
        frame = frame.iloc[np.delete(np.arange(len(frame)), np.flatnonzero(unnamed)[blank])]
    if frame.empty:
        raise InputError("The data have no rows.")
    chosen, kept = _choose_columns(frame, {asset, month, ret}, cap, characteristics, exclude)

    report("Aligning the rows", 0)
    codes, assets = _assets(frame[asset])
    dates = months.parse(frame[month], f"Column {month!r}")
    keys = dates.astype(np.int64) * len(assets) + codes
    order = np.argsort(keys, kind="stable")
    keys, codes, dates = keys[order], codes[order], dates[order]
    if (repeats := np.flatnonzero(keys[1:] == keys[:-1])).size:
        i = repeats[0]
        raise InputError(
            f"Asset {assets[codes[i]]} has more than one row for {months.label(dates[i])} "
            f"(rows {order[i] + 1} and {order[i + 1] + 1}); each asset-month must appear once."
        )
    earned = _returns(frame[ret], unit)[order]
    if timing == "same-month":
        following = np.searchsorted(keys, keys + len(assets)).clip(max=len(keys) - 1)
        earned = np.where(keys[following] == keys + len(assets), earned[following], np.nan)
    if timing != "aligned":
        dates += 1
    if np.isnan(earned).all():
        raise InputError(f"No row has a return in {ret!r} once the months are aligned.")

    macro = read_macro(macro) if isinstance(macro, pd.DataFrame) else macro
    subtracted = returns == "raw" and macro is not None and macro.risk_free is not None
    if macro and subtracted:
        earned = _less_risk_free(earned, dates, macro.risk_free)

    def aligned(name: str) -> np.ndarray:
        with np.errstate(over="ignore"):
            return tables.numbers(frame[name]).astype(np.float32, copy=False)[order]

    return Panel(
        assets=assets,
        asset=codes,
        month=dates,
        ret=earned,
        cap=aligned(cap) if cap else None,
        columns=dict(zip(kept, in_parallel(aligned, kept), strict=True)),
        characteristics=chosen,
        macro=_states(macro, kept) if macro else no_series(),
        excess=subtracted or returns == "excess",
    )


def _choose_columns(
    frame: pd.DataFrame,
    keys: set[str],
    cap: str | None,
    characteristics: Sequence[str] | None,
    exclude: Sequence[str],
) -> tuple[tuple[str, ...], list[str]]:
    """The characteristics, and those with the excluded numeric columns, which can be weights."""

    def found(names: Sequence[str]) -> set[str]:
        return {tables.find(frame, name) for name in ([names] if isinstance(names, str) else names)}

    if len(keys) < 3 or cap in keys:
        raise InputError("asset, month, ret and cap must name different columns.")
    others = [name for name in frame.columns if name not in keys]
    excluded = found(exclude)
    if characteristics is None:
        named = (name for name in others if not name.startswith("Unnamed: "))  # pandas' row numbers
        wanted = {name for name in named if name != cap and tables.holds_numbers(frame[name])}
    elif (wanted := found(characteristics)) & keys:
        raise InputError(f"{min(wanted & keys)!r} is the asset, month or return column.")
    chosen = tuple(name for name in others if name in wanted - excluded)
    if not chosen:
        raise InputError("The data have no characteristics: no numeric column is left to use.")
    extras = {name for name in excluded if pd.api.types.is_numeric_dtype(frame[name])}
    return chosen, [name for name in others if name in chosen or name in extras]


def _assets(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes into sorted labels, which are integers if they can be without losing a character."""
    codes, distinct = pd.factorize(column)
    labels = pd.Index(np.asarray(distinct)).astype(str).str.strip()
    if (blank := np.r_[labels == "", True][codes]).any():
        raise InputError(f"Column {column.name!r} is empty in row {np.argmax(blank) + 1}.")
    if labels.str.fullmatch(r"(0|[1-9]\d{0,17})(\.0)?").all():
        labels = labels.str.removesuffix(".0").astype(np.int64)
    positions, assets = pd.factorize(labels, sort=True)
    return positions.astype(np.int32)[codes], assets


def _returns(column: pd.Series, unit: Unit) -> np.ndarray:
    written = tables.numbers(column)
    values = written.astype(float) / (100 if unit == "percent" else 1)
    if (bad := (values < _LOWEST_RETURN) | (values > _HIGHEST_RETURN)).any():
        row = int(np.argmax(bad))
        hint = "use unit='percent' if they are in percent, and " if unit == "decimal" else ""
        raise InputError(
            f"Column {column.name!r} holds {written[row]:g} in row {row + 1}, which is not a "
            f"possible {unit} return; {hint}leave missing returns empty."
        )
    return values


def _less_risk_free(earned: np.ndarray, dates: np.ndarray, risk_free: pd.Series) -> np.ndarray:
    rates = risk_free.reindex(months.periods(dates)).to_numpy()
    if (lacking := np.isnan(rates) & ~np.isnan(earned)).any():
        raise InputError(
            f"The macro data have no risk-free rate for {months.label(dates[lacking][0])}, so that "
            "month's raw returns cannot be made excess returns."
        )
    return earned - rates


def _states(macro: Macro, taken: Collection[str]) -> pd.DataFrame:
    """A state that shares its name with a column gets the paper's prefix: `ni` becomes `x_ni`."""
    states = macro.states
    for name in macro.levels.columns:
        free = name
        while free in taken or (free != name and free in states.columns):
            free = f"x_{free}"
        states = states.rename(columns={name: free})
    return states
