"""Adding a data set on the Data page: files, their roles, the columns, and the import as a job."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, Output, State, ctx, dcc, html, no_update
from dash.exceptions import PreventUpdate

from mosaics.dashboard import catalog, importing, uploads
from mosaics.dashboard.access import owner_only
from mosaics.dashboard.jobs import Job, Jobs
from mosaics.dashboard.pages import recipe_form
from mosaics.dashboard.widgets import card, choices
from mosaics.engine import InputError, LookAheadError
from mosaics.engine.data import store
from mosaics.engine.data.reading.guards import MARKET
from mosaics.engine.data.reading.recipe import Recipe

_ROLES = {
    "source": "The panel, or prices",
    "returns_from": "Returns to join",
    "delistings": "Delisting returns",
    "macro": "Macro series",
    "factors": "Factors",
    "recessions": "Recessions",
    "skip": "Leave it out",
}
_MODES = {
    "new": "A new data set",
    "replace": "Replace a data set",
    "append": "Append months",
    "join": "Join columns",
}
_MOST_LISTED = 16


def layout() -> list[Any]:
    small: dict[str, Any] = {"size": "xs", "variant": "default"}
    drop = [
        dmc.Button("Choose files", id="choose-files", size="xs"),
        html.Span("or drop them here", className="about idle"),
        html.Span(id="upload-status", role="status"),
        html.Progress(id="upload-progress", max=1),
        dmc.Button("Cancel", id="stop-upload", **small),
    ]
    running = [
        html.Span(id="import-stage", role="status"),
        html.Progress(id="import-progress", max=1),
        dmc.Button("Cancel", id="stop-import", **small),
    ]
    leak = [
        dmc.Button(f"{word} and import", id=f"leak-{word.lower()}", **small)
        for word in ("Drop", "Allow")
    ]
    finish = [
        dmc.TextInput(id="import-name", label="Name", size="xs", w=200),
        dmc.Button("Import", id="import", size="xs"),
        dmc.Button("Start over", id="start-over", **small),
    ]
    steps = [
        dmc.SegmentedControl(id="import-mode", value="new", data=choices(_MODES), size="xs"),
        html.Div(id="import-files", className="fields"),
        html.Div(id="import-columns"),
        html.Div(id="import-details"),
        html.Div(finish, className="fields"),
    ]
    about = (
        "A monthly panel, or daily or monthly prices, with any returns, macro and factor files: "
        "CSV or TSV (also zipped or gzipped), Parquet, Feather, Excel, Stata or SAS."
    )
    fetch = dmc.Button("Download public US data", id="fetch", **small)
    return [
        card(
            "Add a data set",
            about,
            html.Div(drop, id="drop"),
            html.Div(steps, id="import-form", hidden=True),
            html.Div(running, id="import-running", className="tools", hidden=True),
            html.P(id="import-problem", className="problem", role="alert"),
            html.Div(leak, id="leak", className="tools", hidden=True),
            dcc.Store(id="leaking"),
            dcc.Store(id="imported"),
            dcc.Interval(id="import-tick", interval=400, disabled=True),
            tools=[
                html.Span(
                    fetch, title="Kenneth French's portfolios, with macro series and factors."
                )
            ],
        )
    ]


def _values(kind: str) -> dict[str, Any]:
    """What the controls {kind: name} hold, among the running callback's inputs and states."""
    groups = (g for g in (*ctx.inputs_list, *ctx.states_list) if isinstance(g, list))
    return {c["id"][kind]: c.get("value") for group in groups for c in group if kind in c["id"]}


def _files(draft: dict[str, Any] | None) -> dict[str, list[Path]]:
    if not draft:
        raise PreventUpdate
    paths, chosen = uploads.paths_of(draft["id"]), _values("role")
    roles = [chosen.get(path.name) for path in paths]
    if None in roles:
        roles = [own or role for own, role in zip(roles, _roles(paths), strict=True)]
    files = importing.by_role(paths, [role if role in _ROLES else "skip" for role in roles])
    files.pop("skip", None)
    return files


def _roles(paths: list[Path]) -> list[str]:
    """A file that cannot be read is taken as the panel, whose preview then says what is wrong."""
    with suppress(InputError):
        return list(importing.roles_of(paths))
    return ["source"] * len(paths)


