"""Ranks, clipping, weights and windows."""

import naive
import numpy as np
import pandas as pd
import pytest
from samples import panel_of, random_frame, random_levels

from mosaics.engine import InputError, Settings, grow, read_macro, read_panel
from mosaics.engine.data.outcomes import row_weights, target
from mosaics.engine.data.sample import prepare, ranks_of


def one_month(**columns):
    frame = pd.DataFrame({"month": "2020-01", "ret": 0.0, "x": 0.0} | columns)
    return read_panel(frame.assign(asset=range(len(frame))), timing="aligned", unit="decimal")


def ranks(panel):
    return (
        ranks_of(panel, panel.characteristics).values[:, : len(panel.characteristics)] / 12**0.5
        + 0.5
    )


def test_ranks_by_hand():
    panel = one_month(x=[np.inf, -0.0, np.nan, 0.0, -3.0], ret=[0.1, np.nan, 0, 0, 0])
    assert ranks(panel)[:, 0] == pytest.approx([0.8, 0.5, 0.5, 0.5, 0.2])


def test_ranks_and_outcomes_equal_pandas():
    frame = random_frame(months=100)
    frame = frame[~frame["month"].between("2002-01", "2004-06")].reset_index(drop=True)
    panel = panel_of(frame)
    np.testing.assert_allclose(
        ranks(panel), naive.ranks(frame, list(panel.characteristics)), atol=1e-7
    )
    np.testing.assert_allclose(
        target(panel, 0.05, True), naive.clipped(frame, 0.05, True), atol=1e-15
    )
    ratio = row_weights(panel, "volatility") / naive.volatility_weights(frame)
    np.testing.assert_allclose(ratio, ratio[0], rtol=1e-9)


@pytest.mark.parametrize("assets", [9, 99, 999, 49_999])
@pytest.mark.parametrize("cut", [0.1, 0.3, 0.7])
def test_a_rank_equal_to_a_cut_goes_left(assets, cut):
    panel = one_month(x=np.arange(assets), ret=np.cos(np.arange(assets)) / 10)
    tree = grow(panel, depth=2, min_leaf=1, cuts=[cut], model="ols")
    assert tree.candidates["n_left"][0] == round(cut * (assets + 1))


def test_winsorising_moves_the_ceiling_of_q_n_returns():
    panel = one_month(ret=np.arange(100) / 100)
    for q, moved in ((0, 0), (0.011, 2), (0.07, 7)):  # 0.07 × 100 is a hair above 7 in floats
        assert target(panel, q, False)[[0, -1]] == pytest.approx([moved / 100, (99 - moved) / 100])
    assert target(one_month(ret=[0.1, 0.2]), 0.01, False).tolist() == [0.1, 0.2]


def test_weights_from_a_column_are_floored_and_filled():
    panel = one_month(x=[4, 4, 8, 0, np.nan, 16])
    assert row_weights(panel, "x").tolist() == [1, 1, 0.5, 25, 1, 0.25]


def test_macro_states_by_hand():
    index = pd.period_range("2000-01", periods=140, freq="M")
    states = read_macro(pd.DataFrame({"step": (np.arange(140) >= 130) * 1.0}, index)).states["step"]
    assert states.first_valid_index() == index[71]  # 60 months, 11 more to smooth, and the lag
    assert states[index[130]] == 0
    assert states[index[131]] == pytest.approx(12 / 78 * 119 / 120)
    assert states.index[-1] == index[-1] + 1


def test_macro_dates_may_be_a_column_in_any_order(tmp_path):
    levels = random_levels()
    shuffled = levels.rename_axis("when").reset_index().sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "m.csv", index=False)
    levels.to_csv(tmp_path / "semicolons.csv", sep=";", decimal=",")
    for source in (shuffled, tmp_path / "m.csv", tmp_path / "semicolons.csv"):
        pd.testing.assert_frame_equal(read_macro(source).levels, levels)
    with pytest.raises(InputError, match="'m0' is given twice"):
        read_macro(levels, levels)
    with pytest.raises(InputError, match="more than one row for 1990-01"):
        read_macro(pd.concat([levels, levels]))


def test_months_that_lack_a_state_are_left_out_and_named():
    levels = random_levels()
    levels.loc["2002-06":, "m1"] = np.nan
    panel = panel_of(random_frame(), levels)
    tree = grow(panel, depth=1)
    assert tree.notes == ("2002-07 to 2003-04 are left out for lack of the macro state m1.",)
    assert str(tree.predict()["month"].max()) == "2002-06"
    assert str(tree.training_window[1]) == "2001-06"
    assert grow(panel, depth=1, predictors=["x0", "m0"]).notes == ()
    with pytest.raises(InputError, match="'m0' has no value in any month"):
        grow(panel_of(random_frame(), levels[:"1999-01"]))


def test_the_default_window_is_three_fifths_of_the_months_with_returns():
    frame = random_frame(months=12)
    frame.loc[frame["month"].astype(str).isin(["2000-01", "2000-12"]), "ret"] = np.nan
    window = prepare(panel_of(frame), Settings()).window
    assert (window.train.tolist(), window.test.tolist()) == ([1, 2, 3, 4, 5, 6], [7, 8, 9, 10])
