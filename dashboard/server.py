"""Builds the Dash app and serves it."""

import ctypes
import logging
import platform
import sys
import threading
from contextlib import suppress
from pathlib import Path

import dash
import waitress
from flask import Flask

import mosaics.assets
from mosaics.dashboard import access, catalog, share, shell, sidebar, uploads, watch
from mosaics.dashboard.config import LOOPBACK, UNGUARDED, Config
from mosaics.dashboard.run import Run
from mosaics.dashboard.service import Service
from mosaics.dashboard.views import Views
from mosaics.engine import InputError, Settings

_THREADS = 64  # polls wait on their jobs, and each result asks for several figures at once


def _share_one_heap() -> None:
    """glibc gives each thread a heap that keeps freed arrays, which adds up to hundreds of MB."""
    if platform.libc_ver()[0] == "glibc":
        arena_max, mmap_threshold, trim_threshold = -8, -3, -1  # from malloc.h
        for option, value in ((arena_max, 1), (mmap_threshold, 2**20), (trim_threshold, 2**24)):
            ctypes.CDLL(None).mallopt(option, value)


def _leave_to_the_poll(error: Exception) -> None:
    """If a data set goes while its charts load, they stay put and the next poll says why."""
    if not isinstance(error, InputError):
        raise error


def create_server() -> Flask:
    """The WSGI app. Without access control it answers only if `serve` binds it to loopback."""
    config = Config.from_environment()
    if "gunicorn.arbiter" in sys.modules and not config.guarded:
        raise InputError(UNGUARDED)
    _share_one_heap()
    sys.setswitchinterval(0.001)  # a request waits up to this long for the GIL after each read
    dash._dash_renderer._set_react_version("19.2.4")  # which dash-mantine-components needs
    app = dash.Dash(
        __name__,
        title="Mosaics",
        update_title="",
        assets_folder=str(Path(mosaics.assets.__file__).parent),
        url_base_pathname=config.prefix,
        compress=True,
        on_error=_leave_to_the_poll,
        suppress_callback_exceptions=True,  # pages come and go
    )
    access.Gate(app.server, config)
    service = app.server.extensions["mosaics"] = Service(config)
    app.layout = lambda: shell.layout(config)
    uploads.register(app.server, config.prefix)
    share.register(app.server, service)
    sidebar.register(app)
    watch.register(app, service)
    shell.register(Views(app, service))
    return app.server


def serve(server: Flask, port: int = 8050, host: str = LOOPBACK[0]) -> None:
    """Serve until interrupted. The default tree starts before the first visitor."""
    service: Service = server.extensions["mosaics"]
    if host not in LOOPBACK and not service.config.guarded:
        raise InputError(UNGUARDED)
    server.config[access.LOCAL] = host in LOOPBACK
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        # The gate decides what to make of a proxy's headers, so waitress must leave them in.
        options = {
            "threads": _THREADS,
            "connection_limit": 500,
            "clear_untrusted_proxy_headers": False,
        }
        options["max_request_body_size"] = server.config["MAX_CONTENT_LENGTH"]
        listener = waitress.create_server(
            server, host=host.replace("localhost", LOOPBACK[0]), port=port, **options
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Port {port} of {host} cannot be used ({error}); choose another."
        ) from error

    def warm_up() -> None:
        with suppress(InputError):
            service.jobs.want("start", 0, *service.growing(Run(catalog.DEFAULT, Settings())))

    threading.Thread(target=warm_up, daemon=True).start()
    address = f"http://{host}:{listener.effective_port}{service.config.prefix}"
    print(f"Mosaics is at {address} (Ctrl+C stops it)", flush=True)
    with suppress(KeyboardInterrupt):
        listener.run()
    service.jobs.close()
