"""Between `Settings` and what the sidebar's controls hold, both ways."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mosaics.dashboard import access, catalog, characteristics
from mosaics.dashboard.widgets import choices
from mosaics.engine import InputError, Panel, Settings
from mosaics.engine.data import months
from mosaics.engine.settings import BACKTEST

_FIELDS = Settings.model_fields
_MOST_SUGGESTED = 100
_SELECTS = ("first_split", "signal", "net_of", "cost_column")  # which hold None when empty
REGIMES = {
    "none": "None",
    "macro": "Macro states",
    "calendar": "Calendar breaks",
    "mixed": "Mixed into one tree",
    "recessions": "Recessions",
    "periods": "My own periods",
}
# The controls that apply only under some kinds of regime.
ONLY_WITH = {
    "n_regimes": ["macro", "calendar"],
    "min_regime_months": ["macro", "calendar"],
    "first_split": ["macro"],
    "break_rule": ["calendar"],
    "periods": ["periods"],
}
# The paper prints OLS fits. Regimes and breaks use every month.
PRESETS: dict[str, dict[str, Any]] = {
    "Cross-section": {"regimes": "none", "depth": 6},
    "Macro": {"regimes": "macro", "depth": 5, "n_regimes": 3},
    "Breaks": {"regimes": "calendar", "depth": 5, "n_regimes": 8, "break_rule": "gap"},
}
_PRESET_RESETS = (
    "cuts",
    "max_leaves",
    "criterion",
    "weights",
    "demean",
    "min_regime_months",
    "first_split",
    "train_start",
    "steer",
    "signal",
    "net_of",
    *BACKTEST,
)


def settings_from(values: dict[str, Any], panel: Panel) -> Settings:
    """The pickers choose both predictors and split variables, unless `split_on` has its own."""
    given = {
        name: value
        for name, value in values.items()
        if name in _FIELDS and value not in (None, "", [])
        if values["regimes"] in ONLY_WITH.get(name, REGIMES)
    }
    chosen = values["characteristics"], values["states"]
    if not chosen[0]:
        raise InputError("No characteristics are chosen; pick at least one.")
    everything = {*panel.characteristics, *panel.states}
    split_on = [
        name
        for kind, picked in zip((panel.characteristics, panel.states), chosen, strict=True)
        for name in [name for name in values["split_on"] if name in kind] or picked
    ]
    for name, names in (("predictors", chosen[0] + chosen[1]), ("split_on", split_on)):
        given[name] = None if set(names) == everything else names
    given["rivals"] = values["rivals"]  # none is a choice too
    if given["model"] == "ols":
        given.pop("penalty", None)
    return Settings(**given)


def _as_shown(name: str, value: Any) -> Any:
    """A setting's value, as its control holds it."""
    if isinstance(value, tuple):
        return list(map(str, value))
    if isinstance(value, bool) or (name in ("penalty", "largest") and value):
        return str(value).lower()
    return "" if value is None and name not in _SELECTS else value


def default_of(name: str) -> Any:
    return _as_shown(name, _FIELDS[name].default)


def _options(names: Sequence[str], macro: bool = False) -> list[dict[str, str]]:
    meanings = ((name, characteristics.meaning(name, macro)) for name in names)
    return [
        {"value": name, "label": f"{name} · {text}" if text else name} for name, text in meanings
    ]


def _by_family(panel: Panel) -> list[dict[str, Any]]:
    groups = {
        family: [name for name in panel.characteristics if characteristics.family(name) == family]
        for family in (*characteristics.FAMILIES, "Other")
    }
    return [
        {"group": family, "items": _options(names)} for family, names in groups.items() if names
    ]


def _conditions(panel: Panel) -> list[str]:
    """Filters to suggest."""
    return [
        f"{name} = {value}"
        for name, column in panel.categories.items()
        for value in column.categories[: _MOST_SUGGESTED * access.sees_rows()]
    ]


def properties_for(panel: Panel) -> dict[str, dict[str, Any]]:
    """The properties of the controls that depend on the data set."""
    states, families = _options(list(panel.states), macro=True), _by_family(panel)
    most = int(np.clip(panel.returns_by_month[panel.returns_by_month > 0].mean() // 2, 2, 200))
    regimes = choices(REGIMES, {} if states else dict.fromkeys(["macro", "mixed"], "no macro data"))
    weights = [
        {"value": "volatility", "label": "Past volatility"},
        {"value": "equal", "label": "Equal"},
    ]
    others = [name for name in panel.columns if name not in ("volatility", "equal")]
    earned = panel.months[panel.returns_by_month > 0]
    both = families + [{"group": "Macro states", "items": states}] * bool(states)
    return {
        "characteristics": {"data": families, "value": panel.characteristics},
        "states": {"data": states, "value": list(panel.states), "disabled": not states},
        "split_on": {"data": both, "value": []},
        "regimes": {"data": regimes},
        "first_split": {"data": states, "value": None},
        "signal": {"data": list(panel.columns), "value": None},
        "cost_column": {"data": list(panel.columns), "value": None},
        "net_of": {
            "data": [
                *panel.categories,
                *(n for n in panel.columns if n not in panel.characteristics),
            ],
            "value": None,
        },
        "steer": {"value": []},
        "criterion": {"value": default_of("criterion")},
        "weights": {
            "data": [*weights, {"group": "Variance in a column", "items": others}],
            "value": default_of("weights"),
        },
        "min_leaf": {"value": catalog.leaf_size(panel), "max": most},
        "window": {"min": earned[0], "max": earned[-1]},
        "train_start": {"value": ""},
        "train_end": {"value": ""},
        "first_month": {"value": "", "placeholder": months.label(panel.months[0])},
        "last_month": {"value": "", "placeholder": months.label(panel.months[-1])},
        "where": {"value": [], "data": _conditions(panel)},
        "largest": {
            "value": "",
            "disabled": panel.cap is None,
            "placeholder": "Needs market caps" if panel.cap is None else "500, or 30%",
        },
    }


def controls_of(settings: Settings, panel: Panel) -> dict[str, Any]:
    """What each control holds for these settings: the reverse of `settings_from`."""
    values = {name: _as_shown(name, value) for name, value in settings if name != "predictors"}
    split_on: list[str] = []
    for name, kind in (("characteristics", panel.characteristics), ("states", tuple(panel.states))):
        values[name] = [n for n in kind if n in (settings.predictors or kind)]
        own = [n for n in kind if n in (settings.split_on or kind)] or kind
        split_on += own if list(own) != values[name] else []
    return values | {"split_on": split_on}


def preset(panel: Panel, name: str) -> dict[str, Any]:
    own, last = PRESETS[name], months.label(panel.months[panel.returns_by_month > 0][-1])
    paper = {"model": "ols", "min_leaf": catalog.leaf_size(panel)}
    return own | paper | {"train_end": None if own["regimes"] == "none" else last}


def preset_values(panel: Panel, name: str) -> dict[str, Any]:
    """What the controls that a preset bears on should hold."""
    values = {reset: default_of(reset) for reset in _PRESET_RESETS}
    return values | {key: _as_shown(key, value) for key, value in preset(panel, name).items()}
