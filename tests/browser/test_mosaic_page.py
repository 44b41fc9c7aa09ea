import functools
import time

import pandas as pd
import pytest
from driver import SLOW
from playwright.sync_api import expect
from samples import CHINA, CHINA_COLUMNS, needs_real_data, panel_of, random_frame

from mosaics.engine import grow, read_panel, save, simulate

market = functools.cache(simulate)


def test_the_first_charts_come_with_no_click(open_tab):
    tab, tree = open_tab(), grow(market())
    tab.shows(tree)
    expect(tab.page.locator(".graph-mosaic .js-fill")).to_have_count(len(tree.leaves))
    expect(tab.page.locator(".graph-deciles .hm")).to_have_count(3)
    expect(tab.page.locator(".graph-transitions .hm")).to_have_count(1)
    best = tree.leaves.iloc[0]
    tab.says(".grid-leaves .ag-row[row-index='0']", f"{best['r2']:.2%}{best['r2_oos']:.2%}")
    tab.cell("leaves", 0, "rule").hover()
    tab.says(".ag-tooltip", best["rule"])
    tab.says("#simulated", "Simulated")
    assert tab.page.locator(".modebar-btn[data-title*='loud']").count() == 0
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 1280

    tab.page.get_by_role("switch").click()
    tab.says("#planted", "top 30% of both sue and ep")
    tab.says(".graph-tree", "100% planted")


def test_dragging_quickly_ends_on_the_last_value(open_tab):
    tab = open_tab("?depth=2")
    for name, stops in (
        ("depth", (0.9, 0.1, 1, 0.2, 0.8, 0.35)),
        ("min_leaf", (0.8, 0.02, 0.6, 0.05, 0.3)),
    ):
        track = tab.page.locator(f".slider-{name} .mantine-Slider-track").bounding_box()
        tab.page.locator(f".slider-{name} [role=slider]").hover()
        tab.page.mouse.down()
        for stop in stops:
            tab.page.mouse.move(track["x"] + stop * track["width"], track["y"], steps=4)
        tab.page.mouse.up()
    tab.page.wait_for_timeout(300)
    depth, min_leaf = (
        int(tab.slider(name).get_attribute("aria-valuenow")) for name in ("Depth", "Leaf size")
    )
    assert depth == 4 and 55 < min_leaf < 66
    tree = grow(market(), depth=depth, min_leaf=min_leaf)
    tab.shows(tree)
    tab.page.wait_for_timeout(1500)
    tab.shows(tree)


def test_a_node_clicked_anywhere_is_inspected(open_tab):
    tab, tree = open_tab("?depth=3"), grow(market(), depth=3)
    page, best = tab.page, tree.leaves.iloc[0]
    tab.shows(tree)
    tab.click(tab.boxes().filter(has_text="N3 S"))
    tab.says("#node-rule", "Stocks with earnings yield (ep) in the top 30%.")
    tab.says(".grid-splits .ag-row[row-index='0']", "sue ≤ 0.7 ✓")
    expect(page.locator(".graph-growth .scatterlayer .js-line")).to_have_count(3)
    tab.says(".graph-coefficients", "(intercept)")

    tab.click(page.locator(".graph-mosaic .nsewdrag"), across=0.3, down=0.05)
    expect(page.locator("#node-title")).to_have_text(f"N{best['node']}")
    rows = tree.predict()
    members = rows[(rows["month"] == "2023-01") & (rows["node"] == best["node"])]
    tab.says("#members-title", f"{len(members)} members in 2023-01")
    tab.says(
        ".grid-members .ag-row[row-index='0']", members.nlargest(1, "forecast")["asset"].item()
    )
    with page.expect_download() as download:
        page.get_by_role("button", name="Download members").click()
    assert set(pd.read_csv(download.value.path())["asset"]) == set(members["asset"])

    tab.click(page.locator(".grid-leaves .ag-row[row-index='2']"))
    expect(page.locator("#node-title")).to_have_text(f"N{tree.leaves['node'][2]}")
    page.get_by_role("button", name="Close the inspector").click()
    tab.click(page.locator(".graph-transitions .nsewdrag"), down=0.01)
    tab.says("#node-title", f"N{best['node']}")


def test_the_charts_follow_the_systems_theme_and_then_the_toggle(open_tab):
    tab = open_tab("?depth=2", color_scheme="light")
    paper = tab.page.locator(".graph-tree .main-svg").first
    expect(paper).to_have_css("background-color", "rgb(255, 255, 255)")
    tab.page.emulate_media(color_scheme="dark")
    expect(paper).to_have_css("background-color", "rgb(36, 36, 36)")
    tab.page.get_by_role("button", name="Switch between light and dark").click()
    expect(paper).to_have_css("background-color", "rgb(255, 255, 255)")


