"""The BART paper's figures: accuracy, portfolios, and which characteristics matter."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mosaics.dashboard.figures import style
from mosaics.dashboard.figures.series import LOG_AXIS, lines_figure
from mosaics.dashboard.figures.style import View, millis, text
from mosaics.dashboard.forecasts import MODELS, Forecasts
from mosaics.engine.evaluate import performance

_MOST_CELLS = 100_000  # of a heat map; beyond it, neighbouring months are averaged


def _colour(model: str) -> str:
    return style.series_colour(MODELS[model], list(MODELS).index(model))


def _once_forecast(draw: Callable[..., go.Figure]) -> Callable[..., go.Figure]:
    @wraps(draw)
    def drawn(found: Forecasts, view: View = View(), *more: Any) -> go.Figure:  # noqa: B008
        if found.models and len(found.tables["periods"]):
            return draw(found, view, *more)
        return style.blank(found.panel, view, "This comes with the first forecasts.", 240)

    return drawn


@_once_forecast
def years_figure(found: Forecasts, view: View) -> go.Figure:
    table = found.tables["periods"].query("years == 1")
    bars = [
        {
            "type": "bar",
            "name": MODELS[model],
            "x": table["first"].tolist(),
            "y": table[model].tolist(),
            "marker": {"color": _colour(model)},
            "hovertemplate": "%{y:.2%}",
        }
        for model in found.models
    ]
    return style.figure(
        found.panel,
        view,
        bars,
        xaxis={"tickformat": "d", "dtick": len(table) // 20 + 1},
        yaxis={"tickformat": "~%"},
        height=300,
        hovermode="x unified",
        **style.LEGEND,
    )


@_once_forecast
def calibration_figure(found: Forecasts, view: View, model: str = "bart") -> go.Figure:
    table = found.tables["calibration"]
    own, ends = (
        table[table["model"] == model],
        table["forecast"][table["model"] == model].iloc[[0, -1]],
    )
    traces = [
        _band(own["forecast"], own["lower"], own["upper"], "middle half of returns", view.faint),
        {
            "type": "scatter",
            "mode": "lines",
            "name": "as predicted",
            "x": ends.tolist(),
            "y": ends.tolist(),
            "line": {"color": view.line, "dash": "dot"},
            "hoverinfo": "skip",
        },
        {
            "type": "scatter",
            "mode": "markers",
            "name": "mean return",
            "x": own["forecast"].tolist(),
            "y": own["ret"].tolist(),
            "marker": {"color": _colour(model), "size": 8},
            "hovertemplate": "predicted %{x:.2%}, realised %{y:.2%}<extra></extra>",
        },
    ]
    return style.figure(
        found.panel,
        view,
        traces,
        xaxis={"tickformat": "~%", "title": {"text": f"Predicted by {MODELS[model]}"}},
        yaxis={"tickformat": "~%", "title": {"text": "Realised"}},
        height=340,
        **style.LEGEND,
    )


@_once_forecast
def quintiles_figure(found: Forecasts, view: View, model: str = "bart") -> go.Figure:
    returns = found.tables["quintile_returns"]
    earned = performance.after_costs(returns[returns["model"] == model], 0, False).droplevel(
        0, axis=1
    )
    return lines_figure(found.panel, view, performance.growth(earned), LOG_AXIS, start=1)


def _band(
    x: pd.Series, lower: pd.Series, upper: pd.Series, name: str, colour: str
) -> dict[str, Any]:
    outline = {"x": [*x, *x[::-1]], "y": [*lower, *upper[::-1]], "line": {"width": 0}}
    look = {"fill": "toself", "fillcolor": colour, "hoverinfo": "skip"}
    return {"type": "scatter", "mode": "lines", "name": name} | outline | look


def importance_figure(found: Forecasts, view: View = View(), counts: bool = False) -> go.Figure:  # noqa: B008
    """Split probabilities by month (Figure 9), or rolling selection counts (Figure 10)."""
    table = found.tables["selection_counts" if counts else "split_probabilities"]
    month, order = table.iloc[:, 0].array.asi8, found.tables["influential"]["characteristic"]
    values = table.iloc[:, 1:][order]
    together = np.arange(len(table)) // -(-values.size // _MOST_CELLS)
    z = values.groupby(together).mean().to_numpy(np.float32).T
    top = z.max() if counts else np.quantile(z, 0.98)
    bar = {
        "thickness": 10,
        "outlinewidth": 0,
        "lenmode": "pixels",
        "len": 160,
        "y": 1,
        "yanchor": "top",
    }
    cells = {
        "type": "heatmap",
        "x": pd.Series(millis(month) + style.MONTH_MS / 2).groupby(together).mean().to_numpy(),
        "y": list(map(text, order)),
        "z": z,
        "zmin": 0,
        "zmax": float(top) or 1,
        "colorscale": [[0, view.paper], [1, "#56b4e9" if view.dark else "#123f80"]],
        "colorbar": bar | {"tickformat": "d" if counts else "~%"},
        "hovertemplate": f"%{{y}}, %{{x|%b %Y}}: "
        f"%{{z:{'.0f' if counts else '.1%'}}}<extra></extra>",
    }
    names = {"type": "category", "autorange": "reversed", "dtick": 1, "tickfont": {"size": 10}}
    return style.figure(
        found.panel,
        view,
        [cells],
        xaxis={"type": "date", "showgrid": False},
        yaxis=names | {"showgrid": False},
        height=max(14 * len(order) + 60, 220),
    )


def dependence_figure(found: Forecasts, view: View = View(), name: str | None = None) -> go.Figure:  # noqa: B008
    """Of the characteristic named, or else of the one selected most often."""
    table, names = found.tables["dependence"], found.tables["influential"]["characteristic"]
    name = name if name in set(names) else names[0]
    own = table[table["characteristic"] == name]
    x, mean = own["rank"], own["mean"]
    wide = _band(
        x,
        mean - own["across_months"],
        mean + own["across_months"],
        "across months",
        "rgba(0,0,0,0)",
    )
    line = {"type": "scatter", "mode": "lines", "name": "mean", "x": x.tolist(), "y": mean.tolist()}
    traces = [
        _band(
            x,
            mean - own["credible"],
            mean + own["credible"],
            "90% credible",
            "rgba(42,127,184,0.25)",
        ),
        wide | {"line": {"color": view.line, "dash": "dot", "width": 1}},
        line
        | {"line": {"color": style.POSITIVE}, "hovertemplate": "%{y:.2%} at %{x}<extra></extra>"},
    ]
    return style.figure(
        found.panel,
        view,
        traces,
        xaxis={"title": {"text": f"Rank of {text(name)}"}, "range": [0, 1]},
        yaxis={"tickformat": "~%"},
        height=340,
        **style.LEGEND,
    )


def convergence_figure(found: Forecasts, view: View = View()) -> go.Figure:  # noqa: B008
    table = found.tables["convergence"].set_index("month")[["r_hat_f", "r_hat"]]
    limit = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1.1, "y1": 1.1}
    return lines_figure(
        found.panel,
        view,
        table.set_axis(["of fitted returns", "of σ"], axis=1),
        {"tickformat": ".2f", "title": {"text": "R-hat"}},
        height=240,
        shapes=[limit | {"line": {"color": view.line, "dash": "dash", "width": 1}}],
    )
