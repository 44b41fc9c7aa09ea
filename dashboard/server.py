"""Builds the Dash app and serves it."""

import ctypes
import logging
import platform
import threading
from contextlib import suppress
from pathlib import Path

import dash
import waitress

import mosaics.assets
from mosaics.dashboard import catalog, shell, sidebar, uploads, watch
from mosaics.dashboard.pages import (
    data,
    evidence,
    forecasts,
    inspector,
    mosaic,
    portfolios,
    regimes,
)
from mosaics.dashboard.run import Run
from mosaics.dashboard.service import Service
from mosaics.dashboard.views import Views
from mosaics.engine import InputError, Settings

_HOST = "127.0.0.1"
_THREADS = 24  # polls wait on their jobs, and each result asks for several figures at once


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


def create_app() -> dash.Dash:
    _share_one_heap()
    dash._dash_renderer._set_react_version("19.2.4")  # which dash-mantine-components needs
    app = dash.Dash(
        __name__,
        title="Mosaics",
        update_title="",
        assets_folder=str(Path(mosaics.assets.__file__).parent),
        compress=True,
        on_error=_leave_to_the_poll,
        suppress_callback_exceptions=True,  # pages come and go
    )
    # Another site could otherwise read licensed data by pointing its own name at this machine.
    app.server.config["TRUSTED_HOSTS"] = [_HOST, "localhost"]
    service = app.server.extensions["mosaics"] = Service()
    views = Views(app, service)
    app.layout = shell.layout
    uploads.register(app.server)
    sidebar.register(app)
    watch.register(app, service)
    shell.register(app, service)
    for page in (mosaic, regimes, evidence, portfolios, forecasts, data, inspector):
        page.register(views)
    return app


def serve(app: dash.Dash, port: int = 8050) -> None:
    """Serve this machine until interrupted. The default tree starts before the first visitor."""
    service: Service = app.server.extensions["mosaics"]
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = waitress.create_server(app.server, host=_HOST, port=port, threads=_THREADS)
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({error.strerror}); choose another."
        ) from error

    def warm_up() -> None:
        run = Run(catalog.DEFAULT, Settings())
        service.jobs.want("start", 0, run.key, lambda: service.result(run))

    threading.Thread(target=warm_up, daemon=True).start()
    print(f"Mosaics is at http://{_HOST}:{server.effective_port}/ (Ctrl+C stops it)", flush=True)
    with suppress(KeyboardInterrupt):
        server.run()
    service.jobs.close()
