"""What the portfolios earned: growth, drawdowns, rolling Sharpe ratios, turnover and costs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mosaics.dashboard.evidence import Evidence, Trading
from mosaics.dashboard.figures import style
from mosaics.dashboard.figures.evidence import leaf_scatter
from mosaics.dashboard.figures.series import LOG_AXIS, lines_figure
from mosaics.dashboard.figures.style import View, band, note
from mosaics.engine.data import months
from mosaics.engine.evaluate import performance

MOST_COST = 100  # basis points
_SMALL = 270
_NOTHING = "These portfolios are never held: they need more stocks or more leaves."


def _is_leg(portfolio: str) -> bool:
    return portfolio[1:].isdigit()


def _lines(
    evidence: Evidence,
    view: View,
    trading: Trading,
    series: Callable[[pd.DataFrame], pd.DataFrame],
    axis: dict[str, Any],
    **options: Any,
) -> go.Figure:
    """`series` of the returns after costs, shading the strongest regime or else recessions."""
    earned, line = evidence.earned(trading), evidence.timeline
    if earned.empty:
        return style.blank(evidence.result, view, _NOTHING, _SMALL)
    month, strongest = earned.index.asi8, line["month"][line["strongest"]].array.asi8
    recession = months.inside(month, evidence.result.tree.panel.recessions)
    shaded = month[np.isin(month, strongest) if len(strongest) else recession]
    why = "each window's most predictable regime" if len(strongest) else "recessions"
    why = f"US {why}" if not (len(strongest) or evidence.result.tree.panel.truth) else why
    remarks = ["<b>In sample</b>"] * (evidence.possible(trading).sample == "in")
    remarks += [f"Shaded: {why}"] * (len(shaded) > 0 and options["height"] > _SMALL)
    return lines_figure(
        evidence.result,
        view,
        series(earned),
        axis,
        hidden=list(filter(_is_leg, earned)),
        shapes=[band(*spell, view.faint, layer="below") for spell in months.spells(shaded)],
        annotations=[
            note(" · ".join(remarks), xref="paper", x=0, y=1, yanchor="top", bgcolor=view.paper)
        ],
        **options,
    )


def growth_figure(evidence: Evidence, view: View, trading: Trading) -> go.Figure:
    return _lines(evidence, view, trading, performance.growth, LOG_AXIS, start=1, height=400)


def drawdown_figure(evidence: Evidence, view: View, trading: Trading) -> go.Figure:
    axis = {"tickformat": ".0%", "autorange": "reversed"}
    return _lines(evidence, view, trading, performance.drawdowns, axis, start=0, height=_SMALL)


def sharpe_figure(evidence: Evidence, view: View, trading: Trading) -> go.Figure:
    if len(evidence.earned(trading)) <= 36:
        return style.blank(evidence.result, view, "This needs more than 36 months.", _SMALL)
    axis = {"tickformat": ".1f"}
    return _lines(evidence, view, trading, performance.rolling_sharpe, axis, height=_SMALL)


def turnover_figure(evidence: Evidence, view: View, trading: Trading) -> go.Figure:
    def traded(earned: pd.DataFrame) -> pd.DataFrame:
        returns = evidence.in_view(evidence.returns, trading)
        table = performance.wide(returns, returns["traded"]).set_axis(earned.columns, axis=1)
        return table.rolling(12, min_periods=1).mean()

    axis = {"tickformat": ".0%", "rangemode": "tozero"}
    return _lines(evidence, view, trading, traded, axis, height=_SMALL)


def cost_figure(evidence: Evidence, view: View, trading: Trading) -> go.Figure:
    """The mean return falls in a straight line with the cost, and is zero at the break-even."""
    costs = np.array([0, MOST_COST])
    means = pd.DataFrame([evidence.earned(replace(trading, cost=cost)).mean() for cost in costs])
    if means.empty:
        return style.blank(evidence.result, view, _NOTHING, _SMALL)
    traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": name,
            "x0": 0,
            "dx": 1,
            "y": np.linspace(ends[0], ends[1], MOST_COST + 1),
            "line": {"width": 1.7, "color": style.series_colour(name, i)},
            "visible": "legendonly" if _is_leg(name) else True,
            "hovertemplate": "%{y:.2%}",
        }
        for i, (name, ends) in enumerate(means.items())
    ]
    here = {
        "type": "line",
        "x0": trading.cost,
        "x1": trading.cost,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
    }
    return style.figure(
        evidence.result,
        view,
        traces,
        xaxis={"ticksuffix": " bp", "showgrid": False},
        yaxis={"tickformat": "~%", "rangemode": "tozero"},
        shapes=[here | {"line": {"color": view.ink, "dash": "dash", "width": 1}}],
        height=_SMALL,
        hovermode="x unified",
        **style.LEGEND,
    )


def differential_figure(evidence: Evidence, view: View, trading: Trading) -> go.Figure:
    chosen = evidence.possible(trading)
    later = chosen.sample == "out"
    title = f"Mean {chosen.weighting.upper()} return, {'out of' if later else 'in'} sample"
    returns = f"avg_{chosen.weighting}{'_oos' * later}", title
    return leaf_scatter(evidence, view, ("r2_cmg", "R² CMG in training"), returns)
