import os

import numpy as np
import pandas as pd
import pytest
from samples import SHARED, needs_real_data, panel_of, random_frame

from mosaics.engine import InputError, LookAheadError, append, join, load, read_panel, save

RATES = pd.DataFrame(
    {
        "date": pd.period_range("1999-01", periods=120, freq="M").astype(str),
        "rf": np.linspace(0, 0.004, 120),
    }
)


@pytest.fixture(scope="module")
def frame():
    frame = random_frame(assets=30, months=80, awkward=False)
    frame = frame[(frame["asset"] != 3) | (frame["month"] >= "2006-07")]  # it lists late
    return frame.assign(
        sector=np.where(frame["asset"] == 3, "Aero", "Bank"), exchcd=frame["asset"] % 3
    )


def stored(panel):
    save(panel, "growing", replace=True)
    return load("growing")


def assert_same(ours, whole):
    pd.testing.assert_frame_equal(ours.to_frame(), whole.to_frame())
    assert ours.fingerprint == whole.fingerprint


@pytest.mark.parametrize("timing", ["aligned", "same-month", "lead"])
@pytest.mark.parametrize(
    "options",
    [{}, {"past_returns": True, "returns": "raw", "factors": RATES, "factor_unit": "decimal"}],
)
def test_appending_month_by_month_equals_importing_the_whole(frame, timing, options):
    options = options | {"timing": timing, "cap": "cap"}
    panel = read_panel(frame[frame["month"] <= "2006-05"], **options)
    for month in ("2006-06", "2006-07"):
        panel = append(stored(panel), frame[frame["month"] == month])
    assert_same(append(stored(panel), frame), read_panel(frame, **options))  # which repeats months


def test_a_month_without_returns_gets_them_later(frame):
    waiting = frame.assign(ret=frame["ret"].where(frame["month"] < "2006-08"))
    assert_same(append(panel_of(waiting), frame[frame["month"] == "2006-08"]), panel_of(frame))


def test_crsp_with_its_delistings(frame):
    crsp = pd.DataFrame(
        {
            "PERMNO": 10001 + frame["asset"],
            "date": frame["month"].astype(str),
            "RET": frame["ret"],
            "PRC": -frame["cap"],
            "SHROUT": 100,
        }
    )
    crsp = crsp[(crsp["PERMNO"] != 10002) | (crsp["date"] < "2006-08")]
    last = pd.DataFrame({"permno": [10002], "dlstdt": ["2006-08-10"], "dlret": [-0.3]})
    panel = read_panel(crsp[crsp["date"] < "2006-08"], delistings=last)
    assert_same(
        append(stored(panel), crsp[crsp["date"] == "2006-08"], delistings=last),
        read_panel(crsp, delistings=last),
    )
    with pytest.raises(InputError, match="with a delistings file"):
        append(panel, crsp)


def test_daily_prices_must_overlap_and_may_be_rebased():
    days, rng = pd.bdate_range("2015-01-01", "2020-12-31"), np.random.default_rng(0)
    prices = pd.DataFrame(
        np.exp(rng.normal(0, 0.01, (len(days), 5)).cumsum(0)), days, list("ABCDE")
    )
    prices = prices.rename_axis("Date").reset_index()
    panel = read_panel(prices[prices["Date"] < "2020-12"])
    new = prices[prices["Date"] >= "2020-11-20"].assign(A=lambda own: own["A"] / 2)
    assert_same(append(stored(panel), new), read_panel(prices))
    with pytest.raises(InputError, match="must start by 2020-11"):
        append(panel, prices[prices["Date"] >= "2020-12"])


@needs_real_data
def test_the_real_china_panel():
    whole = pd.read_parquet(SHARED / "stocks" / "china_a_monthly.parquet")
    options = {
        "asset": "stock",
        "month": "date",
        "ret": "next_return",
        "timing": "lead",
        "exclude": "next_excess",
    }
    last = whole["date"] == whole["date"].max()
    panel = append(read_panel(whole[~last], **options), whole[last])
    assert panel.fingerprint == read_panel(whole, **options).fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f[f["month"] == "2006-08"], "no returns for 2006-07"),
        (lambda f: f[f["month"] <= "2006-06"], "add nothing"),
        (lambda f: f.drop(columns="x1"), "x1"),
        (lambda f: f.drop(columns="sector"), "sector"),
        (lambda f: f.assign(ret=100 * f["ret"]), "percent"),
    ],
)
def test_files_that_do_not_follow_on_are_refused(frame, change, message):
    with pytest.raises(InputError, match=message):
        append(panel_of(frame[frame["month"] <= "2006-06"]), change(frame))


def test_an_interrupted_append_leaves_the_data_set_as_it_was(frame, monkeypatch):
    before = stored(panel_of(frame[frame["month"] <= "2006-06"]))

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(append(before, frame), "growing", replace=True)
    pd.testing.assert_frame_equal(load("growing").to_frame(), before.to_frame())


@pytest.mark.parametrize("timing", ["aligned", "same-month"])
def test_joining_columns_equals_importing_them_together(frame, timing):
    frame = frame[["asset", "month", "ret", "x0", "x1", "sector"]]
    panel = read_panel(frame.drop(columns=["x1", "sector"]), timing=timing)
    more = frame[["asset", "month", "x1", "sector"]].sample(frac=1, random_state=0)
    early = more["month"] < "2006-01"
    panel = join(stored(join(panel, more[early], timing=timing)), more[~early], timing=timing)
    assert_same(panel, read_panel(frame, timing=timing))


def test_a_joined_column_is_guarded_and_needs_its_timing(frame):
    panel, keys = panel_of(frame), frame[["asset", "month"]]
    with pytest.raises(LookAheadError, match="'alpha'"):
        join(panel, keys.assign(alpha=frame["ret"]), timing="aligned")
    with pytest.raises(InputError, match="timing must be given"):
        join(panel, keys.assign(alpha=frame["x0"]))
    with pytest.raises(InputError, match="no column that the data set lacks"):
        join(panel, keys.assign(X0=frame["x1"]), timing="aligned")
