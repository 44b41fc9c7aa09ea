import dataclasses
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from samples import panel_of, random_frame

from mosaics.engine import InputError, grow, load, save, simulate
from mosaics.engine.data import store


@pytest.mark.parametrize(
    "make",
    [
        lambda: simulate(40, 30, break_at=0.5),
        lambda: panel_of(random_frame().assign(month_=1, c0=2)),
    ],
)
def test_a_stored_panel_comes_back_whole(make):
    panel = make()
    save(panel, "mine")
    loaded = load("mine")
    pd.testing.assert_frame_equal(loaded.to_frame(), panel.to_frame())
    pd.testing.assert_frame_equal(loaded.macro, panel.macro, check_column_type=False)
    assert loaded.truth == panel.truth
    assert dataclasses.replace(loaded).fingerprint == loaded.fingerprint == panel.fingerprint
    pd.testing.assert_frame_equal(grow(loaded, min_leaf=5).leaves, grow(panel, min_leaf=5).leaves)


def test_a_file_in_format_1_opens_whole(home):
    """The file is never remade: every later version must read it."""
    (home / "datasets").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("format-1.arrow"), home / "datasets")
    panel = load("format-1")
    frame = panel.to_frame().astype({"month": str}).fillna(-9)
    assert frame.to_dict("list") == {
        "asset": ["007", "NA", "007"],
        "month": ["2020-01", "2020-01", "2020-02"],
        "ret": [0.01, -0.02, -9],
        "cap": [10, 20, 30],
        "x": [1.5, -9, 3],
        "code": [7, 8, 9],
    }
    assert (panel.characteristics, panel.excess, panel.truth) == (("x",), True, None)
    assert panel.states["dy"].tolist() == [0.25, -0.5]
    assert panel.factors["mkt_rf"].tolist() == [0.03, 0.04]
    assert panel.recessions == ("2020-02:2020-04",)


def test_replacing_must_be_asked_for_and_leaves_an_open_panel_as_it_was():
    first, second = simulate(20, 5), simulate(20, 5, seed=1)
    save(first, "mine")
    opened = load("mine")
    with pytest.raises(InputError, match="exists already"):
        save(second, "mine")
    save(second, "mine", replace=True)
    assert load("mine").fingerprint == second.fingerprint
    pd.testing.assert_frame_equal(opened.to_frame(), first.to_frame())


def test_a_failed_write_loses_nothing(home, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    first = simulate(20, 5)
    save(first, "mine")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        save(simulate(20, 5, seed=1), "mine", replace=True)
    assert load("mine").fingerprint == first.fingerprint
    assert [path.name for path in (home / "datasets").iterdir()] == ["mine.arrow"]


def test_names_damage_and_newer_formats(monkeypatch):
    panel = simulate(20, 5)
    with pytest.raises(InputError, match="name should be"):
        save(panel, "../elsewhere")
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT", 99)
        save(panel, "mine")
    with pytest.raises(InputError, match="newer Mosaics"):
        load("mine")
    with pytest.raises(InputError, match="did you mean 'mine'"):
        load("mime")
    store.path_of("mine").write_bytes(b"ARROW1 and no more")
    with pytest.raises(InputError, match="damaged"):
        load("mine")
