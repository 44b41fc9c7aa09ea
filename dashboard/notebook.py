"""The dashboard's figures, for a notebook or a report."""

from collections.abc import Iterator

import plotly.graph_objects as go

from mosaics.dashboard.cache import Bundle
from mosaics.dashboard.evidence import Evidence, Trading
from mosaics.dashboard.figures import (
    evidence,
    forecasts,
    heatmaps,
    mosaic,
    portfolios,
    regimes,
    signal,
    tree,
)
from mosaics.dashboard.figures.style import View
from mosaics.dashboard.forecasts import Forecasts
from mosaics.dashboard.result import Result, skill_tables
from mosaics.engine import Backtest, Study, Tree

Figures = Iterator[tuple[str, go.Figure]]


def figures(found: Tree | Backtest | Study, dark: bool = False) -> dict[str, go.Figure]:
    """The plotly figures of what `grow`, `backtest` or `study` returned, by their titles."""
    view = View(dark)
    if isinstance(found, Tree):
        result = Result.of(found)
        return dict([*of_result(result, view), *of_skill(result, view, skill_tables(found))])
    if isinstance(found, Backtest):
        return dict(of_evidence(Evidence.of(Result.of(found.trees[0]), found), view, Trading()))
    return dict(of_forecasts(Forecasts.of(found), view))


def of_result(result: Result, view: View) -> Figures:
    yield "The tree", tree.tree_figure(result, view)
    yield "The mosaic by month", mosaic.mosaic_figure(result, view)
    yield (
        "Predictability by decile",
        heatmaps.deciles_figure(result, view, *heatmaps.decile_axes(result, None, None)),
    )
    yield "Where stocks are a month later", heatmaps.transitions_figure(result, view)
    if result.has_regimes:
        yield "The timeline", regimes.timeline_figure(result, view)
        yield "The regime tree", tree.regime_tree_figure(result, view)
        yield "How long regimes last", regimes.spells_figure(result, view)
    if result.tree.panel.states:
        yield "The macro states", regimes.states_figure(result, view)


def of_skill(result: Result, view: View, skill: Bundle) -> Figures:
    yield "Rank IC by leaf", signal.leaves_figure(result, view, skill)
    yield "How the rank IC decays", signal.decay_figure(result, view, skill)


def of_evidence(found: Evidence, view: View, trading: Trading) -> Figures:
    yield "High less Low", evidence.spread_figure(found, view)
    yield "Each leaf in and out of sample", evidence.persistence_figure(found, view)
    yield "What the leaves' models gain", evidence.gains_figure(found, view)
    for title, draw in (
        ("The growth of one dollar", portfolios.growth_figure),
        ("Drawdowns", portfolios.drawdown_figure),
        ("Rolling Sharpe ratio", portfolios.sharpe_figure),
        ("Turnover", portfolios.turnover_figure),
        ("What costs leave", portfolios.cost_figure),
        ("Leaf portfolios", portfolios.differential_figure),
    ):
        yield title, draw(found, view, trading)


def of_forecasts(found: Forecasts, view: View) -> Figures:
    yield "R² by year", forecasts.years_figure(found, view)
    yield "Realised against predicted", forecasts.calibration_figure(found, view)
    yield "BART's quintiles", forecasts.quintiles_figure(found, view)
    yield "Split probabilities", forecasts.importance_figure(found, view)
    yield "Rolling selection counts", forecasts.importance_figure(found, view, counts=True)
    yield "Partial dependence", forecasts.dependence_figure(found, view)
    yield "Convergence", forecasts.convergence_figure(found, view)
