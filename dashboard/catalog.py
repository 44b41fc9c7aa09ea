"""The data sets that can be opened by name: the built-in simulated markets and the stored ones."""

import threading
from functools import lru_cache
from weakref import WeakSet

from mosaics.engine import Panel, load, simulate
from mosaics.engine.data import store
from mosaics.engine.data.simulate import Market
from mosaics.engine.errors import unknown

DEFAULT = "simulated"
BUILT_IN: dict[str, tuple[Market, str]] = {
    DEFAULT: ("planted", "Simulated market"),
    "simulated-premium": ("premium", "Simulated control: premium only"),
    "simulated-uniform": ("uniform", "Simulated control: equally predictable"),
}
_OPENING = threading.Lock()
_OPEN: WeakSet[Panel] = WeakSet()


def labels() -> dict[str, str]:
    """What to call each data set."""
    built_in = {name: label for name, (_, label) in BUILT_IN.items()}
    return built_in | {name: name for name in store.names() if name not in BUILT_IN}


def open_panel(name: str) -> Panel:
    """The same Panel each time, with its caches, until the data set is replaced."""
    if name not in BUILT_IN and name not in store.names():
        raise unknown("data set", name, labels())
    file = None if name in BUILT_IN else store.path_of(name).stat()
    with _OPENING:
        return _open(name, file and (file.st_ino, file.st_mtime_ns))


@lru_cache(maxsize=4)
def _open(name: str, _version: object) -> Panel:
    panel = simulate(market=BUILT_IN[name][0]) if name in BUILT_IN else load(name)
    for other in _OPEN:
        if 2 * len(other) < len(panel):  # its caches are quick to remake, and now room is wanted
            other.forget()
    _OPEN.add(panel)
    return panel
