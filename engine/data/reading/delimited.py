"""CSV and TSV files, a block at a time, with every cell as text."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mosaics.engine.data.reading.files import File
from mosaics.engine.data.reading.header import WITHIN, find_header
from mosaics.engine.errors import InputError

_SEPARATORS = ",;\t|"
_LONGEST_ROW = 2**23


class Delimited:
    def __init__(self, file: File, keys: Collection[str]) -> None:
        self._file = file
        start = next(self._whole_lines(file.blocks(2**18), 2 * WITHIN), (b"", 1))[0]
        self._lines = start.splitlines(keepends=True)[: 2 * WITHIN]
        self.opening = [line.decode("utf-8-sig").rstrip("\r\n") for line in self._lines]
        headers = {
            separator: find_header([_cells(line, separator) for line in self.opening], keys)
            for separator in _SEPARATORS
            if any(separator in line for line in self.opening)
        }
        headers = headers or {",": find_header([])}
        if not self.opening:
            raise InputError(f"{file.name} cannot be read: it is empty.")
        self._separator = max(headers, key=lambda separator: headers[separator].score)
        self.header = headers[self._separator]

    def lines(self) -> Iterator[list[str]]:
        """Every line, however many cells it has."""
        for block, _ in self._whole_lines(self._file.blocks(2**20)):
            text = io.StringIO(block.decode("utf-8-sig"), newline="")
            yield from csv.reader(text, delimiter=self._separator)

    def batches(self, columns: Sequence[int], size: int) -> Iterator[tuple[pd.DataFrame, float]]:
        names = [str(i) for i in range(len(self.header.names))]
        skip, wanted = sum(map(len, self._lines[: self.header.first])), [names[i] for i in columns]
        types = dict.fromkeys(wanted, pa.large_string())
        for block, done in self._whole_lines(self._file.blocks(size)):
            body, skip = memoryview(block)[skip:], max(skip - len(block), 0)
            if not body:
                continue
            ragged: list[pyarrow.csv.InvalidRow] = []

            def note(row: pyarrow.csv.InvalidRow, ragged: list = ragged) -> str:
                if row.text.strip(f' "{self._separator}'):
                    ragged.append(row)
                return "skip"

            if not block.isascii():
                block.decode("utf-8")  # to say so, if it is not
            table = pyarrow.csv.read_csv(
                pa.py_buffer(body),
                pyarrow.csv.ReadOptions(column_names=names, block_size=max(size // 4, 2**21)),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    newlines_in_values=b'"' in block,
                    invalid_row_handler=note,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    include_columns=wanted,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            for row in ragged:
                raise InputError(
                    f"{self._file.name} cannot be read: the line {row.text[:60]!r} has "
                    f"{row.actual_columns} cell{'s' * (row.actual_columns > 1)} where the header "
                    f"has {row.expected_columns}; correct or delete it."
                )
            yield table.to_pandas(), done

    def _whole_lines(
        self, blocks: Iterator[tuple[bytes, float]], fewest: int = 1
    ) -> Iterator[tuple[bytes, float]]:
        """Blocks that end with a line, outside quotes, and hold at least `fewest` lines."""
        rest = b""
        for block, done in blocks:
            rest += block
            end = max(rest.rfind(b"\n"), rest.rfind(b"\r", 0, -1)) + 1
            overlong = len(rest) - len(block) > _LONGEST_ROW
            if overlong and not end:
                raise InputError(f"{self._file.name} has a line of more than the limit of 8 MB.")
            quoted = b'"' in rest and rest.count(b'"', 0, end) % 2
            few = fewest > 1 and len(rest.splitlines()) <= fewest
            if end and (overlong or not (quoted or few)):
                yield rest[:end], done
                rest = rest[end:]
        if rest:
            yield rest + b"\n", 1.0


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(islice(csv.reader([line], delimiter=separator), 1))
    except csv.Error:  # under the wrong separator, a long line is one overlong cell
        return []
