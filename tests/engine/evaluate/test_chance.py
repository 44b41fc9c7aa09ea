import pandas as pd
import pytest
from samples import panel_of, random_frame, random_levels, twin_of

from mosaics.engine import Chance, InputError, chance, grow, simulate
from mosaics.engine.data import months
from mosaics.engine.evaluate.chance import draw_best, signs


@pytest.mark.parametrize(
    ("layer", "options"),
    [
        ("leaves", {}),
        ("leaves", {"depth": 1}),
        ("leaves", {"regimes": "macro"}),
        ("leaves", {"criterion": "sharpe"}),
        ("regimes", {"regimes": "macro"}),
        ("regimes", {"regimes": "macro", "criterion": "sharpe"}),
        ("regimes", {"regimes": "calendar", "model": "ols"}),
    ],
)
def test_a_draw_is_the_twins_search_on_flipped_returns(layer, options):
    frame, options = (
        random_frame(assets=40, months=70, columns=2),
        {"depth": 3, "min_leaf": 5} | options,
    )
    panel = panel_of(frame, random_levels())
    tree = grow(panel, **options)
    for draw, found in enumerate(chance(tree, draws=2, seed=3, layer=layer).draws):
        twin = twin_of(frame, panel, **options)
        twin.flip(pd.Series(signs(3, draw, len(panel.months)), months.periods(panel.months)))
        nodes = twin.regimes()
        if layer == "leaves":
            nodes = [node for root in nodes for node in twin.tree(root).values() if not node.split]
        assert found == pytest.approx(max(node.r2 for node in nodes), abs=1e-5)
    pd.testing.assert_frame_equal(grow(panel, **options).nodes, tree.nodes)  # no draw got cached


def test_draws_can_be_taken_up_where_they_stopped():
    tree = grow(simulate(60, 80), min_leaf=5, depth=2)
    assert next(draw_best(tree, 0, "leaves", start=3)) == chance(tree, draws=4).draws[3]


def test_the_level_and_the_p_value_agree():
    draws = tuple(range(1, 100))
    assert Chance("leaves", 0, draws).level == 95
    assert [Chance("leaves", r2, draws).p_value for r2 in (95, 95.5, 100)] == [0.06, 0.05, 0.01]


def test_the_planted_market_is_beyond_chance_and_a_premium_is_not():
    planted = grow(simulate(), regimes="macro", depth=1)
    assert chance(planted, layer="regimes").p_value == 0.01
    markets = [simulate(100, 120, 5, seed=seed, market="premium") for seed in range(20)]
    p_values = [chance(grow(market, depth=2, min_leaf=10), draws=19).p_value for market in markets]
    assert sum(p <= 0.05 for p in p_values) <= 3
    assert 0.35 < sum(p_values) / 20 < 0.7


@pytest.mark.parametrize(
    "options", [{"layer": "regimes"}, {"layer": "roots"}, {"draws": 0}, {"seed": -1}]
)
def test_bad_arguments(options):
    with pytest.raises(InputError):
        chance(grow(simulate(60, 30), depth=1), **options)


def test_draws_leave_nothing_in_the_panels_cache():
    tree = grow(simulate(150, 60, 8), min_leaf=10)
    kept = tree.panel.derived["matrices"].nbytes
    chance(tree, draws=3)
    assert 0 < kept == tree.panel.derived["matrices"].nbytes
