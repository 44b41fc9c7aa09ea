"""From cells as people write them to numbers."""

from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mosaics.engine.errors import InputError

_MISSING = ("", ".", "-", "–", "—", "na", "n/a", "n.a.", "nan", "null", "none", "#n/a", "<na>")
_MISSING_AS_WRITTEN = pa.array([*_MISSING, "NA", "NaN", "NULL", "None", "#N/A"], pa.large_string())
_SPACE = r"\s\x{a0}\x{202f}"
_LIKE_A_NUMBER = (
    rf"(?i)^[-+−($€£¥\s]*(\.?\d[\d,.'{_SPACE}]*(e[-+]?\d+)?|inf|true|false)[%)$€£¥{_SPACE}-]*$"
)
# A mark is surely decimal if it follows a lone zero, four digits or another separator, or if what
# follows it is not three digits.
_SURELY_DECIMAL = (
    r"^[^\d.,]*(0{0}\d+|\d{{4,}}{0}\d+|\d{{1,3}}([^\d{0}]\d{{3}})+{0}\d+"
    r"|\d*{0}(\d{{1,2}}|\d{{4,}}))([eE].*|[^\d.,/]*)$"
)
_MARKS = {".": r"\.", ",": ","}


def _text(column: pd.Series) -> pa.Array:
    text = pa.array(column.astype("str"), pa.large_string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _is_numeric(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column.dtype))


def without_blank_rows(batch: pd.DataFrame) -> pd.DataFrame:
    blank = np.arange(len(batch))
    for _, column in batch.items():
        some = column if len(blank) == len(batch) else column.iloc[blank]
        empty = some.isna()
        if pd.api.types.is_string_dtype(some.dtype):
            empty |= some.astype("str").str.strip() == ""
        if not len(blank := blank[empty.to_numpy(bool)]):
            return batch
    return batch.drop(batch.index[blank])


def written(column: pd.Series) -> pa.Array:
    """The distinct cells of a text column that are not missing."""
    text = pc.utf8_trim_whitespace(pc.unique(_text(column)).drop_null())
    return text.filter(pc.invert(pc.is_in(pc.utf8_lower(text), _MISSING_AS_WRITTEN)))


def holds_numbers(column: pd.Series) -> bool:
    """Whether at least half of a column's distinct values look like numbers. An empty one may."""
    if _is_numeric(column) or column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return _is_numeric(column)
    if isinstance(next(iter(column.dropna()), None), Decimal):
        return True
    text = written(column)[:500]
    return 2 * pc.match_substring_regex(text, _LIKE_A_NUMBER).true_count >= len(text)


def decimal_mark(head: pd.DataFrame) -> str:
    """The mark that a table's numbers are surely written with; "?" if it could be either."""
    texts = [
        _text(column) for _, column in head.iloc[:500, :300].items() if not _is_numeric(column)
    ]
    text = pa.concat_arrays([pa.array([], pa.large_string()), *texts])
    points, commas = (
        pc.match_substring_regex(text, _SURELY_DECIMAL.format(mark)).true_count
        for mark in _MARKS.values()
    )
    return "," if commas > points else "." if points else "?"


def numbers(column: pd.Series, decimal: str = ".", letters: bool = False) -> np.ndarray:
    """A column as floats, NaN where missing. 1.5% is 0.015. Other text is an error.

    With `letters`, a single letter is missing too, as CRSP and SAS write it.
    """
    if _is_numeric(column):
        return column.to_numpy(np.float32 if column.dtype == np.float32 else float, na_value=np.nan)
    text = _text(column)
    if decimal != "," or not pc.match_substring(text, ".").true_count:
        plain = pc.replace_substring(text, ",", ".") if decimal == "," else text
        for cells in (lambda: plain, lambda: _blanked(plain, pc.is_in(plain, _MISSING_AS_WRITTEN))):
            with suppress(pa.ArrowInvalid):
                return pc.cast(cells(), pa.float64()).to_numpy(zero_copy_only=False)
    return _untidy_numbers(column, text, decimal, letters)


def _blanked(text: pa.Array, missing: pa.Array) -> pa.Array:
    return pc.if_else(missing, pa.scalar(None, text.type), text)


def _untidy_numbers(column: pd.Series, raw: pa.Array, decimal: str, letters: bool) -> np.ndarray:
    text = pc.utf8_lower(pc.utf8_trim_whitespace(raw))
    text = _blanked(text, pc.is_in(text, _MISSING_AS_WRITTEN))
    with suppress(pa.ArrowInvalid):
        if decimal != ",":
            return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
    if letters:
        text = _blanked(text, pc.match_substring_regex(text, r"^\.?[a-z]$"))
    percent = pc.match_substring(text, "%").fill_null(False).to_numpy(zero_copy_only=False)
    grouping = {".": "[,']", ",": "[.']", "?": "'"}[decimal]
    for pattern, plain in (
        (rf"[{_SPACE}%$€£¥]|^\+", ""),
        ("−", "-"),
        (r"^\((.*)\)$|^([\d.,]+)-$", r"-\1\2"),
        ("^true$", "1"),
        ("^false$", "0"),
    ):
        text = pc.replace_substring_regex(text, pattern, plain)
    grouped = pc.match_substring_regex(text, rf"^-?[1-9]\d{{0,2}}({grouping}\d{{3}})+([^\d].*)?$")
    text = pc.if_else(grouped, pc.replace_substring_regex(text, grouping, ""), text)
    mark = _MARKS.get(decimal, r"\.")
    good = pc.match_substring_regex(
        text, rf"^-?((\d+{mark}?\d*|{mark}\d+)(e[-+]?\d+)?|inf(inity)?)$"
    )
    if good.false_count:
        bad = pc.index(good, False).as_py()
        cell, where = raw[bad].as_py(), f"in row {column.index[bad] + 1}"
        if decimal == "?" and "," in cell:
            raise InputError(
                f"Column {column.name!r} holds {cell!r} {where}, where the comma could mark "
                "thousands or decimals; save numbers without separators, with a decimal point."
            )
        raise InputError(
            f"Column {column.name!r} holds {cell!r} {where}, which is not a number; correct it, "
            "or leave the column out."
        )
    if percent.any():  # moving the exponent rounds once, as the number written out in full would
        text = pc.if_else(
            percent, pc.replace_substring_regex(text, r"^([^e]*\d.?)$", r"\1e-2"), text
        )
    values = pc.cast(pc.replace_substring(text, ",", "."), pa.float64())
    return values.to_numpy(zero_copy_only=False)


def has_percent_signs(column: pd.Series) -> bool:
    return not _is_numeric(column) and bool(pc.match_substring(_text(column), "%").true_count)
