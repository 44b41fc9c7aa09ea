"""The tree (the paper's Figures 3 and 6), drawn left to right so that 32 leaves stay readable."""

from functools import partial
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from mosaics.dashboard.figures.style import PLANTED, SELECTED, Scale, View, figure, text
from mosaics.dashboard.result import Result, node_id
from mosaics.dashboard.words import in_and_out, percent
from mosaics.engine.tree.rules import Split

_ROW_PIXELS, _BOX = 27, 0.84  # a box's share of its column
_GROUP_MARKS = {"High": " ▲", "Low": " ▼"}
FOLD = "fold "  # marks the clicks that fold a node


def tree_figure(result: Result, view: View = View()) -> go.Figure:  # noqa: B008
    """One tree for each regime in view."""
    nodes = result.labelled(result.tree.nodes, view.regime)
    if view.truth and "planted" in result.leaves:
        nodes = nodes.merge(result.leaves[["regime", "node", "planted"]], how="left")
    return _draw(result, view, _by_regime(nodes))


def window_tree_figure(result: Result, view: View, nodes: pd.DataFrame) -> go.Figure:
    """A backtest window's trees. They are not the run's own, so they take no clicks."""
    return _draw(result, view, _by_regime(nodes.assign(id="")))


def _by_regime(nodes: pd.DataFrame) -> list[pd.DataFrame]:
    title = "<b>" + nodes["name"] + "</b>" + nodes["group"].map(_GROUP_MARKS).fillna("")
    return [table for _, table in nodes.assign(title=title).groupby("regime")]


def regime_tree_figure(result: Result, view: View = View()) -> go.Figure:  # noqa: B008
    nodes = result.tree.regime_nodes
    names = [
        f"N{n}" if pd.isna(r) else f"Regime {r}"
        for r, n in zip(nodes["regime"], nodes["node"], strict=True)
    ]
    titles = [f"<b>{name}</b>" for name in names]
    ids = [node_id(0, node) for node in nodes["node"]]
    return _draw(result, view, [nodes.assign(id=ids, name=names, title=titles)])


def _place(
    tables: list[pd.DataFrame], folded: tuple[str, ...], pitch: float
) -> tuple[list[dict], float]:
    """The visible nodes, each with its row `y` and its parent's, and the number of rows."""
    placed: list[dict] = []
    rows = 0.0

    def visit(nodes: dict[int, dict], number: int) -> dict:
        nonlocal rows
        node = nodes[number]
        node["open"] = not node["leaf"] and node["id"] not in folded
        if node["open"]:
            children = [visit(nodes, 2 * number + side) for side in (0, 1)]
            node["y"] = (children[0]["y"] + children[1]["y"]) / 2
            for child in children:
                child["parent_y"] = node["y"]
        else:
            height = pitch if node["leaf"] else 1.7
            node["y"], rows = rows + height / 2, rows + height
        placed.append(node)
        return node

    for table in tables:
        visit({node["node"]: node for node in table.to_dict("records")}, 1)
        rows += 0.8
    return placed, rows - 0.8


def _label(result: Result, node: dict, within_chance: bool) -> str:
    own, later = node[result.measure], node[f"{result.measure}_oos"]
    then = "" if pd.isna(later) else f" | {percent(later)}"
    values, hand = f"{percent(own)}{'†' * within_chance}{then}", "✎ " * pd.notna(node["steer"])
    if not node["leaf"]:
        rule = text(Split(node["variable"], node["cut"]))
        name = node["name"] if node["node"] == 1 else f"N{node['node']}"  # a root names its regime
        return f"{hand}<b>{rule}</b><br>{name} S{node['split']} · {values}"
    months = f"<br>{node['months']} months" if "months" in node else ""
    return f"{hand}{node['title']}  {values}{months}"


