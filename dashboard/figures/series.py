"""Monthly series as lines on a date axis."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mosaics.dashboard.figures import style
from mosaics.dashboard.figures.style import View, millis, text
from mosaics.dashboard.result import Result
from mosaics.engine import Panel

LOG_AXIS = {
    "type": "log",
    "exponentformat": "B",
    "hoverformat": ",.3~r",
    "minorloglabels": "complete",
}


def lines_figure(
    result: Result | Panel,
    view: View,
    table: pd.DataFrame,
    yaxis: dict[str, Any],
    start: float | None = None,
    hidden: Collection[str] = (),
    height: int = 340,
    **layout: Any,
) -> go.Figure:
    """One line for each column, at the end of each month, and from `start` before the first."""
    month, first = table.index.asi8, [] if start is None else [start]
    x = millis(np.r_[month[: len(first)], month + 1]) - 1  # the month's last moment
    traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": text(name),
            "x": x,
            "y": np.r_[first, values].astype(np.float32),
            "line": {"width": 1.7, "color": style.series_colour(name, i)},
            "visible": "legendonly" if name in hidden else True,
            "hovertemplate": f"%{{y:{yaxis.get('hoverformat', yaxis.get('tickformat'))}}}",
        }
        for i, (name, values) in enumerate(table.items())
    ]
    shown = table.loc[:, ~table.columns.isin(hidden)]
    if yaxis is LOG_AXIS and 10 < shown.max().max() / shown[shown > 0].min().min() < 1e4:
        yaxis = yaxis | {"dtick": "D2"}  # at 1, 2 and 5; plotly's labels at every digit overlap
    span = x[[0, -1]].tolist()
    xaxis = {"type": "date", "range": span, "showgrid": False, "hoverformat": "%b %Y"}
    return style.figure(
        result,
        view,
        traces,
        xaxis=xaxis,
        yaxis=yaxis,
        height=height,
        hovermode="x unified",
        uirevision=str([span, list(table)]),
        **style.LEGEND | layout,
    )
