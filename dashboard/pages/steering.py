"""The inspector's controls for steering the selected node, and its list of candidates."""

import time
from typing import Any

import dash_mantine_components as dmc
import pandas as pd
from dash import Input, Output, State, ctx, no_update
from dash.exceptions import PreventUpdate

from mosaics.dashboard import access
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.result import Result
from mosaics.dashboard.run import Run
from mosaics.dashboard.views import Views, selected_node
from mosaics.dashboard.widgets import filled
from mosaics.dashboard.words import number
from mosaics.engine.tree.grow import candidates_at
from mosaics.engine.tree.rules import Split
from mosaics.engine.tree.steer import GROW, MAX_DEPTH, STOP, Steer, action_text

_NEXT_BEST, _MOST_OFFERED = 20, 200


def controls() -> list[Any]:
    named: dict[str, Any] = {"aria-label": "Split here on"}
    split = dmc.Select(
        id="split-on",
        data=[],
        size="xs",
        w=170,
        placeholder="Split here on…",
        searchable=True,
        comboboxProps={"width": 280, "position": "top-end"},
        **named,
    )
    buttons = {"stop-here": "Stop here", "let-grow": "Let it grow"}
    return [
        split,
        *(dmc.Button(t, id=i, variant="default", size="compact-xs") for i, t in buttons.items()),
    ]


def steered(result: Result, node: pd.Series, action: str) -> list[str]:
    """The run's steers, with this one in place of any at the node or under it.

    Letting a node grow takes back what was said of it or, if nothing was, splits it all the same.
    """
    regime, number = int(node["regime"]), int(node["node"])
    steers = [Steer.parse(text) for text in result.tree.settings.steer]
    own = {regime} if result.has_regimes else {None, regime}
    kept = [str(s) for s in steers if not any(s.is_under(r, number) for r in own)]
    place = f"R{regime} N{number}" if result.has_regimes else f"N{number}"
    shared = any(s.regime is None and s.node == number for s in steers) and result.has_regimes
    deep = node["depth"] >= result.tree.settings.depth
    if action == GROW and not (shared or deep or (node["leaf"] and pd.isna(node["steer"]))):
        return kept
    return [*kept, f"{place}: {action}"]


def _offers(result: Result, table: pd.DataFrame) -> list[dict[str, Any]]:
    panel = result.tree.panel
    scored = [
        {"value": action_text(split), "label": f"{split} · score {number(score)}"}
        for split, score in zip(table["split"], table["score"], strict=True)
    ]
    groups = {"Candidates": scored[:_MOST_OFFERED]}
    for name, column in panel.categories.items() if access.sees_rows() else ():
        groups[name] = [
            {"value": f"{name} = {v}", "label": f"{name} = {v}"}
            for v in column.categories[:_MOST_OFFERED]
        ]
    states = [Split(name, 0.0) for name in panel.states if name not in set(table["variable"])]
    groups["Macro states"] = [{"value": action_text(s), "label": str(s)} for s in states]
    return [{"group": title, "items": items} for title, items in groups.items() if items]


def register(views: Views) -> None:
    def candidates(run: Run, result: Result, node: pd.Series) -> pd.DataFrame:
        """Best first, after the one in use. A node that was not searched is searched now."""
        table, regime, number = result.tree.candidates, int(node["regime"]), int(node["node"])
        table = table[(table["regime"] == regime) & (table["node"] == number)]
        if table.empty and node["depth"] < MAX_DEPTH:
            name = f"candidates of {node['id']}"
            table = views.service.table(run, name, lambda tree: candidates_at(tree, regime, number))
        table = table[table["status"] != "too small"].dropna(subset="score")
        table = table.assign(other=table["status"] != "chosen").sort_values(
            ["other", "score"], ascending=[True, False]
        )
        return table.assign(
            split=pd.Series(list(map(Split, table["variable"], table["cut"])), table.index, object),
            score=table["score"] * (1 if result.tree.settings.criterion == "sharpe" else 100),
        )

    def grid(run: Run, result: Result, view: View) -> dict[str, Any]:
        table = candidates(run, result, selected_node(result, view.selected)).head(_NEXT_BEST)
        table = table.assign(
            id=[f"split {action_text(split)}" for split in table["split"]],
            split=[f"{r.split}{' ✓' * (not r.other)}" for r in table.itertuples()],
        )
        sides = [f"{result.measure}_{side}" for side in ("left", "right")]
        return filled(table, ["split", "score", *sides]) | {"style": {"height": 215}}

    def offers(run: Run, result: Result, view: View) -> tuple[Any, ...]:
        node = selected_node(result, view.selected)
        deepest, free = node["depth"] >= MAX_DEPTH, not node["leaf"] and node["steer"] != "imposed"
        return (
            _offers(result, candidates(run, result, node)),
            deepest,
            node["leaf"],
            deepest or free,
        )

    views.grid("splits", grid, "selected")
    disabled = [Output(name, "disabled") for name in ("split-on", "stop-here", "let-grow")]
    views.bind("splits", [Output("split-on", "data"), *disabled], offers, "selected")

    @views.app.callback(
        Output("preset", "data", allow_duplicate=True),
        Output("split-on", "value"),
        Input("split-on", "value"),
        Input("stop-here", "n_clicks"),
        Input("let-grow", "n_clicks"),
        State("selected", "value"),
        State("run", "data"),
        prevent_initial_call=True,
    )
    def steer(split: str | None, *values: Any) -> tuple[Any, Any]:
        action = {"stop-here": STOP, "let-grow": GROW}.get(str(ctx.triggered_id), split)
        if not action or not values[-1]:
            raise PreventUpdate
        result = views.service.result(Run.from_browser(values[-1]))
        steers = steered(result, selected_node(result, values[-2]), action)
        return {
            "props": {"steer": {"value": steers}},
            "at": time.time(),
        }, None if split else no_update
