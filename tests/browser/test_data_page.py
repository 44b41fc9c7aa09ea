import pytest
from playwright.sync_api import expect
from samples import SHARED, needs_real_data, panel_of, random_frame, random_levels

from mosaics.engine import load
from mosaics.engine.data import store

FRAME = random_frame(assets=100, awkward=False)


def press(tab, name):
    tab.page.get_by_role("button", name=name, exact=True).click()


def test_an_import_with_a_leak_then_rename_trim_and_delete(open_tab, tmp_path):
    FRAME.assign(hint=FRAME["ret"]).to_csv(tmp_path / "my panel.csv", sep=";", decimal=",")
    random_levels().to_csv(tmp_path / "levels.csv")
    tab = open_tab("data")
    end = tab.page.get_by_role("textbox", name="Last training month")
    expect(end).to_have_attribute("placeholder", "2002-12")
    tab.upload(tmp_path / "my panel.csv", tmp_path / "levels.csv")
    tab.says(".preview", "hint")
    expect(tab.page.get_by_role("combobox", name="levels.csv")).to_have_value("Macro series")
    tab.says(".timings", "April's return")
    press(tab, "Import")
    tab.says("#import-problem", "timing must be given")
    tab.page.get_by_text("known by the end of February").click()
    press(tab, "Import")
    tab.says("#import-problem", "'hint' (1.00)")
    press(tab, "Drop and import")
    tab.says("#sentence", "my-panel has 100 assets")
    tab.says(".grid-counts", f"Rows read{len(FRAME):,}")
    assert load("my-panel").to_frame().equals(panel_of(FRAME).to_frame())
    assert load("my-panel").macro.shape[1] == 3 and not any((store.home() / "uploads").iterdir())

    tab.type("New name", "renamed")
    press(tab, "Rename")
    tab.says("#sentence", "renamed has")
    tab.type("New name", "")
    tab.type("The highest return to keep", "20")
    press(tab, "Save a copy without higher ones")
    tab.says(".grid-counts", f"Dropped, returns above 0.2{(FRAME['ret'] > 0.2).sum()}")
    tab.page.on("dialog", lambda dialog: dialog.accept())
    press(tab, "Delete")
    tab.says("#sentence", "Simulated market has")
    assert {"my-panel", "renamed", "renamed-trimmed"} & set(store.names()) == {"renamed"}


def test_a_file_of_several_pieces_and_the_papers_characteristics(open_tab, tmp_path):
    big = random_frame(assets=3000, months=90, awkward=False).rename(
        columns={"asset": "permno", "month": "DATE", "cap": "mvel1", "x0": "bm", "x1": "ear"}
    )
    big.to_csv(tmp_path / "datashare.csv", index=False)
    assert (tmp_path / "datashare.csv").stat().st_size > 2**24
    tab = open_tab("data")
    tab.upload(tmp_path / "datashare.csv")
    tab.says("#import-columns", "Recognised: Gu-Kelly-Xiu")
    press(tab, "the paper's 51")
    tab.says("#paper-note", "has 3 of the paper's 51 characteristics; it lacks acc")
    press(tab, "Import")
    tab.says("#sentence", "datashare has 3,000 assets")
    assert load("datashare").characteristics == ("mvel1", "bm", "ear") and len(
        load("datashare")
    ) == len(big)


@needs_real_data
@pytest.mark.parametrize("name", ["french", "yahoo_us_monthly"])
def test_real_data_run_on_every_page(open_tab, name):
    tab = open_tab("data")
    if name == "french":
        press(tab, "Download public US data")
    else:
        files = (
            "stocks/yahoo_us_monthly.parquet",
            "macro/PredictorData2024.csv",
            "factors/F-F_Research_Data_Factors_CSV.zip",
        )
        tab.upload(*(SHARED / file for file in files))
        tab.says("#import-details", "Closing prices are")
        press(tab, "Import")
    tab.says("#sentence", f"{name} has")
    quick = "depth=3&train_end=2021-12&lookback=3&sweeps=20&rivals=ols"
    tab.page.goto(f"{tab.page.url.split('?')[0]}?data={name}&{quick}")
    for page, part, text in (
        ("Mosaic", ".grid-leaves", "High"),
        ("Regimes", ".graph-timeline", "US recession"),
        ("Signal", ".grid-skill", "High"),
        ("Evidence", ".grid-accuracy", "Aggregate"),
        ("Portfolios", ".grid-alphas", "FF3"),
        ("Forecasts", ".grid-scores", "BART"),
    ):
        tab.go(page)
        tab.says(part, text)
