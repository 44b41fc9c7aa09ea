import threading
import time

import pytest

from mosaics.dashboard import jobs as module
from mosaics.dashboard.jobs import Jobs
from mosaics.engine import InputError
from mosaics.engine.work import report


class Work:
    """Reports progress until it is told to end."""

    def __init__(self):
        self.started, self.end = threading.Event(), threading.Event()
        self.starts, self.completed = 0, False

    def __call__(self):
        self.starts += 1
        while not self.end.wait(0.005):
            report("Working", 0.5)
            self.started.set()
        self.completed = True


@pytest.fixture
def jobs(monkeypatch):
    monkeypatch.setattr(module, "_REST", 0.1)
    made = Jobs()
    yield made
    made.close()


def test_the_newest_change_wins_even_if_an_older_arrives_late(jobs):
    old, new = Work(), Work()
    first = jobs.want("tab", 1, "old", old)
    assert old.started.wait(5) and (first.stage, first.fraction) == ("Working", 0.5)
    second = jobs.want("tab", 2, "new", new)
    assert first.finished.wait(5) and not old.completed
    assert jobs.want("tab", 1, "old", old) is None
    jobs.release("tab", 1)
    assert new.started.wait(5)
    new.end.set()
    assert second.finished.wait(5) and new.completed


def test_tabs_share_a_job_until_the_last_cancels(jobs):
    work = Work()
    job = jobs.want("a", 1, "key", work)
    assert jobs.want("b", 1, "key", work) is job
    jobs.release("a", 2)
    assert not job.finished.wait(0.1)
    jobs.release("b", 2)
    assert job.finished.wait(5) and work.starts == 1 and not work.completed


def test_a_closed_tabs_job_stops(jobs, monkeypatch):
    monkeypatch.setattr(module, "_PATIENCE", 0.05)
    work = Work()
    assert jobs.want("a", 1, "key", work).finished.wait(5) and not work.completed


def test_background_work_gives_way_and_comes_back(jobs):
    draws, change = Work(), Work()
    background = jobs.want("a", 1, "draws", draws, lane="background")
    assert draws.started.wait(5)
    jobs.want("b", 1, "change", change)
    assert change.started.wait(5)
    time.sleep(0.1)
    draws.started.clear()
    assert not draws.started.wait(0.2)
    change.end.set()
    assert draws.started.wait(5)
    draws.end.set()
    assert background.finished.wait(5) and draws.completed and draws.starts >= 2


@pytest.mark.parametrize(
    ("error", "shown"),
    [(InputError("Too big."), "Too big."), (KeyError("x"), "a fault in Mosaics")],
)
def test_a_failure_is_reported_and_tried_again_on_the_next_change(jobs, error, shown):
    def fail():
        raise error

    job = jobs.want("a", 1, "key", fail)
    assert job.finished.wait(5) and shown in job.error
    assert jobs.want("a", 1, "key", fail) is job
    assert jobs.want("a", 2, "key", fail) is not job


def test_long_work_leaves_room_for_a_quick_change_and_queues_are_bounded(jobs):
    for i in range(10):
        jobs.want(f"tab {i}", 1, f"study {i}", Work(), "study")
    with pytest.raises(module.BusyError):
        jobs.want("late", 1, "one more", Work(), "study")
    assert jobs.want("late", 1, "study 3", Work(), "study")  # joining takes no room
    assert jobs.want("other", 1, "quick", list).finished.wait(5)
    jobs.release("tab 9", 2)
    assert jobs.want("late", 2, "one more", Work(), "study")


def test_a_job_stops_at_the_time_limit():
    with pytest.raises(InputError, match="ran past the limit"):
        Jobs(max_seconds=0.05).finish("key", Work(), "quick")
