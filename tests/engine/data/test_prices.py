import numpy as np
import pandas as pd
import pytest
from samples import SHARED, needs_real_data

from mosaics.engine import InputError, read_panel

DAYS = pd.bdate_range("2014-12-01", "2020-06-10")
TICKERS = ["007", "NA", "NAN", "TRUE"]
_RNG = np.random.default_rng(0)
CLOSE = pd.DataFrame(
    50 * np.exp(_RNG.normal(0, 0.02, (len(DAYS), 4)).cumsum(axis=0)), DAYS, TICKERS
).round(4)
ADJUSTED = (CLOSE.mul(np.linspace(0.8, 1, len(DAYS)), axis=0)).round(4)
VOLUME = pd.DataFrame(_RNG.integers(1000, 9000, CLOSE.shape), DAYS, TICKERS)
FIELDS = pd.concat(
    {"Adj Close": ADJUSTED, "Close": CLOSE, "Open": CLOSE, "Volume": VOLUME},
    axis=1,
    names=["Price", "Ticker"],
).rename_axis("Date")
LONG = FIELDS.stack("Ticker").reset_index()


def test_each_characteristic_by_hand():
    frame = read_panel(LONG.assign(shares=200), close="unadjusted").to_frame()
    assert (
        str(frame["month"].max()) == "2020-06" and frame["ret"][-4:].isna().all()
    )  # June is partial
    row = frame[(frame["asset"] == "NA") & (frame["month"] == "2020-05")].iloc[0]
    ends = ADJUSTED.resample("ME").last()[:"2020-05"]
    returns = ends.pct_change()
    p, r, april = (
        ends["NA"].to_numpy(),
        returns["NA"][-37:-1],
        ADJUSTED["NA"].pct_change()["2020-04"],
    )
    market = returns.apply(lambda m: m.clip(*m.quantile([0.01, 0.99])).mean(), axis=1)[-37:-1]
    slope, intercept = np.polyfit(market, r, 1)
    dollars, price = (CLOSE * VOLUME)["NA"]["2020-04"], CLOSE["NA"]["2020-04-30"]
    expected = {
        "ret": p[-1] / p[-2] - 1,
        "mom1m": p[-2] / p[-3] - 1,
        "mom6m": p[-3] / p[-8] - 1,
        "mom12m": p[-3] / p[-14] - 1,
        "mom36m": p[-14] / p[-38] - 1,
        "mom60m": p[-14] / p[-62] - 1,
        "chmom": p[-2] / p[-8] - p[-8] / p[-14],
        "seas1a": returns["NA"]["2019-05-31"],
        "maxret": april.max(),
        "retvol": april.std(),
        "beta": slope,
        "rvar_capm": ((r - intercept - slope * market) ** 2).sum() / 34,
        "dolvol": np.log(dollars.sum()),
        "ill": (april.abs() / dollars).mean(),
        "turn": VOLUME["NA"]["2020-04"].sum() / 200,
        "me": 200 * price,
        "cap": 200 * price,
        "prc": price,
    }
    assert row.drop(["asset", "month"]).to_dict() == pytest.approx(expected, rel=1e-5)


def test_every_layout_of_prices_gives_one_panel(tmp_path):
    expected = read_panel(LONG).to_frame()
    assert expected["asset"].unique().tolist() == TICKERS
    assert "prc" not in expected and "dolvol" in expected
    (tmp_path / "each").mkdir()
    for ticker in TICKERS:
        FIELDS.xs(ticker, axis=1, level=1).to_csv(tmp_path / "each" / f"{ticker}.csv")
    FIELDS.to_csv(tmp_path / "yfinance.csv")
    FIELDS.swaplevel(axis=1).to_csv(tmp_path / "by_ticker.csv")
    LONG.sample(frac=1, random_state=0).to_csv(tmp_path / "long.csv", index=False)
    for source in (FIELDS, *tmp_path.iterdir()):
        pd.testing.assert_frame_equal(read_panel(source).to_frame(), expected, obj=str(source)[:60])
    ADJUSTED.to_csv(tmp_path / "wide.csv")
    wide = read_panel(tmp_path / "wide.csv").to_frame()
    pd.testing.assert_frame_equal(wide, expected.drop(columns=["dolvol", "ill"]))


def test_a_close_that_may_hold_later_dividends_gives_no_dollar_volume():
    assert "dolvol" not in read_panel(LONG.drop(columns="Adj Close")).characteristics


def test_later_prices_change_no_characteristic():
    whole, early = (
        read_panel(f).to_frame().drop(columns="ret") for f in (LONG, LONG[LONG["Date"] < "2019"])
    )
    pd.testing.assert_frame_equal(whole[whole["month"] <= "2019-01"], early, check_exact=True)


@pytest.mark.parametrize(
    ("last", "newest"),
    [("2018-03-28", "2018-03"), ("2018-03-29", "2018-04"), ("2019-08-30", "2019-09")],
)
def test_a_month_is_whole_when_no_trading_day_is_left(last, newest):
    assert str(read_panel(ADJUSTED[:last]).to_frame()["month"].max()) == newest


def test_monthly_prices_with_a_gap_and_a_bad_price():
    prices = pd.DataFrame({"ticker": "A", "date": [202001, 202002, 202004, 202005, 202006, 202007]})
    panel = read_panel(prices.assign(price=[10, 11, 12, 15, -1, 16]))
    assert np.nan_to_num(panel.ret, nan=-9).tolist() == pytest.approx([0.1, -9, 0.25, -9, -9])
    assert panel.about["dropped"] == {"without a positive price": 1}
    with pytest.raises(InputError, match="more than one price for 2014-12-01"):
        read_panel(pd.concat([LONG, LONG[:1]]))


def test_any_panel_can_have_the_return_based_ones_added():
    own = read_panel(ADJUSTED.resample("ME").last()[:-1]).to_frame().query("month > '2016-01'")
    returns = (
        ADJUSTED.resample("ME").last()[:-1].pct_change().stack().rename_axis(["month", "asset"])
    )
    panel = read_panel(returns.to_frame("ret").assign(x=1), timing="same-month", past_returns=True)
    pd.testing.assert_frame_equal(
        panel.to_frame().query("month > '2016-01'").drop(columns="x"), own
    )


@needs_real_data
def test_the_real_price_files():
    monthly = read_panel(SHARED / "stocks" / "yahoo_us_monthly.parquet")
    assert {"NA", "NAN", "TRUE"} <= set(monthly.assets) and len(monthly.assets) == 6329
    assert monthly.report.extremes["ret"][0] == pytest.approx(4166.26, abs=0.01)
    daily = read_panel(SHARED / "stocks" / "yahoo_daily").to_frame()
    both = daily.merge(monthly.to_frame(), on=["asset", "month"])
    assert len(both) == len(daily) and str(daily["month"].max()) == "2024-03"
    np.testing.assert_allclose(both["ret_x"], both["ret_y"], atol=1e-3)
    assert len(read_panel(SHARED / "stocks" / "us20_wide_prices.csv.gz").assets) == 20
