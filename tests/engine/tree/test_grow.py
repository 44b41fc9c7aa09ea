"""Stopping rules, groups, forecasts and messages."""

import numpy as np
import pandas as pd
import pytest
from samples import panel_of, random_frame, random_levels, twin_of

from mosaics.engine import InputError, Settings, grow
from mosaics.engine.errors import RegimeError
from mosaics.engine.tree.groups import assign_groups
from mosaics.engine.tree.grow import refit


def test_the_papers_table_1_has_six_high_and_five_low_leaves():
    n = [10805, 11917, 17999, 29415, 15229, 14714, 93577, 11525, 70484, 11101, 141158, 31443]
    n += [194731, 17204, 13167, 443144, 237398, 140194, 148437, 31799, 20560, 11700, 13697, 11089]
    groups = assign_groups(-np.arange(24.0), np.array(n))
    assert groups.tolist() == ["High"] * 6 + ["Medium"] * 13 + ["Low"] * 5


def test_groups_of_tiny_trees():
    assert assign_groups(np.array([0.1]), np.array([9])).tolist() == ["Medium"]
    assert assign_groups(np.array([0.1, 0.2]), np.array([9, 9])).tolist() == ["Low", "High"]
    assert assign_groups(np.zeros(2), np.array([9, 9])).tolist() == ["High", "Low"]


def test_depth_and_leaf_size_bind():
    tree = grow(panel_of(random_frame(assets=200)), depth=5, min_leaf=12)
    assert tree.nodes["node"].max() in range(16, 32)
    assert tree.nodes["n"].min() >= 12 * 24
    assert sorted(tree.nodes["split"].dropna()) == list(range(1, tree.nodes["leaf"].sum()))
    assert (tree.candidates["status"] == "chosen").sum() == tree.nodes["leaf"].sum() - 1


def test_a_duplicate_column_never_wins_over_the_first():
    tree = grow(panel_of(random_frame(assets=400)), min_leaf=3, model="ols")
    assert "x0" in set(tree.nodes["variable"])
    assert not {"copy", "constant"} & set(tree.nodes["variable"])


def test_stocks_whose_price_never_moves_have_no_r2_and_form_no_leaf():
    frame = random_frame(assets=300)
    frame.loc[frame["binary"] == 1, "ret"] = 0
    tree = grow(panel_of(frame), min_leaf=3, depth=4)
    assert "binary" not in set(tree.nodes["variable"])
    assert tree.nodes["r2"].between(-1, 1).all()


@pytest.mark.parametrize("regimes", ["none", "macro", "mixed", "calendar"])
def test_forecasts_equal_the_twins_on_every_row(regimes):
    frame, options = random_frame(months=60), {"depth": 3, "min_leaf": 5, "regimes": regimes}
    frame.loc[frame["month"] == "2004-12", "ret"] = np.nan
    panel = panel_of(frame, random_levels())
    forecasts, twin = grow(panel, **options).predict(), twin_of(frame, panel, **options)
    assert len(forecasts) == len(frame)
    for regime, root in enumerate(twin.regimes(), 1):
        for number, node in twin.tree(root).items():
            if not node.split:
                own = forecasts[node.rows]
                assert set(zip(own["regime"], own["node"], strict=True)) == {(regime, number)}
                np.testing.assert_allclose(
                    own["forecast"], twin.forecast(node.coef, node.rows), atol=1e-7
                )
                np.testing.assert_allclose(
                    own["forecast_global"], twin.forecast(root.coef, node.rows), atol=1e-7
                )


def test_new_rows_are_routed_by_name():
    frame, levels = random_frame(months=60), random_levels()
    tree = grow(panel_of(frame, levels), depth=3, min_leaf=5, regimes="macro")
    newer = frame[frame["month"] >= "2004-01"].assign(extra=1)
    forecasts = tree.predict(panel_of(newer[newer.columns[::-1]], levels))
    pd.testing.assert_frame_equal(forecasts, tree.predict().tail(len(newer)).reset_index(drop=True))
    with pytest.raises(InputError, match="uses 'x2', which these data lack"):
        tree.predict(panel_of(newer.drop(columns="x2"), levels))


def test_refitting_keeps_the_leaves_and_changes_the_model():
    frame = random_frame(months=60)
    panel = panel_of(frame, random_levels())
    tree = grow(panel, depth=3, min_leaf=5, regimes="macro")
    ols, twin = refit(tree, model="ols"), twin_of(frame, panel, model="ols")
    shape = ["regime", "node", "split", "rule", "group", "n"]
    pd.testing.assert_frame_equal(ols.nodes[shape], tree.nodes[shape])
    rows = (tree.routed.leaf == len(tree.nodes) - 1) & twin.train
    assert ols.nodes["r2"].iloc[-1] == pytest.approx(
        twin.score(twin.fit(rows, None), rows), abs=1e-7
    )


