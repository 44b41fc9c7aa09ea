"""The fast path against the plain float64 twin: the same splits, and R² within 1e-5."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import panel_of, random_frame, random_levels, twin_of
from sklearn.linear_model import LinearRegression

from mosaics.engine import grow

R2 = ["r2", "r2_mean", "r2_global", "r2_oos", "r2_global_oos"]


def assert_same(tree, expected):
    for name in ("regime", "node", "n", "n_oos"):
        assert tree.nodes[name].tolist() == expected[name].tolist()
    for name, blank in (("variable", ""), ("cut", -1), ("split", 0)):
        assert tree.nodes[name].fillna(blank).tolist() == expected[name].fillna(blank).tolist()
    np.testing.assert_allclose(tree.nodes[R2], expected[R2], rtol=0, atol=1e-5)


def check(frame, macro=None, **options):
    panel = panel_of(frame, macro)
    tree = grow(panel, **options)
    assert len(tree.nodes) > 1
    assert_same(tree, twin_of(frame, panel, **options).nodes())
    return tree


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10_000),
    columns=st.integers(1, 12),
    states=st.sampled_from([0, 0, 1, 3]),
    fit=st.sampled_from([{}, {}, {"penalty": "cv-shared"}, {"penalty": 1e-4}, {"model": "ols"}]),
    weights=st.sampled_from(["volatility", "equal"]),
    winsorize=st.sampled_from([0, 0.01, 0.1]),
    demean=st.booleans(),
    cuts=st.sampled_from([(0.3, 0.7), (0.5,), (0.2, 0.4, 0.5, 0.8)]),
)
def test_random_panels(seed, columns, states, fit, **options):
    macro = random_levels(seed, states) if states else None
    check(random_frame(seed, columns=columns), macro, depth=4, min_leaf=4, **fit, **options)


@pytest.mark.parametrize("columns", [1, 2, 6, 7, 8, 14, 15, 23, 51])
def test_every_width(columns):
    frame = random_frame(columns, assets=90, columns=columns, awkward=False)
    check(frame, depth=3, min_leaf=8, penalty=0.01)


@pytest.mark.parametrize("fit", [{}, {"model": "ols"}])
def test_two_hundred_predictors(fit):
    frame = random_frame(3, assets=150, columns=195)
    check(frame, depth=3, min_leaf=12, split_on=["x0", "x77", "x194", "binary", "copy"], **fit)


def test_enough_rows_for_several_tasks_and_long_cells():
    check(
        random_frame(5, assets=5000, months=30, columns=2),
        depth=3,
        train_end="2002-03",
        penalty=0.1,
    )


def test_predictors_and_split_variables_differ():
    frame = random_frame(1, columns=20)
    predictors = ["x1", "x2", "x3", "x11", "x19", "tied", "m1"]
    check(frame, random_levels(), depth=3, min_leaf=5, predictors=predictors, split_on=["x0", "x2"])


def test_macro_predictors_alone():
    check(random_frame(2), random_levels(), depth=3, min_leaf=5, predictors=["m0", "m2"])


def test_most_leaves_keeps_the_best_splits():
    assert check(random_frame(4), min_leaf=3, max_leaves=5).nodes["leaf"].sum() == 5


def test_a_half_with_too_few_rows_takes_the_largest_penalty():
    tree = check(random_frame(0, assets=12, months=8, columns=25), depth=2, min_leaf=2)
    assert set(tree.nodes["penalty"]) == {100}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("seed", "penalty"), [(0, "cv"), (1, "cv"), (2, 0.002)])
def test_lasso_equals_scikit_learn(seed, penalty):
    macro = random_levels(seed, 2) if seed else None
    check(random_frame(seed), macro, depth=3, min_leaf=6, model="lasso", penalty=penalty)


@pytest.mark.parametrize("regimes", ["none", "calendar"])
def test_a_scikit_learn_regressor_is_refitted_on_rows(regimes):
    frame = random_frame(0, awkward=False)
    panel, options = (
        panel_of(frame, random_levels()),
        {"depth": 3, "min_leaf": 6, "regimes": regimes},
    )
    options["min_regime_months"] = 10
    tree = grow(panel, model=LinearRegression(), **options)
    assert_same(tree, twin_of(frame, panel, penalty=1e-12, **options).nodes())
    ours = grow(panel, penalty=1e-12, **options).predict()
    for name in ("forecast", "forecast_global"):
        np.testing.assert_allclose(tree.predict()[name], ours[name], atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options",
    [
        {"regimes": "macro"},
        {"regimes": "macro", "n_regimes": 4, "min_regime_months": 6, "model": "ols"},
        {"regimes": "macro", "criterion": "sharpe"},
        {"regimes": "calendar"},
        {"regimes": "calendar", "break_rule": "gap", "penalty": 0.01},
        {"regimes": "calendar", "break_rule": "gap", "criterion": "sharpe", "penalty": 0.01},
        {"regimes": "mixed", "depth": 4},
        {"regimes": "mixed", "criterion": "sharpe"},
        {"criterion": "sharpe", "depth": 4},
    ],
    ids=str,
)
def test_regimes_and_the_sharpe_criterion(seed, options):
    frame = random_frame(seed, assets=40, months=90, columns=2)
    frame = frame[frame["month"] != "2001-06"].reset_index(drop=True)
    tree = check(frame, random_levels(seed), **{"depth": 3, "min_leaf": 4} | options)
    roots = tree.nodes[tree.nodes["node"] == 1]
    np.testing.assert_allclose(tree.regimes[["r2", "r2_oos"]], roots[["r2", "r2_oos"]], atol=1e-9)
