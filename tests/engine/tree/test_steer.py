import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from samples import panel_of, random_frame, random_levels, twin_of

from mosaics.engine import (
    PAPER_TREE,
    InputError,
    Settings,
    apply_tree,
    backtest,
    chance,
    double_sort,
    grow,
    save_tree,
    simulate,
)
from mosaics.engine.tree import moments
from mosaics.engine.tree.grow import candidates_at

SMALL = {"depth": 4, "min_leaf": 4}


@pytest.fixture(scope="module")
def frame():
    frame = random_frame(assets=120, months=60, awkward=False)
    sector = pd.Series(np.array(["A & B", "C, D", "E"])[frame["asset"] % 3])
    return frame.assign(sector=sector.mask(frame.index % 17 == 0))


@pytest.fixture(scope="module")
def panel(frame):
    return panel_of(frame, random_levels())


def same(ours, theirs):
    pd.testing.assert_frame_equal(ours.drop(columns="steer"), theirs.drop(columns="steer"))


@pytest.mark.parametrize(
    "options", [{}, {"max_leaves": 4}, {"regimes": "macro"}, {"criterion": "ic"}]
)
def test_imposing_what_the_search_chose_gives_the_same_tree(panel, options):
    free = grow(panel, **SMALL, **options)
    splits = free.nodes[~free.nodes["leaf"]]
    steer = [f"R{n.regime} N{n.node}: {n.variable} <= {n.cut}" for n in splits.itertuples()]
    steered = grow(panel, steer=steer[::-1], **SMALL, **options)
    same(steered.nodes, free.nodes)
    assert (steered.nodes["steer"].notna() == ~free.nodes["leaf"]).all() and len(splits) > 2


def test_the_rest_regrows_around_an_imposed_split_as_the_twin_does(frame, panel):
    tree = grow(panel, steer="N1: X2 > 0.45", depth=3, min_leaf=4)
    twin = twin_of(frame.drop(columns="sector"), panel, depth=2, min_leaf=4)
    for number, rows in ((2, twin.values["x2"] <= 0.45), (3, twin.values["x2"] > 0.45)):
        side = twin.tree(type("Root", (), {"rows": rows.to_numpy()}))
        own = tree.nodes.set_index("node").loc[number]
        assert (own["variable"], own["cut"]) == side[1].split
        assert own["r2"] == pytest.approx(side[1].r2, abs=1e-5)


def test_a_split_by_category_sends_missing_labels_right(frame, panel):
    tree = grow(panel, steer=["N1: Sector in a & b | C, D", "N3: m0 <= 0"], depth=1)
    inside = frame["sector"].isin(["A & B", "C, D"])
    low = panel.macro["m0"].reindex(frame["month"]).to_numpy() <= 0
    assert (tree.predict()["node"] == np.where(inside, 2, np.where(low, 6, 7))).all()
    trained = frame["ret"].notna() & (frame["month"] <= tree.training_window[1])
    assert tree.nodes["n"][1] == (inside & trained).sum()
    assert tree.nodes["rule"][3] == "Sector not in a & b | C, D and m0 ≤ 0"


def test_stop_and_grow_override_the_limits(panel):
    tree = grow(
        panel, depth=2, min_leaf=4, max_leaves=2, steer=["N2: grow", "N4: sector = E", "N3: stop"]
    )
    steers = tree.nodes.set_index("node")["steer"].dropna().to_dict()
    assert steers == {2: "grown", 3: "stopped", 4: "imposed"}
    assert grow(panel, steer="N1: stop").nodes["leaf"].tolist() == [True]
    best = candidates_at(grow(panel, depth=2, min_leaf=4), 1, 2).query("status != 'too small'")
    assert tree.nodes["variable"][1] == best.loc[best["score"].idxmax(), "variable"]


def test_a_steer_that_cannot_be_followed_is_noted(panel):
    steer = ["N1: x0 <= 0.3", "N2: x0 <= 0.7", "N12: x1 <= 0.5", "R2 N1: stop"]
    assert grow(panel, depth=1, steer=steer).notes == (
        "N2 stays whole, since x0 ≤ 0.7 leaves a side empty.",
        "There is no N12 to steer.",
        "There is no R2 to steer.",
    )


