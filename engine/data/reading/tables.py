"""Frames and files of every format, behind one interface: names, a preview, and batches of rows."""

import os
import struct
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TypeAlias
from zipfile import ZipFile, is_zipfile

import pandas as pd
import pyarrow as pa

from mosaics.engine.data.reading import cells, files
from mosaics.engine.data.reading.delimited import Delimited
from mosaics.engine.data.reading.files import File, reading
from mosaics.engine.data.reading.header import WITHIN, find_header
from mosaics.engine.errors import InputError, unknown

Source: TypeAlias = files.Paths | pd.DataFrame
Batches = Iterator[tuple[pd.DataFrame, float]]  # each with the share of the table read so far
_BATCH, _HEAD = 2**24, 2**21  # bytes


def open_tables(source: Source, keys: Collection[str] = ()) -> list["Table"]:
    """`keys` are names that the header is expected to hold."""
    if isinstance(source, pd.DataFrame):
        return [_Frame("the frame", source)]
    if not isinstance(source, str | os.PathLike | Sequence) or not source:
        raise InputError(
            f"Data should be a file, a folder, a list of them or a frame, not {source!r}."
        )
    return [_FORMATS[file.format](file, keys) for file in files.expand(source)]


class Table:
    """A subclass gives `_names` and `_batches`, and reads nothing until it is asked to."""

    complaints: tuple[type[Exception], ...] = ()  # what its library raises on a bad file

    def __init__(self, file: File, keys: Collection[str]) -> None:
        self.file, self.name, self.stem, self._keys = file, file.name, file.stem, keys

    def _names(self) -> Sequence[object]:
        raise NotImplementedError

    def _batches(self, columns: list[int], size: int) -> Batches:
        raise NotImplementedError

    @cached_property
    def _positions(self) -> dict[str, int]:
        with reading(self.name, *self.complaints):
            names = [str(name).strip() for name in self._names()]
        files.check_shape(self.name, 0, len(names))
        if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
            raise InputError(f"More than one column is named {repeated[0]!r} in {self.name}.")
        if not any(names):
            raise InputError(f"{self.name} cannot be read: it has no header.")
        return {name: i for i, name in enumerate(names) if name}  # not row numbers or a margin

    @property
    def columns(self) -> list[str]:
        return list(self._positions)

    @cached_property
    def lower(self) -> dict[str, str]:
        """Each name in lower case, with underscores for spaces, and its own spelling."""
        return {name.lower().replace(" ", "_"): name for name in reversed(self.columns)}

    def first_of(self, *names: str) -> str | None:
        return next((self.lower[name] for name in names if name in self.lower), None)

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        if name in self._positions:
            return name
        matches = [column for column in self.columns if column.lower() == str(name).lower()]
        if len(matches) != 1:
            raise unknown("column", name, self.columns)
        return matches[0]

    def batches(self, columns: Sequence[str], size: int = _BATCH) -> Batches:
        """Rows are numbered from 0 in the index. Those that are blank in `columns` are left out."""
        wanted, rows = sorted({self._positions[name]: name for name in columns}.items()), 0
        with reading(self.name, *self.complaints):
            for batch, done in self._batches([i for i, _ in wanted], size):
                batch = batch.set_axis([name for _, name in wanted], axis=1)
                batch.index = pd.RangeIndex(rows, rows := rows + len(batch))
                files.check_shape(self.name, rows, 0)
                if len(batch := cells.without_blank_rows(batch)):
                    yield batch, done

    @cached_property
    def head(self) -> pd.DataFrame:
        """The first rows: a few megabytes of them."""
        for batch, _ in self.batches(self.columns, _HEAD):
            return batch
        raise InputError(f"There are no rows in {self.name}.")

    @cached_property
    def decimal(self) -> str:
        return cells.decimal_mark(self.head)

    @property
    def opening(self) -> list[str]:
        """A text file's first lines."""
        return []

    def lines(self) -> Iterator[Sequence[str]]:
        """A text file's or a sheet's cells, line by line."""
        return iter(())


class _Text(Table):
    @cached_property
    def _text(self) -> Delimited:
        with reading(self.name):
            return Delimited(self.file, self._keys)

    def _names(self) -> Sequence[object]:
        return self._text.header.names

    def _batches(self, columns: list[int], size: int) -> Batches:
        return self._text.batches(columns, size)

    @property
    def opening(self) -> list[str]:
        return self._text.opening

    def lines(self) -> Iterator[Sequence[str]]:
        with reading(self.name):
            yield from self._text.lines()


class _Frame(Table):
    def __init__(self, name: str, frame: pd.DataFrame) -> None:
        self.name = self.stem = name
        if frame.columns.nlevels == 2:  # as yfinance gives it
            field = int(not {"Close", "Adj Close"} & set(frame.columns.levels[0]))
            frame = frame.set_axis([f"{c[field]}|{c[1 - field]}" for c in frame.columns], axis=1)
        index = frame.index
        counts_rows = index.dtype.kind == "i" and (index < 100_000).all()
        dated = index.nlevels == 1 and not index.name and not counts_rows
        if dated and not {"date", "month"} & {str(name).lower() for name in frame.columns}:
            frame = frame.rename_axis("date")
        levels = [name for name in frame.index.names if name and name not in frame.columns]
        self._frame = frame.reset_index(levels) if levels else frame

    def _names(self) -> Sequence[object]:
        return self._frame.columns

    def _batches(self, columns: list[int], size: int) -> Batches:
        rows, frame = _rows_in(8 * size if size == _BATCH else size, columns), self._frame
        for start in range(0, len(frame), rows):
            yield frame.iloc[start : start + rows, columns], start / len(frame)


