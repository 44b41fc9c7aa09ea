import pandas as pd
from playwright.sync_api import expect
from samples import panel_of, random_frame

from mosaics.engine import backtest, save, simulate, study

PANEL = simulate(300, 120, 8)


def shown(value, form=".2%"):
    return format(value, form).replace("-", "−")


def test_evidence_pin_and_history(open_tab):
    save(PANEL, "evident")
    tab, test = open_tab("evidence?data=evident"), backtest(PANEL)
    tab.says("#sentence", f"{shown(test.spread['high'][0], '.1%')} in High")
    lasso = test.accuracy.query("model == 'lasso' and forecast == 'leaves' and group == 'High'")
    expect(tab.cell("accuracy", 5, "lasso_oos")).to_have_text(shown(lasso["r2_oos"].iloc[0]))
    tab.page.get_by_text("Large caps").click()
    expect(tab.cell("accuracy", 5, "lasso_oos")).to_have_text(shown(lasso["r2_oos"].iloc[1]))
    tab.choose("The window in view", "2: ")
    expect(tab.boxes("window-tree")).to_have_count(len(test.trees[1].nodes))
    tab.says(".graph-chance", "best leaf")
    tab.says(".graph-stable-splits", "Bootstrap: anywhere")

    tab.page.get_by_role("button", name="Pin this run").click()
    tab.page.get_by_text("Universe").click()
    tab.type("Keep only", "sector != Energy")
    tab.says("#about-run", "sector != Energy")
    tab.says(".grid-compare .differs >> nth=0", "Keep onlydefaultsector != Energy")
    tab.cell("history", 1, "settings").click()
    expect(tab.page.locator("#about-run")).not_to_contain_text("Energy")
    tab.page.reload()
    expect(tab.page.locator(".grid-history .ag-row")).to_have_count(2)


def test_portfolios_follow_the_strategy_and_the_cost(open_tab):
    save(PANEL, "traded")
    tab, test = open_tab("portfolios?data=traded"), backtest(PANEL)

    def figures(cost, strategy, sample="out"):
        table = test.performance(cost)
        return table[(table["strategy"] == strategy) & (table["sample"] == sample)].iloc[0]

    expect(tab.cell("performance", 0, "avg")).to_have_text(shown(figures(10, "decile_vw")["avg"]))
    tab.slider("Cost").press("End")
    tab.choose("Strategy", "Forecast-weighted")
    expect(tab.cell("performance", 0, "avg")).to_have_text(shown(figures(100, "forecast")["avg"]))
    tab.says("#sentence", "out of sample, after costs of 100 basis points")
    tab.page.locator(".controls").get_by_text("In sample").click()
    tab.says(".graph-wealth", "In sample")
    expect(tab.cell("performance", 0, "sharpe")).to_have_text(
        shown(figures(100, "forecast", "in")["sharpe"], ".2f")
    )
    alphas = test.alphas(100).query("strategy == 'forecast' and sample == 'in'")
    expect(tab.cell("alphas", 0, "model0")).to_contain_text(shown(alphas["alpha"].iloc[0]))
    file = tab.download(tab.page.get_by_role("button", name="Download weights as CSV"))
    assert pd.read_csv(file)["weight"].round(12).equals(test.weights()["weight"].round(12))


def test_without_caps_value_weights_are_disabled_with_the_reason(open_tab):
    save(panel_of(random_frame(assets=150).assign(size=1), cap=""), "capless")
    tab = open_tab("portfolios?data=capless", "equally weighted")
    expect(tab.page.get_by_role("radio", name="Value (no market caps)")).to_be_disabled()
    tab.says(".grid-alphas", "CAPM (own market)")


def test_the_study_asks_first_shows_as_it_goes_and_feeds_the_tree(open_tab):
    frame = random_frame(assets=200, months=60, awkward=False)
    frame["ret"] += 0.05 * frame["x1"].fillna(0).clip(-1, 1)
    save(panel := panel_of(frame, allow="x1"), "studied")
    tab = open_tab("forecasts?data=studied&lookback=12&rivals=ols&n_trees=200&sweeps=20000", None)
    tab.says("main.waiting #stage", "This study will take about")
    tab.page.get_by_role("button", name="Start").click()
    tab.says("main.running #about-run", "4 monthly fits")
    tab.page.get_by_role("button", name="Cancel").click()
    tab.page.get_by_text("BART study").click()
    tab.type("BART's trees", "80")
    tab.type("BART's sweeps", "400")
    found = study(panel, lookback=12, rivals="ols", sweeps=400, n_trees=80, min_leaf=21)
    tab.says("main.done #sentence", f"R² of {shown(found.scores['r2_oos'][0])}")
    expect(tab.cell("inside", 0, "ols")).to_have_text(shown(found.inside["ols"][0]))
    tab.page.get_by_role("button", name="Refit BART on these alone").click()
    tab.says(".grid-scores", "BART, influential only")
    tab.page.get_by_role("button", name="Grow the tree on these").click()
    tab.says("#sentence", "most predictable")
    assert "predictors=x1&" in tab.page.url and "predictors=x2" not in tab.page.url
