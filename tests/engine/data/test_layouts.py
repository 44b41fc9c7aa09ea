"""One small market, written in each layout that researchers hold, must come back as itself."""

import numpy as np
import pandas as pd
import pytest

from mosaics.dashboard.importing import by_role, of_the_paper, roles_of
from mosaics.engine import InputError, read_panel
from mosaics.engine.data.reading.recipe import Recipe

ASSETS, CALENDAR = 30, pd.period_range("2001-01", periods=30, freq="M")


def market():
    """Each row has a month's return, and values as of that month's end."""
    rng = np.random.default_rng(0)
    frame = pd.MultiIndex.from_product([10001 + np.arange(ASSETS), CALENDAR], names=["permno", "t"])
    frame = frame.to_frame(index=False)
    frame["ret"] = rng.normal(0.01, 0.08, len(frame)).round(4)
    frame["prc"] = (20 * (1 + frame["ret"]).groupby(frame["permno"]).cumprod()).round(2)
    frame["shrout"] = 1000.0 * (frame["permno"] % 7 + 1)
    frame["me"] = (frame["prc"] * frame["shrout"]).round()
    frame[["bm", "mom12m"]] = rng.normal(size=(len(frame), 2)).round(3)
    frame["end"] = frame["t"].dt.end_time.dt.strftime("%Y%m%d")
    return frame


M = market()
NEXT = M.groupby("permno")[["ret", "end"]].shift(-1)
LAGGED = M[["permno", "me", "bm", "mom12m"]].join(NEXT).dropna()  # aligned
CLEAN = read_panel(LAGGED, asset="permno", month="end", cap="me", timing="aligned")


def saved(tmp_path, name, frame):
    frame.to_csv(tmp_path / name, index=False)
    return tmp_path / name


def assert_clean(panel, names=("bm", "mom12m"), cap=True):
    found = panel.to_frame().dropna(subset="ret").reset_index(drop=True)
    found = found[["asset", "month", "ret", *["cap"] * cap, *names]]
    expected = CLEAN.to_frame()[
        ["asset", "month", "ret", *["cap"] * cap, "bm", "mom12m"][: found.shape[1]]
    ]
    pd.testing.assert_frame_equal(found.set_axis(expected.columns, axis=1), expected)


def crsp(**more):
    columns = {
        "PERMNO": M["permno"],
        "date": M["end"],
        "EXCHCD": 1,
        "TICKER": "NA",
        "RET": M["ret"],
    }
    quoted = M["prc"] * np.where(M.index % 5, 1, -1)
    return pd.DataFrame(columns | {"PRC": quoted, "SHROUT": M["shrout"], "vwretd": 0.01} | more)


def test_jensen_kelly_pedersen(tmp_path):
    frame = pd.DataFrame(
        {"id": M["permno"], "permno": M["permno"], "gvkey": "001004", "eom": M["end"]}
        | {"excntry": "USA", "size_grp": "mega", "obs_main": 1, "sic": 3711, "me": M["me"]}
        | {"ret": M["ret"], "ret_exc": M["ret"], "ret_exc_lead1m": NEXT["ret"]}
        | {"be_me": M["bm"], "ret_12_1": M["mom12m"]}
    )
    path = saved(tmp_path, "usa.csv", frame)
    panel = read_panel(path)
    assert_clean(panel, ("be_me", "ret_12_1"))
    assert panel.characteristics == ("be_me", "ret_12_1") and panel.excess
    assert {"excntry", "size_grp"} <= set(panel.categories) and "sic" in panel.columns
    assert of_the_paper({"source": [path]}, Recipe())[0] == ["me", "be_me", "ret_12_1"]
    with pytest.raises(InputError, match="timing must be given"):  # not the layout's own return
        read_panel(path, ret="ret_exc")


def test_gu_kelly_xiu_joined_to_crsp(tmp_path):
    frame = (
        LAGGED.rename(columns={"end": "DATE", "me": "mvel1"}).drop(columns="ret").assign(sic2=37)
    )
    paths = [saved(tmp_path, "crsp.csv", crsp()), saved(tmp_path, "datashare.csv", frame)]
    assert roles_of(paths) == ["returns_from", "source"]
    panel = read_panel(**by_role(paths, roles_of(paths)))
    assert_clean(panel)
    assert panel.characteristics == ("mvel1", "bm", "mom12m")
    known = M[M["t"] < CALENDAR[-1]].sort_values(["t", "permno"])
    assert panel.columns["prc"] == pytest.approx(known["prc"].to_numpy())
    assert "sue" in of_the_paper({"source": paths[1:]}, Recipe())[1].split("lacks")[1]
    with pytest.raises(InputError, match="join a file of returns"):
        read_panel(paths[1])


