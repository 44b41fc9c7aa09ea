import empyrical
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from samples import SHARED, needs_real_data, panel_of, random_frame

from mosaics.engine import backtest, read_factors, read_panel
from mosaics.engine.evaluate import books, performance
from mosaics.engine.evaluate.inference import intercept


def held(*rows):
    """Trade one portfolio, given rows of month, asset, weight and return."""
    frame = pd.DataFrame(rows, columns=["month", "asset", "w", "ret"])
    panel = read_panel(
        frame.assign(month=202000 + frame["month"]), timing="aligned", unit="decimal"
    )
    weight = panel.columns["w"].astype(float)
    own = np.flatnonzero(weight).astype(np.int32)
    return books.trade(panel, books.Book(("P",), own, 0 * own, weight[own]))


def test_turnover_is_against_drifted_weights():
    table = held((1, "A", 0.5, 0.5), (1, "B", 0.5, 0), (2, "A", 0.5, 0), (2, "B", 0.5, 0))
    assert table["ret"].tolist() == [0.25, 0]
    assert table["traded"].tolist() == pytest.approx([1, 0.2])  # from 0.6 and 0.4


def test_a_stock_that_leaves_earns_nothing_and_is_sold():
    table = held((1, "A", 0.5, np.nan), (1, "B", 0.5, 0.5), (2, "B", 1, 0.1))
    assert table[["ret", "no_return"]].to_numpy().tolist() == [[0.25, 1], [0.1, 0]]
    assert table["traded"].tolist() == pytest.approx([1, 0.4 + 0.4])


def test_a_total_loss_leaves_nothing_to_sell():
    table = held((1, "A", 0.5, -1), (1, "B", 0.5, 0), (2, "B", 1, -1), (3, "C", 1, 0.1))
    assert table["ret"].tolist() == [-0.5, -1, 0.1]
    assert table["traded"].tolist() == pytest.approx([1, 0, 1])
    assert performance.performance(table, 0)["max_drawdown"][0] == 1


def test_selling_out_is_charged_when_the_portfolio_comes_back():
    table = held((1, "A", 1, 0.1), (2, "A", 0, 0.1), (3, "A", 1, 0.1))
    assert table["month"].astype(str).tolist() == ["2020-01", "2020-03"]
    assert table["traded"].tolist() == pytest.approx([1, 2])


def test_costs_and_a_loss_in_the_first_month():
    table = held((1, "A", 1, -0.2), (1, "B", -1, 0), (2, "A", 1, 0.5), (2, "B", -1, 0))
    assert table["traded"].tolist() == pytest.approx([2, 0.25])  # the short grew to 1.25
    free = performance.performance(table, 0).iloc[0]
    assert (free["max_drawdown"], free["worst_month"]) == pytest.approx((0.2, -0.2))
    assert free["break_even"] == pytest.approx(10_000 * 0.15 / 1.125)
    assert performance.performance(table, free["break_even"])["avg"][0] == pytest.approx(0)
    flat = performance.performance(table.assign(legs=2), 10, flat=True)
    assert flat["avg"][0] == pytest.approx(0.15 - 0.002)


def test_equal_forecasts_share_a_bucket():
    panel = panel_of(random_frame(assets=30, months=1))
    values, rows = np.array([3, 1, 1, 1, 2, 9, 9, 5, 4.0]), np.arange(9, dtype=np.int32)
    ranks = books.cell_ranks(
        panel, rows, 0 * rows, values, books.order_by_month(panel, rows, values)
    )
    assert (10 * ranks).tolist() == pytest.approx([5, 2, 2, 2, 4, 8.5, 8.5, 7, 6])
    assert books.buckets(ranks, 5).tolist() == [2, 0, 0, 0, 1, 4, 4, 3, 2]


def test_a_leaf_that_is_empty_in_a_month_drops_out_of_its_leg():
    frame = pd.DataFrame(
        {"month": [202001] * 4 + [202002] * 3 + [202003], "asset": [*"ABCD", *"ABD", "A"]}
    )
    panel = read_panel(frame.assign(ret=0.01, x=1), timing="aligned")
    rows, leaf = np.arange(8, dtype=np.int32), np.array([0, 0, 1, 2, 0, 0, 2, 0], np.int32)
    inside = books.shares(panel, rows, leaf, np.array([3, 1, 7, 5, 3, 1, 5, 3.0]))
    book = books.long_short(panel, ("T−B",), rows, 0 * rows, leaf < 2, inside)
    assert book.weight.tolist() == [0.375, 0.125, 0.5, -1, 0.75, 0.25, -1]  # none in March


