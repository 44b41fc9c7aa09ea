"""The loop between the browser and the jobs.

The browser turns every change into a numbered request, and polls with the newest until it is told
to stop. A poll is idempotent: it makes sure that the request's job is running, waits a moment for
it, and says what to show. So no change is lost, and an answer to an older one is never shown.
"""

from typing import Any

from dash import Dash, Input, Output, State, no_update

from mosaics.dashboard import catalog, words
from mosaics.dashboard.result import Result, node_id
from mosaics.dashboard.service import DRAWS, Run, Service
from mosaics.dashboard.sidebar import settings_from
from mosaics.engine import InputError
from mosaics.engine.jit import COMPILING

_WAIT = 0.5  # seconds that a poll waits for its job
_SOON, _LATER = 50, 1000  # milliseconds until the next poll


def register(app: Dash, service: Service) -> None:
    @app.callback(
        Output("status", "data"),
        Output("run", "data"),
        Output("layer", "data"),
        Output("marks", "data"),
        Input("request", "data"),
        Input("tick", "data"),
        State("run", "data"),
        State("layer", "data"),
        State("marks", "data"),
        prevent_initial_call=True,
    )
    def watch(request: dict[str, Any], tick: int, *shown: Any) -> tuple[Any, ...]:
        """`run` is the last finished run; `layer` is that, or a newer one's regimes alone."""
        try:
            status, *latest = _poll(service, request)
        except InputError as error:
            service.jobs.release(request["tab"], request["turn"])
            status, latest = {"state": "error", "text": str(error)}, [None] * 3
        changed = (
            no_update if new in (None, old) else new for new, old in zip(latest, shown, strict=True)
        )
        return status | {"turn": request["turn"], "tick": tick}, *changed


def _poll(service: Service, request: dict[str, Any]) -> tuple[Any, ...]:
    tab, turn = request["tab"], request["turn"]
    if request.get("cancelled"):
        service.jobs.release(tab, turn)
        return {"state": "cancelled"}, None, None, None
    run = Run(
        request["dataset"],
        settings_from(request["controls"], catalog.open_panel(request["dataset"])),
    )

    if (result := service.cached(run)) is None:
        job = service.jobs.want(tab, turn, run.key, lambda: service.result(run))
        if job is None:
            return {"state": "superseded"}, None, None, None
        if job.finished.wait(_WAIT) and job.error:
            raise InputError(job.error)
        if (result := service.cached(run)) is None:
            text = job.stage + " (compiling, on first use only)" * bool(COMPILING)
            status = {"state": "running", "text": text, "fraction": job.fraction, "again": _SOON}
            if run.layered and (layer := service.cached(run.regime_layer)):
                found = _found(service, run.regime_layer, layer, only_regimes=True)
                return status | found[0], None, run.regime_layer.for_browser(), found[1]
            return status, None, None, None

    said, marks = _found(service, run, result)
    status = {"state": "done", **said}
    if said["draws"] < DRAWS:
        job = service.jobs.want(
            tab, turn, f"{run.key}/chance", lambda: service.draw_for_a_while(run), True
        )
        status |= {"text": job.error} if job and job.error else {"again": _LATER}
    else:
        service.jobs.release(tab, turn)
    return status, run.for_browser(), run.for_browser(), marks


def _found(
    service: Service, run: Run, result: Result, only_regimes: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The sentences, and the marks on whatever is within chance."""
    chances, tree = service.chances(run, result), result.tree
    marks: dict[str, Any] = {"within": [], "level": None}
    if regimes := words.settled(chances, "regimes"):
        marks["level"] = round(regimes.level, 4)
        marks["within"] += [
            node_id(0, n) for n in tree.regimes["node"][tree.regimes["r2"] <= regimes.level]
        ]
    marks["settled"] = [layer for layer in chances if words.settled(chances, layer)]
    said: dict[str, Any] = {"sentence": {"regimes": words.regime_sentence(result, chances)}}
    if only_regimes:
        return said, marks
    if leaves := words.settled(chances, "leaves"):
        marks["within"] += result.labelled(result.leaves[result.leaves["r2"] <= leaves.level])[
            "id"
        ].tolist()
    layer, slowest = min(chances.items(), key=lambda item: len(item[1].draws) == DRAWS)
    said["sentence"]["mosaic"] = words.mosaic_sentence(result, chances)
    progress = f"Chance level of the {layer}: {len(slowest.draws)} of {DRAWS} draws"
    return said | {
        "draws": len(slowest.draws),
        "text": progress if len(slowest.draws) < DRAWS else "",
    }, marks