def test_chen_zimmermann_joined_to_ciz(tmp_path):
    signals = M[["permno", "bm", "mom12m"]].assign(yyyymm=M["end"].str[:6])
    ciz = {"PERMNO": M["permno"], "MthCalDt": M["end"], "MthRet": M["ret"], "MthPrc": M["prc"]}
    returns = saved(tmp_path, "ciz.csv", pd.DataFrame(ciz | {"MthCap": M["me"]}))
    assert_clean(read_panel(saved(tmp_path, "cz.csv", signals), returns_from=returns))


def test_feng_he(tmp_path):
    names = {"end": "date", "me": "lag_me", "ret": "xret", "bm": "rank_bm", "mom12m": "rank_mom12m"}
    frame = LAGGED.rename(columns=names).assign(gvkey=5, ffi49=3, ret=LAGGED["ret"] + 0.001)
    panel = read_panel(saved(tmp_path, "chars60.csv", frame))
    assert_clean(panel, panel.characteristics)
    assert panel.excess and len(panel.characteristics) == 2


def test_green_hand_zhang(tmp_path):
    frame = LAGGED.rename(columns={"end": "DATE", "ret": "RET", "me": "mve_m"}).assign(fyear=2000)
    panel = read_panel(saved(tmp_path, "ghz.csv", frame))
    assert_clean(panel, panel.characteristics)


@pytest.mark.parametrize("case", [str, str.lower])
def test_crsp_alone_gives_the_characteristics_of_prices(tmp_path, case):
    ciz = {
        "PERMNO": M["permno"],
        "YYYYMM": M["end"].str[:6],
        "MthRet": M["ret"],
        "MthPrc": M["prc"],
    }
    for frame in (crsp(), pd.DataFrame(ciz | {"MthCap": M["me"]})):
        panel = read_panel(saved(tmp_path, "crsp.csv", frame.rename(columns=case)))
        assert_clean(panel, ())
        assert {"prc", "me", "mom12m"} <= set(panel.characteristics) and (
            panel.columns["prc"] > 0
        ).all()
        assert not {case("vwretd"), case("EXCHCD"), case("SHROUT")} & set(panel.characteristics)


def test_crsp_codes_and_delisting_returns(tmp_path):
    frame = crsp(DLRET="").astype({"RET": object})
    frame.loc[1:5, "RET"] = ["B", "C", -66, 0.1, -99]
    frame.loc[3:5, "DLRET"] = ["S", "-0.5", "-0.3"]
    expected = [-9, -9, -9, 1.1 * 0.5 - 1, -0.3]

    def first(panel):
        return np.nan_to_num(panel.ret[panel.asset == 0][:5], nan=-9).tolist()

    path = saved(tmp_path, "crsp.csv", frame)
    assert first(read_panel(path)) == pytest.approx(expected)
    apart = pd.DataFrame({"permno": 10001, "dlstdt": [20010517, 20010603], "dlret": [-0.5, -0.3]})
    paths = [saved(tmp_path, "a.csv", frame.drop(columns="DLRET")), saved(tmp_path, "b.csv", apart)]
    assert first(read_panel(**by_role(paths, roles_of(paths)))) == pytest.approx(expected)
    with pytest.raises(InputError, match="already include delisting"):
        read_panel(path, delistings=apart)


def test_identifiers_dates_and_codes_are_characteristics_only_when_asked():
    frame = LAGGED.assign(
        gvkey=1, siccd=2, filed=20010315, tag="0042", firm_no=LAGGED["permno"] * 3, macd=1
    )
    options = {"asset": "permno", "month": "end", "timing": "aligned"}
    panel = read_panel(frame, **options)
    assert panel.characteristics == ("me", "bm", "mom12m", "macd")
    assert "gvkey, siccd, filed, tag, firm_no" in repr(panel.report)
    assert read_panel(frame, characteristics=["siccd", "firm_no"], **options).characteristics == (
        "siccd",
        "firm_no",
    )
