import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from naive import ranks
from samples import panel_of, random_frame, random_levels

from mosaics.engine import InputError, Skill, backtest, grow, look_up, tradability


@pytest.fixture(scope="module")
def frame():
    frame = random_frame(assets=120, months=60, awkward=False)
    sector = np.array(["A", "B", "C"])[frame["asset"] % 3]
    return frame.assign(sector=sector, dolvol=frame["cap"] * 2)


@pytest.fixture(scope="module")
def tree(frame):
    return grow(
        panel_of(frame, random_levels(), exclude="dolvol"),
        depth=3,
        min_leaf=10,
        regimes="macro",
        n_regimes=2,
    )


def part(tree, row):
    rows = tree.predict().query(f"regime == {row.regime}")
    if pd.notna(row.node):
        return rows[rows["node"] == row.node]
    return rows if row.group == "All" else rows[rows["group"] == row.group]


def ics(rows, column="ret"):
    return (
        rows.groupby("month")
        .apply(lambda m: m["forecast"].astype("f4").corr(m[column], "spearman"))
        .dropna()
    )


def test_ics_t_statistics_and_spreads_match_pandas(tree):
    def spread(month):
        rank = month["forecast"].rank() / (len(month) + 1)
        earned = month["ret"].fillna(0)
        return earned[rank > 0.8].mean() - earned[rank <= 0.2].mean()

    for row in Skill(tree).table.itertuples():
        rows = part(tree, row)
        later = rows[rows["month"] > tree.training_window[1]]
        assert row.ic == pytest.approx(ics(rows.drop(later.index)).mean(), abs=1e-6)
        assert row.ic_oos == pytest.approx(ics(later).mean(), abs=1e-6)
        assert row.spread_oos == pytest.approx(later.groupby("month").apply(spread).mean())
        if len(own := ics(rows.drop(later.index))) >= 12:
            lags = {"maxlags": int(4 * (len(own) / 100) ** (2 / 9))}
            fit = sm.OLS(own.to_numpy(), np.ones(len(own))).fit(cov_type="HAC", cov_kwds=lags)
            assert row.ic_t == pytest.approx(fit.tvalues[0], abs=1e-4)


def test_decay_follows_the_calendar_across_gaps(frame, tree):
    end = tree.training_window[1]
    for row in Skill(tree).decay.query("horizon in (1, 2, 12)").iloc[::4].itertuples():
        ahead = frame[["asset"]].assign(
            month=frame["month"] - (row.horizon - 1), later=frame["ret"]
        )
        rows = part(tree, row).merge(ahead)
        expected = [
            ics(rows[own], "later").mean()
            for own in (rows["month"] + row.horizon - 1 <= end, rows["month"] > end)
        ]
        assert [row.ic, row.ic_oos] == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_tradability_matches_pandas(frame, tree):
    rows = frame.join(tree.predict()[["regime", "node"]])
    before = rows[["asset", "regime", "node"]].assign(month=rows["month"] + 1, stayed=True)
    regime = rows.groupby("month")["regime"].first()
    for leaf in tradability(tree).itertuples():
        own = rows[(rows["regime"] == leaf.regime) & (rows["node"] == leaf.node)]
        share = own.groupby("month")["cap"].sum() / rows.groupby("month")["cap"].sum()
        new = own.merge(before, how="left")["stayed"].isna().groupby(own["month"].array).mean()
        names = [split.variable for split, _ in tree.conditions(leaf.node, leaf.regime)]
        expected = [
            share.mean(),
            own["cap"].median(),
            own["dolvol"].median(),
            new[(regime == regime.shift())[new.index]].mean(),
            own[names].isna().any(axis=1).mean(),
        ]
        found = [leaf.cap_share, leaf.median_cap, leaf.median_volume, leaf.entered, leaf.by_missing]
        assert found == pytest.approx(expected, rel=1e-5)
        mix = own["sector"].value_counts(normalize=True)
        assert f"{mix.index[0]} {mix.iloc[0]:.0%}" in leaf.mix


def test_a_stocks_terms_add_up_to_its_forecast(frame, tree):
    stock, own = look_up(tree, "7"), tree.predict().query("asset == 7")
    pd.testing.assert_frame_equal(stock.history, own.reset_index(drop=True))
    assert stock.forecast["contribution"].sum() == pytest.approx(own["forecast"].iloc[-1], abs=1e-7)
    assert stock.path["node"].iloc[-1] == own["node"].iloc[-1]
    name = stock.path["condition"][0].split()[0]
    assert stock.path["rank"][0] == pytest.approx(
        ranks(frame, [name])[name][own.index[-1]], abs=1e-6
    )
    with pytest.raises(InputError, match="no asset named 'ZZZ'"):
        look_up(tree, "ZZZ")


def test_returns_net_of_a_sector_are_those_of_a_file_that_has_them(frame):
    net = frame["ret"] - frame.groupby(["month", "sector"])["ret"].transform("mean")
    ours = grow(panel_of(frame), net_of="sector", depth=3, min_leaf=10)
    theirs = grow(panel_of(frame.assign(ret=net)), depth=3, min_leaf=10)
    pd.testing.assert_frame_equal(ours.leaves, theirs.leaves, atol=1e-7)


def test_each_stock_pays_its_own_cost(frame):
    fee = (0.0001 * (1 + frame["asset"] % 30)).astype(np.float32)
    test = backtest(panel_of(frame.assign(fee=fee), exclude="fee"), depth=1, cost_column="fee")
    held = test.weights("all", "forecast").query("stocks == 'all' and portfolio == 'Global'")
    w = held.pivot(index="month", columns="asset", values="weight").fillna(0)
    r = frame.pivot(index="month", columns="asset", values="ret").fillna(0)
    drifted = (w * (1 + r)).div(1 + (w * r).sum(axis=1), axis=0).shift().fillna(0)
    expected = (w - drifted).abs() @ fee.groupby(frame["asset"]).first()
    chosen = (
        "sample == 'in' and strategy == 'forecast' and stocks == 'all' and portfolio == 'Global'"
    )
    own = test.returns.query(chosen)
    assert own["own_cost"].to_numpy() == pytest.approx(expected[own["month"]].to_numpy())
    assert test.performance(cost=0).query(chosen)["avg"].item() == pytest.approx(
        (own["ret"] - own["own_cost"]).mean()
    )
    with pytest.raises(InputError, match="decimals"):
        backtest(panel_of(frame), depth=1, cost_column="dolvol").performance()