def _free(name: str) -> str:
    numbered = (f"{name}-{number}" for number in count(2))
    return next(n for n in chain([name], numbered) if n not in store.names())


def _given() -> Recipe:
    return Recipe(**{name: value for name, value in _values("column").items() if value})


def _or_problem(make: Callable[[], Any]) -> Any:
    try:
        return make()
    except InputError as error:
        return html.P(str(error), className="problem", role="alert")


def _options(leaking: list[str]) -> dict[str, Any]:
    """What the form says, after any Drop or Allow."""
    options = {k: v for k, v in _values("recipe").items() if v not in (None, "") or k == "cap"}
    options = {k: "" if v is None else v for k, v in options.items()} | _given().model_dump(
        exclude_defaults=True
    )
    if "max_return" in options:
        options["max_return"] /= 100
    if ctx.triggered_id == "leak-allow":
        options["allow"] = [*options.get("allow", ()), *leaking]
    elif ctx.triggered_id == "leak-drop":
        options["characteristics"] = [
            c for c in options.get("characteristics", ()) if c not in leaking
        ]
        options["cap"] = "" if options.get("cap") in leaking else options.get("cap")
    return options


def _without_implied(files: importing.Files, options: dict[str, Any]) -> dict[str, Any]:
    """So that the import is the one that `mosaics import` makes of the same files."""
    if "source" not in files:
        return options
    cap = options.get("cap")
    plain, implied = (
        importing.preview(files, _given().changed(cap=c))[1].recipe for c in (None, cap)
    )
    same = {"cap"} if (cap or None) == plain.cap else set()
    same |= {
        n
        for n, v in implied.model_dump(mode="json", include={"returns", "characteristics"}).items()
        if options.get(n) == v
    }
    return {name: value for name, value in options.items() if name not in same}