@pytest.mark.parametrize(
    ("steer", "message"),
    [
        ("split it", "should read like"),
        ("N1: x0 < 0.3", "should read like"),
        ("N512: grow", "within 10 levels"),
        ("N1: x9 <= 0.3", "'x9'"),
        ("N1: x0 <= 30", "at a rank"),
        ("N1: m0 <= 0.3", "cut at 0"),
        ("N1: sector = F", "'F'"),
    ],
)
def test_a_bad_steer_is_named(panel, steer, message):
    with pytest.raises(InputError, match=message):
        grow(panel, steer=steer)


def test_an_imposed_split_scans_only_its_own_branch(frame, monkeypatch):
    panel, scanned = panel_of(frame), []
    free = grow(panel, **SMALL)

    def spy(scan, design, row_sets, *rest):
        scanned.extend(row_sets)
        return scan(design, row_sets, *rest)

    for name in ("below_cuts", "exact"):
        monkeypatch.setattr(moments, name, partial(spy, getattr(moments, name)))
    grow(panel, steer="N2: x1 <= 0.5", **SMALL)
    top = [int(bin(node)[:4], 2) for node in free.predict()["node"]]
    assert scanned and set(np.array(top)[np.concatenate(scanned)]) == {2}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"regimes": "macro"},
        {"regimes": "calendar"},
        {"regimes": "mixed"},
        {"signal": "x3", "criterion": "ic"},
        {"steer": "N1: sector = C, D"},
    ],
)
def test_a_saved_tree_gives_the_same_numbers_on_its_own_data(panel, tmp_path, options):
    tree = grow(panel, **SMALL, **options)
    save_tree(tree, tmp_path / "tree.json")
    again = apply_tree(tmp_path / "tree.json", panel)
    same(again.nodes, tree.nodes)
    same(again.regime_nodes, tree.regime_nodes)
    pd.testing.assert_frame_equal(again.predict(), tree.predict())


def test_a_saved_tree_on_other_data(frame, panel, tmp_path):
    tree, path = grow(panel, **SMALL), tmp_path / "tree.json"
    save_tree(tree, path)
    later = apply_tree(path, panel_of(frame[frame["month"] > "2003-01"]))
    assert later.nodes["rule"].tolist() == tree.nodes["rule"].tolist()
    overlapping = apply_tree(path, panel_of(frame[frame["month"] < "2003-06"]))
    assert overlapping.training_window[1] == tree.training_window[1]  # what chose it is not a test
    with pytest.raises(InputError, match=repr(name := tree.nodes["variable"][0])):
        apply_tree(path, panel_of(frame.drop(columns=name)))


@pytest.mark.parametrize(
    ("content", "message"),
    [("[1]", "not a tree"), ("\xff", "not a tree"), (json.dumps({"format": 2}), "newer")],
)
def test_a_bad_file_is_refused(panel, tmp_path, content, message):
    (tmp_path / "t.json").write_text(content, encoding="latin-1")
    with pytest.raises(InputError, match=message):
        apply_tree(tmp_path / "t.json", panel)


def test_the_papers_tree_applies_and_grows_on():
    tree = apply_tree(PAPER_TREE, simulate(300, 60), min_leaf=3)
    rules = tree.nodes.set_index("node")["rule"]
    assert rules[14] == "sue > 0.7 and ep > 0.7 and dolvol ≤ 0.3" and 4 in rules


def test_a_double_sort_has_the_nine_cells(frame, panel):
    cells = double_sort(grow(panel, **SMALL), "x0", "x1").predict()["node"]
    ranks = twin_of(frame.drop(columns="sector"), panel).values
    thirds = [(ranks[name] > 0.3) * 1 + (ranks[name] > 0.7) for name in ("x0", "x1")]
    assert cells.nunique() == 9 and (cells.groupby(thirds).nunique() == 1).all()


def test_steers_hold_in_every_window_and_draw(panel):
    settings = Settings(steer="N1: sector = E", depth=2, min_leaf=4)
    assert set(backtest(panel, settings).windows["first_split"]) == {"sector = E"}
    assert np.isfinite(chance(grow(panel, settings), draws=3).draws).all()
