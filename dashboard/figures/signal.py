"""Where a forecast orders the returns, and for how long."""

import pandas as pd
import plotly.graph_objects as go

from mosaics.dashboard.cache import Bundle
from mosaics.dashboard.figures import style
from mosaics.dashboard.figures.style import View, text
from mosaics.dashboard.result import Result

_HEIGHT = 340


def names(result: Result, table: pd.DataFrame) -> list[str]:
    """Of a table's leaves and groups."""
    return [
        f"R{r.regime}·" * result.has_regimes + (r.group if pd.isna(r.node) else f"N{r.node}")
        for r in table.itertuples()
    ]


def leaves_figure(result: Result, view: View, skill: Bundle) -> go.Figure:
    leaves = skill["skill"].dropna(subset="node")
    samples = (("", "In sample", view.line), ("_oos", "Out of sample", style.POSITIVE))
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": names(result, leaves),
            "y": leaves[f"ic{suffix}"].tolist(),
            "error_y": {
                "array": (2 * leaves[f"ic{suffix}"] / leaves[f"ic_t{suffix}"]).tolist(),
                "visible": suffix == "_oos" or not result.tested,
                "color": colour,
                "thickness": 1,
                "width": 0,
            },
            "marker": {"color": colour},
            "hovertext": list(map(text, leaves["rule"])),
            "hovertemplate": "%{x}: %{hovertext}<br>%{y:.2%}<extra></extra>",
        }
        for suffix, name, colour in samples[: 1 + result.tested]
    ]
    xaxis = {"type": "category", "showgrid": False, "tickfont": {"size": 10}}
    yaxis = {"tickformat": "~%", "rangemode": "tozero"}
    return style.figure(
        result, view, traces, xaxis=xaxis, yaxis=yaxis, height=_HEIGHT, **style.LEGEND
    )


def decay_figure(result: Result, view: View, skill: Bundle) -> go.Figure:
    """Each regime's stocks together or, with one regime, its groups too."""
    table = skill["decay"]
    table = table[table["node"].isna() & ((table["group"] == "All") | (not result.has_regimes))]
    traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": name,
            "legendgroup": name,
            "showlegend": bool(suffix) == result.tested,
            "x": own["horizon"].tolist(),
            "y": own[f"ic{suffix}"].tolist(),
            "line": {"color": style.series_colour(name.replace("All", "Global"), i), "dash": dash},
            "hovertemplate": "%{y:.2%}" + " in sample" * (not suffix),
        }
        for i, (name, own) in enumerate(table.groupby(pd.Index(names(result, table)), sort=False))
        for suffix, dash in (("", "dot"), ("_oos", "solid"))[: 1 + result.tested]
    ]
    return style.figure(
        result,
        view,
        traces,
        xaxis={"dtick": 1, "title": {"text": "Months ahead"}, "showgrid": False},
        yaxis={"tickformat": "~%", "rangemode": "tozero"},
        height=_HEIGHT,
        hovermode="x unified",
        **style.LEGEND,
    )
