"""What all figures share: the themes, and the one colour scale for R² or IC."""

import html
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mosaics.dashboard.result import Result
from mosaics.engine import Panel

FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif"
SELECTED, PLANTED, POSITIVE, NEGATIVE = "#e8308c", "#8e44d6", "#2a7fb8", "#d9822b"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a8f99")
SERIES = {
    "High": _PALETTE[0],
    "Medium": _PALETTE[2],
    "Low": _PALETTE[4],
    "Aggregate": _PALETTE[3],
    "Global": _PALETTE[6],
}
LEGEND: dict[str, Any] = {
    "showlegend": True,
    "legend": {
        "orientation": "h",
        "x": 0,
        "y": 1,
        "yanchor": "bottom",
        "traceorder": "normal",
        "font": {"size": 11},
    },
    "margin": {"l": 8, "r": 8, "t": 30, "b": 8},
}
GRAPH_CONFIG: Any = {
    "displaylogo": False,
    "showSendToCloud": False,  # users' data are licensed
    "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"],
    "toImageButtonOptions": {"format": "svg"},
}
MONTH_MS = 365.2425 / 12 * 86_400_000
TIME_MARGIN = {"l": 64, "r": 84, "t": 26, "b": 28}  # equal, so that stacked time axes line up

# Orange below zero and yellow to navy above it, which colour-blind readers can tell apart.
_STOPS = np.array([0, 0.125, 0.25, 0.4, 0.55, 0.7, 0.85, 1])
_COLOURS = np.array(
    [
        (205, 102, 29),
        (244, 190, 130),
        (250, 248, 222),
        (191, 229, 180),
        (98, 192, 188),
        (34, 146, 190),
        (36, 85, 163),
        (16, 34, 96),
    ]
)
_NO_VALUE = (190, 193, 199)


@dataclass(frozen=True)
class View:
    """How a result is being looked at."""

    dark: bool = False
    later: bool = False  # whether colours show values out of sample
    regime: int = 0  # 0 for all
    selected: str | None = None
    folded: tuple[str, ...] = ()
    within_chance: tuple[str, ...] = ()
    truth: bool = False

    def value(self, result: Result) -> str:
        """The column that colours show."""
        return result.measure + "_oos" * self.later

    @property
    def ink(self) -> str:
        return "#d4d7dd" if self.dark else "#2b3240"

    @property
    def faint(self) -> str:
        return "rgba(255,255,255,0.10)" if self.dark else "rgba(20,30,60,0.09)"

    @property
    def line(self) -> str:
        return "#7d8491" if self.dark else "#9aa2b1"

    @property
    def paper(self) -> str:
        return "#242424" if self.dark else "#ffffff"


@dataclass(frozen=True)
class Scale:
    """Zero to `top`, and a third as far below zero. Values beyond take the end colours."""

    top: float
    label: str

    @classmethod
    def of(cls, result: Result) -> "Scale":
        best = result.tree.nodes[result.measure].max()
        return cls(max(math.ceil(200 * best) / 200, 0.005), result.label)

    def rgb(self, value: float) -> tuple[int, ...]:
        if pd.isna(value):
            return _NO_VALUE
        position = 0.25 + 0.75 * value / self.top
        return tuple(round(np.interp(position, _STOPS, channel)) for channel in _COLOURS.T)

    def colour(self, value: float) -> str:
        return "rgb({},{},{})".format(*self.rgb(value))

    def ink(self, value: float) -> str:
        """A text colour that can be read on `colour(value)`."""
        return "#ffffff" if np.dot(self.rgb(value), (0.3, 0.59, 0.11)) < 135 else "#17202e"

    @cached_property
    def axis(self) -> dict[str, Any]:
        stops = [
            [s, "rgb({},{},{})".format(*c)] for s, c in zip(_STOPS.tolist(), _COLOURS, strict=True)
        ]
        bar = {
            "thickness": 10,
            "outlinewidth": 0,
            "tickformat": "~%",
            "title": {"text": self.label},
        }
        size = {"lenmode": "pixels", "len": 220, "y": 1, "yanchor": "top"}
        return {
            "colorscale": stops,
            "cmin": -self.top / 3,
            "cmax": self.top,
            "colorbar": bar | size,
        }

    @property
    def legend(self) -> dict[str, Any]:
        """An empty trace that makes the colour bar show."""
        marker = {"color": [0], "coloraxis": "coloraxis"}
        return {"type": "scatter", "x": [None], "y": [None], "mode": "markers", "marker": marker}


def series_colour(name: str, position: int) -> str:
    return SERIES.get(name, _PALETTE[position % len(_PALETTE)])


def text(value: object) -> str:
    """Plotly reads tags and entities in labels, so users' names are escaped."""
    return html.escape(str(value), quote=False)


def millis(months: Any) -> np.ndarray:
    """The start of each month, given as an ordinal, on a date axis."""
    return np.asarray(months, np.int64).astype("M8[M]").astype("M8[ms]").astype(float)


def band(first: int, last: int, colour: str, **style: Any) -> dict[str, Any]:
    """A shape over whole months of a date axis."""
    x0, x1 = millis([first, last + 1])
    place = {"type": "rect", "xref": "x", "yref": "paper", "x0": x0, "x1": x1, "y0": 0, "y1": 1}
    return place | {"fillcolor": colour, "line": {"width": 0}} | style


def note(words: str, **place: Any) -> dict[str, Any]:
    return {"text": words, "showarrow": False, "font": {"size": 11}, "yref": "paper", **place}


def figure(
    result: Result | Panel, view: View, traces: list[dict[str, Any]], **layout: Any
) -> go.Figure:
    """Figures are built from plain dicts; checking them is left to the tests, since it is slow."""
    axis = {"gridcolor": view.faint, "zerolinecolor": view.line, "automargin": True}
    if (result if isinstance(result, Panel) else result.tree.panel).truth:
        side = "top" if layout.get("legend") == LEGEND["legend"] else "bottom"  # under the legend
        mark = note("Simulated data", xref="paper", x=1, y=1, xanchor="right", yanchor=side)
        layout["annotations"] = [*layout.get("annotations", ()), mark | {"opacity": 0.55}]
    shared = {
        "template": {"layout": {"xaxis": axis, "yaxis": axis}},
        "font": {"family": FONT, "size": 12, "color": view.ink},
        "paper_bgcolor": view.paper,
        "plot_bgcolor": view.paper,
        "hoverlabel": {
            "bgcolor": view.paper,
            "bordercolor": view.line,
            "font": {"color": view.ink},
            "align": "left",
        },
        "margin": {"l": 8, "r": 8, "t": 22, "b": 8},
        "showlegend": False,
    }
    return go.Figure({"data": traces, "layout": shared | layout}, _validate=False)


def blank(result: Result | Panel, view: View, why: str, height: int = 160) -> go.Figure:
    """What stands in for a figure that has nothing to show."""
    words, hidden = (
        note(why, xref="paper", x=0.5, y=0.5) | {"font": {"size": 13}},
        {"visible": False},
    )
    return figure(result, view, [], xaxis=hidden, yaxis=hidden, annotations=[words], height=height)
