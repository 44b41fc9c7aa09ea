"""Formats, numbers as people write them, and limits."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from samples import panel_of, random_frame

from mosaics.engine import InputError, load, read_macro, read_panel, save
from mosaics.engine.data.reading import files, tables
from mosaics.engine.data.report import without_returns_above

FRAME = (
    random_frame(assets=12, months=9, awkward=False)
    .astype(dict.fromkeys(["cap", "x0", "x1", "x2", "x3"], float))
    .round(dict.fromkeys(["ret", "x0", "x1", "x2", "x3"], 4))
)
FRAME["asset"] = np.array(["007", "7", "NA", "NAN", "TRUE", *"ABCDEFG"])[FRAME["asset"]]
FRAME["month"] = FRAME["month"].dt.end_time.dt.normalize()
FRAME["cap"] = (FRAME["cap"] * 5000).round(1)
CLEAN = panel_of(FRAME).to_frame()


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("readme.txt", "About these data")
        archive.writestr("__MACOSX/._p.csv", "\0")
        for year, part in enumerate(np.array_split(np.arange(len(FRAME)), 2)):
            archive.writestr(f"data/{year}.csv", FRAME.iloc[part].to_csv(index=False))


def workbook(path):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["Made up"], "By": ["a script"]}).to_excel(book, sheet_name="About")
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "My panel"


def spelled(form, **options):
    """Numbers through a format, then semicolons and decimal commas if asked for."""
    text = FRAME.assign(
        cap=FRAME["cap"].map(form.format), ret=FRAME["ret"].map("{:.2%}".format, "ignore")
    )
    if options:
        swap = str.maketrans(",.", ".,")
        numbers = ["cap", "ret", "x0", "x1", "x2", "x3"]
        text[numbers] = text[numbers].map(lambda cell: str(cell).translate(swap), "ignore")
    return lambda path: text.to_csv(path, index=False, **options)


WRITERS = {
    "p.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False, na_rep="NA"),
    "p.csv.gz": lambda path: FRAME.to_csv(path, index=False, na_rep="."),
    "p.zip": zipped,
    "p.parquet": lambda path: (
        FRAME.assign(month=FRAME["month"].dt.to_period("M"))
        .set_index(["month", "asset"])
        .to_parquet(path)
    ),
    "p.feather": FRAME.to_feather,
    "p.xlsx": workbook,
    "p.dta": lambda path: FRAME.to_stata(path, write_index=False, convert_dates={"month": "tm"}),
    "p.xpt": lambda path: pyreadstat.write_xport(FRAME, str(path)),
    "dollars.csv": spelled("${:,.1f}"),
    "european.csv": spelled("{:,.1f} €", sep=";"),
    "split.csv": lambda path: FRAME.assign(
        year=FRAME["month"].dt.year, month=FRAME["month"].dt.month
    ).to_csv(path),
    "quoted.csv": lambda path: FRAME.assign(comnam='Two\nlines, "Inc"').to_csv(
        path, index=False, lineterminator="\r\n"
    ),
    "mac.csv": lambda path: path.write_text(
        "Title,,\r   \r" + FRAME.to_csv(index=False, lineterminator="\r  \r"), newline=""
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("size", [2**24, 200])
def test_every_format_gives_the_clean_panel(tmp_path, monkeypatch, name, size):
    monkeypatch.setattr(tables.Table.batches, "__defaults__", (size,))
    WRITERS[name](tmp_path / name)
    pd.testing.assert_frame_equal(panel_of(tmp_path / name).to_frame(), CLEAN, atol=1e-12)


@pytest.mark.parametrize(
    "name", ["p.zip", "p.csv.gz", "p.parquet", "p.feather", "p.xlsx", "p.dta", "p.xpt"]
)
def test_a_damaged_file_gets_a_sentence(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    for content in (path.read_bytes()[:300], b"not that kind of file"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=name):
            panel_of(path)


def test_a_ragged_line_and_another_encoding_are_named(tmp_path):
    (path := tmp_path / "p.csv").write_text(FRAME.to_csv(index=False) + "Source: me\n")
    with pytest.raises(InputError, match="'Source: me' has 1 cell where the header has 8"):
        panel_of(path)
    FRAME.to_csv(path, encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        panel_of(path)


def test_a_messy_macro_file(tmp_path):
    (path := tmp_path / "m.csv").write_text(
        "\ufeffRates;\n\nDATE;Index\n2020m1;1.234,5\n;\n2020m2;(0,5)\n"
    )
    assert read_macro(path).levels["Index"].tolist() == [1234.5, -0.5]
    path.write_text("date,x\n2020-01,1\n2020-02,2\nTotal,3\n")
    with pytest.raises(InputError, match="'Total' in row 3"):
        read_macro(path)


@pytest.mark.parametrize(
    ("limit", "name", "message"),
    [
        ("MAX_BYTES", "p.tsv", "larger than the limit"),
        ("MAX_UNPACKED", "p.csv.gz", "unpacks to more than the limit"),
        ("MAX_UNPACKED", "p.zip", "unpacks to more than the limit"),
        ("MAX_WORKBOOK", "p.xlsx", "unpacks to more than the limit"),
        ("MAX_ROWS", "p.tsv", "limit of 5 rows"),
        ("MAX_ROWS", "p.parquet", "limit of 5 rows"),
        ("MAX_COLUMNS", "p.tsv", "limit of 5 columns"),
    ],
)
def test_limits(tmp_path, monkeypatch, limit, name, message):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(files, limit, 5)
    with pytest.raises(InputError, match=message):
        panel_of(tmp_path / name)


def test_endless_files_are_refused_early(tmp_path):
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"a," * 2**23, 1))
    with pytest.raises(InputError, match="line of more than"):
        panel_of(tmp_path / "line.csv.gz")
    with zipfile.ZipFile(tmp_path / "b.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("p.csv", bytes(2**28 + 1))
    with pytest.raises(InputError, match="200 times its size"):
        panel_of(tmp_path / "b.zip")


def test_columns_are_chosen_from_a_file_of_400(tmp_path):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(len(FRAME), 400)).round(3))
    FRAME.join(wide.add_prefix("c")).assign(c7="text").to_csv(tmp_path / "p.csv", index=False)
    panel = read_panel(tmp_path / "p.csv", timing="aligned", characteristics=["c399", "x0"])
    assert list(panel.columns) == ["x0", "c399"]
    assert sorted(panel.columns["c399"]) == sorted(wide[399].astype(np.float32))


def test_the_report_is_kept_with_the_data_set():
    frame = FRAME.assign(ret=FRAME["ret"].fillna(0))
    frame.loc[frame.index[frame["asset"] == "A"][[-1, -2]], "ret"] = 40, 4
    save(read_panel(frame, timing="same-month", max_return=10), "mine")
    report = load("mine").report
    counts = report.counts.set_index("what")["rows"]
    assert counts["Rows read"] == len(frame) and counts["Dropped, returns above 10"] == 1
    assert counts.filter(regex="Dropped|with a return").sum() == len(frame)
    assert report.extremes["ret"][0] == 4
    assert report.assets["assets"].tolist() == frame.groupby("month").size().tolist()
    assert report.missing.loc["x0", 2000] == frame["x0"].isna().mean()
    trimmed = without_returns_above(load("mine"), 3)
    assert len(trimmed) == len(frame) and trimmed.report.extremes["ret"][0] < 1
