import numpy as np
import pandas as pd
import pytest
from samples import panel_of, random_frame

from mosaics.engine import InputError, grow, load, read_panel, save

FRAME = random_frame(assets=90, awkward=False)
FRAME = FRAME[FRAME["month"].array.asi8 - 360 >= FRAME["asset"] % 7].reset_index(drop=True)
FRAME["exchange"] = np.array(["NYSE", "AMEX", "OTC, pink", None])[FRAME["asset"] % 4]
FRAME["exchcd"] = FRAME["asset"] % 3
_MONTH = pd.Series(FRAME["month"].array.asi8)
_PLACE = FRAME[FRAME["x0"] > 0].groupby("month")["cap"].rank(ascending=False).reindex(FRAME.index)


@pytest.mark.parametrize(
    ("filters", "keep"),
    [
        (
            {"first_month": "2000-06", "last_month": "2002-09"},
            FRAME["month"].between("2000-06", "2002-09"),
        ),
        ({"min_age": 6}, _MONTH - _MONTH.groupby(FRAME["asset"]).transform("min") >= 6),
        ({"where": ["x0>-0.5", "CAP ≤ 3"]}, (FRAME["x0"] > -0.5) & (FRAME["cap"] <= 3)),
        ({"where": "exchange in nyse, AMEX"}, FRAME["exchange"].isin(["NYSE", "AMEX"])),
        ({"where": "exchange != OTC, pink"}, FRAME["exchange"].isin(["NYSE", "AMEX"])),
        ({"where": "exchcd not in 1|2"}, FRAME["exchcd"] == 0),
        ({"where": "x0 > 0", "largest": 25}, _PLACE <= 25),
        (
            {"where": "x0 > 0", "largest": "50%"},
            np.ceil(_PLACE.groupby(_MONTH).transform("max") / 2) >= _PLACE,
        ),
    ],
)
def test_a_filter_gives_the_run_on_only_those_rows(filters, keep):
    save(panel_of(FRAME), "all")
    options = {"depth": 3, "min_leaf": 3}
    tree, expected = grow(load("all"), **options | filters), grow(panel_of(FRAME[keep]), **options)
    pd.testing.assert_frame_equal(tree.leaves, expected.leaves)
    pd.testing.assert_frame_equal(tree.predict(), expected.predict())
    assert len(grow(tree.panel, tree.settings).panel) == keep.sum()  # not filtered twice


def test_another_panel_goes_through_the_same_filters():
    tree = grow(panel_of(FRAME), depth=2, min_leaf=3, largest=20)
    pd.testing.assert_frame_equal(tree.predict(panel_of(FRAME)), tree.predict())


def test_a_value_equal_to_its_bound_meets_it():
    panel = panel_of(FRAME.assign(x1=5.1))
    assert len(grow(panel, depth=1, where=["x1 >= 5.1", "x1 <= 5.1"]).panel) == len(FRAME)


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"where": "ret > 0"}, "no column to filter on named 'ret'"),
        ({"where": "x0"}, "should read like"),
        ({"where": "x0 > high"}, "'high' is not one"),
        ({"where": "exchange > 1"}, "holds categories"),
        ({"where": "exchange = NYSX"}, "did you mean 'NYSE'"),
        ({"where": "x0 > 99"}, "No row with a return is left after the filter 'x0 > 99'"),
        ({"largest": "0%"}, "should be a number of assets"),
        ({"largest": 5}, "no market caps"),
    ],
)
def test_bad_filters(filters, message):
    with pytest.raises(InputError, match=message):
        grow(read_panel(FRAME, timing="aligned"), **filters)
