import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from samples import CHINA, COMMAND, needs_real_data, panel_of, random_frame, random_levels

from mosaics.engine import backtest, grow, save, simulate, study
from mosaics.engine.data import store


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


def test_the_backtest_and_the_study_give_the_librarys_tables(tmp_path):
    save(panel := simulate(120, 48, 8), "mine")
    settings = {"depth": 2, "min_leaf": 10, "lookback": 6, "n_trees": 10, "sweeps": 20}
    options = [word for name, value in settings.items() for word in (f"--{name}", value)]
    more = ["--where", "sector in Energy, Health, Finance", "--rivals", "ols", "--cost", 25]
    stages = ["--backtest", "--stability", "--study", "--also", "latex,xlsx,html,parquet"]
    done = mosaics("run", "mine", "--out", tmp_path, *options, *more, *stages)
    assert "The study will take about" in done.stderr and "Backtest of" in done.stdout, done.stderr
    settings |= {"where": more[1], "rivals": "ols"}
    test, found = backtest(panel, **settings), study(panel, **settings)
    for name, table in (("performance", test.performance(25)), ("scores", found.scores)):
        pd.testing.assert_frame_equal(
            pd.read_csv(tmp_path / f"{name}.csv"), table, check_dtype=False
        )
        assert (tmp_path / f"{name}.tex").exists()
    assert pd.read_parquet(tmp_path / "study.parquet")["bart"].equals(found.forecasts["bart"])
    manual = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    assert [path.stem for path in tmp_path.glob("*.csv") if f"`{path.stem}`" not in manual] == []


def test_data_sets_are_listed_renamed_added_to_and_deleted(tmp_path):
    save(panel_of(random_frame()), "first")
    random_levels().to_csv(tmp_path / "m.csv")
    assert mosaics("rename", "first", "second").returncode == 0
    assert mosaics("import", "--name", "second", "--macro", tmp_path / "m.csv").returncode == 0
    assert re.fullmatch(r"second: Panel .* 3 macro states.*\n", mosaics("list").stdout)
    assert mosaics("delete", "second", "--yes").returncode == 0 and store.names() == []


def test_a_kill_while_storing_leaves_every_data_set_whole(tmp_path, home):
    save(first := simulate(20, 5), "mine")
    script = (
        "import os, mosaics.engine as e; os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "e.save(e.simulate(30, 9), {!r}, True)"
    )
    for name in ("mine", "new"):
        assert subprocess.run([sys.executable, "-c", script.format(name)]).returncode == -9
    assert store.names() == ["mine"] and store.load("mine").fingerprint == first.fingerprint
    for left in home.glob("datasets/.saving-*"):
        os.utime(left, (0, 0))
    save(first, "other")
    assert sorted(path.name for path in home.glob("datasets/*")) == ["mine.arrow", "other.arrow"]
