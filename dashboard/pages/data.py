"""The Data page: what did I load, and what was done to it?"""

from collections.abc import Callable
from typing import Any

import dash_mantine_components as dmc
import pandas as pd
from dash import Input, Output, State, ctx, dcc, html, no_update
from dash.exceptions import PreventUpdate

from mosaics.dashboard import access, catalog, characteristics, importing
from mosaics.dashboard.figures.data import assets_figure, missing_figure
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.pages import wizard
from mosaics.dashboard.views import Views
from mosaics.dashboard.widgets import card, choices, column, download, filled, graph, grid, pair
from mosaics.engine import InputError, Panel, save
from mosaics.engine.data import store
from mosaics.engine.data.report import without_returns_above

_PUBLISH = {False: "Make public", True: "Make private"}
_GRIDS = ("counts", "extremes", "columns")
_FILES: dict[str, Callable[[Panel], pd.DataFrame]] = {
    "import_counts": lambda panel: panel.report.counts,
    "assets": lambda panel: panel.report.assets,
    "missing": lambda panel: panel.report.missing.reset_index(),
    "extremes": lambda panel: panel.report.extremes,
}


def _button(label: str, name: str, **props: Any) -> Any:
    return dmc.Button(label, id=name, size="xs", variant="default", **props)


def layout() -> list[Any]:
    owner = access.role() == "owner"
    named: Any = {"aria-label": "New name"}
    bound: Any = {"aria-label": "The highest return to keep"}
    manage = [
        _button("Make public", "public"),
        dmc.TextInput(id="new-name", size="xs", w=170, placeholder="A new name", **named),
        _button("Rename", "rename"),
        _button("Delete", "delete", c="red"),
        dcc.ConfirmDialog(id="really-delete"),
    ]
    trim = [
        dmc.NumberInput(id="highest", value=300, min=1, suffix="%", size="xs", w=90, **bound),
        _button("Save a copy without higher ones", "trim"),
    ]
    return [
        *(wizard.layout() if owner else ()),
        card(
            "This data set",
            "Choose another in the sidebar.",
            html.P(id="manage-problem", className="problem", role="alert"),
            html.Ul(id="import-notes", className="about"),
            grid("counts", "data", headerHeight=0),
            tools=[
                html.Div(manage, className="tools", hidden=not owner),
                download("import_counts"),
            ],
        ),
        card("Assets by month", "", graph("assets", 260, "data"), tools=[download("assets")]),
        pair(
            card(
                "The columns",
                "Those not in a family serve filters and weights.",
                grid("columns", "data", headerHeight=28),
            ),
            card(
                "The most extreme returns",
                "",
                html.Div(trim, className="tools", hidden=not owner),
                grid("extremes", "data", headerHeight=28),
                tools=[download("extremes")],
                hidden=not access.sees_rows(),
            ),
        ),
        card(
            "Missing values",
            "The share of each year's rows. A missing value takes the middle rank.",
            html.Div(graph("missing", 300, "data"), className="scrolls"),
            tools=[download("missing")],
        ),
    ]


def sentence(name: str) -> str:
    try:
        panel = catalog.open_panel(name)
    except InputError as error:
        return str(error)
    earning = panel.report.assets.query("with_return > 0")
    return (
        f"{catalog.labels()[name]} has {len(panel.assets):,} assets, about "
        f"{earning['with_return'].mean():,.0f} a month, with {'excess' if panel.excess else 'raw'} "
        f"returns from {earning['month'].iloc[0]} to {earning['month'].iloc[-1]}, "
        f"{len(panel.characteristics)} characteristics, {panel.macro.shape[1]} macro states and "
        f"{len(panel.factors.columns.drop('rf', errors='ignore'))} factors."
    )


def _columns(panel: Panel) -> pd.DataFrame:
    rows = [
        (n, characteristics.family(n), characteristics.meaning(n)) for n in panel.characteristics
    ]
    rows += [(name, "", "numbers") for name in panel.columns if name not in panel.characteristics]
    shown = 8 * access.sees_rows()
    rows += [(name, "", ", ".join(c.categories[:shown])) for name, c in panel.categories.items()]
    return pd.DataFrame(rows, columns=["column", "family", "meaning"])


