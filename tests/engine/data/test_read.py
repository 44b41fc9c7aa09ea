import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
from samples import panel_of, random_frame, random_levels

from mosaics.engine import InputError, Macro, grow, read_panel


def table(**changes):
    """Asset B skips March."""
    columns = {
        "asset": ["A", "A", "A", "B", "B"],
        "month": ["2020-01", "2020-02", "2020-03", "2020-02", "2020-04"],
        "ret": [0.01, 0.02, 0.03, 0.04, 0.05],
        "x": [1.0, 2.0, 3.0, 4.0, 5.0],
    }
    return pd.DataFrame(columns | changes)


def rows(panel):
    frame = panel.to_frame().astype({"month": str}).fillna({"ret": -9})
    return frame[["asset", "month", "ret", "x"]].to_numpy().tolist()


def test_aligned_rows_stay_as_they_are():
    assert rows(read_panel(table(), timing="aligned")) == [
        ["A", "2020-01", 0.01, 1],
        ["A", "2020-02", 0.02, 2],
        ["B", "2020-02", 0.04, 4],
        ["A", "2020-03", 0.03, 3],
        ["B", "2020-04", 0.05, 5],
    ]


def test_lead_moves_the_date_forward():
    assert rows(read_panel(table(), timing="lead"))[0] == ["A", "2020-02", 0.01, 1]


def test_same_month_lags_by_the_calendar_and_keeps_rows_without_a_return():
    panel = read_panel(table(size=[10, 20, 30, 40, 50]), timing="same-month", cap="size")
    assert rows(panel) == [
        ["A", "2020-02", 0.02, 1],
        ["A", "2020-03", 0.03, 2],
        ["B", "2020-03", -9, 4],
        ["A", "2020-04", -9, 3],
        ["B", "2020-05", -9, 5],
    ]
    assert panel.cap.tolist() == [10, 20, 40, 30, 50]
    assert panel.characteristics == ("x",)


def test_files_frames_and_row_orders_give_one_panel(tmp_path):
    frame = random_frame().astype({"month": str})
    frame.to_parquet(tmp_path / "p.parquet")
    frame.to_csv(tmp_path / "p.csv")  # with its row numbers
    (tmp_path / "p.csv.gz").write_bytes(gzip.compress((tmp_path / "p.csv").read_bytes()))
    sources = [
        *tmp_path.glob("p.*"),
        frame.sample(frac=1, random_state=0),
        frame.set_index(["month", "asset"]),
    ]
    assert len(sources) == 5
    for source in sources:
        pd.testing.assert_frame_equal(
            panel_of(source).to_frame(), panel_of(frame).to_frame(), check_exact=True
        )


@pytest.mark.parametrize(
    "spell",
    [
        lambda d: d,
        lambda d: d.dt.to_period("M"),
        lambda d: d.dt.date,
        lambda d: d.astype("category"),
        lambda d: (d + pd.Timedelta(hours=23)).dt.tz_localize("America/New_York"),
        lambda d: d.dt.strftime("%Y%m").astype(int),
        lambda d: d.dt.strftime("%Y%m%d").astype(float),
        lambda d: d.dt.strftime("%Y-%m-%dT23:00:00-05:00"),
        lambda d: d.dt.strftime("%Ym%m"),
        lambda d: d.dt.strftime("%m/%d/%Y"),
        lambda d: d.dt.strftime("%d.%m.%Y"),
        lambda d: d.dt.strftime("%m/%d/%y"),
        lambda d: d.dt.strftime("%B %d, %Y"),
        lambda d: d.dt.strftime("%b-%y"),
        lambda d: d.dt.strftime("%d%b%Y").str.upper(),
    ],
)
def test_spellings_of_dates(spell):
    ends = pd.to_datetime(table()["month"]) + pd.offsets.MonthEnd()
    assert rows(read_panel(table(month=spell(ends)), timing="lead")) == rows(
        read_panel(table(), timing="lead")
    )


@pytest.mark.parametrize(
    "text",
    [
        table().to_csv(index=False, sep=";", decimal=","),
        table().to_csv(index=False, sep=";"),
        table().to_csv(index=False, sep="\t"),
        "\ufeff" + table().to_csv(index=False).upper().replace(",X", ",x").replace("\n", "\r\n"),
        "My panel, by month\n\n" + table().to_csv(index=False) + ",,,\n\n",
    ],
)
def test_csv_files_as_people_save_them(tmp_path, text):
    (tmp_path / "p.csv").write_bytes(text.encode())
    assert rows(read_panel(tmp_path / "p.csv", timing="lead")) == rows(
        read_panel(table(), timing="lead")
    )


def test_identifiers_survive_a_csv(tmp_path):
    names = ["007", "7", "NA", "NAN", "TRUE"]
    table(asset=names).rename(columns=str.upper).to_csv(tmp_path / "p.csv", index=False)
    assert read_panel(tmp_path / "p.csv", timing="aligned").assets.tolist() == names


