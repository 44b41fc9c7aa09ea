import contextlib
import io
import subprocess

import pandas as pd
from client import free_port, listens, running, until
from driver import Tab
from playwright.sync_api import expect
from samples import COMMAND

from mosaics.engine import grow, save, simulate

PANEL = simulate(300, 120, 8)


def test_a_link_restores_all_in_a_fresh_profile_and_back_undoes_a_change(open_tab):
    save(PANEL, "shared")
    tab = open_tab("?depth=3")
    tab.choose("Data set", "shared")
    tab.shows(grow(PANEL, depth=3))
    tab.choose("Regimes", "Calendar breaks")
    tab.shows(tree := grow(PANEL, depth=3, regimes="calendar"))
    tab.choose("Node to inspect", "R2·N1")
    tab.page.get_by_text("Portfolios", exact=True).last.click()
    tab.says(".grid-leaves", "SR VW")
    link = tab.page.url.split("/", 3)[3]

    other = open_tab(link)
    other.shows(tree)
    other.says("#node-title", "R2·N1")
    other.says(".grid-leaves", "SR VW")
    assert sorted(other.page.url.split("&")) == sorted(tab.page.url.split("&"))
    tab.page.reload()
    tab.shows(tree)
    tab.go("Portfolios")
    tab.slider("Cost").press("End")
    tab.says("#sentence", "100 basis points")
    open_tab(tab.page.url.split("/", 3)[3], tab.page.inner_text("#sentence"))
    tab.page.go_back()
    tab.shows(tree)
    tab.page.go_back()
    tab.shows(grow(PANEL, depth=3))


def test_a_bad_link_says_what_is_wrong(open_tab):
    open_tab("data?data=simulated&depth=deep").says("#notice", "depth should be a valid integer")
    open_tab("data?data=gone").says("#notice", "no data set named 'gone'")
    open_tab("data?version=12345678").says("#notice", "has changed since this link was made")
    open_tab("?depth=2&show.selected=1-999").says("#notice", "1-999, is not one of the choices")


def test_the_script_and_the_settings_file_give_the_pages_tables(open_tab, browser, tmp_path):
    save(PANEL, "exported")
    query = "?data=exported&depth=3&min_leaf=12&where=sector+!%3D+Health&model=lasso"
    tab = open_tab(query, permissions=["clipboard-read", "clipboard-write"])
    expected = pd.read_csv(
        tab.download(tab.page.get_by_role("button", name="Download leaves as CSV"))
    )

    tab.share("Copy as Python").click()
    tab.says("#notice", "The script is copied")
    with contextlib.redirect_stdout(io.StringIO()):
        exec(tab.page.evaluate("navigator.clipboard.readText()"), made := {})
    pd.testing.assert_frame_equal(
        made["tree"].leaves, expected.drop(columns="planted"), check_dtype=False
    )
    subprocess.run(
        [COMMAND, "run", "--settings", tab.download(tab.share("TOML")), "--out", tmp_path],
        check=True,
    )
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "leaves.csv"), expected)
    assert pd.read_parquet(tab.download(tab.share("Each row's leaf")))["forecast"].equals(
        made["tree"].predict()["forecast"]
    )
    pd.testing.assert_frame_equal(
        pd.read_excel(tab.download(tab.share("Excel")), "leaves", engine="calamine"),
        expected,
        check_dtype=False,
    )
    assert (
        r"\toprule"
        in tab.download(tab.page.get_by_role("button", name="Download leaves as LaTeX")).read_text()
    )
    for kind, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        assert (
            tab.download(tab.page.get_by_role("button", name=kind).first)
            .read_bytes()
            .startswith(start)
        )

    report = tab.download(tab.share("Report")).rename(tmp_path / "report.html")
    with contextlib.closing(browser.new_context(offline=True)) as context:
        opened = Tab(context.new_page(), report.as_uri(), "", None)
        expect(opened.page.locator(".js-plotly-plot")).to_have_count(16)
        opened.says("body", f"{expected['r2'][0]:.2%}")
        assert opened.console == [] and opened.requests == [report.as_uri()]


def test_logging_in_under_a_prefix_keeps_the_link(browser):
    port, variables = (
        free_port(),
        {"MOSAICS_PREFIX": "/lab/", "MOSAICS_VIEWER_PASSWORD": "let me look"},
    )
    with (
        running(COMMAND, "serve", "--port", port, **variables),
        contextlib.closing(browser.new_context()) as context,
    ):
        until(lambda: listens(port))
        tab = Tab(context.new_page(), f"http://127.0.0.1:{port}/lab/", "regimes?depth=2", None)
        tab.page.get_by_label("Password").fill("let me look")
        tab.page.get_by_role("button", name="Log in").click()
        tab.says("#about-run", "2 leaves")
        tab.says(".graph-timeline", "best leaf")
        assert "depth = 2" in tab.download(tab.share("TOML")).read_text()
        tab.go("Data")
        tab.says(".grid-counts", "Asset-months")
        expect(tab.page.get_by_role("button", name="Choose files")).to_have_count(0)
        expect(tab.page.get_by_role("button", name="Delete")).to_be_hidden()
        assert [line for line in tab.console if "401" not in line] == []
        assert all("/lab/" in url for url in tab.requests if url.startswith("http"))
        tab.page.get_by_role("button", name="Log out").click()
        expect(tab.page.get_by_label("Password")).to_be_visible()
