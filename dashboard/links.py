"""A run as the query of an address, with the same names as the keywords and the command line."""

from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlencode

from mosaics.dashboard import catalog
from mosaics.dashboard.run import Run
from mosaics.engine import InputError, Panel, Settings
from mosaics.engine.data.sample import choose_columns
from mosaics.engine.settings import LISTS

_VERSION = 8  # characters of the data's fingerprint
_IN_BROWSER = "show."  # the prefix of what only changes the view; see assets/links.js


class Link(NamedTuple):
    run: Run
    warning: str = ""


def to_query(run: Run) -> str:
    own: dict[str, Any] = run.settings.model_dump(mode="json", exclude_defaults=True)
    own.pop("min_leaf", None)
    if run.settings.min_leaf != catalog.leaf_size(run.panel):
        own["min_leaf"] = run.settings.min_leaf
    values = {
        name: str(v).lower() if isinstance(v, bool) else "" if v == [] else v
        for name, v in own.items()
    }
    named = {"data": run.dataset, **values, "version": run.panel.fingerprint[:_VERSION]}
    return urlencode(named, doseq=True, safe=":,")


def from_query(query: str) -> Link:
    """Raises `InputError` if it names a data set, a setting or a column that is not there."""
    given: dict[str, Any] = {}
    for name, values in parse_qs(query.removeprefix("?"), keep_blank_values=True).items():
        if not name.startswith((_IN_BROWSER, "utm_")):
            given[name] = list(filter(None, values)) if name in LISTS else values[-1]
    dataset, version = given.pop("data", catalog.DEFAULT), given.pop("version", None)
    panel = catalog.open_panel(dataset)
    given.setdefault("min_leaf", catalog.leaf_size(panel))
    settings = Settings(**given)
    check(panel, settings)
    stale = version and version != panel.fingerprint[:_VERSION]
    warning = (
        f"The data set {dataset} has changed since this link was made, so the numbers may differ."
    )
    return Link(Run(dataset, settings), warning if stale else "")


def check(panel: Panel, settings: Settings) -> None:
    """Raises `InputError` if the settings name a column that the sidebar could not show."""
    choose_columns(
        panel, settings.without(["regimes", "first_split", "periods"]).changed(split_on=None)
    )
    known = (*panel.characteristics, *panel.states)
    if lacking := [
        n for n in (*(settings.split_on or ()), settings.first_split) if n and n not in known
    ]:
        raise InputError(f"There is no characteristic or macro state named {lacking[0]!r}.")
    if settings.weights not in ("volatility", "equal", *panel.columns):
        raise InputError(f"There is no column named {settings.weights!r} to weight by.")
    for name in (settings.signal, settings.cost_column, settings.net_of):
        if name and name not in (*panel.columns, *panel.categories):
            raise InputError(f"There is no column named {name!r}.")