@access.owner_only
def _manage(action: str, name: str, new_name: str, highest: Any) -> str:
    """Returns the data set to show next."""
    if action == "really-delete":
        store.delete(name)
        return catalog.DEFAULT
    if action == "rename":
        importing.check_name(new_name, False)
        store.rename(name, new_name)
        return new_name
    importing.check_name(copy := new_name or f"{name}-trimmed", False)
    save(without_returns_above(catalog.open_panel(name), float(highest or 0) / 100), copy)
    return copy


def register(views: Views) -> None:
    app = views.app

    def bind(name: str, outputs: list[Output], make: Callable[[str, View], Any]) -> None:
        theme = Input("theme", "computedColorScheme")

        @app.callback(outputs, Input({"due": name}, "data"), theme, prevent_initial_call=True)
        def update(data: dict[str, Any] | None, scheme: str) -> Any:
            if not data:
                raise PreventUpdate
            return make(data["dataset"], View(dark=scheme == "dark"))

    def figure(name: str, draw: Callable[..., Any]) -> None:
        def make(dataset: str, view: View) -> tuple[Any, ...]:
            drawn = draw(catalog.open_panel(dataset), view).to_dict()
            return drawn, {"height": drawn["layout"]["height"]}

        bind(name, [Output({"graph": name}, prop) for prop in ("figure", "style")], make)

    def tables(dataset: str, _: View) -> list[Any]:
        panel = catalog.open_panel(dataset)
        report, built_in = panel.report, dataset in catalog.BUILT_IN
        extremes = report.extremes[: len(panel) * access.sees_rows()].astype(
            {"asset": str, "month": str}
        )
        grids = (
            filled(report.counts, [column("what") | {"flex": 4}, "rows"], headers=0),
            filled(extremes, ["asset", "month", "ret"], 9),
            filled(
                _columns(panel),
                ["column", column("family") | {"minWidth": 136}, column("meaning") | {"flex": 2}],
                10,
            ),
        )
        notes = [panel.truth.description] if panel.truth else report.notes
        return [
            *(v for g in grids for v in g.values()),
            list(map(html.Li, notes)),
            *[built_in] * 3,
            _PUBLISH[catalog.is_public(dataset)],
        ]

    figure("assets", assets_figure)
    figure("missing", missing_figure)
    outputs = [Output({"grid": g}, p) for g in _GRIDS for p in ("rowData", "columnDefs", "style")]
    buttons = [Output(name, "disabled") for name in ("rename", "delete", "public")]
    buttons.append(Output("public", "children"))
    bind("counts", [*outputs, Output("import-notes", "children"), *buttons], tables)
    for name, table in _FILES.items():
        views.downloads[name] = lambda run, _, table=table: table(run.panel)  # type: ignore[misc]

    @app.callback(
        Output("really-delete", "displayed"),
        Output("really-delete", "message"),
        Input("delete", "n_clicks"),
        State("dataset", "value"),
        prevent_initial_call=True,
    )
    def ask(_: int, name: str) -> tuple[bool, str]:
        return True, f"Delete the data set {name}? Only importing it again brings it back."

    @app.callback(
        Output("dataset", "data", allow_duplicate=True),
        Output("dataset", "value", allow_duplicate=True),
        Output("manage-problem", "children"),
        Input("rename", "n_clicks"),
        Input("really-delete", "submit_n_clicks"),
        Input("trim", "n_clicks"),
        State("dataset", "value"),
        State("new-name", "value"),
        State("highest", "value"),
        prevent_initial_call=True,
    )
    def manage(*values: Any) -> tuple[Any, ...]:
        if not any(values[:3]):
            raise PreventUpdate
        try:
            shown = _manage(str(ctx.triggered_id), values[3], (values[4] or "").strip(), values[5])
        except (InputError, OSError) as error:
            return no_update, no_update, str(error)
        return choices(catalog.labels()), shown, ""

    @app.callback(
        Output("public", "children", allow_duplicate=True),
        Input("public", "n_clicks"),
        State("public", "children"),
        State("dataset", "value"),
        prevent_initial_call=True,
    )
    @access.owner_only
    def publish(_: int, label: str, name: str) -> str:
        store.publish(name, public := label == _PUBLISH[False])
        return _PUBLISH[public]

    wizard.register(app, views.service.jobs)
