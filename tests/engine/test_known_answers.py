"""Values worked out by an independent program from real files."""

import numpy as np
import pandas as pd
import pytest
from samples import CHINA, CHINA_COLUMNS, MACRO_FILES, SHARED, needs_real_data

from mosaics.engine import grow, read_macro, read_panel
from mosaics.engine.data import months
from mosaics.engine.data.history import NBER_RECESSIONS

pytestmark = needs_real_data


def china(**options):
    return read_panel(CHINA, **CHINA_COLUMNS, exclude=["next_excess"], **options)


def test_china():
    panel = china()
    tree = grow(panel, depth=3)
    nodes = tree.nodes
    assert np.isfinite(panel.ret).sum() == 465_508
    assert list(map(str, tree.training_window)) == ["2005-05", "2015-04"]
    assert nodes["variable"][:3].tolist() == ["exp_wgt_return_3m", "turn_1m", "ln_capital"]
    assert nodes["cut"][:3].tolist() == [0.3, 0.7, 0.7]
    assert nodes["n"].tolist() == [210_774, 63_203, 147_571, 55_579, 7_624, 103_446, 44_125]
    r2 = [0.038889, 0.015702, 0.049868, 0.011894, 0.060294, 0.040073, 0.069657]
    oos = [-0.021656, -0.016523, -0.024227, -0.014022, -0.046258, -0.024677, -0.025601]
    fixed = [0.038827, 0.018001, 0.051061, 0.014525, 0.066363, 0.041189, 0.075146]
    assert nodes["r2"].tolist() == pytest.approx(r2, abs=1e-6)
    assert nodes["r2_oos"].tolist() == pytest.approx(oos, abs=1e-6)
    assert grow(panel, depth=3, penalty=1e-4).nodes["r2"].tolist() == pytest.approx(fixed, abs=1e-6)


def test_china_with_us_macro_states():
    nodes = grow(china(macro=read_macro(*MACRO_FILES)), depth=2).nodes
    assert (nodes["variable"][0], nodes["cut"][0]) == ("exp_wgt_return_3m", 0.3)
    assert nodes["r2"].tolist() == pytest.approx([0.103066, 0.076571, 0.117525], abs=1e-6)
    assert nodes["r2_oos"].tolist() == pytest.approx([-0.057586, -0.044083, -0.066694], abs=1e-6)


def test_the_states_of_november_2008():
    expected = {
        "tbl": -0.017843,
        "infl": 0.001347,
        "tms": 0.010676,
        "dfy": 0.006800,
        "dy": 0.007337,
        "svar": 0.000996,
        "ni": -0.053420,
        "liq": -0.044003,
    }
    states = read_macro(*MACRO_FILES).states
    assert states.loc["2008-11"].to_dict() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("goyal", ["PredictorData2024.csv", "PredictorData2022.xlsx"])
def test_months_in_the_papers_regimes(goyal):
    states = read_macro(SHARED / "macro" / goyal, MACRO_FILES[1]).states.loc["1973-01":"2022-12"]
    high, liquid = states["dy"] > 0, states["liq"] > 0
    assert [(~high).sum(), (high & ~liquid).sum(), (high & liquid).sum()] == [373, 56, 171]


def test_either_macro_file_alone():
    both = read_macro(*MACRO_FILES).states.loc["1973-01":"2022-12"]
    alone = [read_macro(path).states.loc["1973-01":"2022-12"] for path in MACRO_FILES]
    pd.testing.assert_frame_equal(pd.concat(alone, axis=1), both)


def test_recessions_are_those_of_fred():
    usrec = read_macro(SHARED / "macro" / "USREC.csv").levels.iloc[:, 0].loc["1926-01":]
    assert months.inside(usrec.index.asi8, NBER_RECESSIONS).tolist() == (usrec == 1).tolist()
