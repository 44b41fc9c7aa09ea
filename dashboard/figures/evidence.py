"""Whether the mosaic is real: out of sample, against chance, and under other settings."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mosaics.dashboard.evidence import Evidence
from mosaics.dashboard.figures import style
from mosaics.dashboard.figures.series import lines_figure
from mosaics.dashboard.figures.style import SERIES, View, note, text
from mosaics.dashboard.result import Result
from mosaics.dashboard.words import FEWEST_DRAWS, Chances, percent
from mosaics.engine.evaluate.accuracy import monthly_gains
from mosaics.engine.tree.groups import GROUPS

_FORECASTS = {"global": "Global model (the test)", "leaves": "Leaves' models"}
_SOURCES = {"windows": "Backtest windows", "settings": "Other settings", "bootstrap": "Bootstrap"}
_MOST_VARIABLES, _HEIGHT = 24, 340


def spread_figure(evidence: Evidence, view: View = View()) -> go.Figure:  # noqa: B008
    return gap_figure(evidence.result, view, evidence.backtest_spread)


def gap_figure(result: Result, view: View, table: pd.DataFrame) -> go.Figure:
    """High less Low, with its interval."""
    if table.empty:
        return style.blank(result, view, "This needs two leaves and a year out of sample.")
    dots = {
        "type": "scatter",
        "mode": "markers+text",
        "x": table["gap"].tolist(),
        "y": [text(result.tree.settings.signal or _FORECASTS[name]) for name in table["forecast"]],
        "text": [
            f"High {percent(r.high, 2)} − Low {percent(r.low, 2)} = <b>{percent(r.gap, 2)}</b>"
            for r in table.itertuples()
        ],
        "textposition": "top center",
        "cliponaxis": False,
        "marker": {"size": 11, "color": style.POSITIVE},
        "error_x": {
            "array": (table["upper"] - table["gap"]).tolist(),
            "arrayminus": (table["gap"] - table["lower"]).tolist(),
            "color": style.POSITIVE,
        },
        "hoverinfo": "text",
        "hovertext": [
            f"{percent(r.lower, 2)} to {percent(r.upper, 2)}" for r in table.itertuples()
        ],
    }
    low, high = min(table["lower"].min(), 0), max(table["upper"].max(), 0)
    room = 0.2 * (high - low)
    return style.figure(
        result,
        view,
        [dots],
        xaxis={"tickformat": "~%", "range": [low - room, high + room], "zerolinewidth": 2},
        yaxis={"type": "category", "range": [len(table) - 0.5, -0.7], "showgrid": False},
        height=160,
    )


def leaf_scatter(
    evidence: Evidence, view: View, x: tuple[str, str], y: tuple[str, str], **layout: Any
) -> go.Figure:
    """A dot for each leaf of each window, sized by its rows. Each axis is a column and a title."""
    leaves, traces = evidence.window_leaves.dropna(subset=[x[0], y[0]]), []
    if leaves.empty:
        return style.blank(evidence.result, view, "No leaf has these values.", _HEIGHT)
    for group in GROUPS:
        own = leaves[leaves["group"] == group]
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": group,
                "x": own[x[0]].tolist(),
                "y": own[y[0]].tolist(),
                "hovertext": [
                    f"Window {r.window}, N{r.node}: {text(r.rule)}" for r in own.itertuples()
                ],
                "hovertemplate": "%{hovertext}<br>%{x:.2%}, %{y:.2%}<extra></extra>",
                "marker": {
                    "size": (5 + 14 * (own["n"] / leaves["n"].max()) ** 0.5).tolist(),
                    "color": SERIES[group],
                    "opacity": 0.7,
                },
            }
        )
    return style.figure(
        evidence.result,
        view,
        traces,
        xaxis={"tickformat": "~%", "title": {"text": x[1]}},
        yaxis={"tickformat": "~%", "title": {"text": y[1]}},
        height=_HEIGHT,
        **style.LEGEND,
        **layout,
    )


def persistence_figure(evidence: Evidence, view: View = View()) -> go.Figure:  # noqa: B008
    measure, label = evidence.result.measure, evidence.result.label
    low, high = evidence.window_leaves[measure].agg(["min", "max"])
    line = {"color": view.line, "dash": "dot", "width": 1}
    equal = {"type": "line", "x0": low, "y0": low, "x1": high, "y1": high, "line": line}
    axes = (measure, f"{label} in sample"), (f"{measure}_oos", f"{label} in the months that follow")
    return leaf_scatter(evidence, view, *axes, shapes=[equal])


def chance_figure(result: Result, view: View, chances: Chances) -> go.Figure:
    found = chances["leaves"]
    if len(found.draws) < FEWEST_DRAWS:
        return style.blank(result, view, "The draws are being made.", _HEIGHT)
    ends = min(*found.draws, found.observed, 0), max(*found.draws, found.observed)
    counts, edges = np.histogram(found.draws, 40, ends)
    bars = {
        "type": "bar",
        "x": edges[:-1],
        "offset": 0,
        "width": np.diff(edges),
        "y": counts,
        "marker": {"color": view.line},
        "hovertemplate": "%{y} draws from %{x:.2%}<extra></extra>",
    }
    marks = (
        (found.level, f"chance level {percent(found.level)}", view.ink, 0.88),
        (found.observed, f"best leaf {percent(found.observed)}", style.SELECTED, 0.97),
    )
    upright = {"type": "line", "yref": "paper", "y0": 0, "y1": 1}
    return style.figure(
        result,
        view,
        [bars],
        xaxis={"tickformat": "~%", "title": {"text": f"The best leaf's {result.label} in sample"}},
        yaxis={"title": {"text": f"Of {len(found.draws)} draws"}},
        shapes=[upright | {"x0": x, "x1": x, "line": {"color": c}} for x, _, c, _ in marks],
        annotations=[
            note(words, x=x, y=y, xanchor="right" if 2 * x > sum(ends) else "left")
            for x, words, _, y in marks
        ],
        height=_HEIGHT,
    )


def gains_figure(evidence: Evidence, view: View = View()) -> go.Figure:  # noqa: B008
    if evidence.result.tree.settings.signal:
        return style.blank(evidence.result, view, "A signal is the same forecast in every leaf.")
    if not evidence.tested:
        return style.blank(evidence.result, view, "No month is out of sample.")
    gains = monthly_gains(evidence.losses).fillna(0).cumsum()
    axis = {"title": {"text": "Mean squared error saved"}, "tickformat": ".3~r"}
    return lines_figure(evidence.result, view, gains, axis, start=0)


def splits_figure(result: Result, view: View, found: dict[str, Any]) -> go.Figure:
    """The share of other trees that split on each variable, the most used first."""
    if not found["done"] or found["stability_splits"].empty:
        waiting = (
            "The other trees are being grown." if found["done"] < found["due"] else "No splits."
        )
        return style.blank(result, view, waiting, _HEIGHT)
    table = found["stability_splits"].pivot(index="variable", columns="source")
    order = table.mean(axis=1).sort_values(ascending=False, kind="stable").index[:_MOST_VARIABLES]
    rows = [
        (f"{title}: {where}", table[column, source][order])
        for column, where in (("first", "at the root"), ("used", "anywhere"))
        for source, title in _SOURCES.items()
        if (column, source) in table
    ]
    cells = {
        "type": "heatmap",
        "x": list(map(text, order)),
        "y": [label for label, _ in rows],
        "z": [values.tolist() for _, values in rows],
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, view.paper], [1, style.POSITIVE]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "texttemplate": "%{z:.0%}",
        "textfont": {"size": 10},
        "hovertemplate": "%{x}, %{y}: %{z:.0%}<extra></extra>",
    }
    axis = {"type": "category", "showgrid": False, "fixedrange": True}
    return style.figure(
        result, view, [cells], xaxis=axis, yaxis=axis | {"autorange": "reversed"}, height=270
    )


def agreement_figure(result: Result, view: View, found: dict[str, Any]) -> go.Figure:
    """How often the rows inside and outside the tree's High land in High in the other trees."""
    if not found["done"]:
        return style.blank(result, view, "", 230)
    table = found["stability_agreement"]
    often = table["times"] / table["trees"]
    names = ["never", "under half the time", "half the time or more", "always"]
    table = table.assign(band=(often > 0) * 1 + (often >= 0.5) + (often == 1))
    counts = table.pivot_table("n", ["high", "source"], "band", "sum").reindex(columns=range(4))
    shares: pd.DataFrame = counts.div(counts.sum(axis=1), axis=0).fillna(0)[::-1]
    labels = [f"{_SOURCES[s]}: {'High' if high else 'other'} rows" for high, s in shares.index]
    colours = (view.faint, "#bfe5b4", "#62c0bc", style.POSITIVE)
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": f"in High {names[band]}",
            "x": shares[band].tolist(),
            "y": labels,
            "marker": {"color": colours[band]},
            "hovertemplate": "%{x:.1%}",
        }
        for band in reversed(range(4))
    ]
    return style.figure(
        result,
        view,
        bars,
        xaxis={"tickformat": ".0%", "range": [0, 1], "fixedrange": True},
        yaxis={"type": "category", "autorange": "reversed", "ticksuffix": " ", "fixedrange": True},
        barmode="stack",
        height=230,
        **style.LEGEND,
    )
