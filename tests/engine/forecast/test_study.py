import functools

import numpy as np
import pandas as pd
import pytest
import samples
from naive import clipped, r2, ranks
from samples import random_frame

from mosaics.engine import InputError, Settings, backtest, study, watched_by
from mosaics.engine.forecast import monthly, rivals
from mosaics.engine.forecast.rolling import Plan
from mosaics.engine.forecast.study import fit_cache

panel_of = functools.partial(samples.panel_of, allow="x1")  # its signal is beyond any real one
NAMES = ["x0", "x1", "x2", "x3"]
FRAME = random_frame(assets=150, months=30, awkward=False)
FRAME["ret"] += 0.06 * np.tanh(FRAME["x1"].fillna(0))
OPTIONS = {
    "depth": 2,
    "min_leaf": 10,
    "train_end": "2001-06",
    "lookback": 12,
    "n_trees": 20,
    "sweeps": 100,
}
ALL = ["ols", "nn3", "group_lasso", "influential"]


@pytest.fixture(scope="module")
def found():
    return study(panel_of(FRAME), cache=False, rivals=ALL, **OPTIONS)


@pytest.mark.parametrize(
    ("scheme", "first", "last"),
    [
        ("months", "2001-03", "2002-02"),
        ("years", "2001-01", "2001-12"),
        ("fixed", "2000-01", "2001-06"),
    ],
)
def test_a_forecast_is_the_mean_of_those_of_earlier_months_fits(scheme, first, last):
    rows = study(panel_of(FRAME), rivals="ols", scheme=scheme, **OPTIONS).forecasts
    x, y = ranks(FRAME, NAMES).assign(one=1), clipped(FRAME, 0.01)
    months = [(FRAME["month"] == m) & y.notna() for m in pd.period_range(first, last, freq="M")]
    slopes = np.mean([np.linalg.lstsq(x[m], y[m])[0] for m in months], axis=0)
    expected = x[FRAME["month"] == "2002-03"] @ slopes
    np.testing.assert_allclose(rows["ols"][rows["month"] == "2002-03"], expected, atol=1e-7)


def test_the_tables_are_those_of_the_rows(found):
    rows = found.forecasts.merge(FRAME[["asset", "month"]].assign(y=clipped(FRAME, 0.01)))
    np.testing.assert_array_equal(
        rows["mosaic"], backtest(panel_of(FRAME), **OPTIONS).forecasts["forecast"]
    )
    known, models = rows.dropna(subset="y"), found.scores["model"].tolist()
    assert models == ["bart", "ols", "nn3", "group_lasso", "bart_influential", "mosaic", "global"]

    def scores(some):
        return pytest.approx([r2(some["y"], some[model]) for model in models], abs=1e-6)

    assert (
        found.scores["r2_oos"].tolist() == scores(known) and (found.scores["r2_oos"] > 0.02).all()
    )
    year = found.periods.query("years == 1 and first == 2002")[models].iloc[0]
    assert year.tolist() == scores(known[known["month"] >= "2002-01"])
    inside = found.inside.set_index("kind")
    assert inside.loc["group"].iloc[0][models].tolist() == scores(known[known["group"] == "High"])
    leaf, nodes = inside.loc["leaf"].iloc[0], found.backtest.forecasts["node"][known.index]
    assert leaf[models].tolist() == scores(known[nodes == leaf["node"]])
    rank = rows.groupby("month")["bart"].transform(lambda f: f.rank() / (len(f) + 1))
    top = rows[rank > 0.8].fillna({"ret": 0}).groupby("month")["ret"].mean()
    own = found.returns.query("model == 'bart' and portfolio == 'Q5'")
    assert own["ret"].tolist() == pytest.approx(top.tolist())
    bins = found.calibration.query("model == 'ols'")
    assert np.average(bins["ret"], weights=bins["n"]) == pytest.approx(known["y"].mean(), abs=1e-7)


def test_the_two_thirds_rule_uses_training_months_only(found):
    importance = found.importance
    selected = importance.split_probabilities[:"2001-06"] > 1 / 4
    assert importance.names == selected.columns[selected.mean() > 2 / 3].tolist() == ["x1"]
    assert importance.selection_counts.loc["2001-06"].tolist() == selected.sum().tolist()
    curve = importance.dependence.query("characteristic == 'x1'")["mean"]
    assert 0.08 < curve.iloc[-1] - curve.iloc[0] < 0.13


