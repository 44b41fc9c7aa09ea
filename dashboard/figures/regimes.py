"""When returns are predictable: the timeline (the paper's Figures 7 and 9), states and spells."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from mosaics.dashboard import characteristics
from mosaics.dashboard.figures import style
from mosaics.dashboard.figures.mosaic import time_layout
from mosaics.dashboard.figures.style import Scale, View, band, millis, note, text
from mosaics.dashboard.result import Result, node_id
from mosaics.dashboard.words import in_and_out, percent
from mosaics.engine.data import months
from mosaics.engine.data.history import EVENTS

_MOST_STATES = 12


def _recessions(result: Result, view: View) -> list[dict[str, Any]]:
    """NBER's on real data, and a simulated market's own."""
    month = result.tree.timeline["month"].array.asi8
    spells = months.spells(month[months.inside(month, result.tree.panel.recessions)])
    return [band(*spell, view.faint, layer="below") for spell in spells]


def _events(result: Result, view: View) -> list[dict[str, Any]]:
    month = result.tree.timeline["month"].array.asi8
    look = {"textangle": -90, "y": 1, "yanchor": "top", "font": {"size": 10}}
    return [
        note(name, x=millis(when).item(), **look)
        for date, name in EVENTS.items()
        if not result.tree.panel.truth and month[0] <= (when := months.ordinal(date)) <= month[-1]
    ]


def timeline_figure(result: Result, view: View = View(), level: float | None = None) -> go.Figure:  # noqa: B008
    """Each spell at its regime's R², with its best and worst leaf and the chance level."""
    tree, scale = result.tree, Scale.of(result)
    spells = tree.spells.merge(tree.regimes.drop(columns="months"), on="regime")
    spells = spells[spells["regime"] == view.regime] if view.regime else spells
    start, stop = millis(spells["first"].array.asi8), millis(spells["last"].array.asi8 + 1)
    marked = [node_id(0, node) in view.within_chance for node in spells["node"]]
    in_sample = not view.later
    bars = {
        "type": "bar",
        "x": start,
        "offset": 0,
        "width": stop - start,
        "y": spells[view.value(result)].to_numpy(),
        "showlegend": False,
        "customdata": [node_id(0, node) for node in spells["node"]],
        "text": [f"R{r}{'†' * m}" for r, m in zip(spells["regime"], marked, strict=True)],
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "textfont": {"color": [scale.ink(value) for value in spells[view.value(result)]]},
        "marker": {
            "color": [scale.colour(value) for value in spells[view.value(result)]],
            "line": {"color": view.line, "width": 0.6},
        },
        "hoverinfo": "text",
        "hovertext": [
            f"<b>Regime {s.regime}</b>: {text(s.rule)}<br>{s.first} to {s.last}<br>"
            + "<br>".join(in_and_out(result, s._asdict(), m))
            for s, m in zip(spells.itertuples(), marked, strict=True)
        ],
    }
    traces = [bars, scale.legend | {"showlegend": False}]
    # The best and worst leaf are chosen in sample, whichever R² is shown.
    ends = result.leaves.groupby("regime")[view.value(result)]
    for name, values, colour in (
        ("best leaf", ends.first(skipna=False), view.ink),
        ("worst leaf", ends.last(skipna=False), style.NEGATIVE),
    ):
        y = values[spells["regime"]].to_numpy()
        steps = {"x": np.c_[start, stop, stop].ravel(), "y": np.c_[y, y, y * np.nan].ravel()}
        line = {
            "type": "scatter",
            "mode": "lines",
            "name": name,
            "line": {"color": colour, "width": 2},
        }
        if len(result.leaves) > len(tree.regimes):
            traces.append(line | steps | {"hovertemplate": "%{y:.2%}"})
    if level is not None and in_sample:
        name, look = (
            f"chance level of regimes, {percent(level)}",
            {"color": style.SELECTED, "dash": "dot"},
        )
        span = {"x": millis(tree.timeline["month"].array.asi8[[0, -1]] + [0, 1]), "y": [level] * 2}
        traces.append(
            {"type": "scatter", "mode": "lines", "name": name, "line": look, "hoverinfo": "skip"}
            | span
        )
    events = _events(result, view)  # their labels get room above the leaves
    shaded = "simulated recession" if tree.panel.truth else "US recession (NBER)"
    swatch = {"symbol": "square", "size": 12, "color": view.faint}
    traces.append(
        {
            "type": "scatter",
            "mode": "markers",
            "x": [None],
            "y": [None],
            "name": shaded,
            "marker": swatch,
        }
    )
    return style.figure(
        result,
        view,
        traces,
        coloraxis=scale.axis,
        yaxis={
            "tickformat": "~%",
            "fixedrange": True,
            "autorangeoptions": {"include": scale.top * (1.3 if events else 1)},
            "title": {"text": f"{result.label} {'in' if in_sample else 'out of'} sample"},
        },
        height=380,
        hovermode="closest",
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": -0.1, "yanchor": "top"},
        **time_layout(result, view, _recessions(result, view), events),
    )


