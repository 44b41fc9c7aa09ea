"""The Regimes page: when are stocks predictable?"""

from typing import Any

import pandas as pd
import plotly.graph_objects as go
from dash import Input, Output, html

from mosaics.dashboard import words
from mosaics.dashboard.figures.mosaic import mosaic_figure
from mosaics.dashboard.figures.regimes import spells_figure, states_figure, timeline_figure
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.figures.tree import regime_tree_figure
from mosaics.dashboard.glossary import MODEL_NAMES
from mosaics.dashboard.pages.mosaic import mosaic_card, with_chance
from mosaics.dashboard.result import Result, node_id
from mosaics.dashboard.run import Run
from mosaics.dashboard.views import Views
from mosaics.dashboard.widgets import (
    STOCKS,
    card,
    column,
    download,
    filled,
    graph,
    grid,
    option,
    stocks_choices,
    switch,
)
from mosaics.engine.evaluate.leaves import LeafStatistics
from mosaics.engine.evaluate.models import compare_models

_FORECASTS = {"r2_global": "Global model", "r2": "Leaves' models"}


def layout() -> list[Any]:
    stocks = switch("universe", STOCKS)
    return [
        card(
            "The timeline",
            "Each spell stands at its regime's R² or IC. † within chance. Drag to zoom every time "
            "axis; click a regime to narrow the pages to it.",
            html.P(id="newest-regime"),
            graph("timeline", 380, "layer"),
            tools=[download("spells")],
        ),
        card(
            "The macro states",
            "Each series against its own last ten years. Above the line is high.",
            graph("states", 400, "layer"),
            id="states-card",
        ),
        html.Div(mosaic_card("regime-mosaic"), className="needs-trees"),
        card(
            "The regime tree",
            "Months that meet a rule go up. Each node shows its R² or IC in sample | out of "
            "sample.",
            graph("regime-tree", 200, "layer"),
            grid("regimes", "layer"),
            tools=[download("regimes")],
        ),
        card(
            "How long regimes last",
            "Each dot is one unbroken spell.",
            graph("spells", 200, "layer"),
        ),
        html.Div(
            [
                card(
                    "Global and leaf models by regime",
                    "R², in or out of sample, of three models refitted in the same leaves.",
                    grid("models"),
                    tools=[stocks, download("models")],
                ),
                card(
                    "The leaves of each regime",
                    "Monthly portfolio returns over the regime's training months.",
                    grid("regime-leaves"),
                    tools=[download("regime-leaves")],
                ),
            ],
            className="needs-trees",
        ),
    ]


def _timeline(result: Result, view: View, marks: dict[str, Any] | None) -> go.Figure:
    return timeline_figure(result, view, marks["level"] if marks else None)


def _facts(_: Run, result: Result, __: View) -> tuple[Any, ...]:
    panel = result.tree.panel
    newest = words.newest_regime(result) if result.has_regimes else ""
    return newest, not panel.states, stocks_choices(panel.cap is None)


def _regimes(_: Run, result: Result, view: View, marks: dict[str, Any]) -> dict[str, Any]:
    lengths = result.tree.spells.groupby("regime")["months"]
    table = result.tree.regimes.join(
        lengths.agg(spells="size", mean_spell="mean", longest_spell="max"), on="regime"
    )
    table = with_chance(
        table.assign(id=[node_id(0, node) for node in table["node"]]), marks, "regimes"
    )
    months = ["months", *["months_oos"] * result.tested]
    own = result.measure
    fit = [own, f"{own}_oos", "chance", f"{own}_best", f"{own}_worst"]
    rule = column("rule") | {"minWidth": 170}
    return filled(
        table,
        ["regime", rule, *months, *fit, "spells", "mean_spell", "longest_spell"],
    )


def register(views: Views) -> None:
    service, marks, stocks = (
        views.service,
        Input("marks", "data"),
        Input(option("universe"), "value"),
    )

    def models_table(run: Run, _: object = None) -> pd.DataFrame:
        return service.table(run, "models", compare_models)

    def large_caps(run: Run) -> pd.DataFrame:
        return service.table(run, "large caps", lambda tree: LeafStatistics(tree, True).table)

    def leaves_file(run: Run, _: object) -> pd.DataFrame:
        tables = {"all": service.result(run).leaves}
        tables |= {} if run.panel.cap is None else {"large caps": large_caps(run)}
        return pd.concat(table.assign(stocks=name) for name, table in tables.items())

    def models(run: Run, result: Result, view: View, universe: str) -> dict[str, Any]:
        table, suffix = models_table(run), "_oos" * view.later
        table = table[table["stocks"] == ("all" if run.panel.cap is None else universe)]
        table = table[table["regime"] == view.regime] if view.regime else table
        wide = table[table["model"] == table["model"].iloc[0]][["regime", "group", f"n{suffix}"]]
        columns: list[Any] = ["regime", "group", f"n{suffix}"]
        names = {model: MODEL_NAMES[model] for model in MODEL_NAMES if model in set(table["model"])}
        for value, heading in _FORECASTS.items():
            for model in names:
                wide[f"{value}_{model}"] = table[table["model"] == model][value + suffix].to_numpy()
            children = [
                column(value + suffix, name) | {"field": f"{value}_{model}"}
                for model, name in names.items()
            ]
            columns.append(
                {"headerName": heading + ", out of sample" * bool(suffix), "children": children}
            )
        return filled(wide, columns, headers=2)

    def leaves(
        run: Run, result: Result, view: View, marks: dict[str, Any], universe: str
    ) -> dict[str, Any]:
        everything = universe == "all" or run.panel.cap is None
        table = result.labelled(result.leaves if everything else large_caps(run), view.regime)
        table = with_chance(table, marks, "leaves") if everything else table
        returns = ["avg_ew", "std_ew", "avg_vw", "std_vw"]
        return filled(
            table,
            [
                "name",
                "group",
                "rule",
                "n",
                result.measure,
                f"{result.measure}_oos",
                "chance",
                *returns,
            ],
            24,
        )

    views.figure("timeline", _timeline, "later regime within_chance truth", extra=[marks])
    views.figure("states", states_figure, "truth")
    views.figure("regime-tree", regime_tree_figure, "later within_chance")
    views.figure("spells", spells_figure, "later regime")
    views.figure("regime-mosaic", mosaic_figure, "later regime selected within_chance truth")
    views.grid("regimes", _regimes, "", extra=[marks])
    views.grid("models", models, "later regime", extra=[stocks])
    views.grid("regime-leaves", leaves, "regime", extra=[marks, stocks])
    outputs = [
        Output("newest-regime", "children"),
        Output("states-card", "hidden"),
        Output(option("universe"), "data"),
    ]
    views.bind("timeline", outputs, _facts)
    views.downloads |= {"models": models_table, "regime-leaves": leaves_file}
