"""Files as users bring them: plain, gzipped, in a zip or in a folder. And the limits on them."""

import gzip
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from mosaics.engine.errors import InputError

# A full US file of Jensen, Kelly and Pedersen is about 20 GB of text, 5M rows and 450 columns.
MAX_BYTES, MAX_UNPACKED = 50 * 10**9, 100 * 10**9
MAX_WORKBOOK = 2 * 10**9  # unpacked, since a workbook is read whole
MAX_ROWS, MAX_COLUMNS, MAX_FILES = 200_000_000, 50_000, 50_000
_MAX_RATIO, _ANY_RATIO_BELOW = 200, 2**28  # numbers never pack two hundredfold

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "text"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".feather", ".arrow"), "feather"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), "workbook"),
    **dict.fromkeys((".sas7bdat", ".xpt"), "sas"),
    ".dta": "stata",
}
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class File:
    path: Path
    member: str | None = None  # inside a zip

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name

    @property
    def _plain_name(self) -> Path:
        return Path(self.name[:-3] if self._gzipped else self.name)

    @property
    def _gzipped(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def stem(self) -> str:
        return self._plain_name.stem

    @property
    def format(self) -> str:
        return FORMATS.get(self._plain_name.suffix.lower(), "text")

    def _unpacking(self, raw: IO[bytes]) -> IO[bytes] | gzip.GzipFile:
        if self.member:
            return ZipFile(raw).open(self.member)
        return gzip.GzipFile(fileobj=raw) if self._gzipped else raw

    def blocks(self, size: int) -> Iterator[tuple[bytes, float]]:
        """The unpacked bytes, each block with the share of the file read so far."""
        with self.path.open("rb") as raw:
            packed, unpacked = self.path.stat().st_size, 0
            stream = self._unpacking(raw)
            while block := stream.read(size):
                check_unpacked(self.name, raw.tell(), unpacked := unpacked + len(block))
                yield block, raw.tell() / packed


def expand(paths: Paths) -> list[File]:
    """A folder stands for the data files in it, and a zip for its text tables."""
    found: list[File] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if path.is_dir():
            inside = sorted(p for p in path.iterdir() if p.is_file() and _is_data(p.name))
            if not inside:
                raise InputError(f"The folder {path} holds no data file.")
            found += expand(_without_readmes(inside))
        elif not path.is_file():
            raise InputError(f"There is no file at {path}.")
        elif path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path.name} is larger than the limit of {MAX_BYTES // 10**9} GB.")
        else:
            found += _members(path) if path.suffix.lower() == ".zip" else [File(path)]
        if len(found) > MAX_FILES:
            raise InputError(f"An import can read at most {MAX_FILES:,} files.")
    return found


def _is_data(name: str) -> bool:
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    return not name.startswith((".", "~$")) and suffix in (*FORMATS, ".zip")


def _without_readmes(paths: list[Any]) -> list[Any]:
    """A .txt file beside other tables is taken for a note about them."""
    return [path for path in paths if not str(path).lower().endswith(".txt")] or paths


def _members(path: Path) -> list[File]:
    with reading(path.name), ZipFile(path) as archive:
        check_unpacked(path.name, path.stat().st_size, sum(i.file_size for i in archive.infolist()))
        names = [name for name in sorted(archive.namelist()) if _is_data(PurePosixPath(name).name)]
    files = [File(path, name) for name in _without_readmes(names)]
    if not files or any(
        f.format != "text" or f.name.lower().endswith((".gz", ".zip")) for f in files
    ):
        raise InputError(f"{path.name} should hold only CSV or TSV tables; unpack it first.")
    return files


def check_unpacked(name: str, packed: int, unpacked: int, most: int | None = None) -> None:
    if unpacked > (most := most or MAX_UNPACKED):
        raise InputError(f"{name} unpacks to more than the limit of {most / 10**9:g} GB.")
    if unpacked > max(_MAX_RATIO * packed, _ANY_RATIO_BELOW):
        raise InputError(f"{name} unpacks to more than the limit of {_MAX_RATIO} times its size.")


def check_shape(name: str, rows: int, columns: int) -> None:
    for count, most, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > most:
            raise InputError(f"{name} has more than the limit of {most:,} {what}.")


@contextmanager
def reading(name: str, *also: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into a sentence."""
    kinds = OSError, ValueError, EOFError, RuntimeError, BadZipFile, zlib.error, pa.ArrowException
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} cannot be read: it is not UTF-8 text; save it as such."
        ) from error
    except (*kinds, *also) as error:
        reason = (str(error).strip() or "it is damaged").splitlines()[0][:200].rstrip(".")
        raise InputError(f"{name} cannot be read: {reason}.") from error
