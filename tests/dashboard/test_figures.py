import numpy as np
import plotly.graph_objects as go
import pytest
from samples import panel_of, random_frame, random_levels

from mosaics.dashboard.figures import heatmaps, mosaic, node, regimes, tree
from mosaics.dashboard.figures.style import Scale, View, millis
from mosaics.dashboard.result import Result
from mosaics.engine import grow, simulate

CASES = {
    "planted": lambda: grow(simulate(150, 120), min_leaf=5),
    "regimes": lambda: grow(simulate(150, 120), min_leaf=5, depth=3, regimes="macro"),
    "one leaf": lambda: grow(
        panel_of(random_frame(), random_levels()), depth=1, train_end="2020-01"
    ),
    "signal": lambda: grow(simulate(200, 120), signal="bm", criterion="ic", regimes="macro"),
    "real dates": lambda: grow(
        panel_of(random_frame(months=120), random_levels()), min_leaf=5, regimes="calendar"
    ),
}


@pytest.fixture(scope="module", params=CASES)
def result(request):
    return Result.of(CASES[request.param]())


def every_figure(result, view):
    names = result.tree.panel.characteristics[:2]
    plain = (
        tree.tree_figure,
        tree.regime_tree_figure,
        mosaic.mosaic_figure,
        heatmaps.transitions_figure,
    )
    yield from (
        draw(result, view) for draw in (*plain, regimes.states_figure, regimes.spells_figure)
    )
    yield heatmaps.deciles_figure(result, view, *names)
    yield regimes.timeline_figure(result, view, 0.02)
    yield from (draw(result, view, 1, 1) for draw in (node.coefficients_figure, node.growth_figure))


@pytest.mark.parametrize(
    "view", [View(), View(True, True, 1, "1-2", ("1-3",), ("0-1", "1-2"), True)]
)
def test_figures_are_valid_light_and_labelled(result, view):
    for figure in every_figure(result, view):
        checked = go.Figure(figure.to_dict())  # raises on a property that plotly does not have
        assert len(checked.to_json()) < 1e6
        marks = [note.text for note in checked.layout.annotations]
        assert ("Simulated data" in marks) == bool(result.tree.panel.truth)


def test_the_mosaic_stacks_each_months_assets_from_worst_leaf_to_best(result):
    figure, rows = mosaic.mosaic_figure(result), result.tree.predict()
    first = rows[rows["month"] == rows["month"].min()]
    layers = [trace for trace in figure.data if trace.stackgroup == str(first["regime"].iloc[0])]
    leaves = result.labelled(result.leaves, first["regime"].iloc[0]).sort_values(result.measure)
    assert [layer.meta for layer in layers] == leaves["id"].tolist()
    counts = first["node"].value_counts().reindex(leaves["node"], fill_value=0)
    assert [layer.y[0] for layer in layers] == counts.tolist() and layers[0].groupnorm == "fraction"
    end = millis(result.tree.training_window[1].ordinal + 1)
    assert [shape.x0 for shape in figure.layout.shapes] == [end] * result.tested


def test_folding_hides_what_is_under_a_node():
    result = Result.of(grow(simulate(150, 120), min_leaf=5, depth=3))
    boxes = tree.tree_figure(result, View(folded=("1-2",))).data[1]
    assert sorted(boxes.customdata) == ["1-1", "1-2", "1-3", "1-6", "1-7"]


def test_growth_compounds_the_returns_of_a_nodes_members():
    result = Result.of(grow(simulate(150, 60), min_leaf=5, depth=3))
    rows = result.tree.predict().dropna(subset="ret")
    returns = rows[rows["node"].isin([6, 7])].groupby("month")["ret"].mean()
    np.testing.assert_allclose(node.growth(result, 1, 3)["ew"], (1 + returns).cumprod(), rtol=1e-6)


def test_us_history_shows_on_real_data_only():
    def events(result):
        return {note.text for note in regimes.timeline_figure(result).layout.annotations}

    assert "Lehman fails" in events(Result.of(CASES["real dates"]()))
    assert "Covid-19" not in events(Result.of(CASES["regimes"]()))


def test_the_colour_scale_darkens_as_r2_rises():
    brightness = [sum(Scale(0.1, "R²").rgb(value)) for value in np.linspace(0, 0.1, 9)]
    assert brightness == sorted(brightness, reverse=True)
