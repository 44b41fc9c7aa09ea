"""The Portfolios page: did it pay, after costs and known factors?"""

from collections.abc import Callable
from typing import Any

import dash_mantine_components as dmc
import pandas as pd
from dash import Output, State, html, no_update

from mosaics.dashboard import access, verdicts
from mosaics.dashboard.evidence import KINDS, Evidence, Trading, in_window
from mosaics.dashboard.figures import portfolios as figures
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.run import Run
from mosaics.dashboard.views import Views, grid_outputs, grid_values
from mosaics.dashboard.widgets import (
    STOCKS,
    card,
    choices,
    column,
    download,
    filled,
    graph,
    grid,
    option,
    pair,
    stocks_choices,
    switch,
    view,
)
from mosaics.dashboard.words import number, percent
from mosaics.engine.evaluate.performance import FACTOR_MODELS, factor_models, performance

_FIGURES = ["avg", "std", "sharpe", "alpha", "t", "max_drawdown", "worst_month", "turnover"]
_MOST_WEIGHTS = 200


def _controls() -> Any:
    default = Trading()
    cost = dmc.Slider(
        id=option("cost"),
        value=default.cost,
        min=0,
        max=figures.MOST_COST,
        updatemode="drag",
        size="sm",
        w=130,
        label=None,
        thumbLabel="Cost",
    )
    strategy = dmc.Select(
        id=option("strategy"),
        value=default.kind,
        data=choices(KINDS),
        size="xs",
        w=190,
        allowDeselect=False,
        **{"aria-label": "Strategy"},
    )
    return html.Div(
        [
            view("choices", strategy, "backtest", steady=True),
            switch("weighting", {"vw": "Value", "ew": "Equal"}),
            switch("among", STOCKS),
            switch("sample", {"out": "Out of sample", "in": "In sample"}),
            html.Div(
                [
                    html.B(id="cost-readout"),
                    cost,
                    switch("charge", {"traded": "of value traded", "flat": "a leg and month"}),
                ],
                className="tools",
            ),
        ],
        className="card controls",
    )


def layout() -> list[Any]:
    factors = dmc.MultiSelect(
        id=option("factors"),
        value=[],
        data=[],
        size="xs",
        w=220,
        placeholder="Your own set of factors…",
        **{"aria-label": "Your own set of factors"},
    )
    return [
        _controls(),
        card(
            "Performance after costs",
            "Global trades on the one model's forecasts; Aggregate and the groups on the leaves'. "
            "Tk and Bk are the k leaves with the highest and lowest R² CMG.",
            grid("performance", "backtest"),
            tools=[download("performance"), download("returns", "Monthly", latex=False)],
        ),
        card(
            "The growth of one dollar",
            "After costs, on a log scale.",
            graph("wealth", 400, "backtest"),
        ),
        pair(
            card(
                "Drawdowns", "From the highest value so far.", graph("drawdowns", 270, "backtest")
            ),
            card("Rolling Sharpe ratio", "Over 36 months.", graph("rolling", 270, "backtest")),
        ),
        pair(
            card(
                "Turnover",
                "Bought plus sold each month, averaged over a year.",
                graph("turnover", 270, "backtest"),
            ),
            card(
                "What costs leave",
                "The mean monthly return. It is zero at the break-even cost.",
                graph("costs", 270, "backtest"),
            ),
        ),
        card(
            "Alphas",
            "Monthly, after costs, with t-statistics. *, ** and *** mark p below 10, 5 and 1%.",
            grid("alphas", "backtest", headerHeight=28),
            html.P(id="models-lacking", className="about"),
            tools=[
                factors,
                switch("errors", {"nw": "Newey-West", "ols": "OLS"}),
                download("alphas"),
            ],
        ),
        card(
            "Leaf portfolios",
            "Every window's leaves, before costs: do those whose own model adds most earn most? "
            "The table has the first window's.",
            graph("differential", 340, "backtest"),
            grid("leaf-portfolios", "backtest"),
            tools=[download("window_leaves")],
        ),
        card(
            "The newest month's weights",
            f"The {_MOST_WEIGHTS} largest. The file has them all.",
            grid("weights", "backtest", headerHeight=28),
            tools=[download("weights")],
            hidden=not access.sees_rows(),
        ),
    ]


def _trading(*values: Any) -> Trading:
    return Trading(*values).checked()


def _performance(_: Run, evidence: Evidence, __: View, *values: Any) -> tuple[Any, ...]:
    """The table, the sentence that reads it, and what the controls say."""
    trading = _trading(*values)
    table = evidence.performance(trading)
    lacking = ["no_return"] * bool(table["no_return"].any())
    shown = filled(table, ["portfolio", "months", *_FIGURES, "break_even", *lacking])
    said = {"portfolios": verdicts.portfolios_sentence(evidence, trading, table)}
    return *grid_values(shown), said, f"{trading.cost:g} bp", trading.kind == "forecast"


