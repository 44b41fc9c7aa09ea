"""Decile maps (the paper's Figure 4) and the transition matrix (its Figure A.2)."""

from dataclasses import replace

import numpy as np
import plotly.graph_objects as go

from mosaics.dashboard.figures import style
from mosaics.dashboard.figures.style import Scale, View, text
from mosaics.dashboard.result import Result
from mosaics.engine import decile_map


def deciles_figure(result: Result, view: View, first: str, second: str) -> go.Figure:
    """Each characteristic by year, and the two against each other."""
    tree, scale = replace(result.tree), Scale.of(result)  # the copy keeps its routed rows to itself
    panels = (
        (first, None, [0, 0.56], [0.56, 1]),
        (second, None, [0, 0.56], [0, 0.44]),
        (first, second, [0.65, 1], [0, 1]),
    )
    traces, layout = [], {}
    for i, (rows, columns, across, up) in enumerate(panels):
        table = decile_map(tree, rows, columns, view.value(result), view.regime)
        n = str(i + 1) if i else ""
        traces.append(
            {
                "type": "heatmap",
                "x": table.columns.tolist(),
                "y": table.index.tolist(),
                "z": table.to_numpy(np.float32),
                "xaxis": f"x{n}",
                "yaxis": f"y{n}",
                "coloraxis": "coloraxis",
                "xgap": 1,
                "ygap": 1,
                "hoverongaps": False,
                "hovertemplate": ("deciles %{x} and %{y}" if columns else "%{x}, decile %{y}")
                + f"<br>mean leaf {result.label} %{{z:.2%}}<extra></extra>",
            }
        )
        plain = {"showgrid": False, "zeroline": False, "fixedrange": True}
        title = {"title": {"text": f"{text(columns)} decile"}, "dtick": 1} if columns else {}
        years = {"tickformat": "d"} | ({"dtick": 1} if table.shape[1] < 9 else {})
        layout[f"xaxis{n}"] = plain | {"domain": across, "anchor": f"y{n}"} | (title or years)
        layout[f"yaxis{n}"] = plain | {
            "domain": up,
            "anchor": f"x{n}",
            "tickvals": list(range(1, 11)) if columns else [1, 4, 7, 10],
            "title": {
                "text": f"{text(rows)}{'<br>' * (len(rows) > 10)} decile",
                "standoff": 4,
            },
        }
    truth, shapes = tree.panel.truth, []
    if view.truth and truth and {first, second} == set(truth.corner):
        corner = {"x0": 7.5, "x1": 10.5, "y0": 7.5, "y1": 10.5, "xref": "x3", "yref": "y3"}
        shapes = [corner | {"type": "rect", "line": {"color": style.PLANTED, "width": 4}}]
    return style.figure(
        result,
        view,
        traces,
        coloraxis=scale.axis,
        shapes=shapes,
        height=370,
        margin=style.TIME_MARGIN,
        **layout,
    )


def transitions_figure(result: Result, view: View = View()) -> go.Figure:  # noqa: B008
    leaves = result.labelled(result.leaves, view.regime)
    place = {key: i for i, key in enumerate(zip(leaves["regime"], leaves["node"], strict=True))}
    shares = np.zeros((len(place), len(place)), np.float32)
    for regime, node, to, share in result.transitions.itertuples(index=False):
        if (regime, node) in place:
            shares[place[regime, node], place[regime, to]] = share
    names, ids = leaves["name"].tolist(), leaves["id"].tolist()
    ramp = (view.paper, "#6b7385", "#f2f4f8") if view.dark else (view.paper, "#a6adbd", "#232b3d")
    heatmap = {
        "type": "heatmap",
        "x": names,
        "y": names,
        "z": shares,
        "meta": ids,
        "zmin": 0,
        "zmax": 1,
        "colorscale": [list(stop) for stop in zip((0, 0.2, 1), ramp, strict=True)],
        "colorbar": Scale.of(result).axis["colorbar"]
        | {"title": {"text": "Share", "side": "right"}},
        "hovertemplate": "%{z:.1%} of %{y} is in %{x} a month later<extra></extra>",
    }
    shapes = []
    if view.selected in ids:
        row = ids.index(view.selected)
        outline = {
            "type": "rect",
            "xref": "paper",
            "x0": 0,
            "x1": 1,
            "y0": row - 0.5,
            "y1": row + 0.5,
        }
        shapes = [outline | {"line": {"color": style.SELECTED, "width": 2}}]
    axis = {"type": "category", "showgrid": False, "tickfont": {"size": 10}}
    return style.figure(
        result,
        view,
        [heatmap],
        xaxis=axis | {"title": {"text": "Leaf a month later"}},
        yaxis=axis | {"title": {"text": "Leaf now"}, "autorange": "reversed"},
        shapes=shapes,
        height=min(max(15 * len(names), 200), 620) + 100,
        margin=style.TIME_MARGIN,
    )


def decile_axes(result: Result, *chosen: str | None) -> list[str]:
    """The user's two characteristics, or else the first that the tree split on."""
    names = result.tree.panel.characteristics
    first_splits = result.tree.nodes.dropna(subset="split").sort_values("split", kind="stable")[
        "variable"
    ]
    spare = [
        name
        for name in dict.fromkeys([*first_splits, *names])
        if name in names and name not in chosen
    ]
    spares = iter(spare + [names[0]] * 2)
    return [name if name and name in names else next(spares) for name in chosen]
