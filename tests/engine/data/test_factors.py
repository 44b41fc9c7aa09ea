import numpy as np
import pandas as pd
import pytest
from samples import SHARED, needs_real_data

from mosaics.engine import InputError, read_factors
from mosaics.engine.evaluate.performance import factor_models

MONTHS = pd.period_range("2000-01", periods=30, freq="M")


def table(*names):
    values = np.random.default_rng(0).normal(0, 0.03, (30, len(names))).round(4)
    return pd.DataFrame(values, MONTHS, names)


@needs_real_data
def test_the_published_files():
    found = read_factors(SHARED / "factors")
    row = found.returns.loc["1967-01"]
    assert (found.returns["mom"]["1927-01"], row["q_mkt"]) == pytest.approx((0.0057, 0.081852))
    assert found.returns.loc["1963-07", ["smb_ff5", "rf"]].tolist() == pytest.approx(
        [-0.0048, 0.0027]
    )
    assert found.returns.abs().max().max() < 0.6  # no annual table is mixed in
    assert all("read as percent" in note for note in found.notes)


def test_the_mispricing_and_behavioural_layouts_have_known_units(tmp_path):
    sy, dhs = table("MKTRF", "SMB", "MGMT", "PERF"), table("PEAD", "FIN")
    sy.set_axis(MONTHS.strftime("%Y%m")).to_csv(tmp_path / "sy.csv", index_label="YYYYMM")
    (100 * dhs).set_axis(MONTHS.strftime("%Y%m")).to_csv(tmp_path / "dhs.csv", index_label="Date")
    found = read_factors(tmp_path / "sy.csv", tmp_path / "dhs.csv").returns
    np.testing.assert_allclose(found, sy.join(dhs))
    assert list(factor_models(found)) == ["CAPM", "DHS3", "SY4"]


def test_any_other_table_needs_a_unit_that_its_values_allow():
    own = table("mktrf", "mine")
    np.testing.assert_allclose(read_factors(100 * own, unit="percent").returns, own)
    with pytest.raises(InputError, match=r"State the unit.*look like decimal"):
        read_factors(own)
    with pytest.raises(InputError, match="look like percent, cannot be decimal"):
        read_factors(100 * own, unit="decimal")
    with pytest.raises(InputError, match="State the unit"):  # known names, in another unit
        read_factors(table("PEAD", "FIN"))
    with pytest.raises(InputError, match="'mine' is given twice"):
        read_factors(own, own, unit="decimal")
