"""Files on their way in. The browser sends each in pieces, which go straight to disk."""

import os
import re
import shutil
from pathlib import Path

from flask import Flask, Response, request

from mosaics.dashboard.access import owner_only
from mosaics.engine import InputError
from mosaics.engine.data import store
from mosaics.engine.data.reading import files

_PIECE = 2**25  # bytes at most
_RESERVED = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)"  # on Windows, these name devices


def folder_of(draft: str) -> Path:
    """A draft is one import's files, under a random name that the browser chose."""
    if not re.fullmatch(r"[0-9a-f]{32}", str(draft)):
        raise InputError("That upload is not known; choose the files again.")
    return store.home() / "uploads" / draft


def paths_of(draft: str) -> list[Path]:
    if not (paths := sorted(folder_of(draft).glob("*"))):
        raise InputError("That upload is gone; choose the files again.")
    return paths


def discard(draft: str) -> None:
    shutil.rmtree(folder_of(draft), ignore_errors=True)


def _target(draft: str, name: str) -> Path:
    odd = re.search(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$', name)
    if odd or not 0 < len(name.encode()) < 200 or (os.name == "nt" and re.match(_RESERVED, name)):
        raise InputError(f"The file name {name[:80]!r} cannot be used; rename the file.")
    return folder_of(draft) / name


def _receive(draft: str) -> None:
    target = _target(draft, request.args.get("name", ""))
    offset, size = (request.args.get(key, -1, int) for key in ("offset", "size"))
    length = request.content_length or 0
    if size > files.MAX_BYTES:
        raise InputError(
            f"{target.name} is larger than the limit of {files.MAX_BYTES // 10**9} GB."
        )
    if not target.parent.exists():
        target.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        store.sweep(target.parent.parent, "*")
        target.parent.mkdir(exist_ok=True)
    have = target.stat().st_size if offset and target.exists() else 0
    if offset != have or length > _PIECE or offset + length > size:
        raise InputError(f"A piece of {target.name} went astray; choose the file again.")
    if not offset and shutil.disk_usage(target.parent).free < size:
        raise InputError(f"The server's disk has no room for {target.name}.")
    with target.open("ab" if offset else "wb") as file:
        shutil.copyfileobj(request.stream, file)


def register(server: Flask, prefix: str) -> None:
    @server.route(f"{prefix}upload/<draft>", methods=["PUT", "DELETE"])
    @owner_only
    def upload(draft: str) -> Response:
        try:
            (_receive if request.method == "PUT" else discard)(draft)
        except InputError as error:
            return Response(str(error), 400, mimetype="text/plain")
        except OSError as error:
            discard(draft)
            return Response(
                f"The file cannot be stored: {error.strerror}.", 507, mimetype="text/plain"
            )
        return Response(status=204)