def test_own_regimes():
    panel, options = (
        panel_of(random_frame(months=120), random_levels()),
        {"depth": 1, "train_end": "2007-12"},
    )
    recessions = grow(panel, regimes="recessions", **options).regimes
    assert recessions[["rule", "months", "months_oos"]].to_numpy().tolist() == [
        ["expansion", 88, 6],
        ["recession", 8, 18],
    ]
    periods = grow(
        panel, regimes="periods", periods=["2000-03 to 2000-05", "200401:200412"], **options
    )
    assert periods.regimes["months"].tolist() == [81, 15]
    assert periods.spells["months"].tolist() == [2, 3, 43, 12, 60]
    for state in ("m0", "m1", "m2"):
        fixed = grow(panel, regimes="macro", first_split=state, **options)
        assert fixed.regime_nodes["variable"][0] == state


def test_a_state_that_never_changes_sign_is_listed():
    levels = random_levels().assign(trend=np.arange(360) / 7)
    tree = grow(
        panel_of(random_frame(months=90), levels), regimes="macro", depth=1, train_start="2001-01"
    )
    assert "trend (never changes sign)" in tree.notes[0]
    assert len(tree.regimes) > 1
    assert tree.scales["trend"] == np.inf and tree.coefficients["trend"].eq(0).all()


@pytest.mark.parametrize(
    ("macro", "options", "message"),
    [
        (None, {"regimes": "macro"}, "no macro series"),
        (
            None,
            {"regimes": "calendar", "min_regime_months": 13},
            "need 26 training months, and there are 24",
        ),
        (None, {"regimes": "periods", "periods": "1980-01:1981-01"}, "one side would have 0"),
        (
            random_levels().assign(m0=1.0),
            {"regimes": "macro", "split_on": "m0"},
            "No macro state can make two regimes.*m0",
        ),
    ],
)
def test_regimes_that_cannot_be_had(macro, options, message):
    with pytest.raises(RegimeError, match=message):
        grow(panel_of(random_frame(), macro), min_leaf=5, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictors": ["X0"]}, "named 'X0'; did you mean 'x0'"),
        ({"predictors": []}, "No characteristics are chosen for predictors"),
        ({"split_on": []}, "No characteristics are chosen for split_on"),
        (
            {"split_on": ["constant"], "min_leaf": 1},
            "No characteristic in split_on has assets on both sides",
        ),
        (
            {"min_leaf": 26, "split_on": "x0"},
            r"min_leaf=26\) is too large to split: an average training month has 5\d assets",
        ),
        ({"min_leaf": 5000}, "too large to split"),
        ({"train_start": "2030-01"}, "has no rows; the usable months run from 2000-01 to 2003-04"),
        (
            {"train_start": "2002-01", "train_end": "2001-01"},
            "window 2002-01 to 2001-01 has no rows",
        ),
        ({"train_end": "soon"}, "train_end should be a month such as 2002-12, not 'soon'"),
        ({"depth": 0}, "depth should be greater than or equal to 1, not 0"),
        ({"dept": 3}, "no setting named 'dept'; did you mean 'depth'"),
        ({"cuts": [30, 70]}, "cuts should be 1 to 19 ranks above 0 and below 1"),
        ({"penalty": -1}, "penalty should be 'cv', 'cv-shared' or a number above 0, not -1"),
        ({"model": "forest"}, "model should be"),
        ({"weights": "nope"}, "no weighting or column named 'nope'"),
        ({"regimes": "periods"}, "need periods"),
        ({"regimes": "periods", "periods": ["2001-01"]}, "periods should be two months"),
        ({"first_split": "m0"}, "applies only with regimes='macro'"),
    ],
)
def test_bad_settings_get_one_sentence(options, message):
    with pytest.raises(InputError, match=message) as caught:
        grow(panel_of(random_frame()), **options)
    assert "\n" not in str(caught.value) and ". " not in str(caught.value)


def test_returns_that_are_all_zero():
    with pytest.raises(InputError, match="Every target return"):
        grow(panel_of(random_frame().assign(ret=0.0)), min_leaf=5)


def test_equal_settings_are_equal_however_they_are_written():
    a = Settings(predictors=["b", "a"], cuts=[0.7, 0.3], train_end=200212, penalty="0.5")
    assert a == Settings(predictors=("a", "b"), train_end=pd.Period("2002-12"), penalty=0.5)
    assert Settings(**a.model_dump(mode="json")) == a
