import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.utils.estimator_checks import check_estimator

from mosaics.engine import Bart, InputError, watched_by, work
from mosaics.engine.forecast import chain
from mosaics.engine.forecast.convergence import convergence
from mosaics.engine.forecast.rules import in_blocks, to_bins


def equation_12(n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n, p))
    a, b, c, d, e, g = x[:, [0, 1, 2, 3, 13, 14]].T
    f = np.sin(a**2 + b**2) + np.sin(c**2 + d**2) + (a + b) * (e + g) ** 2 / (3 + c + e**2)
    return x, f + f.std() * rng.standard_normal(n)


X, Y = equation_12(403, 15)


@pytest.fixture(scope="module")
def model():
    return Bart(20, 100, 50, chains=2).fit(pd.DataFrame(X).add_prefix("x"), Y)


def plain_draws(posterior, x):
    """Each split's step, for the rows inside its region and above its edge."""
    draws, regions = posterior.draws, {-1: np.ones(len(x), bool)}

    def inside(region):
        if region not in regions:
            parent, j, cut = draws.splits[region // 2]
            regions[region] = inside(parent) & ((x[:, j] > posterior.edges[j, cut]) == region % 2)
        return regions[region]

    steps = [
        step * inside(2 * k + 1)
        for k, step in zip(draws.split, draws.step.astype(float), strict=True)
    ]
    return np.add.reduceat(steps, np.r_[0, np.cumsum(draws.counts)[:-1]]) + draws.constant[:, None]


def test_predictions_match_a_plain_walk_through_the_rules(model):
    x = pd.DataFrame(equation_12(150, 15, 1)[0] * 1.2).add_prefix("x")
    each = plain_draws(model.posterior_, x.to_numpy())
    np.testing.assert_allclose(model.predict_draws(x), each, atol=1e-4)
    np.testing.assert_allclose(model.predict(x), each.mean(axis=0), atol=1e-4)
    thinned = model.posterior_.thinned(7)
    np.testing.assert_allclose(plain_draws(thinned, x.to_numpy()), each[6::7])
    lower, upper = model.predict_interval(x, 0.8).T
    for end, tail in ((lower, 0.1), (upper, 0.9)):
        np.testing.assert_allclose(
            ndtr((end - each) / model.sigma_.reshape(-1, 1)).mean(axis=0), tail, atol=1e-4
        )
    curve = model.partial_dependence(x, "x13", points=5)
    held = np.array([model.predict(x.assign(x13=value)).mean() for value in curve["value"]])
    np.testing.assert_allclose(curve["mean"], held - held.mean(), atol=1e-4)


@pytest.mark.parametrize("trees", [1, 30])
def test_the_chains_residuals_are_those_of_its_last_draw(monkeypatch, trees):
    """One tree on a rough function grows more leaves than a vector has lanes."""
    chains, start = [], chain.Chain.__init__
    monkeypatch.setattr(
        chain.Chain, "__init__", lambda self, *a: chains.append(self) or start(self, *a)
    )
    x = X[:, :5] > 0
    y = x @ [5.0, 4, 3, 2, 1.5] + 0.05 * Y
    fitted = Bart(trees, 3000, 2).fit(x, y)
    assert trees > 1 or chains[0].sizes[0] > 16
    np.testing.assert_allclose(
        chains[0].residual * np.ptp(y), y - fitted.predict_draws(x)[-1], atol=2e-3
    )


def test_rules_fitted_to_small_integers_read_them_directly():
    x = np.random.default_rng(0).integers(0, 256, (300, 4)) // [1, 3, 100, 256]
    posterior = Bart(10, 50, 20).fit(x, x[:, 0] * x[:, 2] + x[:, 1]).posterior_
    new = np.random.default_rng(1).integers(0, 256, (500, 4))
    direct = posterior.mean.on_integers(posterior.edges).predict(
        in_blocks((new.T - 128).astype(np.int8)), 500
    )
    np.testing.assert_array_equal(
        direct, posterior.mean.predict(in_blocks(to_bins(new, posterior.edges)), 500)
    )


def test_the_papers_equation_12():
    x, y = equation_12(10_000, 100)
    fitted = Bart().fit(x[:5000], y[:5000])
    assert (
        1 - np.square(y[5000:] - fitted.predict(x[5000:])).sum() / np.square(y[5000:]).sum() > 0.38
    )
    assert set(np.argsort(-fitted.split_probabilities_)[:6]) == {0, 1, 2, 3, 13, 14}
    lower, upper = fitted.predict_interval(x[5000:]).T
    assert 0.87 < np.mean((lower < y[5000:]) & (y[5000:] < upper)) < 0.93


def test_a_seed_gives_one_result_on_any_number_of_threads(model, monkeypatch):
    monkeypatch.setattr(work, "THREADS", 1)
    again, other = (Bart(20, 100, 50, chains=2, seed=seed).fit(X, Y) for seed in (0, 1))
    np.testing.assert_array_equal(again.predict(X), model.predict(pd.DataFrame(X).add_prefix("x")))
    assert not np.allclose(again.sigma_, other.sigma_) and not np.allclose(*again.sigma_)


def test_saving_and_loading(model, tmp_path):
    x, path = pd.DataFrame(X).add_prefix("x"), tmp_path / "model"
    model.save(path)
    loaded = Bart.load(path)
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_interval(x), model.predict_interval(x))
    pd.testing.assert_frame_equal(loaded.convergence_, model.convergence_)
    with np.load(path) as file:
        np.savez(tmp_path / "bad.npz", **dict(file) | {"split": file["split"] + 10**6})
    with pytest.raises(InputError, match="damaged"):
        Bart.load(tmp_path / "bad.npz")


