"""The controls that all pages share, and their translation into Settings."""

import time
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import dash_mantine_components as dmc
import numpy as np
from dash import ALL, Dash, Input, Output, State, ctx, dcc, html, no_update

from mosaics.dashboard import access, catalog, characteristics, links
from mosaics.dashboard.forecasts import MODELS
from mosaics.dashboard.widgets import choices
from mosaics.engine import InputError, Panel, Settings
from mosaics.engine.data import months
from mosaics.engine.settings import BACKTEST
from mosaics.engine.tree.saved import PAPER_TREE, from_json
from mosaics.engine.tree.steer import MAX_DEPTH

_FIELDS = Settings.model_fields
_MOST_SUGGESTED = 100
_SELECTS = ("first_split", "signal", "net_of", "cost_column")  # which hold None when empty
_REGIMES = {
    "none": "None",
    "macro": "Macro states",
    "calendar": "Calendar breaks",
    "mixed": "Mixed into one tree",
    "recessions": "Recessions",
    "periods": "My own periods",
}
# The controls that apply only under some kinds of regime.
_ONLY_WITH = {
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


def control(name: str) -> dict[str, str]:
    return {"control": name}


def settings_from(values: dict[str, Any], panel: Panel) -> Settings:
    """The pickers choose both predictors and split variables, unless `split_on` has its own."""
    given = {
        name: value
        for name, value in values.items()
        if name in _FIELDS and value not in (None, "", [])
        if values["regimes"] in _ONLY_WITH.get(name, _REGIMES)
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


def _shown(name: str) -> Any:
    return _as_shown(name, _FIELDS[name].default)


def _label(title: str | None, about: str | None) -> Any:
    return html.Span(title, title=about, className="term")


def _field(kind: Any, name: str, **props: Any) -> Any:
    label = _label(_FIELDS[name].title, _FIELDS[name].description)
    made = kind(id=control(name), label=label, size="xs", **{"value": _shown(name)} | props)
    only: Any = {"data-regimes": " ".join(_ONLY_WITH.get(name, ()))}
    return html.Div(made, **only) if name in _ONLY_WITH else made


def _choice(name: str, options: dict[str, str]) -> Any:
    return _field(dmc.Select, name, data=choices(options), allowDeselect=False)


def _optional(name: str, placeholder: str) -> Any:
    return _field(dmc.Select, name, placeholder=placeholder, searchable=True, clearable=True)


def _slider(name: str, **props: Any) -> Any:
    title = _FIELDS[name].title
    head = [_label(title, _FIELDS[name].description), html.B(id=f"readout-{name}")]
    slider = dmc.Slider(
        id=control(name),
        value=_shown(name),
        min=1,
        size="sm",
        updatemode="drag",
        label=None,
        thumbLabel=title,
        **props,
    )
    return html.Div([html.Div(head, className="field-head"), slider], className=f"slider-{name}")


def _picker(name: str, title: str, about: str) -> Any:
    links = [
        html.Button(word, id={"pick": name, "how": word}, className="link")
        for word in ("all", "none")
    ]
    named: Any = {"aria-label": title}
    picker = dmc.MultiSelect(
        id=control(name),
        value=[],
        size="xs",
        searchable=True,
        clearSearchOnChange=False,
        maxDropdownHeight=380,
        comboboxProps={"width": 320, "position": "bottom-start"},
        className="picker",
        **named,
    )
    return html.Div(
        [html.Div([_label(title, about), html.Span(links)], className="field-head"), picker]
    )


def _folded(title: str, controls: list[Any]) -> Any:
    return html.Details([html.Summary(title), dmc.Stack(controls, gap="xs", mt="xs")])


def layout() -> Any:
    typed: dict[str, Any] = {"debounce": 500}
    whole = typed | {"allowDecimal": False, "allowNegative": False}
    presets = [
        dmc.Button(name, id={"preset": name}, variant="light", size="compact-xs", flex="1 1 auto")
        for name in PRESETS
    ]
    window = [
        html.Div(
            _label("Training window", "Later months are out of sample."), className="field-head"
        ),
        dmc.RangeSlider(
            id="window",
            size="sm",
            minRange=0,
            label={"function": "monthLabel"},
            thumbFromLabel=_FIELDS["train_start"].title,
            thumbToLabel=_FIELDS["train_end"].title,
        ),
        dmc.Group(
            [
                dmc.TextInput(
                    id=control(name),
                    value="",
                    size="xs",
                    debounce=True,
                    **{"aria-label": _FIELDS[name].title},
                )
                for name in ("train_start", "train_end")
            ],
            grow=True,
            gap="xs",
            mt=8,
        ),
    ]
    more = [
        _choice("model", {"ridge": "Ridge", "ols": "OLS", "lasso": "Lasso"}),
        _field(dmc.TextInput, "penalty", debounce=True),
        _choice("criterion", {"r2": "R² gap", "sharpe": "Sharpe-ratio gap", "ic": "Rank IC gap"}),
        _field(
            dmc.MultiSelect,
            "split_on",
            value=[],
            searchable=True,
            clearable=True,
            placeholder="The predictors",
        ),
        _field(dmc.TagsInput, "cuts"),
        _field(dmc.NumberInput, "max_leaves", placeholder="No limit", min=1, **whole),
        _field(dmc.Select, "weights", searchable=True, allowDeselect=False),
        _field(dmc.NumberInput, "winsorize", min=0, max=0.49, step=0.005, **typed),
        _choice("demean", {"false": "No", "true": "Yes: less each month's mean"}),
        _optional("net_of", "Nothing"),
    ]
    small: dict[str, Any] = {"variant": "light", "size": "compact-xs"}
    steering = [
        _field(
            dmc.TagsInput,
            "steer",
            splitChars=[],
            clearable=True,
            placeholder="N3: ep <= 0.7",
            className="many",
        ),
        dmc.Group(
            [
                dcc.Upload(dmc.Button("Apply a saved tree…", **small), id="saved-tree"),
                dmc.Button("The paper's", id="paper-tree", **small),
            ],
            gap=4,
            wrap="nowrap",
        ),
    ]
    universe = [
        dmc.Group(
            [
                _field(dmc.TextInput, name, debounce=True, placeholder="2000-01")
                for name in ("first_month", "last_month")
            ],
            grow=True,
            gap="xs",
        ),
        _field(dmc.NumberInput, "min_age", min=0, **whole),
        _field(dmc.TagsInput, "where", splitChars=[], placeholder="price >= 5"),
        _field(dmc.TextInput, "largest", debounce=True, placeholder="500, or 30%"),
    ]
    rivals = {name: MODELS[name] for name in ("ols", "nn3", "group_lasso")}
    study = [
        _choice(
            "scheme",
            {
                "months": "The months before",
                "years": "The calendar years before",
                "fixed": "The training window",
            },
        ),
        _field(dmc.NumberInput, "lookback", min=1, **whole),
        _field(
            dmc.MultiSelect,
            "rivals",
            data=choices(rivals | {"influential": MODELS["bart_influential"]}),
        ),
        _field(dmc.NumberInput, "n_trees", min=1, **whole),
        _field(dmc.NumberInput, "sweeps", min=10, step=100, **whole),
    ]
    backtest = [
        *(
            _field(dmc.NumberInput, name, placeholder="Default", min=0, **typed)
            for name in ("train_years", "refit_years")
        ),
        _choice("expanding", {"false": "Rolling", "true": "Expanding"}),
        _optional("cost_column", "None"),
    ]
    return dmc.Stack(
        [
            dmc.Select(
                id="dataset",
                label=_label("Data set", "Add your own on the Data page."),
                data=choices(catalog.labels()),
                value=catalog.DEFAULT,
                allowDeselect=False,
                size="xs",
                comboboxProps={"width": 300, "position": "bottom-start"},
            ),
            _picker(
                "characteristics", "Characteristics", "They predict returns and define splits."
            ),
            _picker("states", "Macro states", "They predict returns and define macro regimes."),
            _optional("signal", "None: fit a model"),
            _choice("regimes", _REGIMES),
            _field(dmc.NumberInput, "n_regimes", min=2, max=16, **whole),
            _field(
                dmc.NumberInput,
                "min_regime_months",
                placeholder="Default",
                min=2,
                suffix=" months",
                **whole,
            ),
            _field(dmc.Select, "first_split", placeholder="Let the search choose", clearable=True),
            _choice("break_rule", {"fit": "Fall in squared error", "gap": "Gap, as in the paper"}),
            _field(dmc.TagsInput, "periods", placeholder="2008-01:2009-06"),
            _slider("depth", max=MAX_DEPTH),
            _slider("min_leaf", max=200),
            html.Div(window),
            html.Div(
                [
                    html.Div(
                        _label("The paper's analyses", "Its model, depths and windows."),
                        className="field-head",
                    ),
                    dmc.Group(presets, gap=4, wrap="nowrap"),
                ]
            ),
            _folded("Steering", steering),
            _folded("Universe", universe),
            _folded("Backtest", backtest),
            _folded("BART study", study),
            _folded("More settings", more),
        ],
        gap=14,
    )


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


def _fresh(panel: Panel) -> dict[str, dict[str, Any]]:
    """The properties of the controls that depend on the data set."""
    states, families = _options(list(panel.states), macro=True), _by_family(panel)
    most = int(np.clip(panel.returns_by_month[panel.returns_by_month > 0].mean() // 2, 2, 200))
    regimes = choices(
        _REGIMES, {} if states else dict.fromkeys(["macro", "mixed"], "no macro data")
    )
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
        "criterion": {"value": _shown("criterion")},
        "weights": {
            "data": [*weights, {"group": "Variance in a column", "items": others}],
            "value": _shown("weights"),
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


def _opened(query: str) -> dict[str, Any]:
    run, warning = links.from_query(query)
    props = _fresh(run.panel)
    for name, value in controls_of(run.settings, run.panel).items():
        props[name] = props.get(name, {}) | {"value": value}
    props["min_leaf"]["max"] = max(props["min_leaf"]["max"], run.settings.min_leaf)
    return {
        "dataset": run.dataset,
        "props": props,
        "simulated": bool(run.panel.truth),
        "notice": warning,
    }


def register(app: Dash) -> None:
    @app.callback(Output("opened", "data"), Input("opening", "data"), prevent_initial_call=True)
    def open_dataset(wanted: dict[str, Any]) -> dict[str, Any]:
        """The browser sets these properties all at once, and only then asks for a run."""
        if "query" in wanted:
            try:
                return wanted | _opened(wanted["query"])
            except InputError as error:
                notice = f"This link cannot be opened. {error} These are the default settings."
                return wanted | _opened("") | {"notice": notice}
        with suppress(InputError):  # the run that follows says what is wrong
            panel = catalog.open_panel(wanted["dataset"])
            return wanted | {"props": _fresh(panel), "simulated": bool(panel.truth)}
        return wanted | {"props": {}}

    @app.callback(
        Output("preset", "data", allow_duplicate=True),
        Output("noticed", "data", allow_duplicate=True),
        Output("saved-tree", "contents"),  # cleared, so that the same file can be chosen again
        Input("saved-tree", "contents"),
        Input("paper-tree", "n_clicks"),
        State("dataset", "value"),
        prevent_initial_call=True,
    )
    def apply_tree(upload: str | None, _: int, dataset: str) -> tuple[Any, ...]:
        panel, own = catalog.open_panel(dataset), ctx.triggered_id == "saved-tree"
        try:
            content = (
                b64decode((upload or "").rpartition(",")[2]) if own else PAPER_TREE.read_bytes()
            )
            settings = from_json(content, panel)
            settings = settings if own else settings.changed(min_leaf=catalog.leaf_size(panel))
            links.check(panel, settings)
        except ValueError as error:
            return no_update, {"text": str(error), "at": time.time()}, None
        values = controls_of(settings, panel)
        return (
            {"props": {n: {"value": v} for n, v in values.items()}, "at": time.time()},
            no_update,
            None,
        )

    @app.callback(
        Output("preset", "data"),
        Input({"preset": ALL}, "n_clicks"),
        State("dataset", "value"),
        prevent_initial_call=True,
    )
    def choose_preset(clicks: list[int], dataset: str) -> dict[str, Any]:
        own = preset(catalog.open_panel(dataset), ctx.triggered_id["preset"])
        values = {name: _shown(name) for name in _PRESET_RESETS}
        values |= {name: _as_shown(name, value) for name, value in own.items()}
        return {
            "props": {name: {"value": value} for name, value in values.items()},
            "clicks": clicks,
        }
