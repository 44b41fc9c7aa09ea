"""What must not change a tree: threads, row order, caches, and anything after `train_end`."""

import gc
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from samples import panel_of, random_frame, random_levels

from mosaics.engine import chance, grow, watched_by, work
from mosaics.engine.tree import gram, search


def assert_identical(a, b, tables=("nodes", "coefficients", "candidates", "leaves")):
    for name in tables:
        pd.testing.assert_frame_equal(getattr(a, name), getattr(b, name), check_exact=True)


@pytest.mark.parametrize("options", [{}, {"regimes": "macro", "criterion": "sharpe"}])
def test_thread_count_and_row_order(monkeypatch, options):
    frame, trees = random_frame(assets=7000, months=40), []
    for threads in (1, 2, 7):
        monkeypatch.setattr(work, "THREADS", threads)
        monkeypatch.setattr(work, "_POOL", work.ThreadPoolExecutor(threads))
        panel = panel_of(frame.sample(frac=1, random_state=threads), random_levels())
        trees.append(grow(panel, depth=4, **options))
        assert len(trees[-1].leaves) > 4
    assert_identical(trees[0], trees[1])
    assert_identical(trees[0], trees[2])


@pytest.mark.parametrize(
    "train_end", ["2000-09", "2002-06"]
)  # before and after volatility weights begin
@pytest.mark.parametrize("regimes", ["none", "macro", "calendar", "mixed"])
@pytest.mark.parametrize("delete", [False, True])
def test_nothing_after_the_training_window_matters(regimes, delete, train_end):
    frame, levels = random_frame(months=60), random_levels(1)
    options = {"depth": 3, "min_leaf": 5, "regimes": regimes, "train_end": train_end}
    before = grow(panel_of(frame, levels), **options)

    later = frame["month"] > train_end
    frame.loc[later, ["ret", "x0", "x3"]] = np.random.default_rng(0).random(
        (later.sum(), 3), np.float32
    )
    frame.loc[later, "asset"] += 17
    levels.loc[train_end:] *= -50  # that month's level predicts only the next
    after = grow(panel_of(frame[~later] if delete else frame, levels), **options)

    assert_identical(before, after, ["coefficients", "candidates"])
    known = [column for column in before.nodes if not column.endswith("_oos")]
    pd.testing.assert_frame_equal(before.nodes[known], after.nodes[known], check_exact=True)
    assert before.scales == after.scales
    assert after.nodes["r2_oos"].isna().all() == delete


def test_a_change_that_meets_no_new_node_reads_no_row(monkeypatch):
    panel = panel_of(random_frame(assets=200))
    tree = grow(panel, depth=5, min_leaf=5)
    used = tree.nodes["variable"].dropna().tolist()
    monkeypatch.setattr(gram, "add_cells", None)
    assert len(grow(panel, depth=3, min_leaf=5).nodes) == 7
    assert len(grow(panel, depth=5, min_leaf=5, max_leaves=3).nodes) == 5
    assert grow(panel, depth=2, min_leaf=20).nodes["variable"][0] == used[0]
    assert_identical(grow(panel, depth=5, min_leaf=5, split_on=used), tree, ["nodes"])


def test_every_setting_misses_the_caches_that_it_should():
    frame, levels = random_frame(months=60), random_levels()
    shared = panel_of(frame, levels)
    for change in (
        {"predictors": ["x1"], "split_on": ["x0"]},
        {},
        {"depth": 4},
        {"min_leaf": 12},
        {"predictors": ["x1", "x3", "m0"]},
        {"cuts": [0.5]},
        {"model": "ols"},
        {"model": "lasso"},
        {"penalty": 0.5},
        {"penalty": "cv-shared"},
        {"criterion": "sharpe"},
        {"weights": "equal"},
        {"weights": "tied"},
        {"winsorize": 0.1},
        {"demean": True},
        {"train_start": "2000-07"},
        {"train_end": "2001-12"},
        {"regimes": "mixed"},
        {"regimes": "macro"},
        {"regimes": "macro", "criterion": "sharpe"},
        {"regimes": "macro", "split_on": ["m2"]},
        {"regimes": "calendar"},
        {"regimes": "calendar", "break_rule": "gap"},
        {"regimes": "calendar", "min_regime_months": 15},
    ):
        options = {"depth": 3, "min_leaf": 5} | change
        warm, cold = grow(shared, **options), grow(panel_of(frame, levels), **options)
        pd.testing.assert_frame_equal(
            warm.nodes, cold.nodes, rtol=1e-9, atol=1e-12, obj=str(change)
        )


def test_small_batches_and_a_full_cache_give_the_same_tree(monkeypatch):
    frame = random_frame(columns=20)
    roomy = grow(panel_of(frame), depth=4, min_leaf=4)
    monkeypatch.setattr(search, "_BATCH_BYTES", 100_000)
    monkeypatch.setattr(search, "_MB", 2000)
    panel = panel_of(frame)
    assert_identical(grow(panel, depth=4, min_leaf=4), roomy, ["nodes", "coefficients"])
    assert 0 < panel.derived["matrices"].nbytes < 400_000


def test_a_cancelled_run_leaves_the_caches_sound():
    frame, calls = random_frame(assets=300), []
    expected = grow(panel_of(frame), min_leaf=5)
    panel = panel_of(frame)

    def watcher(stage, fraction):
        calls.append((stage, fraction))
        if stage == "Growing the tree" and fraction > 0.3:
            raise KeyboardInterrupt

    with watched_by(watcher), pytest.raises(KeyboardInterrupt):
        grow(panel, min_leaf=5)
    assert "Ranking characteristics" in dict(calls)
    assert all(0 <= fraction <= 1 for _, fraction in calls)
    pd.testing.assert_frame_equal(grow(panel, min_leaf=5).nodes, expected.nodes, rtol=1e-9)


def test_runs_and_draws_free_their_arrays_without_the_garbage_collector():
    def cancel(stage, fraction):
        if stage == "Growing the tree" and fraction > 0.3:
            raise KeyboardInterrupt

    panel = panel_of(random_frame(assets=300), random_levels())
    tree = grow(panel, min_leaf=5, regimes="macro")
    chance(tree, draws=1)
    gc.collect()
    gc.disable()
    try:
        chance(tree, draws=2)
        with watched_by(cancel), suppress(KeyboardInterrupt):
            grow(panel, min_leaf=4)
        assert not [item for item in gc.get_objects() if type(item) is search.Search]
    finally:
        gc.enable()


def test_no_result_depends_on_units():
    frame, levels = random_frame(), random_levels()
    tree = grow(panel_of(frame, levels), depth=3, min_leaf=5)
    scaled = grow(
        panel_of(frame.assign(x1=frame["x1"] * 1024), levels * 1000 + 5), depth=3, min_leaf=5
    )
    pd.testing.assert_frame_equal(tree.nodes, scaled.nodes, rtol=1e-7)