def test_folding_and_zooming_the_tree(open_tab):
    tab, tree = open_tab("?depth=3", color_scheme="dark"), grow(market(), depth=3)
    tab.shows(tree)
    root_handle = tab.page.locator(".graph-tree .scatterlayer .point").last
    tab.click(root_handle)
    expect(tab.boxes()).to_have_count(1)
    tab.page.wait_for_timeout(500)
    tab.click(root_handle)
    tab.shows(tree)
    before = tab.axis("tree")
    tab.page.locator(".graph-tree .modebar-btn[data-title='Zoom in']").click()
    assert tab.axis("tree")[0] > before[0]


def test_bad_settings_get_a_sentence_and_no_chart(open_tab):
    save(panel_of(random_frame()), "small")
    tab = open_tab("?depth=3")
    tab.page.get_by_role("button", name="none").first.click()
    tab.says("#problem", "No characteristics are chosen")
    expect(tab.page.locator(".graph-tree")).to_be_hidden()
    tab.page.get_by_role("button", name="all").first.click()
    tab.shows(grow(market(), depth=3))
    tab.type("First training month", "2050-01")
    tab.says("#problem", "has no rows")
    tab.choose("Data set", "small")
    tab.shows(grow(panel_of(random_frame()), depth=3, min_leaf=6))
    tab.slider("Leaf size").press("End")
    tab.says("#problem", "too large to split")


def test_every_control_reaches_the_engine(open_tab):
    tab = open_tab("?depth=4")
    tab.page.get_by_text("More settings").click()
    tab.choose("Characteristics", "mom12m")
    tab.page.keyboard.press("Escape")
    tab.page.get_by_role("button", name="none").last.click()
    for label, option in (("Model", "Lasso"), ("Weights", "Equal"), ("Relative returns", "Yes")):
        tab.choose(label, option)
    for label, text in (
        ("Penalty", "0.0001"),
        ("Cuts", "0.5"),
        ("Most leaves", "5"),
        ("Winsorise", "0.05"),
    ):
        tab.type(label, text)
    tab.slider("Last training month").press("ArrowLeft")
    names = [name for name in market().characteristics if name != "mom12m"]
    fit = {"model": "lasso", "penalty": 1e-4, "weights": "equal", "demean": True, "winsorize": 0.05}
    tab.shows(
        grow(
            market(),
            predictors=names,
            split_on=names,
            cuts=[0.3, 0.5, 0.7],
            depth=4,
            max_leaves=5,
            train_end="2002-11",
            **fit,
        )
    )
    tab.says("#about-run", "1973-01 to 2002-11")


def test_names_stay_text(open_tab):
    name = "<b>x</b><img src=y>"
    frame = random_frame(columns=1, awkward=False).rename(columns={"x0": name})
    save(panel_of(frame), "markup")
    tab = open_tab("?data=markup", name)
    for selector in ("#sentence", ".graph-tree", ".graph-deciles", ".grid-leaves"):
        tab.says(selector, name)
    assert tab.page.locator("main img").count() == 0


@needs_real_data
def test_china(open_tab):
    panel = read_panel(CHINA, **CHINA_COLUMNS, exclude=["next_excess"])
    save(panel, "china")
    tab = open_tab("?data=china", None)
    tab.shows(grow(panel))
    tab.says("#about-run", "2005-05 to 2015-04")
    tab.says("#sentence", "High did not clearly beat Low")
    expect(tab.page.locator("#simulated")).to_be_hidden()


@pytest.fixture(scope="module")
def large():
    return simulate(4833, 360, 51)


def test_a_paper_size_job_shows_progress_blocks_no_other_tab_and_can_be_cancelled(open_tab, large):
    save(large, "large", replace=True)
    other = open_tab("?depth=2")
    busy = open_tab(f"?data=large&{SLOW}", None)
    busy.says("#stage", "Growing the tree")

    other.type("Last training month", "1999-07")
    other.says("#about-run", "to 1999-07")
    assert busy.page.locator("main.running").count() == 1

    busy.page.get_by_role("button", name="Cancel").click()
    busy.says("#stage", "Cancelled")
    time.sleep(1)
    busy.page.get_by_role("button", name="Resume").click()
    busy.says("#stage", "Growing the tree")
    busy.page.get_by_role("button", name="Cancel").click()
    busy.says("#stage", "Cancelled")