class _Parquet(Table):
    def _names(self) -> Sequence[object]:
        from pyarrow.parquet import ParquetFile

        with ParquetFile(self.file.path) as file:
            files.check_shape(self.name, file.metadata.num_rows, 0)
            return _arrow_names(file.schema_arrow)

    def _batches(self, columns: list[int], size: int) -> Batches:
        from pyarrow.parquet import ParquetFile

        with ParquetFile(self.file.path, pre_buffer=False) as file:
            names, read = [file.schema_arrow.names[i] for i in columns], 0
            for batch in file.iter_batches(_rows_in(size, columns), columns=names):
                yield (
                    _from_arrow(batch.select(names)),
                    (read := read + len(batch)) / file.metadata.num_rows,
                )


class _Feather(Table):
    def _names(self) -> Sequence[object]:
        with pa.OSFile(str(self.file.path)) as file:
            return _arrow_names(pa.ipc.open_file(file).schema)

    def _batches(self, columns: list[int], size: int) -> Batches:
        with pa.OSFile(str(self.file.path)) as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=columns))
            for i in range(reader.num_record_batches):
                batch, rows = reader.get_batch(i), _rows_in(size, columns)
                for start in range(0, len(batch), rows):
                    yield _from_arrow(batch.slice(start, rows)), i / reader.num_record_batches


class _Stata(Table):
    complaints = (struct.error, KeyError, IndexError, StopIteration)

    def _names(self) -> Sequence[object]:
        with pd.read_stata(self.file.path, iterator=True) as reader:
            return list(reader.variable_labels())

    def _batches(self, columns: list[int], size: int) -> Batches:
        rows, read = _rows_in(size, self.columns), 0
        with pd.read_stata(self.file.path, convert_categoricals=False, chunksize=rows) as reader:
            for batch in reader:
                read += batch.memory_usage().sum()
                yield batch.iloc[:, columns], min(read / self.file.path.stat().st_size, 1)


class _Sas(Table):
    def _read(self, **options: object) -> tuple[pd.DataFrame, int | None]:
        import pyreadstat

        self.complaints = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError)
        transport = self.name.lower().endswith(".xpt")
        read = pyreadstat.read_xport if transport else pyreadstat.read_sas7bdat
        with reading(self.name, *self.complaints):
            frame, about = read(str(self.file.path), **options)
        files.check_shape(self.name, about.number_rows or 0, 0)
        return frame, about.number_rows

    def _names(self) -> Sequence[object]:
        return self._read(metadataonly=True)[0].columns

    def _batches(self, columns: list[int], size: int) -> Batches:
        """Each call starts at the top of the file, so the batches are large."""
        names = [self.columns[i] for i in columns]
        rows, start = _rows_in(16 * size if size == _BATCH else size, columns), 0
        while True:
            batch, total = self._read(usecols=names, row_offset=start, row_limit=rows)
            yield batch[names], start / (total or start + rows)
            if len(batch) < rows:
                return
            start += rows


class _Workbook(Table):
    @cached_property
    def _sheet(self) -> list[list[str]]:
        """The first sheet whose header names a date or a key, or else the first."""
        from python_calamine import CalamineError, CalamineWorkbook

        path, sheets = self.file.path, []
        with reading(self.name, CalamineError):
            if is_zipfile(path):
                with ZipFile(path) as archive:
                    unpacked = sum(member.file_size for member in archive.infolist())
                files.check_unpacked(self.name, path.stat().st_size, unpacked, files.MAX_WORKBOOK)
            book = CalamineWorkbook.from_path(path)
            for name in book.sheet_names:
                rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                sheets.append(
                    [
                        [
                            str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
                            for cell in row
                        ]
                        for row in rows
                    ]
                )
                if find_header(sheets[-1][: 2 * WITHIN], self._keys).score[0]:
                    return sheets[-1]
        return sheets[0]

    def _names(self) -> Sequence[object]:
        return find_header(self._sheet[: 2 * WITHIN], self._keys).names

    def _batches(self, columns: list[int], size: int) -> Batches:
        first = find_header(self._sheet[: 2 * WITHIN], self._keys).first
        rows = _rows_in(size, columns)
        for start in range(first, len(self._sheet), rows):
            batch = pd.DataFrame(self._sheet[start : start + rows], dtype="str").iloc[:, columns]
            yield batch.mask(batch == ""), start / len(self._sheet)

    @property
    def opening(self) -> list[str]:
        return [",".join(row) for row in self._sheet[: 2 * WITHIN]]

    def lines(self) -> Iterator[Sequence[str]]:
        return iter(self._sheet)


def _rows_in(size: int, columns: Sequence[object]) -> int:
    return max(size // (8 * len(columns)), 100)


def _arrow_names(schema: pa.Schema) -> list[str]:
    """pandas stores an unnamed index under a made-up name. It is kept only if it holds dates."""
    unnamed = "" if {"date", "month"} & set(map(str.lower, schema.names)) else "date"
    return [
        unnamed * (not pa.types.is_integer(field.type))
        if field.name.startswith("__index_level_")
        else field.name
        for field in schema
    ]


def _from_arrow(batch: pa.RecordBatch) -> pd.DataFrame:
    pd.array([], "period[M]").__arrow_array__()  # which makes pandas register its Arrow types
    return batch.to_pandas(ignore_metadata=True, date_as_object=False, split_blocks=True)


_FORMATS: dict[str, type[Table]] = {
    "text": _Text,
    "parquet": _Parquet,
    "feather": _Feather,
    "stata": _Stata,
    "sas": _Sas,
    "workbook": _Workbook,
}
