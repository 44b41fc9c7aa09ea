"""The Evidence page: is it real, out of sample, against chance and under other settings?"""

from typing import Any

import dash_mantine_components as dmc
import pandas as pd
import plotly.graph_objects as go
from dash import Input, Output, html

from mosaics.dashboard.evidence import Evidence, in_window
from mosaics.dashboard.figures import evidence as figures
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.figures.tree import window_tree_figure
from mosaics.dashboard.glossary import MODEL_NAMES
from mosaics.dashboard.pages import history
from mosaics.dashboard.result import Result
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
    pair,
    stocks_choices,
    switch,
)
from mosaics.engine import InputError

_FORECASTS = {"global": "Global model", "leaves": "Leaves' models"}
_LEAF_COLUMNS = [
    "name",
    "group",
    "rule",
    "n",
    "pooled_ic",
    "pooled_ic_oos",
    "r2",
    "r2_global",
    "r2_cmg",
    "r2_oos",
]


def layout() -> list[Any]:
    window = dmc.Select(
        id=option("window"),
        value="1",
        data=[],
        size="xs",
        w=200,
        allowDeselect=False,
        **{"aria-label": "The window in view"},
    )
    return [
        card(
            "Is there a mosaic?",
            "Out-of-sample R² or IC in High less that in Low, with a 95% block-bootstrap interval. "
            "The leaves' own models add estimation noise, so the first line is the test.",
            graph("spread", 160, "backtest"),
            tools=[download("backtest_spread")],
        ),
        card(
            "Accuracy by group",
            "Three models refitted in the same leaves. In sample is the first window.",
            grid("accuracy", "backtest"),
            tools=[
                switch("measure", {"r2": "R²", "ic": "Rank IC"}),
                switch("stocks", STOCKS),
                download("accuracy"),
            ],
        ),
        card(
            "With and without the best leaves",
            "R² of one model fitted to the pooled best leaves, and of one fitted to the rest.",
            grid("pools", "backtest"),
            tools=[download("local_global")],
        ),
        pair(
            card(
                "Does a leaf's predictability last?",
                "Every leaf of every window. On the dotted line it lasts in full.",
                graph("persistence", 340, "backtest"),
            ),
            card(
                "Against chance",
                "What the same search finds when only a premium is there.",
                graph("chance", 340, "chance"),
                tools=[download("draws")],
            ),
        ),
        card(
            "What the leaves' models gain",
            "Each month's mean squared error under the global model less that under the leaves', "
            "added up. The Diebold-Mariano test asks whether its mean is zero.",
            graph("gains", 340, "backtest"),
            grid("diebold-mariano", "backtest", headerHeight=28),
            tools=[download("losses", latex=False), download("diebold_mariano", "Test")],
        ),
        card(
            "Each window's tree",
            "Here, out of sample means the months that the window forecasts.",
            grid("windows", "backtest"),
            html.Div(graph("window-tree", 400, "backtest"), className="scrolls"),
            grid("window-leaves", "backtest"),
            tools=[window, download("windows", "Windows"), download("window_leaves")],
        ),
        card(
            "Stability",
            "The tree regrown in each window, on bootstrap draws of months, and with other depths, "
            "leaf sizes and winsorising: what it splits on, and which stock-months land in High.",
            graph("stable-splits", 270, "stability"),
            graph("agreement", 230, "stability"),
            tools=[
                download("stability_splits", "Splits"),
                download("stability_runs", "Trees"),
                download("stability_newest", "Newest month"),
            ],
        ),
        *history.layout(),
    ]


def _by_model(
    table: pd.DataFrame, keys: list[str], measure: str, evidence: Evidence, *beside: str
) -> dict[str, Any]:
    """A row for each key, with each model's `measure` in and out of sample."""
    if table.empty:
        return filled(table, keys)
    wide, columns = table[table["model"] == table["model"].iloc[0]].reset_index(drop=True), []
    names = {model: MODEL_NAMES[model] for model in MODEL_NAMES if model in set(table["model"])}
    for suffix, title in (("", "In sample"), ("_oos", "Out of sample"))[: 1 + evidence.tested]:
        children = [column(name + suffix, plain=True) for name in beside]
        for model, heading in names.items():
            wide[model + suffix] = table[table["model"] == model][measure + suffix].to_numpy()
            children.append(column(measure + suffix, heading) | {"field": model + suffix})
        columns.append({"headerName": title, "children": children})
    return filled(wide, [*(column(key) | {"minWidth": 120} for key in keys), *columns], headers=2)


