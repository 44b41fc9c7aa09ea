"""Results in a cache. Values are Arrow and JSON bytes: nothing is ever unpickled."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from mosaics.engine.disk import Cache

Bundle = dict[str, Any]  # frames, and anything that JSON can hold


class ResultCache:
    def __init__(self, store: Cache) -> None:
        self._store = store

    def __contains__(self, key: str) -> bool:
        return key in self._store

    def put(self, key: str, bundle: Bundle) -> None:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, value in bundle.items():
                if isinstance(value, pd.DataFrame):
                    with archive.open(f"{name}.arrow", "w") as file:
                        value.to_feather(file, compression="uncompressed")
                else:
                    archive.writestr(f"{name}.json", json.dumps(value))
        self._store.put(key, buffer.getvalue())

    def get(self, key: str) -> Bundle | None:
        """None if the entry is missing or damaged."""
        try:
            with zipfile.ZipFile(io.BytesIO(self._store.get(key) or b"")) as archive:
                files = {Path(name): archive.read(name) for name in archive.namelist()}
        except zipfile.BadZipFile:
            return None
        return {
            path.stem: pd.read_feather(io.BytesIO(data))
            if path.suffix == ".arrow"
            else json.loads(data)
            for path, data in files.items()
        }

    def put_json(self, key: str, value: Any) -> None:
        self._store.put(key, json.dumps(value).encode())

    def get_json(self, key: str) -> Any:
        try:
            return json.loads(self._store.get(key) or b"")
        except ValueError:
            return None