def register(app: Dash, jobs: Jobs) -> None:
    roles, columns, recipe = ({kind: ALL} for kind in ("role", "column", "recipe"))

    @app.callback(
        Output("import-form", "hidden"),
        Output("import-files", "children"),
        Output("import-name", "value"),
        Input("draft", "data"),
        Input("import-mode", "value"),
        State("dataset", "value"),
    )
    @owner_only
    def list_files(
        draft: dict[str, Any] | None, mode: importing.Mode, dataset: str
    ) -> tuple[Any, ...]:
        try:
            paths = uploads.paths_of(draft["id"]) if draft else []
        except InputError:
            paths = []
        found = sorted(
            zip(paths, ["source"] * len(paths) if mode == "join" else _roles(paths), strict=True),
            key=lambda pair: pair[1] == "source" and len(paths) > _MOST_LISTED,
        )
        selects = [
            dmc.Select(
                id={"role": path.name},
                label=path.name,
                value=role,
                data=choices(_ROLES),
                size="xs",
                w=220,
                allowDeselect=False,
            )
            for path, role in found[:_MOST_LISTED]
        ]
        more = [html.Span(f"and {len(paths) - _MOST_LISTED:,} more", className="about")]
        main = [path for path, role in found if role == "source"]
        name = store.name_from(main[0].name) if main and mode == "new" else dataset
        return not paths, selects + more * (len(paths) > _MOST_LISTED), name

    @app.callback(
        Output("import-columns", "children"),
        Input(roles, "value"),
        State("import-mode", "value"),
        State("draft", "data"),
    )
    @owner_only
    def show_columns(_: list[str], mode: importing.Mode, draft: dict[str, Any] | None) -> Any:
        return _or_problem(lambda: recipe_form.columns(_files(draft), mode))

    @app.callback(
        Output("import-details", "children"),
        Input(columns, "value"),
        Input("import-columns", "children"),
        State(roles, "value"),
        State("import-mode", "value"),
        State("draft", "data"),
    )
    @owner_only
    def show_details(*values: Any) -> Any:
        with suppress(InputError):  # which the step above has shown
            if "source" in (files := _files(values[-1])):
                importing.preview(files, Recipe(), values[-2])
            return _or_problem(lambda: recipe_form.details(files, _given(), values[-2]))
        return None

    @app.callback(
        Output({"recipe": "characteristics"}, "value"),
        Output("paper-note", "children"),
        Input({"choose": ALL}, "n_clicks"),
        State(roles, "value"),
        State(columns, "value"),
        State("draft", "data"),
        prevent_initial_call=True,
    )
    @owner_only
    def choose(clicks: list[int | None], *values: Any) -> tuple[Any, str]:
        files, how = _files(values[-1]), any(clicks) and ctx.triggered_id["choose"]
        if how == "paper":
            return importing.of_the_paper(files, _given())
        proposed = importing.preview(files, _given())[1].recipe.characteristics
        return ([] if how == "none" else proposed), ""

    @app.callback(
        Output("import-job", "data"),
        Output({"recipe": ALL}, "value", allow_duplicate=True),
        *(Input(name, "n_clicks") for name in ("import", "fetch", "leak-drop", "leak-allow")),
        State("draft", "data"),
        State("import-name", "value"),
        State("import-mode", "value"),
        State("leaking", "data"),
        *(State(kind, "value") for kind in (roles, columns, recipe)),
        prevent_initial_call=True,
    )
    @owner_only
    def start(*values: Any) -> tuple[Any, ...]:
        """The form takes on what Drop or Allow changed, in case another guard stops the import."""
        if not any(values[:4]):
            raise PreventUpdate
        (draft, name, mode, leaking), key = values[4:8], secrets.token_hex(16)
        unchanged = [no_update] * len(_values("recipe"))
        if ctx.triggered_id == "fetch":
            again, name = importing.FETCHED in store.names(), _free(importing.FETCHED)
            jobs.start(key, lambda: importing.fetch(name, False, refresh=again))
            return {"key": key, "name": name}, unchanged
        try:
            files, name = _files(draft), (name or "").strip()
            options = _options(leaking or [])
            asked = options if mode in ("append", "join") else _without_implied(files, options)
        except InputError as error:
            return {"problem": str(error)}, unchanged

        def work() -> None:
            importing.import_files(files, name, mode if mode in _MODES else "new", asked)
            uploads.discard(draft["id"])

        jobs.start(key, work)
        kept = ("allow", "characteristics", "cap")
        form = [
            options.get(n) or ([] if n != "cap" else None) if n in kept else no_update
            for n in _values("recipe")
        ]
        return {"key": key, "name": name, "draft": True}, form

    @app.callback(
        output={
            "idle": Output("import-tick", "disabled"),
            "hidden": Output("import-running", "hidden"),
            "busy": [Output(name, "disabled") for name in ("import", "fetch")],
            "stage": Output("import-stage", "children"),
            "fraction": Output("import-progress", "value"),
            "problem": Output("import-problem", "children"),
            "leaking": Output("leaking", "data"),
            "sound": Output("leak", "hidden"),
            "undroppable": Output("leak-drop", "disabled"),
            "done": Output("imported", "data"),
        },
        inputs={
            "started": Input("import-job", "data"),
            "_": [Input("import-tick", "n_intervals"), Input("stop-import", "n_clicks")],
        },
    )
    @owner_only
    def follow(started: dict[str, Any] | None, _: Any) -> dict[str, Any]:
        job: Job | None = jobs.started(started["key"]) if started and "key" in started else None
        if job and ctx.triggered_id == "stop-import":
            job.cancelled = True
        running = bool(job and not job.finished.is_set())
        leaking = job.failure.names if job and isinstance(job.failure, LookAheadError) else None
        stopped = "Cancelled." if job and not running and not job.succeeded else None
        return {
            "idle": not running,
            "hidden": not running,
            "busy": [running] * 2,
            "stage": job and job.stage,
            "fraction": str(job.fraction if job else 0),
            "problem": (job and job.error) or stopped or (started or {}).get("problem"),
            "leaking": leaking,
            "sound": not leaking,
            "undroppable": leaking == [MARKET],
            "done": started if job and job.succeeded else no_update,
        }

    @app.callback(
        Output("dataset", "data"),
        Output("dataset", "value"),
        Output("draft", "data"),
        Output("import-job", "clear_data"),
        Input("imported", "data"),
        prevent_initial_call=True,
    )
    @owner_only
    def show_imported(done: dict[str, Any] | None) -> tuple[Any, ...]:
        if not done:
            raise PreventUpdate
        return choices(catalog.labels()), done["name"], None if "draft" in done else no_update, True
