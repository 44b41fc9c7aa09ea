import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from samples import CHINA, COMMAND, needs_real_data, panel_of, random_frame, random_levels

from mosaics.dashboard.cli import main
from mosaics.engine import backtest, grow, look_up, save, simulate, study
from mosaics.engine.data import store


def mosaics(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture
def status(monkeypatch):
    """What the command exits with: 0, or its sentence. This spares starting a process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mosaics", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code

    return run


def test_bad_input_exits_with_one_and_no_traceback(tmp_path):
    done = mosaics("run", "other", "--out", tmp_path)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1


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
        ("run mine --tree paper", "sue"),
        ("run mine --min-leaf 5 --stock nobody", "nobody"),
        ("run mine --min-leaf 5 --double-sort x0", "takes two"),
        ("import {}/twice.csv --name mine --append --join", "only one of"),
        ("run other", "no data set named 'other'"),
        ("import {}/twice.csv --name new --timing lead", "more than one row for 2000-01"),
        ("import {}/twice.csv --name new", "timing must be given"),
        ("import {}/twice.csv --name mine --timing lead", "exists already"),
        ("import {}/twice.csv --name simulated --timing lead", "built-in"),
    ],
)
def test_bad_input_ends_in_one_sentence(status, tmp_path, arguments, message):
    save(panel_of(random_frame()), "mine")
    random_frame().assign(asset=1).to_csv(tmp_path / "twice.csv", index=False)
    out = ["--out", tmp_path / "out"] * arguments.startswith("run")
    assert message in status(*(word.format(tmp_path) for word in arguments.split()), *out)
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


def test_a_saved_tree_a_stock_and_a_baseline(status, tmp_path):
    save(panel := simulate(120, 48, 8), "mine")
    first, second, options = tmp_path / "first", tmp_path / "second", {"depth": 2, "min_leaf": 10}
    asset = panel.to_frame()["asset"].iloc[-1]
    more = ["--stock", asset, "--double-sort", "sue,ep", "--skill"]
    assert status("run", "mine", "--out", first, "--depth", 2, "--min-leaf", 10, *more) == 0
    assert {"double_sort", "skill", "tradability"} <= {path.stem for path in first.iterdir()}
    history = look_up(grow(panel, **options), asset).history
    assert pd.read_csv(first / "stock.csv")["node"].tolist() == history["node"].tolist()
    assert status("run", "mine", "--out", second, "--tree", first / "tree.json") == 0
    again, grown = (pd.read_csv(out / "leaves.csv") for out in (second, first))
    pd.testing.assert_frame_equal(again[["rule", "r2", "r2_oos"]], grown[["rule", "r2", "r2_oos"]])


def test_appending_and_joining_give_the_whole_files_data_set(status, tmp_path):
    frame = random_frame(awkward=False)
    narrow, late = frame.drop(columns="x3"), frame["month"] > "2002-12"
    for name, part, options in (
        ("mine", narrow[~late], "--timing aligned --cap cap"),
        ("mine", narrow[late], "--append"),
        ("mine", frame[["asset", "month", "x3"]], "--join --timing aligned"),
        ("whole", frame, "--timing aligned --cap cap"),
    ):
        part.to_csv(tmp_path / "part.csv", index=False)
        assert status("import", tmp_path / "part.csv", "--name", name, *options.split()) == 0
    pd.testing.assert_frame_equal(store.load("mine").to_frame(), store.load("whole").to_frame())


def test_data_sets_are_listed_renamed_added_to_and_deleted(status, tmp_path):
    save(panel_of(random_frame()), "first")
    random_levels().to_csv(tmp_path / "m.csv")
    assert status("rename", "first", "second") == 0
    assert status("import", "--name", "second", "--macro", tmp_path / "m.csv") == 0
    assert re.fullmatch(r"second: Panel .* 3 macro states.*\n", mosaics("list").stdout)
    assert status("delete", "second", "--yes") == 0 and store.names() == []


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
