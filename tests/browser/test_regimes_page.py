import functools

from driver import SLOW
from playwright.sync_api import expect
from samples import panel_of, random_frame

from mosaics.engine import chance, grow, save, simulate

market = functools.cache(simulate)


def test_macro_regimes_come_with_their_chance_level(open_tab):
    tab, tree = open_tab("regimes?depth=3"), grow(market(), depth=3, regimes="macro")
    page, level = tab.page, chance(tree, layer="regimes").level
    tab.choose("Regimes", "Macro states")
    tab.says("#sentence", "most predictable in regime 3 (dy > 0")
    tab.says("#sentence", f"beyond chance ({level:.1%}; p = 0.01)")
    tab.says(".graph-timeline", f"chance level of regimes, {level:.1%}")
    tab.says(".graph-regime-tree", f"{tree.regimes['r2'][0]:.1%}†")
    tab.says(".grid-regimes .ag-row[row-index='0']", "within")
    tab.says("#newest-regime", f"2023-01, is in regime {tree.timeline['regime'].iloc[-1]}")
    high = tree.statistics.groups.iloc[1]
    tab.says(".grid-models .ag-row[row-index='1']", f"{high['r2']:.2%}")
    page.get_by_text("Large caps").click()
    expect(page.locator(".grid-models .ag-row[row-index='1']")).not_to_contain_text(
        f"{high['n']:,}"
    )

    whole, plot = tab.axis("states"), page.locator(".graph-timeline .nsewdrag")
    plot.evaluate("element => element.scrollIntoView({block: 'center'})")
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 60, steps=5)
    page.mouse.up()
    page.wait_for_timeout(1000)
    assert tab.axis("timeline") == tab.axis("states") == tab.axis("regime-mosaic") != whole

    tab.click(tab.boxes("regime-tree").filter(has_text="Regime 3"))
    expect(page.locator("#regime")).to_have_value("Regime 3: dy > 0")
    page.get_by_role("link", name="Mosaic").click()
    expect(tab.boxes()).to_have_count(len(tree.nodes.query("regime == 3")))


def test_the_leaves_chance_level_fills_in_by_itself(open_tab):
    panel = simulate(300, 120, market="premium")
    save(panel, "noise")
    tree = grow(panel)
    tab, found = open_tab("?data=noise"), chance(tree)
    tab.says("#sentence", f"within chance ({found.level:.1%}; p = {found.p_value:.2f})")
    expect(tab.boxes().filter(has_text="†")).to_have_count(len(tree.leaves))
    expect(tab.page.locator("#stage")).to_be_empty()


def test_the_papers_presets(open_tab):
    tab, paper = open_tab("?depth=2"), {"model": "ols", "depth": 5, "train_end": "2022-12"}
    tab.page.get_by_role("button", name="Breaks").click()
    tab.shows(grow(market(), regimes="calendar", n_regimes=8, break_rule="gap", **paper))
    tab.page.get_by_role("button", name="Macro", exact=True).click()
    tab.shows(grow(market(), regimes="macro", **paper))
    tab.page.get_by_role("button", name="Cross-section").click()
    tab.shows(grow(market(), model="ols"))


def test_own_periods(open_tab):
    tab = open_tab("regimes?depth=2")
    tab.choose("Regimes", "My own periods")
    tab.says("#problem", "need periods")
    tab.type("Periods", "1980-01:1984-12")
    tab.says(".grid-regimes .ag-row[row-index='1']", "inside the periods60")


def test_without_macro_data_the_rest_of_the_page_works(open_tab):
    save(panel_of(random_frame()), "plain")
    tab = open_tab("regimes?depth=2&regimes=macro")
    tab.choose("Data set", "plain")
    tab.says("#notes", "no macro series")
    expect(tab.page.locator("#states-card")).to_be_hidden()
    expect(tab.boxes("timeline")).to_have_count(1)
    tab.choose("Regimes", "Calendar breaks")
    tab.says("#sentence", "most predictable in regime")
    tab.type("Shortest regime", "20")
    tab.says("#notes", "need 40 training months")


def test_regimes_show_before_the_trees_under_them(open_tab):
    save(simulate(3000, 240, 51), "slow")
    tab = open_tab(f"regimes?data=slow&{SLOW}", None)
    tab.says("#stage", "Growing the tree")
    tab.choose("Regimes", "Macro states")
    tab.says("main.running .graph-timeline", "chance level of regimes")
    tab.says("main.running #sentence", "most predictable in regime")
    tab.page.get_by_role("button", name="Cancel").click()
    tab.says("#stage", "Cancelled")
