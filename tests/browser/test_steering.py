import pytest
from playwright.sync_api import expect
from samples import panel_of, random_frame

from mosaics.dashboard.words import percent
from mosaics.engine import Skill, grow, load, look_up, save, simulate, tradability

PANEL = simulate(300, 120)


@pytest.fixture(autouse=True)
def stored(home):
    save(PANEL, "steered", replace=True)


def press(tab, name):
    tab.page.get_by_role("button", name=name, exact=True).click()


def test_an_imposed_split_travels_in_the_link_and_in_a_saved_tree(open_tab):
    tab = open_tab("?data=steered&depth=3", permissions=["clipboard-read", "clipboard-write"])
    tab.shows(grow(PANEL, depth=3))
    tab.choose("Node to inspect", "N1:")
    tab.choose("Split here on", "sector = Energy")
    tab.shows(grow(PANEL, depth=3, steer="N1: sector = Energy"))
    tab.says(".graph-tree", "✎ sector = Energy")
    tab.choose("Node to inspect", "N3:")
    tab.says("#node-title", "N3")
    press(tab, "Stop here")
    tab.shows(grow(PANEL, depth=3, steer=["N1: sector = Energy", "N3: stop"]))
    split = tab.cell("splits", 2, "split").inner_text()
    tab.cell("splits", 2, "split").click()
    tab.shows(tree := grow(PANEL, depth=3, steer=["N1: sector = Energy", f"N3: {split}"]))
    tab.share("Copy the link").click()
    tab.says("#notice", "The link is copied")
    link = tab.page.evaluate("navigator.clipboard.readText()")
    open_tab(link.split("/", 3)[3]).shows(tree)

    file = tab.download(tab.share("The tree, to apply elsewhere"))
    tab.choose("Node to inspect", "N1:")
    tab.says("#node-title", "N1")
    press(tab, "Let it grow")
    tab.shows(grow(PANEL, depth=3))
    press(tab, "Close the inspector")
    tab.page.get_by_text("Steering").click()
    tab.page.locator("#saved-tree input").set_input_files(file)
    tab.shows(tree)
    press(tab, "The paper's")
    tab.says(".graph-tree", "✎ sue ≤ 0.7")


def test_a_signal_on_its_page_and_a_stock_looked_up(open_tab):
    tab = open_tab("?data=steered&depth=3")
    tab.choose("Signal", "mom12m")
    tab.shows(tree := grow(PANEL, depth=3, signal="mom12m", criterion="ic"))
    tab.says(".grid-double-sort", "double sort9")
    last = look_up(tree, asset := PANEL.assets[5]).history.iloc[-1]
    tab.type("Stock", asset.lower())
    tab.says("#stock-said", f"In {last['month']}, {asset} is in leaf N{last['node']}")
    tab.type("Stock", "<b>")
    tab.says("#stock-said", "no asset named '<b>'")
    tab.go("Signal")
    ic = Skill(tree).table["ic_oos"][0]
    tab.says("#sentence", f"mom12m has a rank IC out of sample of {percent(ic)}")
    expect(tab.cell("skill", 0, "ic_oos")).to_have_text(percent(ic, 2))
    share = tradability(tree)["cap_share"][0]
    tab.page.mouse.wheel(0, 3000)
    expect(tab.cell("tradability", 0, "cap_share")).to_have_text(percent(share, 2))
    for page, said in (
        ("Regimes", "an IC of"),
        ("Evidence", "mom12m has an IC"),
        ("Portfolios", "Sharpe"),
    ):
        tab.go(page)
        tab.says("main.done #sentence", said)
        tab.page.wait_for_timeout(1000)  # for the views off screen, whose errors would be logged


def test_appending_and_joining_on_the_data_page(open_tab, tmp_path):
    frame = random_frame(assets=100, awkward=False)
    early, rest = frame["month"] < "2003-04", frame.drop(columns="x3")
    save(panel_of(rest[early]), "monthly")
    rest[~early].to_csv(tmp_path / "april.csv", index=False)
    frame[["asset", "month", "x3"]].to_csv(tmp_path / "alpha.csv", index=False)
    tab = open_tab("data?data=monthly", "to 2003-03")
    link = tab.page.url.split("/", 3)[3]
    tab.upload(tmp_path / "april.csv")
    tab.page.get_by_text("Append months").click()
    tab.says("#import-columns", "will be read as those of the data set")
    press(tab, "Import")
    tab.says("#sentence", "to 2003-04")
    tab.upload(tmp_path / "alpha.csv")
    tab.page.get_by_text("Join columns").click()
    tab.page.get_by_text("Values that were known by the end of February").click()
    press(tab, "Import")
    tab.says("#sentence", "4 characteristics")
    assert load("monthly").fingerprint == panel_of(frame).fingerprint
    tab.go("Mosaic")
    tab.shows(grow(load("monthly"), min_leaf=10))
    open_tab(link, "monthly has").says("#notice", "has changed since this link was made")
