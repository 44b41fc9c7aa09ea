"""Row-level statistics against plain pandas."""

import naive
import numpy as np
import pandas as pd
import pytest
from samples import panel_of, random_frame, random_levels

from mosaics.engine import InputError, decile_map, grow, read_panel
from mosaics.engine.evaluate.leaves import LeafStatistics
from mosaics.engine.evaluate.models import compare_models
from mosaics.engine.evaluate.spread import tree_spread


@pytest.fixture(scope="module", params=["none", "macro"])
def case(request):
    frame = random_frame(assets=80, months=70)
    frame = frame[frame["month"] != "2001-03"].reset_index(drop=True)
    frame.loc[frame["month"] == "2005-10", "ret"] = np.nan
    tree = grow(
        panel_of(frame, random_levels()), depth=3, min_leaf=6, regimes=request.param, penalty=0.1
    )
    rows = tree.predict().assign(cap=frame["cap"].astype(float), y=naive.clipped(frame, 0.01))
    rows = rows.join(naive.ranks(frame, ["cap"]).add_suffix("_rank")).join(frame[["x0", "x1"]])
    rows = rows.join(naive.ranks(frame, ["x0", "x1"]).add_suffix("_rank"))
    return tree, rows.merge(tree.timeline)


def rank_ic(rows):
    known = rows.dropna(subset="ret")
    return known.groupby("month")[["forecast", "ret"]].corr("spearman")["ret"][:, "forecast"].mean()


def r2(rows, forecast="forecast"):
    known = rows.dropna(subset="y")
    return naive.r2(known["y"], known[forecast])


@pytest.mark.parametrize("large_caps", [False, True])
@pytest.mark.parametrize(("sample", "suffix"), [("train", ""), ("test", "_oos")])
def test_the_leaf_and_group_tables(case, sample, suffix, large_caps):
    tree, rows = case
    rows = rows[(rows["sample"] == sample) & (rows["cap_rank"] > 0.7 * large_caps)]
    statistics = LeafStatistics(tree, large_caps)
    for leaf in statistics.table.to_dict("records"):
        own = rows[(rows["regime"] == leaf["regime"]) & (rows["node"] == leaf["node"])]
        earned = own["ret"].fillna(0)
        ew = earned.groupby(own["month"]).mean()
        vw = (earned * own["cap"]).groupby(own["month"]).sum() / own.groupby("month")["cap"].sum()
        expected = {
            "n": own["ret"].count(),
            "no_return": own["ret"].isna().sum(),
            "r2": r2(own),
            "r2_global": r2(own, "forecast_global"),
            "ic": rank_ic(own),
            "avg_ew": ew.mean(),
            "std_vw": vw.std(),
            "sr_vw": vw.mean() / vw.std() * 12**0.5,
        }
        assert {name: leaf[name + suffix] for name in expected} == pytest.approx(expected, abs=1e-6)
    for group in statistics.groups.to_dict("records"):
        own = rows[
            (rows["regime"] == group["regime"])
            & ((rows["group"] == group["group"]) | (group["group"] == "All"))
        ]
        assert [group["r2" + suffix], group["ic" + suffix]] == pytest.approx(
            [r2(own), rank_ic(own)], abs=1e-6
        )


def test_transitions(case):
    tree, rows = case
    later = rows.assign(month=rows["month"] - 1, to=rows["node"])[
        ["asset", "month", "regime", "to"]
    ]
    pairs = rows.merge(later)
    monthly = pairs.groupby(["regime", "node", "month"])["to"].value_counts(normalize=True)
    expected = monthly.unstack(fill_value=0).groupby(["regime", "node"]).mean().stack()
    found = tree.statistics.transitions.set_index(["regime", "node", "to"])["share"]
    assert found.to_dict() == pytest.approx(expected[expected > 0].to_dict())


@pytest.mark.parametrize(("value", "sample"), [("r2", "train"), ("r2_oos", "test")])
def test_decile_maps(case, value, sample):
    tree, rows = case
    rows = (
        rows[rows["sample"] == sample]
        .merge(tree.nodes[["regime", "node", value]])
        .dropna(subset="x0")
    )
    rows = rows.assign(
        **{f"{x}_decile": np.ceil((rows[f"{x}_rank"] * 10).round(9)) for x in ("x0", "x1")}
    )
    by_year = rows.pivot_table(value, "x0_decile", rows["month"].dt.year)
    assert decile_map(tree, "x0", value=value).columns.tolist() == by_year.columns.tolist()
    np.testing.assert_allclose(decile_map(tree, "x0", value=value), by_year)
    pair = (
        rows[rows["regime"] == 1].dropna(subset="x1").pivot_table(value, "x0_decile", "x1_decile")
    )
    np.testing.assert_allclose(decile_map(tree, "x0", "x1", value, regime=1), pair)


def test_high_less_low(case):
    tree, rows = case
    high, low = (rows[(rows["sample"] == "test") & (rows["group"] == g)] for g in ("High", "Low"))
    spread = tree_spread(tree)
    gaps = [r2(high, column) - r2(low, column) for column in ("forecast_global", "forecast")]
    assert spread["gap"].tolist() == pytest.approx(gaps, abs=1e-6)
    assert (spread["lower"] < spread["gap"]).all() and (spread["gap"] < spread["upper"]).all()


def test_the_three_models_share_the_leaves(case):
    table = compare_models(case[0]).set_index(["stocks", "regime", "group", "model"])
    assert (table["n"].unstack().nunique(axis=1) == 1).all()
    own = table.xs(("all", "ridge"), level=["stocks", "model"])["r2"]
    assert own.tolist() == pytest.approx(case[0].statistics.groups["r2"].tolist())
    assert table["r2"].unstack().nunique(axis=1).eq(3).all()


def test_without_caps_or_test_months_values_are_missing_not_zero():
    tree = grow(read_panel(random_frame(), timing="aligned"), min_leaf=5, train_end="2010-01")
    assert tree.leaves[["avg_vw", "r2_oos", "ic_oos", "avg_ew_oos"]].isna().all(axis=None)
    assert tree.leaves["avg_ew"].notna().all()
    assert tree_spread(tree).empty and decile_map(tree, "x0", value="r2_oos").empty
    with pytest.raises(InputError, match="no market caps"):
        pd.DataFrame(LeafStatistics(tree, large_caps=True).table)
