"""The pieces that pages are built from: cards, graphs and tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import dash_ag_grid as dag
import dash_mantine_components as dmc
import pandas as pd
from dash import dcc, html

from mosaics.dashboard import access
from mosaics.dashboard.export import ROW_LEVEL
from mosaics.dashboard.figures.style import GRAPH_CONFIG
from mosaics.dashboard.glossary import COLUMNS, FORMATS

STOCKS = {"all": "All stocks", "large caps": "Large caps"}
_ROW, _HEADER = 28, 42
_IF_LONG = {"function": "params.value && params.value.length > 10 ? params.value : null"}


def card(title: str, about: str, *children: Any, tools: Sequence[Any] = (), **props: Any) -> Any:
    heading = html.Div([html.H2(title), html.P(about, className="about")])
    head = html.Div([heading, html.Div(list(tools), className="tools")], className="card-head")
    return html.Section([head, *children], className="card", **props)


def pair(*cards: Any) -> Any:
    return html.Div(list(cards), className="pair")


def option(name: str) -> dict[str, str]:
    """The id of a control that changes how a page shows a run, and not the run."""
    return {"option": name}


def choices(labels: dict[str, str], barred: dict[str, str] | None = None) -> list[dict[str, Any]]:
    """A control's data. A value that `barred` gives a reason for is disabled, and says why."""
    return [
        {"value": value, "label": f"{label} ({why})" if why else label, "disabled": bool(why)}
        for value, label in labels.items()
        for why in [(barred or {}).get(value)]
    ]


def stocks_choices(capless: bool) -> list[dict[str, Any]]:
    return choices(STOCKS, {"large caps": "no market caps" * capless})


def switch(name: str, labels: dict[str, str]) -> Any:
    """An option with a few values, of which the first is the default."""
    return dmc.SegmentedControl(
        id=option(name), value=next(iter(labels)), data=choices(labels), size="xs"
    )


def view(name: str, component: Any, source: str, steady: bool = False) -> Any:
    """The browser hands a view its run when it is on screen, or once things are quiet.

    `source` is "run"; "layer", for a view that can show regimes before their trees are grown; or
    one of the later stages in `watch.py`. A `steady` view ignores changes of option.
    """
    data: Any = {"data-view": name, "data-source": source, "data-steady": steady}
    return html.Div([component, dcc.Store(id={"due": name})], **data)


def graph(name: str, height: int = 360, source: str = "run") -> Any:
    """Clicks on its nodes select them. It is blank until its figure comes."""
    hidden = {"visible": False}
    blank = {
        "xaxis": hidden,
        "yaxis": hidden,
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
    }
    plot = dcc.Graph(
        id={"graph": name},
        figure={"layout": blank},
        config=GRAPH_CONFIG
        | {"modeBarButtonsToRemove": [*GRAPH_CONFIG["modeBarButtonsToRemove"], "toImage"]},
        responsive=True,
        style={"height": height},
        className=f"graph graph-{name}",
    )
    images = [
        html.Button(kind.upper(), title=f"Save as {kind.upper()}", **{"data-image": kind})  # type: ignore[arg-type]
        for kind in ("svg", "png")
    ]
    return view(
        name, html.Div([plot, html.Div(images, className="images")], className="figure"), source
    )


def download(table: str, about: str = "", latex: bool = True) -> Any:
    """Buttons for a table's file. The public gets none for a table of single assets."""
    if table in ROW_LEVEL and not access.sees_rows():
        return None
    formats = {"CSV": f"{about} CSV".strip()} | (
        {"LaTeX": "TeX"} if latex and table not in ROW_LEVEL else {}
    )
    buttons = [
        dmc.Button(
            label,
            id={"download": table, "format": kind},
            variant="default",
            size="compact-xs",
            **{"aria-label": f"Download {table} as {kind}"},
        )
        for kind, label in formats.items()
    ]
    return dmc.ButtonGroup(buttons)


def grid(name: str, source: str = "run", **options: Any) -> Any:
    """Clicks on its rows select the nodes that they name."""
    table = dag.AgGrid(
        id={"grid": name},
        rowData=[],
        columnDefs=[],
        defaultColDef={"wrapHeaderText": True, "suppressMovable": True},
        dashGridOptions={
            "rowHeight": _ROW,
            "headerHeight": _HEADER,
            "tooltipShowDelay": 250,
            "animateRows": False,
            "suppressContentVisibilityAuto": True,  # so that tables off screen print too
            "getRowClass": {"function": "nodeClass(params.data)"},
        }
        | options,
        style={"height": 200},
    )
    return view(name, html.Div(table, className=f"grid grid-{name}"), source)


def column(name: str, heading: str | None = None, plain: bool = False) -> dict[str, Any]:
    known, kind, about = COLUMNS[name.removesuffix("_oos")]
    later = name.endswith("_oos")
    shared = {
        "field": name,
        "headerName": heading or known + " OOS" * (later and not plain),
        "headerTooltip": about + " Out of sample." * later,
        "cellDataType": False,
    }
    if kind == "text":
        width, flex = {"rule": (200, 5), "split": (130, 5)}.get(name, (76, 1))
        return shared | {"minWidth": width, "flex": flex, "tooltipValueGetter": _IF_LONG}
    formatter = f"params.value == null ? '–' : d3.format('{FORMATS[kind]}')(params.value)"
    size = {"minWidth": 84 if name == "n" else 74 if kind == "percent" else 64, "flex": 1}
    return shared | size | {"type": "rightAligned", "valueFormatter": {"function": formatter}}


def rows(table: pd.DataFrame, columns: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Only the fields that the columns show, and each row's `id`."""
    fields = [leaf["field"] for c in columns for leaf in c.get("children", [c])]
    return table[fields + ["id"] * ("id" in table)].to_dict("records")


def filled(
    table: pd.DataFrame,
    columns: Sequence[str | dict[str, Any]],
    most_rows: int = 33,
    headers: int = 1,
) -> dict[str, Any]:
    """A grid's properties. Named columns that have no values are left out."""
    definitions = [
        column(c) if isinstance(c, str) else c
        for c in columns
        if not isinstance(c, str) or (c in table and (table.empty or table[c].notna().any()))
    ]
    height = _ROW * min(max(len(table), 1), most_rows) + headers * _HEADER + 19
    return {
        "rowData": rows(table, definitions),
        "columnDefs": definitions,
        "style": {"height": height},
    }
