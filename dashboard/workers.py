"""Tasks on Celery workers, with Redis as the broker and as the cache that they share.

The server's job thread sends a task and follows it. Three short-lived keys tie the two together,
so that whichever side dies, the other soon stops: the server renews `wanted`, the worker renews
`state`, and each worker renews its place on the roll.
"""

import json
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from celery import Celery
from kombu.exceptions import OperationalError

from mosaics.dashboard import tasks as work
from mosaics.dashboard.jobs import Interrupted, explain
from mosaics.dashboard.run import Run
from mosaics.engine import InputError, watched_by
from mosaics.engine.work import report

_TASK, _ROLL = "mosaics.run", "mosaics/workers"
_BEAT, _LAPSE = 0.05, 10  # seconds between looks at a task, and until a silent side counts as gone
_KEPT = 7 * 86_400  # seconds; an expiry also lets Redis evict results, and never the queue


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OperationalError) as error:
        raise InputError("Redis, which holds the jobs and results, cannot be reached.") from error


def _connect(broker: str) -> Any:
    return redis.Redis.from_url(broker, socket_timeout=_LAPSE, socket_connect_timeout=3)


class _RedisCache:
    def __init__(self, broker: str) -> None:
        self._redis = _connect(broker)

    def get(self, key: str) -> bytes | None:
        with _reachable():
            return self._redis.get(f"mosaics/cache/{key}")

    def put(self, key: str, value: bytes) -> None:
        with _reachable():
            self._redis.set(f"mosaics/cache/{key}", value, ex=_KEPT)

    def __contains__(self, key: str) -> bool:
        with _reachable():
            return bool(self._redis.exists(f"mosaics/cache/{key}"))


def shared_tasks(broker: str) -> work.Tasks:
    """diskcache is SQLite, which is not safe on a network file system, so Redis takes its place."""
    cache = _RedisCache(broker)
    return work.Tasks(cache, cache)


def _celery(broker: str) -> Celery:
    app = Celery("mosaics", broker=broker, set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_default_queue="mosaics",
        task_ignore_result=True,
        task_acks_late=True,  # with the next line, a worker takes only what it can start at once
        worker_prefetch_multiplier=1,
        # By default a task that is still running after an hour goes to a second worker too.
        broker_transport_options={"visibility_timeout": _KEPT},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_publish_retry=False,
    )
    return app


class Workers:
    """The server's side."""

    def __init__(self, broker: str) -> None:
        self._redis, self._app = _connect(broker), _celery(broker)

    def workers(self) -> int:
        return max(self._present(), 1)

    def _present(self) -> int:
        with _reachable():
            return self._redis.zcount(_ROLL, self._redis.time()[0] - _LAPSE, "+inf")

    def run(self, run: Run, calls: Sequence[tuple[Any, ...]]) -> None:
        """Returns when all are done. Progress is that of the first."""
        tickets = [f"mosaics/task/{secrets.token_hex(12)}" for _ in calls]
        try:
            with _reachable():
                for ticket, call in zip(tickets, calls, strict=True):
                    self._redis.set(f"{ticket}/wanted", 1, ex=_LAPSE)
                    self._app.send_task(_TASK, [ticket, run.for_browser(), *call])
                self._follow(tickets)
        finally:
            with suppress(redis.RedisError):
                self._redis.delete(*(f"{ticket}/wanted" for ticket in tickets))

    def _follow(self, tickets: list[str]) -> None:
        waiting, started, since = list(tickets), set(), time.monotonic()
        while waiting:
            for ticket in list(waiting):
                if not self._redis.expire(f"{ticket}/wanted", _LAPSE):
                    raise InputError(
                        "Redis lost this job; change a setting or reload to try again."
                    )
                state = json.loads(self._redis.get(f"{ticket}/state") or "{}")
                if not state and ticket in started:
                    raise InputError("The worker that ran this job stopped; reload to try again.")
                if state.get("error"):
                    raise InputError(state["error"])
                if ticket == waiting[0]:
                    report(*state.get("progress", ("Waiting for a free worker", 0)))
                started |= {ticket} if state else set()
                if state.get("done"):
                    waiting.remove(ticket)
            if time.monotonic() - since > _LAPSE and not self._present():
                raise InputError("No worker is running; start one with `mosaics worker`.")
            time.sleep(_BEAT * bool(waiting))


def serve_tasks(broker: str, concurrency: int) -> None:
    """The worker's side, until it is stopped. Its pool is threads, since nothing may fork."""
    app, store, tasks, own = (
        _celery(broker),
        _connect(broker),
        shared_tasks(broker),
        secrets.token_hex(8),
    )

    @app.task(name=_TASK)
    def perform(ticket: str, data: dict[str, Any], name: str, *arguments: int) -> None:
        state: dict[str, Any] = {"progress": ["Starting", 0]}
        over, unwanted = threading.Event(), threading.Event()

        def tell() -> None:
            with suppress(redis.RedisError):
                store.set(f"{ticket}/state", json.dumps(dict(state)), ex=_LAPSE)
                if store.exists(f"{ticket}/wanted"):
                    return
            unwanted.set()

        def keep_telling() -> None:
            while not over.wait(4 * _BEAT):
                tell()
            tell()

        def watch(stage: str, fraction: float) -> None:
            if unwanted.is_set():
                raise Interrupted
            state["progress"] = [stage, float(fraction)]

        tell()
        threading.Thread(target=keep_telling, daemon=True).start()
        try:
            with watched_by(watch):
                watch("Starting", 0)
                run = Run.from_browser(data)
                if name not in work.NAMES or run.key != data["key"]:
                    raise InputError("A worker has another version of Mosaics or of this data set.")
                getattr(tasks, name)(run, *arguments)
            state["done"] = True
            app.log.get_default_logger().info("Did %s %s", name, arguments)
        except Interrupted:
            state["error"] = "The worker lost touch with the server; reload to try again."
        except Exception as error:
            state["error"] = explain(error)
        finally:
            over.set()

    def answer_the_roll() -> None:
        while True:
            with suppress(redis.RedisError):
                now = store.time()[0]
                store.zadd(_ROLL, {own: now})
                store.zremrangebyscore(_ROLL, 0, now - _LAPSE)
            time.sleep(1)

    threading.Thread(target=answer_the_roll, daemon=True).start()
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=INFO"]
    app.worker_main(
        ["worker", "--pool=threads", f"--concurrency={concurrency}", f"-n{own}@%h", *quiet]
    )
