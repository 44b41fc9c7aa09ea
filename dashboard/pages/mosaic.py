"""The Mosaic page: which stocks are predictable?"""

from typing import Any

import dash_mantine_components as dmc
import pandas as pd
import plotly.graph_objects as go
from dash import Input, Output, html

from mosaics.dashboard.figures.heatmaps import decile_axes, deciles_figure, transitions_figure
from mosaics.dashboard.figures.mosaic import mosaic_figure
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.figures.tree import tree_figure
from mosaics.dashboard.result import Result
from mosaics.dashboard.run import Run
from mosaics.dashboard.views import Views
from mosaics.dashboard.widgets import card, download, filled, graph, grid, option, switch

_AXES = ("first", "second")
_FIT = ["r2", "r2_oos", "chance", "r2_mean", "r2_global", "r2_cmg", "ic", "ic_oos"]
_PORTFOLIOS = ["avg_ew", "sr_ew", "avg_vw", "sr_vw"]


def mosaic_card(name: str) -> Any:
    about = "Each month's stocks, stacked from the least predictable leaf up to the most."
    return card("The mosaic by month", about, graph(name), tools=[download("monthly")])


def layout() -> list[Any]:
    axes = [
        dmc.Select(
            id=option(f"axis-{axis}"),
            data=[],
            size="xs",
            w=160,
            searchable=True,
            clearable=True,
            **{"aria-label": f"The {axis} characteristic"},
        )
        for axis in _AXES
    ]
    panel = switch("leaf-panel", {"Fit": "Fit", "Portfolios": "Portfolios"})
    return [
        card(
            "The tree",
            "Stocks that meet a rule go up. Each node shows its R² in sample | out of sample. "
            "▲ High, ▼ Low, † within chance. Click a node to inspect it.",
            html.Div(graph("tree", 560), className="scrolls"),
            tools=[download("nodes")],
        ),
        mosaic_card("mosaic"),
        card(
            "Predictability by decile",
            "The mean R² of the leaves that each cell's stocks are in.",
            graph("deciles", 370),
            tools=axes,
        ),
        card(
            "The leaves",
            "Best first. OOS is out of sample; hover over a heading for its meaning.",
            grid("leaves"),
            tools=[panel, download("leaves")],
        ),
        card(
            "Do stocks stay in their leaves?",
            "Where each leaf's stocks are a month later, on average. The best leaf is first.",
            graph("transitions"),
            tools=[download("transitions")],
        ),
    ]


def with_chance(table: pd.DataFrame, marks: dict[str, Any] | None, layer: str) -> pd.DataFrame:
    """The table with a `chance` column, once the layer's chance level is known."""
    if not marks or layer not in marks["settled"]:
        return table
    return table.assign(
        chance=["within" if i in marks["within"] else "beyond" for i in table["id"]]
    )


def register(views: Views) -> None:
    axes = [Input(option(f"axis-{axis}"), "value") for axis in _AXES]

    def deciles(result: Result, view: View, *chosen: str | None) -> go.Figure:
        return deciles_figure(result, view, *decile_axes(result, *chosen))

    def axis_options(_: Run, result: Result, __: View, *chosen: str | None) -> list[Any]:
        return [*decile_axes(result, *chosen), *[result.tree.panel.characteristics] * 2]

    def leaves(
        _: Run, result: Result, view: View, marks: dict[str, Any], panel: str
    ) -> dict[str, Any]:
        table = with_chance(result.labelled(result.leaves, view.regime), marks, "leaves")
        numbers = (
            _FIT
            if panel == "Fit"
            else [*_PORTFOLIOS, *(f"{c}_oos" for c in _PORTFOLIOS), "no_return"]
        )
        return filled(table, ["name", "group", "rule", *["planted"] * view.truth, "n", *numbers])

    views.figure("tree", tree_figure, "value regime selected folded within_chance truth")
    views.figure("mosaic", mosaic_figure, "value regime selected within_chance truth")
    views.figure("deciles", deciles, "value regime truth", extra=axes)
    views.figure("transitions", transitions_figure, "regime selected")
    views.grid(
        "leaves",
        leaves,
        "regime truth",
        extra=[Input("marks", "data"), Input(option("leaf-panel"), "value")],
    )
    outputs = [
        Output(option(f"axis-{axis}"), prop) for prop in ("placeholder", "data") for axis in _AXES
    ]
    views.bind("deciles", outputs, axis_options, extra=axes)