@pytest.mark.parametrize("how", ["scramble", "delete"])
def test_no_model_looks_ahead(how):
    options = OPTIONS | {
        "rivals": ALL,
        "where": "x2 > -2",
        "winsorize": 0.05,
        "regimes": "calendar",
        "cache": False,
    }
    frame, rng = FRAME.copy(), np.random.default_rng(0)
    now, later = frame["month"] >= "2001-10", frame["month"] > "2001-10"
    frame.loc[now, "ret"] = rng.permutation(frame["ret"][now]) if how == "scramble" else np.nan
    frame.loc[later, "x1"] = rng.permutation(frame["x1"][later])
    before, after = (
        study(panel_of(f), **options).forecasts.query("month <= '2001-10'").drop(columns="ret")
        for f in (FRAME, frame if how == "scramble" else frame[~later])
    )
    assert str(before["month"].max()) == "2001-10" and "bart_influential" in before
    pd.testing.assert_frame_equal(before, after, check_exact=True)


def test_a_stopped_or_shorter_run_goes_on_from_its_fits(found, monkeypatch):
    fitted, fit = [], monthly.fit_bart
    monkeypatch.setattr(
        monthly,
        "fit_bart",
        lambda x, y, seed, **size: fitted.append(seed) or fit(x, y, seed, **size),
    )
    options = OPTIONS | {"rivals": ()}

    def stop(*_):
        if len(fitted) > 5:
            raise KeyboardInterrupt

    with watched_by(stop), pytest.raises(KeyboardInterrupt):
        study(panel_of(FRAME), **options)
    study(panel_of(FRAME), last_month="2001-12", **options)
    assert Plan(panel_of(FRAME), Settings(**options), fit_cache()).seconds() > 0
    whole = study(panel_of(FRAME), **options)
    months = [seed for seed in fitted if seed]  # seed 0 is the estimate's trial
    assert len(set(months)) == 23 and len(months) <= 23 + 2  # a fit that was cut short is redone
    assert whole.plan.seconds() == 0
    np.testing.assert_array_equal(whole.forecasts["bart"], found.forecasts["bart"])


def test_thin_constant_and_wide_months_give_sound_fits():
    frame = random_frame(assets=24, months=14, columns=30)
    frame.loc[frame["month"] == "2000-03", "ret"] = 0.01
    frame = frame[(frame["month"] != "2000-05") | (frame["asset"] < 4)]
    result = study(panel_of(frame), lookback=6, n_trees=20, sweeps=50)
    assert result.forecasts[result.scores["model"]].abs().max(axis=None) < 0.25
    assert "are not fitted: 1 of them" in repr(result) and "ridge stands in" in repr(result)
    with pytest.raises(InputError, match="needs 10 returns"):
        study(panel_of(frame[frame["asset"] < 6]))
    with pytest.raises(InputError, match="No month is left to forecast"):
        study(panel_of(frame), train_end="2010-01")


def test_the_group_lasso_keeps_only_the_curves_that_are_there():
    rng = np.random.default_rng(0)
    x = rng.uniform(-(3**0.5), 3**0.5, (3000, 20))
    x[:, 5], x[:, 6] = np.sign(x[:, 5]), 0
    f = x[:, 0] ** 2 + np.sin(2 * x[:, 1]) + x[:, 5]
    fit = rivals.fit_group_lasso(x, f + rng.standard_normal(3000), 0)
    assert np.flatnonzero(fit["slopes"].reshape(20, -1).any(axis=1)).tolist() == [0, 1, 5]
    assert np.square(rivals.forecast_group_lasso([fit], x) - f).mean() < 0.02


def test_nn3_forecasts_as_scikit_learn_would(monkeypatch):
    from sklearn.neural_network import MLPRegressor

    models, fit = [], MLPRegressor.fit
    monkeypatch.setattr(MLPRegressor, "fit", lambda self, *a: models.append(self) or fit(self, *a))
    x, y = FRAME[NAMES].fillna(0).to_numpy(), FRAME["ret"].fillna(0).to_numpy()
    own = rivals.forecast_nn3([rivals.fit_nn3(x, y, 0)], x)
    np.testing.assert_allclose(own, y.mean() + y.std() * models[0].predict(x), atol=1e-6)
