"""The controls that all pages share."""

import time
from base64 import b64decode
from contextlib import suppress
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, Output, State, ctx, dcc, html, no_update

from mosaics.dashboard import catalog, links
from mosaics.dashboard.controls import (
    ONLY_WITH,
    PRESETS,
    REGIMES,
    controls_of,
    default_of,
    preset_values,
    properties_for,
)
from mosaics.dashboard.forecasts import MODELS
from mosaics.dashboard.widgets import choices
from mosaics.engine import InputError, Settings
from mosaics.engine.tree.saved import PAPER_TREE, from_json
from mosaics.engine.tree.steer import MAX_DEPTH

_FIELDS = Settings.model_fields


def control(name: str) -> dict[str, str]:
    return {"control": name}


def _label(title: str | None, about: str | None) -> Any:
    return html.Span(title, title=about, className="term")


def _field(kind: Any, name: str, **props: Any) -> Any:
    label = _label(_FIELDS[name].title, _FIELDS[name].description)
    made = kind(id=control(name), label=label, size="xs", **{"value": default_of(name)} | props)
    only: Any = {"data-regimes": " ".join(ONLY_WITH.get(name, ()))}
    return html.Div(made, **only) if name in ONLY_WITH else made


def _choice(name: str, options: dict[str, str]) -> Any:
    return _field(dmc.Select, name, data=choices(options), allowDeselect=False)


def _optional(name: str, placeholder: str) -> Any:
    return _field(dmc.Select, name, placeholder=placeholder, searchable=True, clearable=True)


def _slider(name: str, **props: Any) -> Any:
    title = _FIELDS[name].title
    head = [_label(title, _FIELDS[name].description), html.B(id=f"readout-{name}")]
    slider = dmc.Slider(
        id=control(name),
        value=default_of(name),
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
        dmc.Button(name, id={"preset": name}, variant="light", size="compact-xs", flex="auto", px=4)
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
            _choice("regimes", REGIMES),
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


def _opened(query: str) -> dict[str, Any]:
    run, warning = links.from_query(query)
    props = properties_for(run.panel)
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
            return wanted | {"props": properties_for(panel), "simulated": bool(panel.truth)}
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
        values = preset_values(catalog.open_panel(dataset), ctx.triggered_id["preset"])
        return {
            "props": {name: {"value": value} for name, value in values.items()},
            "clicks": clicks,
        }
