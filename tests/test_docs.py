import re
import shlex
import subprocess
from pathlib import Path

import pytest
from samples import COMMAND

from mosaics.dashboard.config import Config
from mosaics.engine import Settings
from mosaics.engine.data.reading.recipe import Recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in text(page)],
    ids=lambda page: page.name,
)
def test_the_python_examples_run(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text(page), re.S)), {})
    assert "r2_oos" in capsys.readouterr().out


def test_the_command_line_example_runs(tmp_path):
    (command,) = re.findall(r"^mosaics (run .*)$", text(ROOT / "docs" / "python.md"), re.M)
    subprocess.run([COMMAND, *shlex.split(command)], cwd=tmp_path, check=True)
    listed = set(re.findall(r"`(\w+)`", text(ROOT / "docs" / "python.md")))
    assert (
        {"nodes", "models", "chance"}
        <= {path.stem for path in tmp_path.glob("results/*.csv")}
        <= listed
    )


def test_every_import_option_and_variable_is_documented():
    data, hosting = (text(ROOT / "docs" / name) for name in ("data.md", "hosting.md"))
    assert [name for name in Recipe.model_fields if f"`{name}`" not in data] == []
    assert [name for name in vars(Config()) if f"`MOSAICS_{name.upper()}`" not in hosting] == []


def test_every_setting_is_documented():
    assert [
        name
        for name in Settings.model_fields
        if f"`{name}`" not in text(ROOT / "docs" / "python.md")
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)$", text(target), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings
            ]