def _hover(result: Result, node: dict, within_chance: bool) -> str:
    lines = [
        f"<b>{node['name']}</b>: {text(node['rule']).replace(' and ', '<br>and ')}",
        f"{node['n']:,} training rows",
        *in_and_out(result, node, within_chance),
        *[f"R² of the intercept alone {percent(node['r2_mean'], 2)}"] * pd.notna(node["r2_mean"]),
        *[f"✎ {node['steer']} by hand"] * pd.notna(node["steer"]),
    ]
    return "<br>".join(lines)


def _draw(result: Result, view: View, tables: list[pd.DataFrame]) -> go.Figure:
    tall = "months" in tables[0]
    nodes, rows = _place(tables, view.folded, 1.8 if tall else 1)
    scale, columns = Scale.of(result), max(node["depth"] for node in nodes)
    marked = [node["id"] in view.within_chance for node in nodes]
    chosen = [node["id"] == view.selected for node in nodes]

    edges: dict[str, list[Any]] = {"x": [], "y": []}
    for node in (node for node in nodes if "parent_y" in node):
        x, elbow = node["depth"] - 1, node["depth"] - 1.5 + _BOX / 2
        edges["x"] += [x - 1 + _BOX, elbow, elbow, x, None]
        edges["y"] += [node["parent_y"], node["parent_y"], node["y"], node["y"], None]
    boxes = {
        "type": "bar",
        "orientation": "h",
        "base": [node["depth"] - 1 for node in nodes],
        "x": [0.98 if node["leaf"] and node["depth"] == columns else _BOX for node in nodes],
        "y": [node["y"] for node in nodes],
        "width": [0.86 if node["leaf"] and not tall else 1.42 for node in nodes],
        "customdata": [node["id"] for node in nodes],
        "text": list(map(partial(_label, result), nodes, marked)),
        "hovertext": list(map(partial(_hover, result), nodes, marked)),
        "hoverinfo": "text",
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "textfont": {
            "size": 11.5,
            "color": [scale.ink(node[view.value(result)]) for node in nodes],
        },
        "marker": {
            "color": [scale.colour(node[view.value(result)]) for node in nodes],
            "cornerradius": 5,
            "line": {
                "color": [SELECTED if c else view.line for c in chosen],
                "width": [3 if c else 0.6 for c in chosen],
            },
        },
    }
    inner = [node for node in nodes if not node["leaf"] and not tall and node["id"]]
    folds = {
        "type": "scatter",
        "mode": "markers+text",
        "x": [node["depth"] - 0.5 + _BOX / 2 for node in inner],
        "y": [node["y"] for node in inner],
        "text": ["−" if node["open"] else "+" for node in inner],
        "customdata": [FOLD + node["id"] for node in inner],
        "hovertext": ["Fold" if node["open"] else "Unfold" for node in inner],
        "hoverinfo": "text",
        "textfont": {"size": 11},
        "marker": {"size": 13, "color": view.paper, "line": {"color": view.line, "width": 1}},
    }
    planted = [node for node in nodes if node.get("planted", 0) >= 0.005]
    truth = {
        "type": "scatter",
        "mode": "text",
        "x": [node["depth"] + (0 if node["depth"] == columns else _BOX - 0.98) for node in planted],
        "y": [node["y"] for node in planted],
        "text": [f"<b>{node['planted']:.0%} planted</b>" for node in planted],
        "textposition": "middle right",
        "textfont": {"size": 11, "color": PLANTED},
        "hoverinfo": "skip",
    }
    lines = {"type": "scatter", "mode": "lines", "line": {"color": view.line, "width": 1}}
    rows = max(rows, 2)
    return figure(
        result,
        view,
        [lines | edges | {"hoverinfo": "skip"}, boxes, folds, truth],
        xaxis={
            "visible": False,
            "range": [-0.02, max(columns + 0.6 * bool(planted), 3 if tall else 4)],
        },
        yaxis={"visible": False, "range": [rows + 0.3, -0.3]},
        height=round(_ROW_PIXELS * (rows + 0.6)) + 30,
        dragmode="pan",
        hovermode="closest",
        hoverdistance=6,
        uirevision=f"{columns} {rows} {bool(planted)}",
    )
