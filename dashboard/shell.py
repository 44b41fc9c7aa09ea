"""The frame around every page: header, sidebar, status, opening sentence and view controls."""

from typing import Any

import dash_mantine_components as dmc
from dash import ALL, ClientsideFunction, Input, Output, State, dcc, html

from mosaics.dashboard import access, share, sidebar, words
from mosaics.dashboard.config import Config
from mosaics.dashboard.figures.style import FONT
from mosaics.dashboard.pages import (
    data,
    evidence,
    forecasts,
    inspector,
    mosaic,
    portfolios,
    regimes,
    signal,
)
from mosaics.dashboard.result import node_id
from mosaics.dashboard.run import Run
from mosaics.dashboard.views import Views

PAGES = {
    "mosaic": ("/", "Mosaic", mosaic),
    "regimes": ("/regimes", "Regimes", regimes),
    "signal": ("/signal", "Signal", signal),
    "evidence": ("/evidence", "Evidence", evidence),
    "portfolios": ("/portfolios", "Portfolios", portfolios),
    "forecasts": ("/forecasts", "Forecasts", forecasts),
    "data": ("/data", "Data", data),
}
_STORES = (
    "opening",
    "opened",
    "noticed",
    "preset",
    "request",
    "tick",
    "status",
    "run",
    "layer",
    "later",
    "said",
    "draft",
    "import-job",
    "marks",
    "facts",
    "folded",
    "wanted",
)


def _named(label: str) -> dict[str, Any]:
    return {"aria-label": label}


def _header(config: Config) -> Any:
    links = [
        dcc.Link(title, href=config.prefix + path[1:], className=f"page-link to-{name}")
        for name, (path, title, _) in PAGES.items()
    ]
    views = [
        dmc.Select(
            id="regime",
            value="0",
            data=[],
            display="none",
            size="xs",
            w=150,
            allowDeselect=False,
            comboboxProps={"width": 320},
            **_named("Regime in view"),
        ),
        dmc.Select(
            id="selected",
            data=[],
            size="xs",
            w=150,
            placeholder="Inspect…",
            searchable=True,
            clearable=True,
            comboboxProps={"width": 480, "position": "bottom-end"},
            **_named("Node to inspect"),
        ),
        dmc.SegmentedControl(
            id="value",
            value="in",
            size="xs",
            **_named("The values that colours show"),
            data=[
                {"value": "in", "label": "In sample"},
                {"value": "out", "label": "Out of sample"},
            ],
        ),
    ]
    theme = dmc.ColorSchemeToggle(
        id="theme",
        lightIcon="☀",
        darkIcon="☾",
        color="gray",
        **_named("Switch between light and dark"),
    )
    tools = [html.Div(views, className="tools of-tree"), share.menu(), _account(config), theme]
    brand = html.Div([html.Span(className="logo"), html.H1("Mosaics")], className="brand")
    return html.Header([brand, html.Nav(links), html.Div(tools, className="tools")])


def _account(config: Config) -> Any:
    if not (config.password or config.viewer_password):
        return None
    if access.role() == "public":
        return html.A("Log in", href=f"{config.prefix}login", className="link")
    return html.Button(
        "Log out", id="logout", className="link", title=f"You are a {access.role()}."
    )


def _status() -> Any:
    return html.Div(
        [
            html.Span(id="stage", role="status"),
            html.Progress(id="progress", max=1, **_named("Progress")),
            dmc.Button("Cancel", id="cancel", size="compact-xs", variant="default"),
            dmc.Button("Start", id="start", size="compact-sm"),
            dmc.Button("Resume", id="resume", size="compact-xs", variant="default"),
        ],
        className="status",
    )


def _opening() -> Any:
    truth = dmc.Switch(
        id="truth", label="Show the planted truth", size="xs", color="grape", checked=False
    )
    simulated = html.Div(
        [dmc.Badge("Simulated", color="grape", variant="light"), truth], id="simulated", hidden=True
    )
    return html.Div(
        [
            html.P(id="sentence"),
            html.Div(
                [html.Span(id="about-run", className="about"), simulated], className="run-line"
            ),
            html.P(id="planted", hidden=True),
            html.P(id="notes"),
        ],
        className="opening",
    )