def _accuracy(_: Run, evidence: Evidence, __: View, measure: str, stocks: str) -> dict[str, Any]:
    table = evidence.accuracy
    table = table[table["stocks"] == ("all" if evidence.capless else stocks)]
    table = table.assign(forecaster=table["forecast"].map(_FORECASTS))
    shown = "ic" if measure == "ic" or table["r2"].isna().all() else "r2"
    return _by_model(table, ["forecaster", "group"], shown, evidence, "n")


def _window(evidence: Evidence, chosen: str | None) -> int:
    return int(chosen) if chosen in set(evidence.windows["window"].astype(str)) else 1  # type: ignore[arg-type]


def _windows(_: Run, evidence: Evidence, __: View) -> dict[str, Any]:
    table = evidence.windows
    spans = {
        part: [
            "–" if pd.isna(first) else f"{first} to {last}"
            for first, last in zip(table[f"{part}_start"], table[f"{part}_end"], strict=True)
        ]
        for part in ("train", "test")
    }
    shown = [column(name) | {"minWidth": 150} for name in ("train", "test", "first_split")]
    return filled(table.assign(**spans), ["window", *shown, "leaves"], 8)


def _leaves(_: Run, evidence: Evidence, __: View, chosen: str | None) -> dict[str, Any]:
    table = in_window(evidence.window_leaves, _window(evidence, chosen))
    return filled(table, [*_LEAF_COLUMNS, "avg_ew", "sr_ew", "avg_vw", "sr_vw"], 12)


def _choices(_: Run, evidence: Evidence, __: View) -> tuple[Any, ...]:
    windows = [
        {"value": str(w.window), "label": f"{w.window}: {w.train_start} to {w.train_end}"}
        for w in evidence.windows.itertuples()
    ]
    return windows, stocks_choices(evidence.capless)


def register(views: Views) -> None:
    service, slow, tested = (
        views.service,
        views.service.tasks.slow,
        views.of(views.service.evidence),
    )
    measure, stocks, window = (Input(option(n), "value") for n in ("measure", "stocks", "window"))

    def window_tree(evidence: Evidence, view: View, chosen: str | None) -> go.Figure:
        own = in_window(evidence.window_nodes, _window(evidence, chosen))
        return window_tree_figure(evidence.result, view, own)

    def pools(_: Run, evidence: Evidence, __: View) -> dict[str, Any]:
        return _by_model(evidence.local_global, ["pool"], "r2", evidence, "share")

    def tests(_: Run, evidence: Evidence, __: View) -> dict[str, Any]:
        return filled(evidence.diebold_mariano, ["group", "months", "gain", "t", "p_value"])

    def draws(run: Run, _: object) -> pd.DataFrame:
        chances = slow.chances(run, service.result(run).tree)
        return pd.DataFrame(
            [(layer, best) for layer, found in chances.items() for best in found.draws],
            columns=["layer", run.settings.measure],
        )

    def stability_file(name: str) -> Any:
        def table(run: Run, _: object) -> pd.DataFrame:
            if name not in (found := slow.stability(run)):
                raise InputError("The other trees are still being grown.")
            return found[name]

        return table

    def chance_view(run: Run, result: Result, view: View) -> go.Figure:
        return figures.chance_figure(result, view, slow.chances(run, result.tree))

    tested.figure("spread", figures.spread_figure)
    tested.figure("persistence", figures.persistence_figure)
    tested.figure("gains", figures.gains_figure)
    tested.figure("window-tree", window_tree, extra=[window])
    tested.grid("accuracy", _accuracy, extra=[measure, stocks])
    tested.grid("pools", pools)
    tested.grid("diebold-mariano", tests)
    tested.grid("windows", _windows)
    tested.grid("window-leaves", _leaves, extra=[window])
    tested.bind("accuracy", [Output(option(n), "data") for n in ("window", "stocks")], _choices)
    views.changing_figure("chance", chance_view)
    for name, draw in (
        ("stable-splits", figures.splits_figure),
        ("agreement", figures.agreement_figure),
    ):
        views.changing_figure(
            name, lambda run, result, view, draw=draw: draw(result, view, slow.stability(run))
        )
    own = ("backtest_spread", "accuracy", "local_global", "losses", "diebold_mariano", "windows")
    for name in (*own, "window_leaves"):
        views.downloads[name] = lambda run, _, name=name: getattr(service.evidence(run), name)  # type: ignore[misc]
    for name in ("stability_splits", "stability_runs", "stability_newest"):
        views.downloads[name] = stability_file(name)
    views.downloads["draws"] = draws
    history.register(views.app)
