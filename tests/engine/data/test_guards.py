import numpy as np
import pandas as pd
import pytest
from samples import CHINA, CHINA_COLUMNS, needs_real_data

from mosaics.engine import Factors, LookAheadError, attach, read_panel, simulate

MARKET = simulate(80, 60, 7)
FRAME = MARKET.to_frame()
OPTIONS = {"timing": "aligned", "cap": "cap"}


def test_a_column_that_knows_the_return_stops_the_import_until_dropped_or_allowed():
    noise = np.random.default_rng(0).normal(0, 0.2, len(FRAME))
    frame = FRAME.assign(hint=(noise - FRAME["ret"]).where(FRAME.index % 3 == 0))
    with pytest.raises(LookAheadError, match=r"'hint' \(-0\.4\d\)") as raised:
        read_panel(frame, **OPTIONS)
    assert raised.value.names == ["hint"]
    assert "hint" not in read_panel(frame, exclude="hint", **OPTIONS).columns  # nor is it a filter
    assert "hint" in read_panel(frame, allow="hint", **OPTIONS).characteristics


def test_a_same_month_file_taken_as_aligned_is_caught_by_its_cap_or_its_price():
    ended = (
        FRAME.drop(columns=["me", "mom1m"])
        .assign(cap=FRAME["cap"] * (1 + FRAME["ret"]))
        .dropna(subset="ret")
    )
    with pytest.raises(LookAheadError, match="change in 'cap' follows the return"):
        read_panel(ended, **OPTIONS)
    with pytest.raises(LookAheadError, match="change in 'log_price' follows the return"):
        read_panel(ended.assign(log_price=np.log(ended.pop("cap")) - 5), timing="aligned")
    assert len(
        read_panel(
            ended.assign(cap=FRAME["cap"] * (1 + FRAME["ret"])), timing="same-month", cap="cap"
        )
    )


@pytest.mark.parametrize(("shift", "when"), [(1, "before"), (-1, "after")])
def test_returns_out_of_line_with_the_market(shift, when):
    factors = Factors(MARKET.factors, ())
    assert read_panel(FRAME, factors=factors, **OPTIONS).factors.equals(MARKET.factors)
    moved = FRAME.assign(month=FRAME["month"] + shift)
    with pytest.raises(LookAheadError, match=f"market's return of the month {when}"):
        read_panel(moved, factors=factors, **OPTIONS)
    assert len(attach(read_panel(moved, **OPTIONS), factors=factors, allow=["market"]).factors)


def test_a_few_rows_are_not_stopped_by_luck():
    frame = pd.DataFrame(
        {"asset": [*"ABC"], "month": 202001, "ret": [0.1, 0.2, 0.3], "x": [1, 2, 3]}
    )
    assert read_panel(frame, timing="aligned").characteristics == ("x",)


@needs_real_data
def test_china_stops_on_its_one_leak():
    with pytest.raises(LookAheadError, match=r"'next_excess' \(1.00\) has") as raised:
        read_panel(CHINA, **CHINA_COLUMNS)
    assert raised.value.names == ["next_excess"]