def _alphas(evidence: Evidence, trading: Trading, errors: str, own: list[str]) -> dict[str, Any]:
    returns = evidence.in_view(evidence.returns, trading)
    table = evidence.alphas(returns, trading.cost, trading.flat, errors != "ols", tuple(own))
    wide, columns = pd.DataFrame({"portfolio": table["portfolio"].unique()}), []
    for i, (model, rows) in enumerate(table.groupby("model", sort=False)):
        wide[f"model{i}"] = [
            f"{percent(r.alpha, 2)}{'*' * sum(r.p_value < level for level in (0.1, 0.05, 0.01))} "
            f"({number(r.t)})"
            for r in rows.itertuples()
        ]
        about = {"headerTooltip": f"On up to {rows['months'].max()} months.", "sortable": False}
        shape = {"field": f"model{i}", "headerName": model, "minWidth": 122, "flex": 1}
        columns.append(about | shape | {"type": "rightAligned"})
    return filled(wide, ["portfolio", *columns])


def _leaves(evidence: Evidence, trading: Trading) -> dict[str, Any]:
    suffix = "_oos" * (evidence.possible(trading).sample == "out")
    figures = [f"{what}_{w}{suffix}" for w in ("ew", "vw") for what in ("avg", "std", "sr")]
    table = in_window(evidence.window_leaves, 1).sort_values("r2_cmg", ascending=False)
    return filled(table, ["name", "group", "rule", "r2_cmg", *figures], 12)


def _weights(evidence: Evidence, trading: Trading) -> dict[str, Any]:
    table = evidence.in_view(
        evidence.weights if access.sees_rows() else evidence.weights[:0], trading
    )
    table = table.loc[table["weight"].abs().nlargest(_MOST_WEIGHTS).index]
    text = table.astype({"portfolio": str, "month": str, "asset": str})
    return filled(text, ["portfolio", "month", "asset", column("weight")], 10)


def _choices(_: Run, evidence: Evidence, __: View) -> tuple[Any, ...]:
    capless, tested = evidence.capless, evidence.tested
    loaded = factor_models(evidence.factors)
    lacking = ", ".join(model for model in FACTOR_MODELS if model not in loaded)
    return (
        choices({"vw": "Value", "ew": "Equal"}, {"vw": "no market caps" * capless}),
        "ew" if capless else no_update,
        stocks_choices(capless),
        choices({"out": "Out of sample", "in": "In sample"}, {"out": "no months" * (not tested)}),
        no_update if tested else "in",
        [name for name in evidence.factors if name != "rf"],
        f"These data lack the factors for {lacking}." if lacking else "",
    )


def register(views: Views) -> None:
    service, tested = views.service, views.of(views.service.evidence)
    # When an option changes, mosaics.js hands the run to each view again, on screen first.
    chosen = [State(option(name), "value") for name in Trading.OPTIONS]

    def table(name: str, fill: Callable[..., Any], *more: str) -> None:
        def make(_: Run, evidence: Evidence, __: View, *values: Any) -> Any:
            return fill(evidence, _trading(*values[: len(chosen)]), *values[len(chosen) :])

        tested.grid(name, make, extra=[*chosen, *(State(option(n), "value") for n in more)])

    def chart(name: str, draw: Callable[..., Any]) -> None:
        tested.figure(name, lambda e, seen, *values: draw(e, seen, _trading(*values)), extra=chosen)

    def file(name: str) -> Callable[[Run, dict[str, Any]], pd.DataFrame]:
        def make(run: Run, options: dict[str, Any]) -> pd.DataFrame:
            evidence, trading = (
                service.evidence(run),
                _trading(*(options[n] for n in Trading.OPTIONS)),
            )
            if name == "alphas":
                how = options["errors"] != "ols", tuple(options["factors"])
                return evidence.alphas(evidence.returns, trading.cost, trading.flat, *how)
            if name == "performance":
                return performance(evidence.returns, trading.cost, trading.flat)
            return getattr(evidence, name)

        return make

    table("alphas", _alphas, "errors", "factors")
    table("leaf-portfolios", _leaves)
    table("weights", _weights)
    chart("wealth", figures.growth_figure)
    chart("drawdowns", figures.drawdown_figure)
    chart("rolling", figures.sharpe_figure)
    chart("turnover", figures.turnover_figure)
    chart("costs", figures.cost_figure)
    chart("differential", figures.differential_figure)
    said = [
        Output("said", "data", allow_duplicate=True),
        Output("cost-readout", "children"),
        Output(option("weighting"), "disabled"),
    ]
    tested.bind("performance", [*grid_outputs("performance"), *said], _performance, extra=chosen)
    props = ("weighting data", "weighting value", "among data", "sample data", "sample value")
    outputs = [
        Output(option(name), prop) for name, prop in map(str.split, (*props, "factors data"))
    ]
    tested.bind("choices", [*outputs, Output("models-lacking", "children")], _choices)
    views.downloads |= {
        name: file(name) for name in ("performance", "alphas", "returns", "weights")
    }
