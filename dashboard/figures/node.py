"""One node's coefficients and cumulative return."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mosaics.dashboard.figures import style
from mosaics.dashboard.figures.mosaic import time_layout
from mosaics.dashboard.figures.style import View, millis, text
from mosaics.dashboard.result import Result, below
from mosaics.engine.evaluate.leaves import portfolio_returns
from mosaics.engine.tree.tree import INTERCEPT

_HEIGHT, _BARS_IN_VIEW = 215, 12


def coefficients_figure(result: Result, view: View, regime: int, node: int) -> go.Figure:
    """Monthly return for one standard deviation of each predictor, largest first; pan for more."""
    if result.tree.settings.signal:
        return style.blank(result, view, "A signal is not fitted.", _HEIGHT)
    own, root = (result.tree.coefficients.loc[regime, n] for n in (node, 1))
    slopes = own.drop(INTERCEPT).abs().sort_values(ascending=False, kind="stable")
    order = [INTERCEPT, *slopes.index]
    shared = {"y": [text(name) for name in order], "hovertemplate": "%{x:.3%}"}
    bars = {
        "type": "bar",
        "orientation": "h",
        "name": result.name(regime, node),
        "x": own[order].tolist(),
        "marker": {"color": style.POSITIVE},
    }
    dots = {
        "type": "scatter",
        "mode": "markers",
        "name": "global model",
        "x": root[order].tolist(),
        "marker": {"color": view.ink, "symbol": "diamond", "size": 6},
    }
    span = [min(len(order), _BARS_IN_VIEW) - 0.5, -0.5]
    return style.figure(
        result,
        view,
        [shared | bars, shared | dots],
        xaxis={"tickformat": "~%", "fixedrange": True},
        yaxis={
            "type": "category",
            "range": span,
            "tickfont": {"size": 10},
            "dtick": 1,
            "showgrid": False,
        },
        height=_HEIGHT,
        dragmode="pan",
        hovermode="y unified",
    )


def growth(result: Result, regime: int, node: int) -> pd.DataFrame:
    """What one unit grows to in a node's portfolios. It stands still while they hold nothing."""
    timeline = result.tree.timeline
    own = result.monthly[below(result.monthly, regime, node)]
    sums = own.drop(columns=["regime", "node"]).groupby("month").sum()
    returns = pd.DataFrame(portfolio_returns(sums)).dropna(axis=1, how="all")
    earned = returns.reindex(timeline["month"][timeline["sample"] != "no returns"]).fillna(0)
    return (1 + earned).clip(lower=0).cumprod()


def growth_figure(result: Result, view: View, regime: int, node: int) -> go.Figure:
    own, everything = growth(result, regime, node), growth(result, regime, 1)
    lines: list[tuple[str, pd.Series, dict]] = [
        ("equal weights", own["ew"], {"color": style.POSITIVE})
    ]
    if "vw" in own:
        lines.append(("value weights", own["vw"], {"color": style.NEGATIVE}))
    if node != 1:
        lines.append(("all stocks", everything["ew"], {"color": view.line, "width": 1.2}))
    month = own.index.asi8
    traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": name,
            "x": millis(np.r_[month[0], month + 1]),
            "y": np.r_[1, values],
            "line": {"width": 1.6} | line,
            "hovertemplate": "%{y:,.3~r}",
        }
        for name, values, line in lines
    ]
    layout = time_layout(result, View(view.dark)) | {
        "annotations": [],
        "margin": {"l": 8, "r": 8, "t": 22, "b": 8},
    }
    return style.figure(
        result,
        view,
        traces,
        yaxis={"type": "log", "exponentformat": "B", "minorloglabels": "complete"},
        height=_HEIGHT,
        hovermode="x unified",
        showlegend=True,
        legend={"x": 0, "y": 1, "font": {"size": 11}, "bgcolor": "rgba(0,0,0,0)"},
        **layout,
    )


def stock_figure(result: Result, view: View, history: pd.DataFrame) -> go.Figure:
    """A bar for each of a stock's months, at its leaf's R² or IC."""
    nodes = result.labelled(result.tree.nodes)
    own = history[["month", "regime", "node"]].merge(nodes, how="left")
    month, values = own["month"].array.asi8, own[view.value(result)]
    bars = {
        "type": "bar",
        "x": millis(month),
        "offset": 0,
        "width": millis(month + 1) - millis(month),
        "y": values.to_numpy(np.float32),
        "customdata": own["id"].tolist(),
        "hovertext": (own["name"] + " (" + own["group"] + ")").tolist(),
        "hovertemplate": "%{x|%b %Y}: %{hovertext}, %{y:.2%}<extra></extra>",
        "marker": {
            "color": values.map(style.Scale.of(result).colour).tolist(),
            "line": {"width": 0},
        },
    }
    return style.figure(
        result,
        view,
        [bars],
        xaxis={"type": "date", "showgrid": False},
        yaxis={"tickformat": "~%", "title": {"text": f"Its leaf's {result.label}"}},
        height=200,
    )