def test_choosing_characteristics():
    frame = table(y=1, sic=2, name="Acme", size=3.0, spaced=[" 1", "2", "n/a", "", "5"])
    panel = read_panel(frame, timing="aligned", exclude="sic", cap="size")
    assert panel.characteristics == ("x", "y", "spaced")
    assert list(panel.columns) == ["x", "y", "sic", "spaced"]
    chosen = read_panel(frame, timing="aligned", characteristics=["size", "x"], cap="size")
    assert chosen.characteristics == ("x", "size")


def test_percent_and_excess_returns():
    levels = random_levels()
    levels.index += 12
    macro = Macro(levels, pd.Series(0.001, levels.index))
    frame = table(ret=[1, 2, 3, 4, 5])
    unstated = read_panel(frame, timing="aligned", unit="percent", macro=macro)
    raw = read_panel(frame, timing="aligned", unit="percent", macro=macro, returns="raw")
    assert (unstated.excess, raw.excess) == (False, True)
    assert unstated.ret == pytest.approx([0.01, 0.02, 0.04, 0.03, 0.05])
    assert raw.ret == pytest.approx(unstated.ret - 0.001)
    assert not read_panel(table(), timing="aligned", returns="raw").excess
    with pytest.raises(InputError, match="no risk-free rate for 2020-03"):
        read_panel(
            table(), timing="lead", returns="raw", macro=Macro(levels, macro.risk_free[:"2020-02"])
        )


def test_a_state_named_as_a_column_gets_a_prefix():
    assert list(panel_of(random_frame().assign(m1=1), random_levels()).states) == [
        "m0",
        "x_m1",
        "m2",
    ]


def test_a_panel_is_apart_from_its_frame_and_can_go_to_another_process():
    frame = random_frame()
    panel = panel_of(frame)
    nodes = grow(panel, depth=2, min_leaf=5).nodes
    frame.loc[:, ["ret", "x0"]] = 0
    pd.testing.assert_frame_equal(
        grow(pickle.loads(pickle.dumps(panel)), depth=2, min_leaf=5).nodes, nodes
    )


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (table(), {"timing": None}, "timing must be given"),
        (table(), {"timing": "leed"}, "or 'lead', not 'leed'"),
        (table(), {"ret": "rets"}, "no column named 'rets'; did you mean 'ret'"),
        (table(), {"exclude": ["zzz"]}, "no column named 'zzz'"),
        (table(), {"exclude": ["x"]}, "no characteristics"),
        (table(), {"characteristics": ["ret"]}, "'ret' is the asset, month or return"),
        (table(), {"cap": "ret"}, "must name different columns"),
        (table()[:0], {}, "no rows"),
        (table(asset="A"), {}, r"Asset A has more than one row for 2020-02 \(rows 2 and 4\)"),
        (table(asset=["A", None, "A", "B", "B"]), {}, "'asset' is empty in row 2"),
        (table(month=["2020-01", "2020-13", "2020-03", "2020-02", "2020-04"]), {}, "'2020-13'"),
        (table(month=[f"01/0{m}/2020" for m in range(1, 6)]), {}, "row 2, where either the day"),
        (table(ret=[1, -5, 3, 4, 5]), {}, "looks like percent.*unit='percent'"),
        (table(ret=[0, np.inf, 0, 0, 0]), {}, "inf in row 2"),
        (table(ret=np.nan), {}, "No row has a return"),
        (table(x=["1.5", "2", "B", "4", "5"]), {}, "'x' holds 'B' in row 3"),
        (table(y=1).rename(columns={"y": "x"}), {}, "More than one column is named 'x'"),
        (table(y="1,234"), {}, "'1,234' in row 1, where the comma could mark thousands or"),
        (table(ret=[1.01, 0.99, 1, 1.1, 0.9]), {}, "looks like gross returns"),
        (table(ret=[10, 11, 12, 30, 31]), {}, "looks like prices"),
        (table(ret=[0.1, -5, 0, 0.1, 0.2]), {}, "-5 in row 2.*unit='percent'"),
        (table(asset=[*"AAAB", "Total"]), {}, "Row 5 is a totals row"),
        (table(asset="A", month=[f"2020-01-0{d}" for d in range(1, 6)]), {}, "daily rows"),
        ("missing.csv", {}, "no file at missing.csv"),
    ],
)
def test_bad_input_names_its_cause(source, options, message):
    with pytest.raises(InputError, match=message):
        read_panel(source, **{"timing": "aligned"} | options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", b""),
        ("p.csv", b"asset,month\n1,2,3\n"),
        ("p.parquet", b"a,b"),
        ("p.csv", b"\xff\x00,\xfe\n1,2"),
    ],
)
def test_unreadable_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read_panel(tmp_path / name, timing="aligned")
