"""The Forecasts page: does BART do better, and which characteristics matter?"""

from collections.abc import Callable
from typing import Any

import dash_mantine_components as dmc
import pandas as pd
from dash import ClientsideFunction, Input, Output, State, dcc, html

from mosaics.dashboard.figures import forecasts as figures
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.forecasts import MODELS, Forecasts
from mosaics.dashboard.run import Run
from mosaics.dashboard.views import Views
from mosaics.dashboard.widgets import (
    card,
    choices,
    column,
    download,
    filled,
    graph,
    grid,
    option,
    pair,
    switch,
)
from mosaics.engine import InputError

_FILES = (
    *("scores", "periods", "inside", "calibration", "quintiles", "quintile_returns"),
    *("split_probabilities", "selection_counts", "influential", "dependence", "convergence"),
)
_YEARS = {"4": "4 years", "3": "3 years", "2": "2 years", "1": "1 year"}


def _select(name: str, label: str, **props: Any) -> Any:
    return dmc.Select(id=option(name), data=[], size="xs", w=170, **{"aria-label": label} | props)


def layout() -> list[Any]:
    small: dict[str, Any] = {"size": "compact-xs", "variant": "light"}
    uses = [
        dmc.Button("Refit BART on these alone", id={"influential": "refit"}, **small),
        dmc.Button("Grow the tree on these", id={"influential": "tree"}, **small),
        dcc.Store(id="influential"),
    ]
    return [
        card(
            "Out-of-sample accuracy",
            "Every model on the same rows. Mosaic and Global model are the tree's backtest.",
            grid("scores", "study", headerHeight=28),
            graph("years", 300, "study"),
            tools=[download("scores")],
        ),
        card(
            "Where each model earns its keep",
            "R² inside the backtest's groups, and inside the regimes and leaves of its first tree. "
            "The best in each row is marked.",
            grid("inside", "study"),
            tools=[download("inside")],
        ),
        card(
            "R² by window",
            "Windows of calendar years. The first and last year may be partial.",
            grid("periods", "study"),
            tools=[switch("years", _YEARS), download("periods")],
        ),
        card(
            "One model up close",
            "Realised against predicted in twenty bins, and what one dollar grows to in equally "
            "weighted quintiles of the forecast, before costs.",
            pair(graph("calibration", 340, "study"), graph("quintile-growth", 340, "study")),
            grid("quintiles", "study"),
            tools=[
                _select("model", "The model in view", value="bart", allowDeselect=False),
                download("calibration", "Bins"),
                download("quintiles"),
                download("quintile_returns", "Monthly", latex=False),
            ],
        ),
        card(
            "What BART splits on",
            "Each month's split probabilities, or how often they beat an equal share in the months "
            "that a forecast averages.",
            html.Div(graph("importance", 360, "study"), className="scrolls"),
            tools=[
                switch("heat", {"probabilities": "Probability", "counts": "Rolling count"}),
                download("split_probabilities", latex=False),
                download("selection_counts", "Counts", latex=False),
            ],
        ),
        pair(
            card(
                "The influential characteristics",
                "Those selected in over two thirds of the training months' fits.",
                grid("influential", "study"),
                html.Div(uses, className="tools below"),
                tools=[download("influential")],
            ),
            card(
                "Partial dependence",
                "The monthly return that goes with a rank, all else as it is.",
                graph("dependence", 340, "study"),
                tools=[
                    _select(
                        "characteristic",
                        "The characteristic in view",
                        searchable=True,
                        placeholder="The most selected",
                    ),
                    download("dependence"),
                ],
            ),
        ),
        card(
            "Have the chains mixed?",
            "Each month's fit. R-hat near 1 says that they have; if it is mostly above 1.1, raise "
            "the sweeps.",
            graph("convergence", 240, "study"),
            tools=[download("convergence")],
        ),
    ]


def _by_model(found: Forecasts, table: pd.DataFrame, keys: list[Any]) -> dict[str, Any]:
    best = {"cellClassRules": {"best": "params.value === params.data.best"}}
    models = [
        column("r2_oos", MODELS[m]) | {"field": m, "minWidth": 84} | best for m in found.models
    ]
    top = column("r2_oos") | {"field": "best", "hide": True}
    return filled(
        table.assign(best=table[found.models].max(axis=1)), [*keys, "n_oos", *models, top], 14
    )


