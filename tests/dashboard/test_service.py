"""Results, their cache, and the sentences made from them."""

import shutil

import diskcache
import pandas as pd
import pytest
from samples import panel_of, random_frame

from mosaics.dashboard import slow, words
from mosaics.dashboard import tasks as module
from mosaics.dashboard.cache import ResultCache
from mosaics.dashboard.config import Config
from mosaics.dashboard.result import Result
from mosaics.dashboard.run import Run
from mosaics.dashboard.service import Service
from mosaics.engine import Chance, InputError, Settings, chance, grow, save, simulate
from mosaics.engine.disk import DiskCache


def test_a_result_survives_a_restart_without_being_grown_again(monkeypatch):
    save(simulate(100, 90), "mine")
    run = Run("mine", Settings(min_leaf=5, depth=3, regimes="macro"))
    first = Service().result(run)
    monkeypatch.setattr(module, "grow", None)
    service = Service()
    again = service.result(Run.from_browser(run.for_browser()))
    for name, table in first.tables().items():
        pd.testing.assert_frame_equal(again.tables()[name], table, obj=name)
    pd.testing.assert_frame_equal(again.tree.predict(), first.tree.predict())
    assert service.tasks.slow.chances(run, again.tree)["regimes"] == chance(
        first.tree, layer="regimes"
    )
    assert len(service.tasks.cached(run.regime_layer).leaves) == len(first.tree.regimes)


def test_chance_draws_come_in_slices_so_that_no_tab_holds_up_another(monkeypatch):
    save(simulate(100, 30), "mine")
    monkeypatch.setattr(slow, "_SLICE", 0)
    service, run = Service(), Run("mine", Settings(depth=2, min_leaf=5))
    for _ in range(3):
        service.tasks.draw(run, 0, 1)
    result = service.result(run)
    assert service.tasks.slow.chances(run, result.tree)["leaves"] == chance(result.tree, draws=3)


def test_replaced_data_get_new_results():
    service, found = Service(), []
    for seed in (0, 1):
        save(simulate(100, 30, seed=seed), "mine", replace=True)
        found.append(service.result(Run("mine", Settings(depth=1))).leaves["r2"][0])
    assert found[1] == grow(simulate(100, 30, seed=1), depth=1).nodes["r2"][0] != found[0]


def test_regimes_that_cannot_be_had_leave_a_tree_and_a_note():
    save(panel_of(random_frame()), "mine")
    result = Service().result(Run("mine", Settings(min_leaf=5, regimes="macro")))
    assert len(result.leaves) > 1 and not result.has_regimes
    assert "no macro series" in result.tree.notes[0]


class Loud:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_pickles_and_damage_in_the_cache_are_misses(tmp_path):
    cache = ResultCache(DiskCache(tmp_path, 2**20))
    with diskcache.Cache(tmp_path) as raw:
        raw["pickled"], raw["damaged"] = Loud(), b"PK and no more"
    assert [cache.get(key) for key in ("pickled", "damaged", "absent")] == [None] * 3


@pytest.mark.parametrize("damage", ["delete", "overwrite"])
def test_a_corrupt_or_deleted_cache_is_recomputed(home, damage):
    save(simulate(100, 30), "mine")
    run, running = Run("mine", Settings(depth=2, min_leaf=5)), Service()
    expected = running.result(run).leaves
    if damage == "delete":
        shutil.rmtree(home / "cache")
    for path in (home / "cache").rglob("*.*"):
        path.unlink()
        path.write_bytes(b"not a database" * 999)
    other = Run("mine", run.settings.changed(depth=1))
    assert len(running.result(other).leaves) == 1
    pd.testing.assert_frame_equal(Service().result(run).leaves, expected)
    assert Service().tasks.cached(run) is not None


def test_a_job_that_is_too_large_is_refused_before_it_starts():
    save(simulate(300, 60, 400), "wide")
    service = Service(Config(max_seconds=20))
    with pytest.raises(InputError, match="too large for this server"):
        service.growing(Run("wide", Settings(min_leaf=1, depth=10)))
    with pytest.raises(InputError, match="too large for this server"):
        service.jobs.finish(*service.studying(Run("wide", Settings(sweeps=20_000))))


def test_the_opening_sentence_says_whether_it_held():
    def sentence(market, chances=None, **options):
        return words.mosaic_sentence(
            Result.of(grow(simulate(market=market), **options)), chances or {}
        )

    assert "simulated market" in (planted := sentence("planted"))
    assert "ep > 0.7 and sue > 0.7" in planted and "the ranking held out of sample" in planted
    assert "held" not in sentence("premium") + sentence("uniform")
    assert "no month is left out of sample" in sentence("planted", depth=2, train_end="2030-01")
    noise = {"leaves": Chance("leaves", 0.01, (0.02,) * 19)}
    assert "within chance (2.0%; p = 1.00)" in sentence("premium", noise, depth=1)
