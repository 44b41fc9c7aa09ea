"""The Mosaic page: which stocks are predictable?"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dash_mantine_components as dmc
import pandas as pd
import plotly.graph_objects as go
from dash import Input, Output, html

from mosaics.dashboard.figures.heatmaps import decile_axes, deciles_figure, transitions_figure
from mosaics.dashboard.figures.mosaic import mosaic_figure
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.figures.tree import tree_figure
from mosaics.dashboard.pages import stock
from mosaics.dashboard.result import Result
from mosaics.dashboard.run import Run
from mosaics.dashboard.views import Views
from mosaics.dashboard.widgets import card, column, download, filled, graph, grid, option, switch
from mosaics.engine.evaluate.baseline import beside_double_sort

_AXES = ("first", "second")
_FIT = [
    "pooled_ic",
    "pooled_ic_oos",
    "r2",
    "r2_oos",
    "chance",
    "r2_mean",
    "r2_global",
    "r2_cmg",
    "ic",
    "ic_oos",
]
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
            "Stocks that meet a rule go up. Each node shows its R² or IC in sample | out of "
            "sample. ▲ High, ▼ Low, † within chance, ✎ by hand. Click a node to inspect or steer "
            "it.",
            html.Div(graph("tree", 560), className="scrolls"),
            tools=[download("nodes")],
        ),
        mosaic_card("mosaic"),
        card(
            "Predictability by decile",
            "The mean value of the leaves that each cell's stocks are in. Below, the tree beside a "
            "plain double sort on the same two.",
            graph("deciles", 370),
            grid("double-sort"),
            tools=[*axes, download("double_sort")],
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
        *stock.layout(),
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
        rule = column("rule") | {"minWidth": 300}
        return filled(table, ["name", "group", rule, *["planted"] * view.truth, "n", *numbers])

    def sorted_table(run: Run, chosen: Sequence[str | None]) -> pd.DataFrame:
        first, second = decile_axes(views.service.result(run), *chosen)
        if first == second:
            return pd.DataFrame(columns=["division"])
        make = partial(beside_double_sort, first=first, second=second)
        return views.service.table(run, f"double sort {first!r} {second!r}", make)

    def double_sort(run: Run, result: Result, _: View, *chosen: str | None) -> dict[str, Any]:
        values = [result.measure, f"{result.measure}_oos", "gap", "lower", "upper"]
        columns: list[Any] = [
            column("division") | {"minWidth": 100},
            "leaves",
            column("rule", "Best leaf"),
            *values,
        ]
        table = sorted_table(run, chosen)
        return filled(table, columns if len(table) else ["division"])

    views.grid("double-sort", double_sort, extra=axes)
    views.downloads["double_sort"] = lambda run, options: sorted_table(
        run, [options.get(f"axis-{axis}") for axis in _AXES]
    )
    stock.register(views)
    views.figure("tree", tree_figure, "later regime selected folded within_chance truth")
    views.figure("mosaic", mosaic_figure, "later regime selected within_chance truth")
    views.figure("deciles", deciles, "later regime truth", extra=axes)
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
