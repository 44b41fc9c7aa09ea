"""A real server and a real Chromium. Every test also checks the console and where requests go."""

import os
import shutil
import subprocess

import pytest
from driver import Tab
from playwright.sync_api import expect, sync_playwright
from samples import COMMAND, SHARED, mirror

expect.set_options(timeout=40_000)


@pytest.fixture(scope="package")
def browser():
    path = os.environ.get("MOSAICS_BROWSER") or shutil.which("chromium")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "no chromium on PATH or in MOSAICS_BROWSER"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="package")
def public(tmp_path_factory):
    """Where the server downloads from, so that it never reaches another host."""
    with mirror(tmp_path_factory.mktemp("public") / "files", SHARED.is_dir()) as (address, _):
        yield address


@pytest.fixture(scope="package")
def server(browser, public, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    command, variables = [COMMAND, "serve", "--port", "0"], os.environ | {"MOSAICS_HOME": str(home)}
    variables["MOSAICS_MIRROR"] = public
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=variables
        ) as process,
    ):
        yield process.stdout.readline().split()[3], home
        process.terminate()
    assert (home / "log").read_text() == ""


@pytest.fixture(autouse=True)
def home(server, monkeypatch):
    """What a test stores, the server sees."""
    monkeypatch.setenv("MOSAICS_HOME", str(server[1]))


@pytest.fixture
def open_tab(browser, server):
    tabs = []

    def open_one(path="", expected="imulated market", **options):
        context = browser.new_context(viewport={"width": 1280, "height": 900}, **options)
        tabs.append(Tab(context.new_page(), server[0], path, expected))
        return tabs[-1]

    yield open_one
    for tab in tabs:
        tab.page.context.close()
        assert tab.console == []
        assert [
            url for url in tab.requests if not url.startswith((server[0], "data:", "blob:"))
        ] == []
