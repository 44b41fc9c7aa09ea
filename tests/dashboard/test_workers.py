"""A real Redis and real Celery workers."""

import contextlib
import os
import shutil
import threading

import pandas as pd
import pytest
from client import free_port, listens, running, until
from samples import COMMAND

from mosaics.dashboard import workers
from mosaics.dashboard.config import Config
from mosaics.dashboard.run import Run
from mosaics.dashboard.service import Service
from mosaics.engine import InputError, Settings, load, save, simulate

PANEL = simulate(150, 72, 8)
SMALL = Settings(depth=3, min_leaf=8, lookback=24, rivals="ols", n_trees=30, sweeps=300)
ENDLESS = SMALL.changed(n_trees=2000, sweeps=20_000)


@pytest.fixture
def cluster(tmp_path):
    if not shutil.which("redis-server"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no redis-server on PATH")
    save(PANEL, "mine")
    port = free_port()
    broker = f"redis://127.0.0.1:{port}/0"
    with contextlib.ExitStack() as stack:
        redis = stack.enter_context(
            running(
                "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=tmp_path
            )
        )
        until(lambda: listens(port))
        service, started = Service(Config(broker=broker)), []

        def start(count):
            for _ in range(count):
                log = stack.enter_context((tmp_path / f"{len(started)}.log").open("w"))
                started.append(
                    stack.enter_context(running(COMMAND, "worker", log=log, MOSAICS_BROKER=broker))
                )
            until(lambda: all("ready." in path.read_text() for path in tmp_path.glob("*.log")))
            return started

        yield service, start, redis
        service.jobs.close()


def test_two_workers_give_the_embedded_pools_results(cluster, tmp_path):
    shared, start, _ = cluster
    start(2)
    run, found = Run("mine", SMALL), []
    for service in (shared, Service()):
        result, evidence = service.result(run), service.evidence(run)
        while len((chance := service.tasks.slow.chances(run, result.tree)["leaves"]).draws) < 99:
            service.jobs.finish(*service.drawing(run))
        service.jobs.finish(*service.studying(run))
        tables = result.tables() | evidence.tables() | service.tasks.cached_forecasts(run).tables
        found.append(tables | {"draws": pd.DataFrame(chance.draws)})
    for name, table in found[1].items():
        pd.testing.assert_frame_equal(found[0][name], table, obj=name, check_freq=False)
    logs = [path.read_text() for path in tmp_path.glob("*.log")]
    assert all("Did " in log for log in logs)
    for part in (
        "grow_windows (0, 2)",
        "grow_windows (1, 2)",
        "draw (0, 2)",
        "draw (1, 2)",
        "fit_months (0, 1)",
    ):
        assert f"Did {part}" in "".join(logs)


def test_a_job_fails_visibly_if_its_worker_or_redis_dies(cluster, monkeypatch):
    service, start, redis = cluster
    run = Run("mine", ENDLESS)

    def studying(turn):
        job = service.jobs.want("tab", turn, *service.studying(run))
        until(lambda: "months fitted" in job.stage)
        return job

    (worker,) = start(1)
    job = studying(1)
    worker.kill()
    assert job.finished.wait(30) and "worker" in job.error
    start(1)
    job = studying(2)
    assert len(service.result(Run("mine", SMALL)).leaves) > 1  # while the study runs
    redis.kill()
    assert job.finished.wait(30) and "Redis" in job.error
    assert load("mine").fingerprint == PANEL.fingerprint


def test_a_worker_stops_when_the_server_dies(cluster, monkeypatch):
    service, start, _ = cluster
    start(1)
    monkeypatch.setattr(workers, "_LAPSE", 2)
    client, silent = workers._connect(service.config.broker), threading.Event()
    monkeypatch.setattr(workers.Workers, "_follow", lambda *_: silent.wait(60))  # renews nothing
    service.jobs.want("tab", 1, *service.studying(Run("mine", ENDLESS)))
    (key,) = until(lambda: client.keys("mosaics/task/*/state"))
    until(lambda: b"lost touch" in client.get(key))
    silent.set()


def test_without_a_worker_the_job_says_so(cluster, monkeypatch):
    monkeypatch.setattr(workers, "_LAPSE", 1)
    with pytest.raises(InputError, match="No worker is running"):
        cluster[0].result(Run("mine", SMALL))
