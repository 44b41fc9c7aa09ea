"""Binds figures and tables to the run in view, so that a page only says what goes where."""

import copy
import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from cachelib.serializers import JSONSerializer
from dash import ALL, Dash, Input, Output, State, ctx, dcc, no_update
from dash.exceptions import PreventUpdate
from flask import abort
from flask_caching import Cache

from mosaics.dashboard import access, export
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.result import Result
from mosaics.dashboard.run import Run
from mosaics.dashboard.service import Service
from mosaics.engine import InputError

# Each field of View: the control that holds it, and how to read that.
_VIEW: dict[str, tuple[Input, Callable[[Any], Any]]] = {
    "dark": (Input("theme", "computedColorScheme"), lambda scheme: scheme == "dark"),
    "later": (Input("value", "value"), lambda value: value == "out"),
    "regime": (Input("regime", "value"), int),
    "selected": (Input("selected", "value"), lambda node: node),
    "folded": (Input("folded", "data"), lambda nodes: tuple(nodes or ())),
    "within_chance": (
        Input("marks", "data"),
        lambda marks: tuple(marks["within"]) if marks else (),
    ),
    "truth": (Input("truth", "checked"), bool),
}
_GRID_PROPERTIES = ("rowData", "columnDefs", "style")
Extra = Sequence[Input | State]
Table = Callable[[Run, dict[str, Any]], pd.DataFrame]  # given the page's options, and `selected`


class Views:
    """`uses` names the fields of View that something depends on; `extra` are more inputs."""

    def __init__(self, app: Dash, service: Service) -> None:
        self.app, self.service = app, service
        self._subject: Callable[[Run], Any] = service.result
        self.downloads: dict[str, Table] = {}
        config = {"CACHE_TYPE": "SimpleCache", "CACHE_THRESHOLD": 300, "CACHE_DEFAULT_TIMEOUT": 0}
        self._figures = Cache(app.server, config=config | {"CACHE_SERIALIZER": JSONSerializer})

        @app.callback(
            Output("download", "data"),
            Output("noticed", "data"),
            Input("wanted", "data"),
            State("selected", "value"),
            State({"option": ALL}, "value"),
            prevent_initial_call=True,
        )
        def download(wanted: dict[str, Any], selected: str | None, _: list[Any]) -> Any:
            run, name = Run.from_browser(wanted["run"]), wanted["table"]
            if name in export.ROW_LEVEL and not access.sees_rows():
                abort(403, "Row-level data are not public.")
            options = {state["id"]["option"]: state.get("value") for state in ctx.states_list[1]}
            make = self.downloads.get(name, lambda run, _: service.result(run).tables()[name])
            try:
                table = make(run, options | {"selected": selected})
                latex = wanted["format"] == "LaTeX"
                text = export.to_latex(table) if latex else export.to_csv(table)
            except InputError as error:
                return no_update, {"text": str(error), "at": wanted["at"]}
            return dcc.send_string(
                text, export.file_name(run, f"{name}.{'tex' if latex else 'csv'}")
            ), no_update

    def of(self, subject: Callable[[Run], Any]) -> "Views":
        """Views that are given `subject(run)` in place of the run's result."""
        other = copy.copy(self)
        other._subject = subject
        return other

    def bind(
        self,
        name: str,
        outputs: Sequence[Output],
        make: Callable[..., Any],
        uses: str = "",
        extra: Extra = (),
    ) -> None:
        """Call `make(run, result, view, *extra)` when one changes, with the run of view `name`."""
        fields = uses.split()
        inputs = Input({"due": name}, "data"), *(_VIEW[field][0] for field in fields), *extra

        @self.app.callback(list(outputs), *inputs, prevent_initial_call=True)
        def update(data: dict[str, Any] | None, *values: Any) -> Any:
            if not data:
                raise PreventUpdate
            run = Run.from_browser(data)
            result = self.service.result(run)
            view = {
                field: _VIEW[field][1](value) for field, value in zip(fields, values, strict=False)
            }
            # A control can lag a new result by a moment.
            if view.get("regime", 0) > len(result.tree.regimes):
                view["regime"] = 0
            if not result.tested:
                view["later"] = False
            return make(run, self._subject(run), View(**view), *values[len(fields) :])

    def figure(
        self, name: str, draw: Callable[..., go.Figure], uses: str = "", extra: Extra = ()
    ) -> None:
        """Fill the graph `name` with `draw(result, view, *extra)`."""

        def make(run: Run, result: Any, view: View, *extra: Any) -> tuple[Any, ...]:
            described = repr((run.key, run.settings, name, view, extra))
            key = hashlib.sha256(described.encode()).hexdigest()
            if (figure := self._figures.get(key)) is None:
                self._figures.set(key, figure := _plain(draw(result, view, *extra)))
            return _sized(figure)

        self.bind(name, graph_outputs(name), make, f"dark {uses}", extra)

    def changing_figure(self, name: str, draw: Callable[..., go.Figure], extra: Extra = ()) -> None:
        """As `figure`, with `draw(run, result, view, *extra)`, for what is still filling in."""
        self.bind(name, graph_outputs(name), lambda *a: sized(draw(*a)), "dark", extra)

    def grid(
        self,
        name: str,
        fill: Callable[..., dict[str, Any]],
        uses: str = "",
        extra: Extra = (),
    ) -> None:
        """Fill the grid `name` with `fill(run, result, view, *extra)`."""
        self.bind(name, grid_outputs(name), lambda *a: grid_values(fill(*a)), uses, extra)


def selected_node(result: Result, selected: str | None) -> pd.Series:
    nodes = result.labelled(result.tree.nodes)
    if not (found := nodes["id"] == selected).any():
        raise PreventUpdate
    return nodes[found].iloc[0]


def graph_outputs(name: str) -> list[Output]:
    return [Output({"graph": name}, prop) for prop in ("figure", "style")]


def grid_outputs(name: str) -> list[Output]:
    return [Output({"grid": name}, prop) for prop in _GRID_PROPERTIES]


def grid_values(properties: dict[str, Any]) -> list[Any]:
    """What fills `grid_outputs`."""
    return [properties[prop] for prop in _GRID_PROPERTIES]


def sized(figure: go.Figure) -> tuple[Any, ...]:
    """What fills `graph_outputs`."""
    return _sized(_plain(figure))


def _plain(figure: go.Figure) -> dict[str, Any]:
    return json.loads(figure.to_json(validate=False))


def _sized(figure: dict[str, Any]) -> tuple[Any, ...]:
    return figure, {"height": figure["layout"]["height"]}
