"""Results on disk. Values are Arrow and JSON bytes: nothing is ever unpickled."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import diskcache
import pandas as pd

_SIZE_LIMIT = 2**30
Bundle = dict[str, Any]  # frames, and anything that JSON can hold


class _NoPickles(diskcache.Disk):
    """Keys are strings and values are bytes, which diskcache stores as they are."""

    def get(self, key: Any, raw: bool) -> Any:
        return key if raw else None

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        if mode == diskcache.core.MODE_PICKLE:
            raise OSError("a pickle")  # diskcache takes an OSError for a miss
        return super().fetch(mode, filename, value, read)


class ResultCache:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._disk = diskcache.Cache(folder, disk=_NoPickles, size_limit=_SIZE_LIMIT)

    def put(self, key: str, bundle: Bundle) -> None:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, value in bundle.items():
                if isinstance(value, pd.DataFrame):
                    with archive.open(f"{name}.arrow", "w") as file:
                        value.to_feather(file, compression="uncompressed")
                else:
                    archive.writestr(f"{name}.json", json.dumps(value))
        self._disk.set(key, buffer.getvalue())

    def get(self, key: str) -> Bundle | None:
        """None if the entry is missing or damaged."""
        try:
            with zipfile.ZipFile(io.BytesIO(self._disk.get(key, b""))) as archive:
                files = {Path(name): archive.read(name) for name in archive.namelist()}
        except zipfile.BadZipFile:
            return None
        return {
            path.stem: pd.read_feather(io.BytesIO(data))
            if path.suffix == ".arrow"
            else json.loads(data)
            for path, data in files.items()
        }