def plain_weights(rows, strategy):
    """One portfolio in one month."""
    kind, _, weighting = strategy.partition("_")
    size = rows["cap"].astype(float) if weighting == "vw" else pd.Series(1.0, rows.index)
    if kind == "forecast":
        return rows["f"] / rows["f"].abs().sum()
    if kind == "sign":
        return size / size.sum() * np.where(rows["f"] >= 0, 1, -1)
    count, rank = {"decile": 10, "quintile": 5}[kind], rows["f"].rank()
    top, bottom = (
        size[rank * count > (count - 1) * (len(rows) + 1)],
        size[rank * count <= len(rows) + 1],
    )
    return (
        pd.concat([top / top.sum(), -bottom / bottom.sum()])
        if len(top) and len(bottom)
        else top[:0]
    )


def test_every_strategy_matches_plain_pandas():
    frame = random_frame(assets=120, months=40, awkward=False)
    test = backtest(panel_of(frame), depth=4, min_leaf=6, train_years=2, refit_years=1)
    large = frame.groupby("month")["cap"].transform(lambda cap: cap.rank() / (len(cap) + 1)) > 0.7
    rows = test.forecasts.merge(frame[["asset", "month", "cap"]].assign(large=large))
    rows = rows.merge(test.leaves[["window", "node", "r2_cmg"]]).fillna({"ret": 0})
    found = test.returns.query("sample == 'out'")
    checked = 0
    for (strategy, stocks, name), own in found.groupby(["strategy", "stocks", "portfolio"]):
        for month, ret in zip(own["month"][::5], own["ret"][::5], strict=True):
            some = rows[(rows["month"] == month) & (rows["large"] | (stocks == "all"))]
            if strategy.startswith("differential"):
                size = (
                    some["cap"].astype(float) if strategy.endswith("vw") else 1.0 + 0 * some["ret"]
                )
                leaves = (size * some["ret"]).groupby(some["node"]).sum() / size.groupby(
                    some["node"]
                ).sum()
                ranked = test.leaves[test.leaves["window"] == some["window"].iloc[0]]
                order, k = ranked.sort_values("r2_cmg")["node"], int(name[1])
                top, bottom = (leaves.reindex(ends).mean() for ends in (order[-k:], order[:k]))
                expected = top - bottom if "−" in name else top if name[0] == "T" else bottom
                assert len(order) >= 2 * k
            else:
                some = some if name in ("Global", "Aggregate") else some[some["group"] == name]
                f = some["forecast_global" if name == "Global" else "forecast"]
                expected = (plain_weights(some.assign(f=f), strategy) * some["ret"]).sum()
            assert ret == pytest.approx(expected, abs=1e-12), (strategy, stocks, name, month)
            checked += 1
    assert checked > 300
    newest = test.weights(strategy="forecast").query("stocks == 'all' and portfolio == 'High'")
    assert newest["weight"].abs().sum() == pytest.approx(1)
    assert set(newest["asset"]) == set(
        rows.query("month == month.max() and group == 'High'")["asset"]
    )


@needs_real_data
def test_figures_agree_with_statsmodels_and_empyrical_on_real_factors():
    factors = read_factors(SHARED / "factors").returns.loc["1990-01":"2022-12"]
    raw = 0.5 * factors["q_roe"] ** 2 + factors["mkt_rf"].shift(fill_value=-0.1) / 3 + factors["rf"]
    table = pd.DataFrame({"portfolio": "P", "month": raw.index, "ret": raw.to_numpy()})
    table = table.assign(traded=0.5, net=1.0, legs=1, no_return=0)
    earned = raw - 0.0005
    found = performance.performance(table, 10).iloc[0]
    assert found["sharpe"] == pytest.approx(empyrical.sharpe_ratio(earned, period="monthly"))
    assert found["max_drawdown"] == pytest.approx(-empyrical.max_drawdown(earned.to_numpy()))
    rolling = performance.rolling_sharpe(earned.to_frame()).iloc[-1, 0]
    assert rolling == pytest.approx(empyrical.sharpe_ratio(earned[-36:], period="monthly"))

    factors[performance.OWN_MARKET] = 0.0
    models = performance.factor_models(factors, ["mom", "q_eg"])
    assert list(models) == ["CAPM", "FF3", "FF5", "FF5+MOM", "q5", "Your set"]
    assert (models["FF3"][1], models["FF5"][1]) == ("smb", "smb_ff5")
    for newey_west, how in ((True, {"cov_type": "HAC", "cov_kwds": {"maxlags": 5}}), (False, {})):
        for row in performance.alphas(table, factors, models, 10, False, newey_west).itertuples():
            fit = sm.OLS(earned - factors["rf"], sm.add_constant(factors[models[row.model]])).fit(
                **how
            )
            assert (row.alpha, row.t) == pytest.approx((fit.params["const"], fit.tvalues["const"]))
            assert row.p_value == pytest.approx(
                fit.pvalues["const"], abs=0.01 if newey_west else 1e-9
            )


def test_newey_west_p_values_hold_their_size_over_three_years():
    rng = np.random.default_rng(0)
    p = [intercept(rng.normal(size=36), rng.normal(size=(36, 1))).p_value for _ in range(3000)]
    assert 0.035 < np.mean(np.array(p) < 0.05) < 0.065