def layout(config: Config) -> Any:
    results = html.Div([_opening(), html.Div(id="page")], className="results")
    main = html.Main(
        [
            _status(),
            html.P(id="notice", role="status", title="Click to dismiss"),
            html.P(id="problem", role="alert"),
            results,
            inspector.layout(),
        ],
        id="main",
        className="running empty",
    )
    return dmc.MantineProvider(
        [
            dcc.Location(id="address", refresh=False),
            dcc.Download(id="download"),
            *(dcc.Store(id=name) for name in _STORES),
            *(dcc.Store(id=name, storage_type="local") for name in ("history", "pinned")),
            _header(config),
            html.Aside(sidebar.layout(), **_named("Settings")),
            main,
        ],
        defaultColorScheme="auto",
        theme={
            "fontFamily": FONT,
            "primaryColor": "blue",
            "primaryShade": 8,
            "defaultRadius": "sm",
        },
    )


def register(views: Views) -> None:
    app, service = views.app, views.service
    for page in (*(page for *_, page in PAGES.values()), inspector):
        page.register(views)

    def in_browser(name: str, *dependencies: Any, at_start: bool = False) -> None:
        function = ClientsideFunction("mosaics", name)
        app.clientside_callback(function, *dependencies, prevent_initial_call=not at_start)

    def of_link(name: str, *dependencies: Any) -> None:
        app.clientside_callback(ClientsideFunction("links", name), *dependencies)

    controls, options = {"control": ALL}, {"option": ALL}
    in_browser("change", Input(controls, "value"), State(controls, "data"))
    in_browser("chooseDataset", Input("dataset", "value"), at_start=True)
    in_browser("notice", Input("noticed", "data"))
    of_link("header", *(Input(name, "value") for name in ("selected", "regime", "value")))
    # A callback with no output does not fire when its inputs appear, so the page is an input too.
    of_link("options", Input(options, "value"), Input("page", "children"), State(options, "data"))
    in_browser("trade", Input(options, "value"), Input("page", "children"))
    in_browser("assign", Input("opened", "data"), Input("preset", "data"))
    in_browser("pick", Input({"pick": ALL, "how": ALL}, "n_clicks"))
    in_browser("cancel", Input("cancel", "n_clicks"))
    in_browser("resume", Input("resume", "n_clicks"), Input("start", "n_clicks"))
    in_browser("slide", Input("window", "value"))
    in_browser("show", Input("status", "data"), Input("address", "pathname"), at_start=True)
    in_browser(
        "adopt",
        Input("facts", "data"),
        State("selected", "value"),
        State("regime", "value"),
        State("value", "value"),
    )
    in_browser(
        "receive",
        Input("run", "data"),
        Input("layer", "data"),
        Input("later", "data"),
        Input("page", "children"),
        at_start=True,
    )
    in_browser("say", Input("said", "data"))
    app.clientside_callback(
        ClientsideFunction("history", "record"),
        Output("history", "data"),
        Input("status", "data"),
        State("history", "data"),
    )
    app.clientside_callback(
        ClientsideFunction("history", "press"), Input({"history": ALL}, "n_clicks")
    )
    in_browser("reveal", Input("truth", "checked"))
    in_browser("clickGraph", Input({"graph": ALL}, "clickData"))
    in_browser("clickGrid", Input({"grid": ALL}, "cellClicked"))
    in_browser("fold", Input("fold", "n_clicks"), State("selected", "value"))
    in_browser("deselect", Input("close", "n_clicks"))
    in_browser("highlight", Input("selected", "value"))
    in_browser("zoom", Input({"graph": ALL}, "relayoutData"))
    in_browser("download", Input({"download": ALL, "format": ALL}, "n_clicks"))

    @app.callback(Output("page", "children"), Input("address", "pathname"))
    def open_page(address: str) -> Any:
        by_path = {path: page.layout for path, _, page in PAGES.values()}
        # The key makes the browser build each page anew, with no view that looks delivered.
        return html.Div(
            by_path.get(f"/{app.strip_relative_path(address)}", mosaic.layout)(), key=address
        )

    @app.callback(Output("facts", "data"), Input("layer", "data"), prevent_initial_call=True)
    def describe(layer: dict[str, Any]) -> dict[str, Any]:
        result = service.result(Run.from_browser(layer))
        tree, truth = result.tree, result.tree.panel.truth
        nodes, regimes = result.labelled(tree.nodes), tree.regimes
        return {
            "about": words.about_run(result),
            "notes": tree.notes,
            "planted": truth and truth.description,
            "tested": result.tested,
            "window": [month.ordinal for month in tree.training_window],
            "nodes": [{"value": n.id, "label": f"{n.name}: {n.rule}"} for n in nodes.itertuples()],
            "regimes": [
                {"value": str(r.regime), "label": f"Regime {r.regime}: {r.rule}"}
                for r in regimes.itertuples()
            ],
            "regimeOf": {node_id(0, r.node): str(r.regime) for r in regimes.itertuples()},
        }
