"""Pin and compare, and this browser's earlier runs. All of it lives in the browser."""

from typing import Any

import dash_ag_grid as dag
import dash_mantine_components as dmc
from dash import ClientsideFunction, Dash, Input, Output, html

from mosaics.dashboard.widgets import card


def _grid(name: str, *columns: tuple[str, str, int], **options: Any) -> Any:
    definitions = [
        {"field": field, "headerName": title, "flex": flex, "tooltipField": field}
        for field, title, flex in columns
    ]
    table = dag.AgGrid(
        id={"grid": name},
        rowData=[],
        columnDefs=definitions,
        defaultColDef={"sortable": False, "suppressMovable": True, "cellDataType": False},
        dashGridOptions={"rowHeight": 28, "headerHeight": 28, "domLayout": "autoHeight"} | options,
        style={"height": None},
    )
    return html.Div(table, className=f"grid grid-{name}")


def _button(label: str, name: str) -> Any:
    return dmc.Button(label, id={"history": name}, variant="default", size="compact-xs")


def layout() -> list[Any]:
    sides = ("what", "", 2), ("pinned", "Pinned run", 3), ("current", "This run", 3)
    runs = ("when", "When", 2), ("settings", "Settings", 6), ("best", "Best leaf", 5)
    return [
        card(
            "Pin and compare",
            "Pin this run and change a setting. What differs is marked.",
            _grid("compare", *sides, rowClassRules={"differs": "params.data.differs"}),
            tools=[_button("Pin this run", "pin"), _button("Unpin", "unpin")],
        ),
        card(
            "This browser's runs",
            "Newest first. Click one to go back to it.",
            _grid("history", *runs, ("fit", "R² in | out of sample", 3), rowClass="node-run"),
            tools=[_button("Clear", "clear")],
        ),
    ]


def register(app: Dash) -> None:
    app.clientside_callback(
        ClientsideFunction("history", "rows"),
        *(Output({"grid": name}, "rowData") for name in ("compare", "history")),
        Input("history", "data"),
        Input("pinned", "data"),
    )
