import numpy as np
import pandas as pd
import pytest
from naive import clipped, r2, ranks
from samples import panel_of, random_frame, random_levels

from mosaics.engine import InputError, backtest, grow, read_panel, simulate, stability
from mosaics.engine.evaluate import stability as varied
from mosaics.engine.tree.grow import grow_sample

OPTIONS = {"depth": 3, "min_leaf": 6, "train_years": 3, "refit_years": 1}
FRAME = random_frame(assets=100, months=66, awkward=False)
FRAME.loc[FRAME["month"] == FRAME["month"].max(), "ret"] = np.nan


@pytest.fixture(scope="module", params=["none", "macro"])
def test(request):
    return backtest(panel_of(FRAME, random_levels()), regimes=request.param, **OPTIONS)


@pytest.fixture(scope="module")
def rows(test):
    """The out-of-sample rows that have a return, with their target and whether they are large."""
    known = FRAME.assign(y=clipped(FRAME, 0.01), large=ranks(FRAME, ["cap"])["cap"] > 0.7)
    return test.forecasts.merge(known[["asset", "month", "y", "large"]]).dropna(subset="ret")


def test_each_window_is_the_tree_grown_on_its_months(test):
    assert test.windows.iloc[:, 1:5].astype(str).to_numpy().tolist() == [
        ["2000-01", "2002-12", "2003-01", "2003-12"],
        ["2001-01", "2003-12", "2004-01", "2004-12"],
        ["2002-01", "2004-12", "2005-01", "2005-06"],
    ]
    panel, parts = panel_of(FRAME, random_levels()), []
    for w in test.windows.itertuples():
        own = grow(panel, test.settings, train_start=w.train_start, train_end=w.train_end).predict()
        parts.append(own[own["month"].between(w.test_start, w.test_end)])
    expected = pd.concat(parts, ignore_index=True)
    pd.testing.assert_frame_equal(test.forecasts[expected.columns], expected)
    assert len(expected) == (FRAME["month"] >= "2003-01").sum()


def test_default_and_expanding_windows():
    panel = simulate(40, 700, 5)
    windows = backtest(panel, depth=1).windows
    assert (windows["train_end"] - windows["train_start"]).map(lambda gap: gap.n).eq(359).all()
    assert windows["test_start"].diff().dropna().map(lambda gap: gap.n).eq(60).all()
    grown = backtest(panel, depth=1, expanding=True, train_end="2002-12").windows
    assert grown["train_start"].nunique() == 1 and str(grown["test_start"][0]) == "2003-01"
    for options, message in (
        ({"train_years": 90}, "no month to forecast"),
        ({"train_years": 2, "refit_years": 0.1}, "can have 200 windows"),
    ):
        with pytest.raises(InputError, match=message):
            backtest(panel, **options)


@pytest.mark.parametrize("month", ["2003-03", "2004-03", "2004-07"])
@pytest.mark.parametrize("how", ["scramble", "delete"])
@pytest.mark.parametrize("regimes", ["macro", "calendar"])
def test_no_forecast_or_weight_knows_its_own_month_or_a_later_one(month, how, regimes):
    filters = {"where": "x1 > -1.5", "largest": "90%", "min_age": 2, "winsorize": 0.05}
    frame, levels, rng = FRAME.copy(), random_levels(), np.random.default_rng(0)
    before = backtest(panel_of(frame, levels), regimes=regimes, **OPTIONS | filters)
    now, later = frame["month"] >= month, frame["month"] > month
    if how == "delete":
        frame, levels = (
            frame.assign(ret=frame["ret"].mask(now))[~later],
            levels[levels.index < month],
        )
    else:
        frame.loc[now, "ret"] = rng.permutation(frame["ret"][now])
        for name in ("cap", "x0", "x1", "x3"):
            frame.loc[later, name] = rng.permutation(frame[name][later])
        levels[levels.index >= month] *= -3
    after = backtest(panel_of(frame, levels), regimes=regimes, **OPTIONS | filters)

    def known(test):
        weights = test.weights("all")
        weights = weights[weights["month"].between("2003-03", month)]
        forecasts = test.forecasts[test.forecasts["month"] <= month].drop(columns="ret")
        return forecasts, weights.reset_index(drop=True)

    for old, new in zip(known(before), known(after), strict=True):
        assert str(old["month"].max()) == month
        pd.testing.assert_frame_equal(old, new, check_exact=True)


def test_accuracy_is_that_of_the_rows(test, rows):
    for row in test.accuracy.query("model == 'ridge'").itertuples():
        own = rows if row.group in ("Global", "Aggregate") else rows[rows["group"] == row.group]
        own = own if row.stocks == "all" else own[own["large"]]
        forecast = "forecast" if row.forecast == "leaves" else "forecast_global"
        assert (row.n_oos, row.r2_oos) == pytest.approx(
            (len(own), r2(own["y"], own[forecast])), abs=1e-6
        )
        ics = own.groupby("month")[[forecast, "ret"]].corr("spearman")["ret"].xs(forecast, level=1)
        assert row.ic_oos == pytest.approx(ics.mean(), abs=1e-4, nan_ok=True)
    assert test.accuracy.groupby(["stocks", "forecast", "group"])["n"].nunique().eq(1).all()


