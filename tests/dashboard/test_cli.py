import io
import subprocess

import pandas as pd
import pytest
from samples import CHINA, COMMAND, needs_real_data, panel_of, random_frame, random_levels

from mosaics.dashboard.export import to_csv
from mosaics.engine import grow, save


def mosaics(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True)


def test_import_and_run_give_the_librarys_tables(tmp_path):
    frame, levels = random_frame(months=60), random_levels()
    frame.to_csv(tmp_path / "p.csv", index=False)
    levels.to_csv(tmp_path / "m.csv", index_label="month")
    imported = mosaics(
        "import",
        tmp_path / "p.csv",
        "--name",
        "mine",
        "--timing",
        "aligned",
        "--cap",
        "cap",
        "--macro",
        tmp_path / "m.csv",
    )
    assert "9 characteristics, 3 macro states" in imported.stdout, imported.stderr

    options = "--depth 3 --min_leaf 5 --cuts 0.2,0.5 --predictors x0,x3 --predictors m1"
    options += " --demean --regimes macro"
    done = mosaics("run", "mine", "--out", tmp_path / "out", "--draws", 19, *options.split())
    assert "Growing the tree" in done.stderr and "most predictable" in done.stdout
    tree = grow(
        panel_of(frame, levels),
        depth=3,
        min_leaf=5,
        cuts=[0.2, 0.5],
        predictors=["x0", "x3", "m1"],
        demean=True,
        regimes="macro",
    )
    for name in ("nodes", "leaves", "regimes"):
        written = pd.read_csv(tmp_path / "out" / f"{name}.csv")
        pd.testing.assert_frame_equal(written, getattr(tree, name), check_dtype=False)
    assert pd.read_csv(tmp_path / "out" / "chance.csv")["draws"].tolist() == [19, 19]


@needs_real_data
def test_china_by_one_command(tmp_path):
    columns = "--asset stock --month date --ret next_return --timing lead --exclude next_excess"
    assert mosaics("import", CHINA, "--name", "china", *columns.split()).returncode == 0
    assert mosaics("run", "china", "--depth", 3, "--out", tmp_path).returncode == 0
    assert pd.read_csv(tmp_path / "nodes.csv")["r2"][6] == pytest.approx(0.069657, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run mine --predictors nope", "no characteristic or macro state named 'nope'"),
        ("run mine --predictors ,", "No characteristics are chosen"),
        ("run mine --min-leaf 900", "too large to split"),
        ("run mine --train-start 2050-01", "has no rows"),
        ("run mine --depth deep", "depth should be a valid integer"),
        ("run other", "no data set named 'other'"),
        ("import {}/twice.csv --name new --timing lead", "more than one row for 2000-01"),
        ("import {}/twice.csv --name new", "timing must be given"),
        ("import {}/twice.csv --name mine --timing lead", "exists already"),
        ("import {}/twice.csv --name simulated --timing lead", "built-in"),
    ],
)
def test_bad_input_ends_in_one_sentence(tmp_path, arguments, message):
    save(panel_of(random_frame()), "mine")
    random_frame().assign(asset=1).to_csv(tmp_path / "twice.csv", index=False)
    out = ["--out", tmp_path / "out"] * arguments.startswith("run")
    done = mosaics(*(word.format(tmp_path) for word in arguments.split()), *out)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert message in done.stderr.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_text_in_a_csv_cannot_run_as_a_formula():
    table = pd.DataFrame({"=name": ["=1+1", "@x", "a=b", None], "number": [-1.5, 2, 3, 4]})
    back = pd.read_csv(io.StringIO(to_csv(table)))
    assert back["'=name"].tolist()[:3] == ["'=1+1", "'@x", "a=b"]
    assert back["number"][0] == -1.5