def states_figure(result: Result, view: View = View()) -> go.Figure:  # noqa: B008
    """Each macro state about its zero line. Those that define the regimes come first."""
    tree = result.tree
    used = [*tree.regime_nodes["variable"].dropna(), *tree.nodes["variable"].dropna()]
    names = [
        name for name in dict.fromkeys([*used, *tree.panel.states]) if name in tree.panel.states
    ]
    names, month = names[:_MOST_STATES], tree.timeline["month"].array
    traces, notes, layout = [], [], {}
    for i, name in enumerate(names):
        n = str(i + 1) if i else ""
        colour = style.POSITIVE if name in used else view.line
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "x": millis(month.asi8) + style.MONTH_MS / 2,
                "y": tree.panel.macro[name].reindex(month).to_numpy(np.float32),
                "yaxis": f"y{n}",
                "fill": "tozeroy",
                "line": {"color": colour, "width": 1.2},
                "hovertemplate": "%{x|%b %Y}: %{y:.3~r}<extra></extra>",
            }
        )
        top, bottom = 1 - i / len(names), 1 - (i + 0.88) / len(names)
        layout[f"yaxis{n}"] = {
            "domain": [bottom, top],
            "showticklabels": False,
            "showgrid": False,
            "fixedrange": True,
        }
        label = f"<b>{text(name)}</b>" if name in used else text(name)
        side = note(
            label,
            xref="paper",
            x=0,
            xanchor="right",
            xshift=-6,
            y=(top + bottom) / 2,
            yanchor="middle",
        )
        notes.append(side | {"hovertext": characteristics.meaning(name, macro=True) or label})
    time = time_layout(result, view, _recessions(result, view), notes)
    time["xaxis"] |= {"anchor": "free", "position": 0}
    return style.figure(
        result, view, traces, height=44 * len(names) + 60, hovermode="closest", **time, **layout
    )


def spells_figure(result: Result, view: View = View()) -> go.Figure:  # noqa: B008
    """How long each visit to each regime lasted."""
    spells, scale = (
        result.tree.spells.merge(result.tree.regimes[["regime", view.value(result)]]),
        Scale.of(result),
    )
    spells = (spells[spells["regime"] == view.regime] if view.regime else spells).sort_values(
        "regime"
    )
    dots = {
        "type": "scatter",
        "mode": "markers",
        "x": spells["months"].tolist(),
        "y": [f"Regime {regime}" for regime in spells["regime"]],
        "hoverinfo": "text",
        "hovertext": [f"{s.first} to {s.last}: {s.months} months" for s in spells.itertuples()],
        "marker": {
            "size": 13,
            "opacity": 0.85,
            "color": [scale.colour(value) for value in spells[view.value(result)]],
            "line": {"color": view.ink, "width": 0.7},
        },
    }
    return style.figure(
        result,
        view,
        [dots],
        xaxis={"title": {"text": "Months"}, "rangemode": "tozero"},
        yaxis={"type": "category", "autorange": "reversed", "ticksuffix": "  "},
        height=36 * spells["regime"].nunique() + 90,
    )