def test_the_gain_over_the_global_model(test, rows):
    import statsmodels.api as sm

    gain = (rows["y"] - rows["forecast_global"]) ** 2 - (rows["y"] - rows["forecast"]) ** 2
    monthly = gain.groupby(rows["month"]).mean().to_numpy()
    fit = sm.OLS(monthly, np.ones(len(monthly))).fit(cov_type="HAC", cov_kwds={"maxlags": 3})
    found = test.diebold_mariano.iloc[0]
    assert (found["gain"], found["t"]) == pytest.approx((fit.params[0], fit.tvalues[0]), rel=1e-4)


def test_the_local_global_check_refits_one_model_to_each_pool():
    options = {"weights": "equal", "winsorize": 0, "train_end": "2002-12", "refit_years": 9}
    test = backtest(panel_of(FRAME), depth=4, min_leaf=6, **options)
    tree, names = test.trees[0], ["x0", "x1", "x2", "x3"]
    rows = tree.predict().join((ranks(FRAME, names) - 0.5) * 12**0.5).dropna(subset="ret")
    best = tree.leaves["node"][tree.leaves["n"].cumsum() <= 0.3 * tree.nodes["n"][0]]
    table = test.local_global.query("model == 'ols'").set_index("pool")
    for pool, inside in (("High 30%", True), ("Non-High 30%", False)):
        own = rows[rows["node"].isin(best) == inside]
        train, x = (own["month"] <= "2002-12").to_numpy(), np.c_[own[names], np.ones(len(own))]
        forecast = x @ np.linalg.lstsq(x[train], own["ret"][train])[0]
        expected = [r2(own["ret"][part], forecast[part]) for part in (train, ~train)]
        assert table.loc[pool, ["r2", "r2_oos"]].tolist() == pytest.approx(expected, abs=1e-5)
        assert table.loc[pool, "share"] == pytest.approx(train.sum() / tree.nodes["n"][0])


def test_on_the_planted_market_high_beats_low_and_the_leaves_beat_the_global_model():
    test = backtest(simulate())
    found = test.accuracy.query("model == 'ridge' and stocks == 'all'")
    found = found.set_index(["forecast", "group"])["r2_oos"]
    assert found["leaves", "High"] > found["leaves", "Low"]
    assert found["leaves", "Aggregate"] > found["global", "Global"]
    assert (test.spread["lower"] > 0).all() and test.spread["forecast"][0] == "global"


def test_a_later_window_that_cannot_split_is_one_leaf_with_a_note():
    frame = FRAME[(FRAME["month"] < "2001-01") | (FRAME["asset"] < 12)]
    test = backtest(panel_of(frame), **OPTIONS)
    assert test.windows["leaves"].tolist()[1:] == [1, 1]
    assert test.notes == ("Window 2, 3: The leaf size allows no split here.",)
    assert set(test.forecasts.query("window == 3")["group"]) == {"Medium"}
    assert test.local_global["r2_oos"].notna().all()


def test_without_caps_only_equal_weights_are_made():
    test = backtest(read_panel(FRAME.drop(columns="cap"), timing="aligned"), **OPTIONS)
    assert not any("vw" in name for name in test.returns["strategy"].unique())
    assert set(test.accuracy["stocks"]) == {"all"}
    assert set(test.alphas()["model"]) == {"CAPM (own market)"}
    with pytest.raises(InputError, match="no market caps"):
        test.weights(strategy="sign_vw")


def test_a_bootstrap_draw_is_the_tree_of_a_panel_with_those_months():
    options = {"depth": 3, "min_leaf": 6, "weights": "equal", "penalty": 0.1}
    sample = varied.plans(grow(panel_of(FRAME), **options), 1)[-1].sample()
    drawn = pd.PeriodIndex.from_ordinals(sample.panel.months[sample.window.train], freq="M")
    assert drawn.has_duplicates
    copies = [FRAME[FRAME["month"] == m].assign(month=drawn[0] + i) for i, m in enumerate(drawn)]
    expected = grow(panel_of(pd.concat(copies)), train_end="2020-01", **options).nodes
    columns = ["node", "variable", "cut", "n", "r2"]
    pd.testing.assert_frame_equal(grow_sample(sample).nodes[columns], expected[columns])


def test_stability_counts_what_the_other_trees_choose():
    panel = panel_of(FRAME)
    tree = grow(panel, **OPTIONS)
    found = stability(tree, draws=3)
    changes = [{"depth": 2}, {"depth": 4}, {"min_leaf": 3}, {"min_leaf": 12}]
    others = [
        grow(panel, tree.settings, **c)
        for c in (*changes, *({"winsorize": q} for q in (0, 0.025, 0.05)))
    ]
    often = np.mean([other.predict()["group"] == "High" for other in others], axis=0)
    assert found.membership()["settings"].tolist() == pytest.approx(often.tolist())
    for row in found.splits.query("source == 'settings'").itertuples():
        assert row.used == np.mean([row.variable in set(t.nodes["variable"]) for t in others])
    assert found.runs["source"].value_counts().to_dict() == {
        "settings": 7,
        "windows": 3,
        "bootstrap": 3,
    }
    assert found.agreement.groupby("source")["n"].sum().eq(len(FRAME)).all()
