"""The panel that opens, on any page, for the selected node."""

from collections.abc import Callable
from typing import Any

import dash_mantine_components as dmc
import pandas as pd
from dash import Output, html

from mosaics.dashboard import access, words
from mosaics.dashboard.figures.node import coefficients_figure, growth_figure
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.pages import steering
from mosaics.dashboard.result import Result, below
from mosaics.dashboard.run import Run
from mosaics.dashboard.views import Views, selected_node
from mosaics.dashboard.widgets import download, filled, graph, grid

_MOST_MEMBERS = 2000


def _part(title: Any, about: str, body: Any, table: str | None = None) -> Any:
    head = [html.H3(title, title=about, className="term"), download(table) if table else None]
    return html.Div([html.Div(head, className="part-head"), body], className="part")


def layout() -> Any:
    close: dict[str, Any] = {"aria-label": "Close the inspector"}
    head = [
        html.Div(
            [
                html.H2(id="node-title"),
                html.Span(id="node-rule"),
                html.P(id="node-facts", className="about"),
            ]
        ),
        html.Div(
            [
                *steering.controls(),
                dmc.Button("Fold or unfold", id="fold", variant="default", size="compact-xs"),
                dmc.Button("Close", id="close", variant="default", size="compact-xs", **close),
            ],
            className="tools",
        ),
    ]
    model = [
        _part(
            "Coefficients (◆ global)",
            "Monthly return for one standard deviation of each predictor. Drag for more.",
            graph("coefficients", 215),
            "coefficients",
        ),
        _part(
            "Cumulative return",
            "What 1 grows to, rebalanced monthly, before costs. The dashed line ends training.",
            graph("growth", 215),
        ),
    ]
    lists = [
        _part(
            "Best splits",
            "Best first, of those that the leaf size allows. Click one to impose it.",
            grid("splits", headerHeight=28),
            "candidates",
        ),
        _part(
            html.Span(id="members-title"),
            "The node's assets in the newest month.",
            grid("members", headerHeight=28),
            "members",
        ),
    ]
    return html.Section(
        [html.Div(head, className="card-head"), html.Div([*model, *lists], className="parts")],
        id="inspector",
        hidden=True,
    )


def _members(result: Result, node: pd.Series) -> pd.DataFrame:
    own = result.newest[below(result.newest, int(node["regime"]), int(node["node"]))]
    return own.sort_values("forecast", ascending=False, kind="stable")


def _describe(_: Run, result: Result, view: View) -> tuple[str, ...]:
    node = selected_node(result, view.selected)
    chance = " (within chance)" * (node["id"] in view.within_chance)
    facts = [
        f"{node['group']} leaf" if node["leaf"] else f"Split S{node['split']}",
        *[f"{node['steer']} by hand"] * pd.notna(node["steer"]),
        f"{node['n']:,} training rows",
        f"{result.label} {words.percent(node[result.measure], 2)} in sample{chance}",
        *[f"{words.percent(node[f'{result.measure}_oos'], 2)} out of sample"]
        * (int(node["n_oos"]) > 0),
        *[f"{words.percent(node['r2_mean'], 2)} from the intercept alone"]
        * pd.notna(node["r2_mean"]),
        *([] if pd.isna(node["penalty"]) else [f"penalty {node['penalty']:.3g}"]),
    ]
    count, newest = len(_members(result, node)), result.tree.timeline.iloc[-1]
    members = f"{count:,} members in {newest['month']}"
    members += f" (the top {_MOST_MEMBERS:,})" * (count > _MOST_MEMBERS)
    members += " (not public)" * (not access.sees_rows())
    if newest["regime"] != node["regime"]:
        members = f"No members: {newest['month']} is in regime {newest['regime']}"
    rule = words.rule_in_words(result, node["regime"], node["node"])
    return node["name"], rule, " · ".join(facts), members


def _members_grid(_: Run, result: Result, view: View) -> dict[str, Any]:
    members = _members(result, selected_node(result, view.selected))
    table = result.labelled(members.head(_MOST_MEMBERS * access.sees_rows()))
    table = table.drop(columns="id").astype({"asset": str})
    forecasts = ["signal"] if result.tree.settings.signal else ["forecast", "forecast_global"]
    shown = filled(table.assign(signal=table["forecast"]), ["asset", "name", *forecasts, "ret"])
    return shown | {"style": {"height": 215}}


def register(views: Views) -> None:
    def of_node(draw: Callable[..., Any]) -> Callable[[Result, View], Any]:
        def drawn(result: Result, view: View) -> Any:
            node = selected_node(result, view.selected)
            return draw(result, view, int(node["regime"]), int(node["node"]))

        return drawn

    def members_file(run: Run, options: dict[str, Any]) -> pd.DataFrame:
        result = views.service.result(run)
        return _members(result, selected_node(result, options["selected"]))

    texts = ("node-title", "node-rule", "node-facts", "members-title")
    views.bind(
        "splits", [Output(name, "children") for name in texts], _describe, "selected within_chance"
    )
    views.figure("coefficients", of_node(coefficients_figure), "selected")
    views.figure("growth", of_node(growth_figure), "selected")
    steering.register(views)
    views.grid("members", _members_grid, "selected")
    views.downloads["members"] = members_file
