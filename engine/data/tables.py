"""From a file or a frame to named, typed columns."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from csv import reader
from pathlib import Path
from typing import TypeAlias
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from mosaics.engine.errors import InputError, unknown

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
_PEEK, _HEADER_WITHIN = 2**16, 30  # bytes and lines
_LIKE_A_NUMBER = r"\s*[-+−($€£]*\d[\d,. ]*[%)-]?\s*"
_MISSING = ("", ".", "na", "n/a", "nan", "null", "none", "#n/a")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a library's complaint about a file into a sentence."""
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, BadZipFile, pa.ArrowException) as error:
        reason = str(error).strip().splitlines()[0][:200].rstrip(".")
        raise InputError(f"{path.name} cannot be read: {reason}.") from error


def read_table(source: Source, text: Iterable[str] = ()) -> pd.DataFrame:
    """A frame, a Parquet file or a CSV file, whose `text` columns stay as written."""
    if isinstance(source, pd.DataFrame):
        frame = source
    else:
        path = Path(source)
        with reading(path):
            frame = pd.read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else None
            if frame is None:
                frame = read_csv(path, {name.lower() for name in text})
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    frame = frame.rename(columns=lambda name: str(name).strip())
    frame = frame.drop(columns="", errors="ignore")  # row numbers, or a spreadsheet's margin
    if repeated := [name for name, times in Counter(frame.columns).items() if times > 1]:
        raise InputError(f"More than one column is named {repeated[0]!r}.")
    return frame


def read_csv(path: Path, keys: set[str]) -> pd.DataFrame:
    """The header is the first line that names a key column, under whichever separator splits it."""
    with pa.input_stream(path) as stream:
        lines = stream.read(_PEEK).decode("utf-8-sig", "replace").splitlines()[:_HEADER_WITHIN]
    splits = [
        (i, sep, names)
        for i, line in enumerate(lines)
        for sep in ",;\t|"
        for names in reader([line], delimiter=sep)
    ]
    skip, separator, names = max(
        splits or [(0, ",", [])],
        key=lambda split: (len(keys & {name.strip().lower() for name in split[2]}), len(split[2])),
    )
    commas = separator == ";" and any(re.search(r"\d,\d", line) for line in lines[skip + 1 :])
    table = csv.read_csv(
        path,
        csv.ReadOptions(skip_rows=skip),
        csv.ParseOptions(delimiter=separator),
        csv.ConvertOptions(
            column_types={name: pa.string() for name in names if name.strip().lower() in keys},
            decimal_point="," if commas else ".",
        ),
    )
    return table.to_pandas(split_blocks=True, self_destruct=True)


def find(frame: pd.DataFrame, name: str) -> str:
    """The frame's own spelling of a column's name."""
    if name in frame.columns:
        return name
    matches = [column for column in frame.columns if column.lower() == str(name).lower()]
    if len(matches) != 1:
        raise unknown("column", name, frame.columns)
    return matches[0]


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column is numeric, or is text with anything like a number in it."""
    if pd.api.types.is_string_dtype(column.dtype):
        text = pd.Series(column.dropna().unique()).astype(str)
        return bool(
            (
                text.str.fullmatch(_LIKE_A_NUMBER) | pd.to_numeric(text, errors="coerce").notna()
            ).any()
        )
    return bool(pd.api.types.is_numeric_dtype(column))


def numbers(column: pd.Series) -> np.ndarray:
    """A column as floats, NaN where missing. Text that is not a number is an error."""
    if not pd.api.types.is_numeric_dtype(column):
        text = column.astype(str).str.strip()
        column = pd.to_numeric(text, errors="coerce")
        if (bad := column.isna() & text.notna() & ~text.str.lower().isin(_MISSING)).any():
            row = int(np.argmax(bad))
            raise InputError(
                f"Column {column.name!r} holds {text.iloc[row]!r} in row {row + 1}, "
                "which is not a plain number; correct it, or leave the column out."
            )
    return column.to_numpy(np.float32 if column.dtype == np.float32 else float, na_value=np.nan)
