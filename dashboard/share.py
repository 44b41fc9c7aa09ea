"""The Share menu, and the routes behind it. Each takes a link's query, and gives a file."""

import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dash_mantine_components as dmc
import pandas as pd
from flask import Flask, Response, abort, request, send_file

from mosaics.dashboard import access, export, links
from mosaics.dashboard.evidence import Evidence, Trading
from mosaics.dashboard.forecasts import Forecasts
from mosaics.dashboard.report import to_html
from mosaics.dashboard.run import Run
from mosaics.dashboard.service import Service
from mosaics.engine import InputError
from mosaics.engine.tree.saved import to_json

_FILES = {
    "settings.toml": "Settings for mosaics run (TOML)",
    "tree.json": "The tree, to apply elsewhere (JSON)",
    "report.html": "Report (HTML)",
    "tables.xlsx": "All tables (Excel)",
    "leaves.parquet": "Each row's leaf and forecast (Parquet)",
    "backtest.parquet": "The backtest's forecasts (Parquet)",
}


def menu() -> Any:
    """assets/links.js acts on each item's class."""
    labels = {"link": "Copy the link", "run.py": "Copy as Python"} | _FILES
    items = [
        dmc.MenuItem(label, className=f"share share:{name}")
        for name, label in labels.items()
        if access.sees_rows() or not name.endswith(".parquet")
    ]
    button = dmc.Button("Share", size="xs", variant="light")
    return dmc.Menu([dmc.MenuTarget(button), dmc.MenuDropdown(items)], position="bottom-end")


def _later(service: Service, run: Run) -> tuple[Evidence, Forecasts | None]:
    """The backtest is made now, if need be. The study is there only once it has been run."""
    found = service.tasks.cached_forecasts(run)
    return service.evidence(run), found if found and found.finished else None


def _trading() -> Trading:
    """As the Portfolios page has it, if the link says."""
    names = zip(vars(Trading()), Trading.OPTIONS, strict=True)
    shown: dict[str, Any] = {f: v for f, name in names if (v := request.args.get(f"show.{name}"))}
    with suppress(ValueError):
        return Trading(**shown).checked()
    return Trading()


def register(server: Flask, service: Service) -> None:
    def tables(run: Run) -> bytes:
        (evidence, found), trading = _later(service, run), _trading()
        own = service.result(run).tables() | (found.tables if found else {})
        own |= service.skill(run)
        if not access.sees_rows():
            own["tradability"] = export.public_part(own["tradability"])
        own |= evidence.tables(trading.cost, trading.flat)
        allowed = {k: v for k, v in own.items() if access.sees_rows() or k not in export.ROW_LEVEL}
        return service.made(run, lambda: export.to_workbook(run, allowed), 6)

    def report(run: Run) -> bytes:
        result, later, trading = service.result(run), _later(service, run), _trading()
        chances, skill = service.tasks.slow.chances(run, result.tree), service.skill(run)
        return service.made(
            run, lambda: to_html(run, result, chances, skill, *later, trading)
        ).encode()

    def rows(make: Callable[[Run], pd.DataFrame], trees: int) -> Callable[[Run], bytes]:
        def file(run: Run) -> bytes:
            if not access.sees_rows():
                abort(403, "Row-level data are not public.")
            return service.made(run, lambda: export.to_parquet(make(run)), trees)

        return file

    def as_grown(run: Run) -> Run:
        """Without any regimes that could not be had, which the library would refuse."""
        return Run(run.dataset, service.made(run, lambda: service.tasks.tree(run).settings, 0))

    makers: dict[str, Callable[[Run], bytes]] = {
        "run.py": lambda run: export.to_python(
            as_grown(run), request.args.get("show.page", "")
        ).encode(),
        "settings.toml": lambda run: export.to_toml(as_grown(run)).encode(),
        "tree.json": lambda run: to_json(service.result(run).tree).encode(),
        "report.html": report,
        "tables.xlsx": tables,
        "leaves.parquet": rows(lambda run: service.tasks.tree(run).predict(), 1),
        "backtest.parquet": rows(lambda run: service.tasks.backtest(run).forecasts, 6),
    }

    @server.get(f"{service.config.prefix}export/<name>")
    def export_file(name: str) -> Response:
        if name not in makers:
            abort(404)
        try:
            run = links.from_query(request.query_string.decode("latin-1")).run
            content = makers[name](run)
        except InputError as error:
            return Response(str(error), 400, mimetype="text/plain")
        response = send_file(
            io.BytesIO(content), as_attachment=True, download_name=export.file_name(run, name)
        )
        response.headers["Cache-Control"] = "no-store"
        return response
