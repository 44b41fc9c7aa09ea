import numpy as np
import pytest

from mosaics.engine import InputError, grow, simulate
from mosaics.engine.data import months
from mosaics.engine.evaluate.planted import corner_share, strong_months
from mosaics.engine.evaluate.spread import tree_spread


def test_the_default_market():
    panel = simulate()
    assert (len(panel.characteristics), panel.macro.shape[1]) == (21, 8)
    assert (panel.returns_by_month > 0).sum() == 600
    assert 950 < np.diff(panel.starts).min() < np.diff(panel.starts).max() < 1050
    assert len(panel.assets) > 3000  # stocks enter and leave
    assert len(panel.factors) == 600 and panel.recessions and (panel.cap > 0).all()
    assert panel.to_frame()[["ep", "bm"]].corr().iloc[0, 1] > 0.5

    tree = grow(panel)
    high = tree.nodes["group"] == "High"
    assert set(tree.nodes["variable"][[0, 2]]) == set(panel.truth.corner)
    assert corner_share(tree)[high].tolist() == [1] * high.sum()
    assert 0.01 < tree.nodes["r2"][0] < 0.025
    assert (tree_spread(tree)["lower"] > 0).all()


def test_a_seed_fixes_the_market():
    prints = [simulate(30, 20, 30, seed=seed).fingerprint for seed in (1, 1, 2)]
    assert prints[0] == prints[1] != prints[2]


@pytest.mark.parametrize("seed", range(4))
def test_the_planted_regime_and_break_are_found(seed):
    panel = simulate(seed=seed)
    tree = grow(panel, regimes="macro", n_regimes=2, depth=1)
    strong = tree.timeline["month"][tree.timeline["regime"] == 2]
    assert strong.array.asi8.tolist() == strong_months(panel).tolist()

    panel = simulate(seed=seed, break_at=0.4)
    found = grow(panel, regimes="calendar", depth=1).regime_nodes["cut"][0]
    assert abs(found - months.ordinal(panel.truth.break_month)) <= 6


@pytest.mark.parametrize("options", [{"market": "premium"}, {"strength": 0}])
def test_a_premium_and_nothing_else(options):
    panel = simulate(**options)
    root = grow(panel, depth=1, predictors=panel.characteristics, model="ols").nodes.iloc[0]
    assert np.nanmean(panel.ret) == pytest.approx(0.005, abs=0.003)
    assert root["r2"] - root["r2_mean"] < 0.0005


def test_the_uniform_market_has_one_signal_to_noise_ratio():
    frame = simulate(market="uniform").to_frame().dropna(subset="ret")
    signed = frame["ret"] * (2 * frame["rec"] - 1)
    for name in ("rvar_capm", "sue", "me"):
        thirds = signed.groupby(frame.groupby("month")[name].rank(pct=True) * 2.999 // 1)
        assert (thirds.mean() / thirds.std()).tolist() == pytest.approx([0.098] * 3, abs=0.008)


@pytest.mark.parametrize(
    "options", [{"market": "bull"}, {"n_assets": 0}, {"break_at": 1}, {"n_assets": 10**9}]
)
def test_bad_arguments(options):
    with pytest.raises(InputError):
        simulate(**options)
