"""gunicorn's settings. Outside the checkout:

gunicorn -c python:mosaics.dashboard.gunicorn 'mosaics.dashboard.server:create_server()'
"""

import sys
from typing import Any

workers, worker_class, threads = 1, "gthread", 64
timeout, graceful_timeout, limit_request_line = 120, 5, 8190
control_socket_disable = True


def on_starting(arbiter: Any) -> None:
    if arbiter.cfg.workers > 1 or arbiter.cfg.preload_app:
        sys.exit(
            "Mosaics runs in one gunicorn worker, without --preload: its jobs and its limit on "
            "logins live in that process, which already uses every core. To go further, set "
            "MOSAICS_BROKER and start `mosaics worker` on more machines."
        )


def worker_exit(_: Any, worker: Any) -> None:
    if server := getattr(worker, "wsgi", None):
        server.extensions["mosaics"].jobs.close()