def test_a_file_in_format_1_opens(request):
    """The file is never remade: every later version must read it."""
    loaded = Bart.load(request.path.with_name("format-1.npz"))
    assert loaded.predict([[0, 0], [1, 0]]) == pytest.approx([0, 1], abs=0.1)


def test_progress_and_cancel():
    seen = []

    def watch(_, fraction):
        seen.append(fraction)
        if fraction > 0.3:
            raise KeyboardInterrupt

    with watched_by(watch), pytest.raises(KeyboardInterrupt):
        Bart().fit(X, Y)
    assert 0.3 < max(seen) < 0.6


def test_degenerate_data_give_sound_fits():
    small = Bart(20, 50, 50)
    assert small.fit(X, np.full(len(X), 3.0)).predict_interval(X[:2]).tolist() == [[3, 3]] * 2
    assert small.fit(0 * X, Y).predict(X[:1])[0] == pytest.approx(Y.mean(), abs=0.1)
    assert Y[:5].min() < small.fit(X[:5], Y[:5]).predict(X[5:]).mean() < Y[:5].max()
    assert small.fit(X[:1], Y[:1]).predict(X[:1])[0] == pytest.approx(Y[0])
    assert small.fit(np.c_[0 * Y, X], Y).split_probabilities_[0] == 0
    with pytest.raises(InputError, match="draws should be"):
        Bart(draws=0).fit(X, Y)


def test_it_is_a_scikit_learn_regressor():
    results = check_estimator(Bart(20, 60, 30), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_convergence_of_series_whose_answers_are_known():
    rng = np.random.default_rng(0)
    series = rng.standard_normal((40_000, 3))
    for t in range(1, len(series)):
        series[t, 1] += 0.9 * series[t - 1, 1]
    series[:20_000, 2] += 2
    r_hat, ess = convergence(series, 2)
    assert ess[:2] == pytest.approx([40_000, 40_000 * 0.1 / 1.9], rel=0.15)
    assert r_hat == pytest.approx([1, 1, (1 + 4 / 3) ** 0.5], abs=0.02)
