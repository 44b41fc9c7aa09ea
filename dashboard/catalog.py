"""The data sets that can be opened by name: the built-in simulated markets and the stored ones."""

import threading
from contextlib import suppress

from mosaics.dashboard import access
from mosaics.engine import InputError, Panel, Settings, load, simulate
from mosaics.engine.data import store
from mosaics.engine.data.simulate import Market
from mosaics.engine.errors import unknown

DEFAULT = "simulated"
BUILT_IN: dict[str, tuple[Market, str]] = {
    DEFAULT: ("planted", "Simulated market"),
    "simulated-premium": ("premium", "Simulated control: premium only"),
    "simulated-uniform": ("uniform", "Simulated control: equally predictable"),
}
_MOST_OPEN = 4
_OPENING = threading.Lock()
_OPEN: dict[tuple[str, object], Panel] = {}  # the last is the one used most recently


def labels() -> dict[str, str]:
    """What to call each data set that the person asking may see."""
    built_in = {name: label for name, (_, label) in BUILT_IN.items()}
    stored = (name for name in store.names() if name not in BUILT_IN)
    return built_in | {
        name: name for name in stored if access.role() != "public" or is_public(name)
    }


def is_public(name: str) -> bool:
    with suppress(InputError):
        return name in BUILT_IN or (
            (mark := store.published(name)) is not None and mark == load(name).fingerprint
        )
    return False


def open_panel(name: str) -> Panel:
    """The same Panel each time, with its caches, until the data set is replaced.

    Every cache key is made from the Panel, so one that cannot be opened here cannot be reached.
    """
    stored = name not in BUILT_IN
    private = access.role() == "public" and stored
    if stored and (name not in store.names() or (private and not store.published(name))):
        raise unknown("data set", name, labels())
    file = store.path_of(name).stat() if stored else None
    key = name, file and (file.st_ino, file.st_mtime_ns)
    with _OPENING:
        panel = _OPEN[key] = _OPEN.pop(key) if key in _OPEN else _open(name)
        if len(_OPEN) > _MOST_OPEN:
            _OPEN.pop(next(iter(_OPEN))).forget()  # results may still hold it, but not its caches
    if private and store.published(name) != panel.fingerprint:
        raise unknown("data set", name, labels())
    return panel


def _open(name: str) -> Panel:
    panel = simulate(market=BUILT_IN[name][0]) if name in BUILT_IN else load(name)
    for other in _OPEN.values():
        if 2 * len(other) < len(panel):  # its caches are quick to remake, and now room is wanted
            other.forget()
    return panel


def leaf_size(panel: Panel) -> int:
    """The default leaf size, or a smaller one for a data set of few assets."""
    assets = int(panel.returns_by_month[panel.returns_by_month > 0].mean())
    usual = panel.about.get("min_leaf") or Settings.model_fields["min_leaf"].default
    return max(min(usual, assets // 8), 1)
