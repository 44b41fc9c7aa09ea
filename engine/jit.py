"""How kernels are compiled, and where they are kept."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from platformdirs import user_cache_path


def source_hash(folder: Path) -> str:
    files = sorted(folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


ENGINE_HASH = source_hash(Path(__file__).parent)
_CACHE = Path(numba.config.CACHE_DIR or user_cache_path("mosaics", appauthor=False), ENGINE_HASH)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, keep on disk, and release the GIL.

    numba notices a change only in a kernel's own file, and would run stale code after an upgrade
    that changed a constant or `simd.py`. So each version of the engine gets its own cache folder.
    """
    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    finally:
        numba.config.CACHE_DIR = before


# Code that only kernels call is cached with them, and needs no entry point from Python.
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
subkernel = numba.njit(**_INNER)
inlined = numba.njit(**_INNER, forceinline=True)
# For code that allocates nothing: without reference counts, passing an array costs nothing.
bare = numba.njit(**_INNER, _nrt=False)
bare_inlined = numba.njit(**_INNER, _nrt=False, forceinline=True)
reordered = numba.njit(**_INNER, _nrt=False, fastmath={"reassoc"})  # so that sums vectorise


class _Compiling(event.Listener):
    """True while any thread compiles a kernel."""

    depth = 0

    def __bool__(self) -> bool:
        return self.depth > 0

    def on_start(self, _: object) -> None:
        self.depth += 1

    def on_end(self, _: object) -> None:
        self.depth -= 1


COMPILING = _Compiling()
event.register("numba:compile", COMPILING)