def _scores(found: Forecasts) -> dict[str, Any]:
    table = found.tables["scores"].set_index("model").loc[found.models].reset_index()
    return filled(
        table.assign(model=table["model"].map(MODELS)), ["model", "n_oos", "r2_oos", "ic_oos"]
    )


def _inside(found: Forecasts) -> dict[str, Any]:
    table = found.tables["inside"]
    regime = "R{regime}·" if (table["kind"] == "regime").any() else ""
    forms = {"group": "{group}", "regime": "Regime {regime}", "leaf": regime + "N{node}"}
    names = [forms[row["kind"]].format(**row) for row in table.to_dict("records")]
    keys = [column("name", "Where"), column("rule") | {"minWidth": 200}]
    return _by_model(found, table.assign(name=names), keys)


def _periods(found: Forecasts, years: str) -> dict[str, Any]:
    table = found.tables["periods"]
    table = table[table["years"] == min(int(years), table["years"].max())]
    spans = [
        str(a) if a == b else f"{a} to {b}"
        for a, b in zip(table["first"], table["last"], strict=True)
    ]
    return _by_model(found, table.assign(years=spans), [column("years") | {"minWidth": 110}])


def _model(found: Forecasts, chosen: str) -> str:
    return chosen if chosen in found.models else "bart"


def _quintiles(found: Forecasts, chosen: str) -> dict[str, Any]:
    table = found.tables["quintiles"]
    figures = [
        "months",
        "avg",
        "std",
        "sharpe",
        "max_drawdown",
        "worst_month",
        "turnover",
        "break_even",
    ]
    return filled(table[table["model"] == _model(found, chosen)], ["portfolio", *figures])


def _influential(found: Forecasts) -> dict[str, Any]:
    table = found.tables["influential"]
    marked = table["characteristic"] + table["influential"].map({True: " ✓", False: ""})
    names = column("column") | {"minWidth": 130}
    return filled(
        table.assign(column=marked), [names, "probability", "selected", "selected_oos"], 9
    )


def _choices(_: Run, found: Forecasts, __: View) -> tuple[Any, ...]:
    names = found.influential
    return (
        choices({model: MODELS[model] for model in found.models or ["bart"]}),
        found.tables["influential"]["characteristic"].tolist(),
        names,
        *[not names] * 2,
    )


def register(views: Views) -> None:
    def subject(run: Run) -> Forecasts:
        if (found := views.service.tasks.cached_forecasts(run)) is None:
            raise InputError("The study has not started.")
        return found

    studied = views.of(subject)

    def inputs(names: tuple[str, ...]) -> list[Input]:
        return [Input(option(name), "value") for name in names]

    def table(name: str, fill: Callable[..., Any], *options: str) -> None:
        def make(_: Run, found: Forecasts, __: View, *values: Any) -> Any:
            ready = found.models or name == "influential"
            return fill(found, *values) if ready else filled(pd.DataFrame(), [])

        studied.grid(name, make, extra=inputs(options))

    def chart(name: str, draw: Callable[..., Any], *options: str) -> None:
        studied.changing_figure(name, lambda _, *rest: draw(*rest), inputs(options))

    table("scores", _scores)
    table("inside", _inside)
    table("periods", _periods, "years")
    table("quintiles", _quintiles, "model")
    table("influential", _influential)
    chart("years", figures.years_figure)
    chart("calibration", lambda f, v, m: figures.calibration_figure(f, v, _model(f, m)), "model")
    chart("quintile-growth", lambda f, v, m: figures.quintiles_figure(f, v, _model(f, m)), "model")
    chart("importance", lambda f, v, h: figures.importance_figure(f, v, h == "counts"), "heat")
    chart("dependence", figures.dependence_figure, "characteristic")
    chart("convergence", figures.convergence_figure)
    buttons = [{"influential": use} for use in ("refit", "tree")]
    outputs = [
        *(Output(option(name), "data") for name in ("model", "characteristic")),
        Output("influential", "data"),
        *(Output(button, "disabled") for button in buttons),
    ]
    studied.bind("influential", outputs, _choices)
    views.app.clientside_callback(
        ClientsideFunction("mosaics", "useInfluential"),
        *(Input(button, "n_clicks") for button in buttons),
        State("influential", "data"),
        prevent_initial_call=True,
    )
    for name in _FILES:
        views.downloads[name] = lambda run, _, name=name: subject(run).tables.get(
            name, pd.DataFrame()
        )  # type: ignore[misc]
