"""Data sets on disk: one uncompressed Arrow file each, under `MOSAICS_HOME`.

Format 1 has the columns `asset` (dictionary), `month` (int32, 0 is January 1970), `ret` (float64),
`cap` (float32, optional), `c0`, `c1`… (float32) and any `k0`, `k1`… (dictionary). The schema's
metadata has, under `mosaics`, a JSON object with the format number, the names of the `c` columns
and of the `k` categories, the monthly tables, and the record of the import. Under `recent` it can
have a Parquet file of `asset`, `month` and `ret`, in base 64.
"""

import io
import json
import mmap
import os
import re
import shutil
import tempfile
import time
import weakref
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from platformdirs import user_data_path

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel, Truth
from mosaics.engine.errors import InputError, unknown
from mosaics.engine.work import report

FORMAT = 1
_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"


def home() -> Path:
    given = os.environ.get("MOSAICS_HOME")
    return Path(given).expanduser() if given else user_data_path("mosaics", appauthor=False)


def names() -> list[str]:
    """The stored data sets."""
    found = (path.stem for path in (home() / "datasets").glob("*.arrow"))
    return sorted(name for name in found if re.fullmatch(_NAME, name))


def path_of(name: str) -> Path:
    if not re.fullmatch(_NAME, name):
        raise InputError(
            f"A data set's name should be up to 64 letters, digits, '-', '_' or '.', not {name!r}."
        )
    return home() / "datasets" / f"{name}.arrow"


def name_from(file_name: str) -> str:
    """A name to suggest for a file's data set."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", file_name.split(".")[0]).strip("-_")[:64]


def check_free(name: str, replace: bool) -> None:
    if path_of(name).exists() and not replace:
        raise InputError(
            f"A data set named {name!r} exists already; replace it or pick another name."
        )


def save(panel: Panel, name: str, replace: bool = False) -> None:
    """Store a panel. It appears whole or not at all, so a failure leaves what was there."""
    check_free(name, replace)
    report("Storing the data set", 0)
    arrays = {
        "asset": pa.DictionaryArray.from_arrays(panel.asset, pa.array(panel.assets.tolist())),
        "month": panel.month,
        "ret": panel.ret,
        **({} if panel.cap is None else {"cap": panel.cap}),
        **{f"c{i}": values for i, values in enumerate(panel.columns.values())},
        **{f"k{i}": pa.array(labels) for i, labels in enumerate(panel.categories.values())},
    }
    about = {
        "format": FORMAT,
        "fingerprint": panel.fingerprint,
        "columns": list(panel.columns),
        "characteristics": panel.characteristics,
        "categories": list(panel.categories),
        "import": dict(panel.about),
        "macro": _pack(panel.macro),
        "factors": _pack(panel.factors),
        "recessions": panel.recessions,
        "excess": panel.excess,
        "truth": panel.truth and asdict(panel.truth),
    }
    recent = {} if panel.recent is None else {"recent": b64encode(panel.recent.to_parquet())}
    batch = pa.record_batch(arrays, metadata={"mosaics": json.dumps(about), **recent})
    path = path_of(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        sweep(path.parent, ".saving-*")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as file:
                with pa.ipc.new_file(file, batch.schema) as writer:
                    writer.write(batch)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InputError(
            f"The data set {name!r} cannot be stored: {error.strerror or error}."
        ) from error


def sweep(folder: Path, pattern: str) -> None:
    """Remove the working folders that a killed process left more than a day ago."""
    for path in folder.glob(pattern):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > 86_400:
                shutil.rmtree(path)


def rename(name: str, new_name: str) -> None:
    check_free(new_name, False)
    _existing(name).rename(path_of(new_name))
    with suppress(FileNotFoundError):
        _mark(name).replace(_mark(new_name))


def delete(name: str) -> None:
    _existing(name).unlink()
    _mark(name).unlink(missing_ok=True)


def publish(name: str, public: bool = True) -> None:
    """The mark holds the data's fingerprint, so other data under the same name are private."""
    fingerprint = load(name).fingerprint
    if public:
        _mark(name).write_text(fingerprint)
    else:
        _mark(name).unlink(missing_ok=True)


def published(name: str) -> str | None:
    """The fingerprint of the data that were made public under this name."""
    return _mark(name).read_text() if _mark(name).is_file() else None


def _mark(name: str) -> Path:
    return path_of(name).with_suffix(".public")


def _existing(name: str) -> Path:
    if not path_of(name).is_file():
        raise unknown("data set", name, names())
    return path_of(name)


def load(name: str) -> Panel:
    """Open a stored data set. Its characteristics stay on disk until they are ranked."""
    path = _existing(name)
    try:
        columns = _Columns(path)
        batch = columns.batch()
        about = json.loads(batch.schema.metadata[b"mosaics"])
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"The data set {name!r} is damaged; import it again.") from error
    if about["format"] > FORMAT:
        raise InputError(
            f"The data set {name!r} was stored by a newer Mosaics; upgrade to open it."
        )
    columns.fields = {column: f"c{i}" for i, column in enumerate(about["columns"])}
    truth, recent = about["truth"], batch.schema.metadata.get(b"recent")
    panel = Panel(
        assets=pd.Index(batch["asset"].dictionary.to_pylist()),
        asset=np.array(batch["asset"].indices.to_numpy()),
        month=np.array(batch["month"].to_numpy()),
        ret=np.array(batch["ret"].to_numpy()),
        cap=np.array(batch["cap"].to_numpy()) if "cap" in batch.schema.names else None,
        columns=columns,
        characteristics=tuple(about["characteristics"]),
        macro=_unpack(about["macro"]),
        factors=_unpack(about["factors"]),
        recessions=tuple(about["recessions"]),
        excess=about["excess"],
        truth=truth and Truth(**truth | {"corner": tuple(truth["corner"])}),
        about=about.get("import", {}),
        recent=pd.read_parquet(io.BytesIO(b64decode(recent))) if recent else None,
        categories={
            column: batch[f"k{i}"].to_pandas().array.copy()
            for i, column in enumerate(about.get("categories", ()))
        },
    )
    vars(panel)["fingerprint"] = about["fingerprint"]
    return panel


class _Columns(Mapping[str, np.ndarray]):
    """Maps the file afresh for each column, so that its pages leave memory with the array.

    The file stays open, so replacing the data set does not change a panel that is in use.
    """

    def __init__(self, path: Path) -> None:
        self.fields: dict[str, str] = {}
        self._file = path.open("rb")
        weakref.finalize(self, self._file.close)

    def batch(self) -> pa.RecordBatch:
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return pa.ipc.open_file(pa.py_buffer(mapped)).get_batch(0)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.batch()[self.fields[name]].to_numpy()

    def __contains__(self, name: object) -> bool:
        return name in self.fields

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)


def _pack(table: pd.DataFrame) -> dict[str, Any]:
    return {"months": table.index.asi8.tolist(), "series": table.to_dict("list")}


def _unpack(packed: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(packed["series"], months.periods(packed["months"]), dtype=float)
