"""The mosaic by month (the paper's Figures 5 and 8)."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from mosaics.dashboard.figures import style
from mosaics.dashboard.figures.style import Scale, View, band, millis, note, text
from mosaics.dashboard.result import Result
from mosaics.dashboard.words import in_and_out
from mosaics.engine.data import months
from mosaics.engine.evaluate.planted import strong_months


def mosaic_figure(result: Result, view: View = View()) -> go.Figure:  # noqa: B008
    """Each month's assets, stacked by leaf from the least predictable to the most."""
    scale, traces = Scale.of(result), []
    leaves = result.labelled(result.leaves, view.regime)
    for regime, table in leaves.groupby("regime"):
        monthly = result.monthly[result.monthly["regime"] == regime]
        month, order = monthly["month"].array.asi8, table["node"].to_numpy()[::-1]
        kind = np.min_scalar_type(monthly["assets"].max())  # counts are lighter than shares
        counts = np.zeros((order.max() + 1, np.ptp(month) + 2), kind)
        counts[monthly["node"], month - month.min()] = monthly["assets"]
        counts[:, -1] = counts[:, -2]  # a step ends where the next month would begin
        for leaf in table[::-1].to_dict("records"):
            lines = in_and_out(result, leaf, leaf["id"] in view.within_chance)
            chosen = leaf["id"] == view.selected
            traces.append(
                {
                    "type": "scatter",
                    "mode": "lines",
                    "stackgroup": str(regime),
                    "x0": millis(month.min()).item(),
                    "dx": style.MONTH_MS,
                    "y": counts[leaf["node"]],
                    "groupnorm": "fraction",
                    "meta": leaf["id"],
                    "fillcolor": style.SELECTED
                    if chosen
                    else scale.colour(leaf[view.value(result)]),
                    "line": {"shape": "hv", "width": 0.35, "color": "rgba(255,255,255,0.55)"},
                    "hoveron": "fills",
                    "hoverinfo": "text",
                    "text": "<br>".join([f"<b>{leaf['name']}</b>: {text(leaf['rule'])}", *lines]),
                }
            )
    return style.figure(
        result,
        view,
        [*traces, scale.legend],
        coloraxis=scale.axis,
        yaxis={
            "range": [0, 1],
            "tickformat": ".0%",
            "fixedrange": True,
            "showgrid": False,
            "title": {"text": "Share of assets"},
        },
        height=360,
        hovermode="closest",
        plot_bgcolor=view.paper if view.regime else "#ffffff",  # it shows through the seams
        **time_layout(result, view),
    )


def time_layout(
    result: Result, view: View, shapes: list[dict] | None = None, notes: list[dict] | None = None
) -> dict[str, Any]:
    """A date axis over the run, with the end of training and any planted strong months marked."""
    tree, shapes, notes = result.tree, [*(shapes or ())], [*(notes or ())]
    month = tree.timeline["month"].array.asi8
    if result.tested:
        end = millis(tree.training_window[1].ordinal + 1).item()
        line = {"color": view.line if view.dark else view.ink, "width": 1.5, "dash": "dash"}
        shapes.append(
            {"type": "line", "yref": "paper", "x0": end, "x1": end, "y0": 0, "y1": 1, "line": line}
        )
        above = {"x": end, "y": 1, "yanchor": "bottom"}
        notes += [
            note("training ◂ ", xanchor="right", **above),
            note(" ▸ out of sample", xanchor="left", **above),
        ]
    if view.truth and (spells := months.spells(strong_months(tree.panel))):
        shapes += [band(*spell, style.PLANTED, y0=0, y1=0.03) for spell in spells]
        planted = note(
            "▬ planted strong months", xref="paper", x=0, y=1, xanchor="left", yanchor="bottom"
        )
        notes.append(planted | {"font": {"size": 11, "color": style.PLANTED}})
    span = millis([month[0], month[-1] + 1]).tolist()
    return {
        "xaxis": {
            "type": "date",
            "range": span,
            "minallowed": span[0],
            "maxallowed": span[1],
            "showgrid": False,
            "ticks": "outside",
            "tickcolor": view.line,
        },
        "shapes": shapes,
        "annotations": notes,
        "margin": style.TIME_MARGIN,
        "uirevision": str(span),
    }
