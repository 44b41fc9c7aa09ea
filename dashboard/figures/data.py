"""A data set's coverage: assets by month, and what is missing."""

import numpy as np
import plotly.graph_objects as go

from mosaics.dashboard.figures import style
from mosaics.dashboard.figures.series import lines_figure
from mosaics.dashboard.figures.style import View, text
from mosaics.engine import Panel


def assets_figure(panel: Panel, view: View = View()) -> go.Figure:  # noqa: B008
    table = panel.report.assets.set_index("month").set_axis(["all", "with a return"], axis=1)
    return lines_figure(panel, view, table, {"tickformat": ",d", "rangemode": "tozero"}, height=260)


def missing_figure(panel: Panel, view: View = View()) -> go.Figure:  # noqa: B008
    table = panel.report.missing
    if not table.to_numpy().any():
        return style.blank(panel, view, "No value is missing.", 80)
    cells = {
        "type": "heatmap",
        "x": table.columns.tolist(),
        "y": list(map(text, table.index)),
        "z": table.to_numpy(np.float32),
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, view.faint], [1, style.NEGATIVE]],
        "ygap": 1,
        "colorbar": {
            "thickness": 10,
            "outlinewidth": 0,
            "tickformat": ".0%",
            "lenmode": "pixels",
            "len": 160,
            "y": 1,
            "yanchor": "top",
        },
        "hovertemplate": "%{y} in %{x}: %{z:.1%} missing<extra></extra>",
    }
    names = {"type": "category", "autorange": "reversed", "dtick": 1, "tickfont": {"size": 10}}
    return style.figure(
        panel,
        view,
        [cells],
        xaxis={"showgrid": False, "tickformat": "d"},
        yaxis=names | {"showgrid": False},
        height=max(14 * len(table) + 60, 220),
    )
