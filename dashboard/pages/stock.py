"""The Mosaic page's card for one stock."""

from typing import Any

import dash_mantine_components as dmc
import pandas as pd
from dash import Input, Output, html
from flask import abort

from mosaics.dashboard import access
from mosaics.dashboard.figures.node import stock_figure
from mosaics.dashboard.figures.style import View, blank
from mosaics.dashboard.result import Result, node_id
from mosaics.dashboard.run import Run
from mosaics.dashboard.views import Views, graph_outputs, grid_outputs, sized
from mosaics.dashboard.widgets import card, column, download, filled, graph, grid, option, pair
from mosaics.dashboard.words import percent
from mosaics.engine import InputError, Tree, look_up

_ROWS = 6


def layout() -> list[Any]:
    if not access.sees_rows():
        return []
    named: dict[str, Any] = {"aria-label": "Stock"}
    box = dmc.TextInput(id=option("stock"), value="", size="xs", w=160, debounce=True, **named)
    tables = (grid(name, headerHeight=28) for name in ("stock-path", "stock-terms"))
    return [
        card(
            "Look up a stock",
            "Its leaves over time, its way down the tree, and what makes up its newest forecast.",
            html.P(id="stock-said"),
            graph("stock", 200),
            pair(*tables),
            tools=[box, download("stock")],
        )
    ]


def _example(result: Result) -> str:
    """The stock with the highest forecast, until the user names one."""
    return str(result.newest["asset"].iloc[result.newest["forecast"].argmax()])


def _shown(table: pd.DataFrame, columns: list[Any]) -> dict[str, Any]:
    values = [
        "missing" if pd.isna(v) else v if isinstance(v, str) else f"{v:,.4g}"
        for v in table["value"]
    ]
    blanks = table.iloc[:, 0] == "(intercept)"
    table = table.assign(value=pd.Series(values, table.index, "str").mask(blanks, ""))
    return filled(table, columns, _ROWS)


def register(views: Views) -> None:
    def found(run: Run, asset: str) -> tuple[pd.DataFrame, ...]:
        def tables(tree: Tree) -> tuple[pd.DataFrame, ...]:
            stock = look_up(tree, asset)
            return stock.history, stock.path, stock.forecast

        if not access.sees_rows():
            abort(403, "Row-level data are not public.")
        return views.service.made(run, lambda: tables(views.service.tasks.tree(run)))

    def show(run: Run, result: Result, view: View, typed: str | None) -> list[Any]:
        asset, nothing = (typed or "").strip() or _example(result), filled(pd.DataFrame(), [])
        try:
            history, path, terms = found(run, asset)
        except InputError as error:
            return [
                str(error),
                "",
                *sized(blank(result, view, "", 60)),
                *nothing.values(),
                *nothing.values(),
            ]
        last = history.iloc[-1]
        leaf = f"{result.name(last['regime'], last['node'])} ({last['group']})"
        forecast = (
            f"{last['forecast']:,.4g}" if run.settings.signal else percent(last["forecast"], 2)
        )
        path = path.assign(id=[node_id(last["regime"], node) for node in path["node"]])
        return [
            f"In {last['month']}, {last['asset']} is in leaf {leaf}, with a forecast of "
            f"{forecast}.",
            asset,
            *sized(stock_figure(result, view, history)),
            *_shown(path, [column("condition") | {"flex": 2}, "value", "rank"]).values(),
            *_shown(
                terms, ["term", "value", "rank", *["contribution"] * (not run.settings.signal)]
            ).values(),
        ]

    outputs = [Output("stock-said", "children"), Output(option("stock"), "placeholder")]
    outputs += graph_outputs("stock") + grid_outputs("stock-path") + grid_outputs("stock-terms")
    views.bind("stock", outputs, show, "dark later", [Input(option("stock"), "value")])
    views.downloads["stock"] = lambda run, options: found(
        run, (options["stock"] or "").strip() or _example(views.service.result(run))
    )[0]
