"""The Signal page: where does the forecast work, for how long, and could it be traded there?"""

from collections.abc import Callable
from typing import Any

import dash_mantine_components as dmc
import pandas as pd
import plotly.graph_objects as go
from dash import Input, Output

from mosaics.dashboard import access
from mosaics.dashboard.cache import Bundle
from mosaics.dashboard.export import public_part
from mosaics.dashboard.figures import signal as figures
from mosaics.dashboard.figures.evidence import gap_figure
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.result import Result
from mosaics.dashboard.run import Run
from mosaics.dashboard.views import Views
from mosaics.dashboard.widgets import card, column, download, filled, graph, grid, option, pair
from mosaics.engine import tradability

_NUMBERS = ("ic", "ic_t", "spread", "spread_t")
_TRADING = ["assets", "cap_share", "median_cap", "median_volume", "entered", "by_missing"]


def layout() -> list[Any]:
    category = dmc.Select(
        id=option("category"),
        data=[],
        size="xs",
        w=150,
        clearable=True,
        **{"aria-label": "Category"},
    )
    return [
        card(
            "Does it work better in some stocks?",
            "The out-of-sample rank IC in High less that in Low, with a 95% interval. Pick a "
            "Signal in the sidebar to test your own column.",
            graph("ic-gap", 160, "skill"),
            tools=[download("skill_spread")],
        ),
        pair(
            card(
                "Rank IC by leaf",
                "Best in sample first, with two standard errors.",
                graph("ic-leaves", 340, "skill"),
            ),
            card(
                "How long it lasts",
                "Rank IC by horizon. Dotted is in sample.",
                graph("decay", 340, "skill"),
                tools=[download("decay")],
            ),
        ),
        card(
            "By regime, group and leaf",
            "Signed, within each month, and averaged over the months. Quintiles are equally "
            "weighted.",
            grid("skill", "skill"),
            tools=[download("skill")],
        ),
        card(
            "Can it be traded?",
            "Over all of the run's months. Backtest, in the sidebar, takes each stock's own cost.",
            grid("tradability", "skill"),
            tools=[category, download("tradability")],
        ),
    ]


def register(views: Views) -> None:
    service, category = views.service, Input(option("category"), "value")

    def skill(run: Run, result: Result, _: View) -> dict[str, Any]:
        table = service.skill(run)["skill"]
        table = table.assign(name=figures.names(result, table))
        groups = [
            {"headerName": title, "children": [column(n + suffix, plain=True) for n in _NUMBERS]}
            for suffix, title in (("", "In sample"), ("_oos", "Out of sample"))[: 1 + result.tested]
        ]
        return filled(
            table,
            [
                column("name", "Stocks") | {"minWidth": 92},
                "group",
                column("rule") | {"minWidth": 184},
                *groups,
            ],
            18,
            headers=2,
        )

    def trading(run: Run, chosen: str | None) -> pd.DataFrame:
        table = service.skill(run)["tradability"]
        if chosen in run.panel.categories:
            table = service.table(
                run, f"tradability {chosen}", lambda tree: tradability(tree, chosen)
            )
        return table if access.sees_rows() else public_part(table)

    def trading_grid(run: Run, result: Result, _: View, chosen: str | None) -> dict[str, Any]:
        table = result.labelled(trading(run, chosen)).drop(columns="id")
        mix = [column("mix") | {"minWidth": 140, "flex": 4, "tooltipField": "mix"}] * (
            "mix" in table
        )
        return filled(
            table, ["name", "group", column("rule") | {"minWidth": 170}, *_TRADING, *mix], 18
        )

    def categories(run: Run, *_: Any) -> tuple[Any, ...]:
        names = list(run.panel.categories) * access.sees_rows()
        return names, names[0] if names else "", "block" if names else "none"

    def chart(name: str, draw: Callable[[Result, View, Bundle], go.Figure]) -> None:
        views.changing_figure(name, lambda run, own, view: draw(own, view, service.skill(run)))

    chart("ic-gap", lambda result, view, skill: gap_figure(result, view, skill["skill_spread"]))
    chart("ic-leaves", figures.leaves_figure)
    chart("decay", figures.decay_figure)
    views.grid("skill", skill)
    views.grid("tradability", trading_grid, extra=[category])
    props = "data", "placeholder", "display"
    views.bind("tradability", [Output(option("category"), prop) for prop in props], categories)
    for name in ("skill", "decay", "skill_spread"):
        views.downloads[name] = lambda run, _, name=name: service.skill(run)[name]  # type: ignore[misc]
    views.downloads["tradability"] = lambda run, options: trading(run, options.get("category"))
