"""The loop between the browser and the jobs.

The browser turns every change into a numbered request, and polls with the newest until it is told
to stop. A poll is idempotent: it makes sure that the request's job is running, waits a moment for
it, and says what to show. So no change is lost, and an answer to an older one is never shown.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dash import Dash, Input, Output, State, no_update

from mosaics.dashboard import catalog, links, verdicts, words
from mosaics.dashboard.controls import settings_from
from mosaics.dashboard.forecasts import duration
from mosaics.dashboard.jobs import BusyError
from mosaics.dashboard.pages import data
from mosaics.dashboard.result import Result, node_id
from mosaics.dashboard.run import Run
from mosaics.dashboard.service import Service, Work
from mosaics.dashboard.slow import DRAWS
from mosaics.engine import InputError, Settings
from mosaics.engine.data.sample import choose_columns, choose_window
from mosaics.engine.data.universe import universe
from mosaics.engine.jit import COMPILING

_WAIT = 0.5  # seconds that a poll waits for its job
_ASK_ABOVE = 20  # seconds: a longer study says so before it starts
_SOON, _LATER, _NOW_AND_THEN = 50, 1000, 20_000  # milliseconds until the next poll
_OF_TREE = ("mosaic", "regimes")  # pages that show the one tree, and nothing later
_DONE: dict[str, Any] = {"state": "done", "text": "", "again": 0}
_STORES = ("run", "layer", "marks", "later")


def register(app: Dash, service: Service) -> None:
    @app.callback(
        Output("status", "data"),
        *(Output(name, "data") for name in _STORES),
        Input("request", "data"),
        Input("tick", "data"),
        *(State(name, "data") for name in _STORES),
        prevent_initial_call=True,
    )
    def watch(request: dict[str, Any], tick: int, *shown: Any) -> tuple[Any, ...]:
        poll = _Poll(service, request)
        try:
            poll.answer()
        except BusyError as error:
            waiting = {"text": f"{error} This will start when there is room.", "again": 2 * _LATER}
            poll.status |= (
                waiting
                if "run" in poll.stores and request["page"] in _OF_TREE
                else waiting | {"state": "running"}
            )
        except InputError as error:
            poll.release()
            poll.status = {"state": "error", "text": str(error), "link": poll.status.get("link")}
        changed = (
            no_update if poll.stores.get(name) in (None, old) else poll.stores[name]
            for name, old in zip(_STORES, shown, strict=True)
        )
        if poll.status["state"] == "done" and service.jobs.renew(f"{request['tab']}/study"):
            poll.status["again"] = poll.status.get("again") or _NOW_AND_THEN
        return poll.status | {"turn": request["turn"], "tick": tick}, *changed


class _Poll:
    """Fills in `status`, and the stores that hand runs to views.

    `run` is the last finished tree, and `layer` is that or a newer one's regimes alone. `later`
    has what comes after the tree, by source. `marks` has whatever is within chance.
    """

    def __init__(self, service: Service, request: dict[str, Any]) -> None:
        self._service, self._request = service, request
        self._asker = request["tab"], request["turn"]
        self._studier = f"{request['tab']}/study", request["turn"]
        self.status: dict[str, Any] = _DONE | {"sentence": {}}
        self.stores: dict[str, Any] = {}

    def release(self) -> None:
        self._service.jobs.release(*self._asker)

    def answer(self) -> None:
        service, request = self._service, self._request
        if request.get("cancelled"):
            self.status["state"] = "cancelled"
            if request["page"] == "forecasts":
                service.jobs.release(*self._studier)
            return self.release()
        if request["page"] == "data":
            return self._show_data(request)
        run = self._run()
        if request["page"] == "forecasts":
            return self._show_study(run)

        result = self._await(lambda: service.tasks.cached(run), lambda: service.growing(run))
        if result is None:
            if run.settings.layered and (layer := service.tasks.cached(run.regime_layer)):
                self._show_regimes(run.regime_layer, layer)
            return None
        chances = self._show_tree(run, result)
        if request["page"] == "signal":
            if not self._show_skill(run, result):
                return None
        elif request["page"] not in _OF_TREE and not self._show_backtest(run):
            return None
        return self._fill_in(run, chances)

    def _run(self) -> Run:
        name = self._request["dataset"]
        run = Run(name, settings_from(self._request["controls"], catalog.open_panel(name)))
        self.status["link"] = links.to_query(run)
        return run

    def _await(self, cached: Callable[[], Any], work: Callable[[], Work]) -> Any:
        """What `cached` has, now or after a moment's work. If nothing, the status says why."""
        if (found := cached()) is None:
            self._follow(self._asker, work())
            if (found := cached()) is not None and self.status["state"] == "running":
                self.status |= _DONE
        return found

    def _follow(self, asker: tuple[str, int], work: Work) -> None:
        job = self._service.jobs.want(asker[0], asker[1], *work)
        if job is None:
            self.status["state"] = "superseded"
        elif job.finished.wait(_WAIT) and job.error:
            raise InputError(job.error)
        else:
            text = job.stage + " (compiling, on first use only)" * bool(COMPILING)
            self.status |= {
                "state": "running",
                "text": text,
                "fraction": job.fraction,
                "again": _SOON,
            }

    def _show_data(self, request: dict[str, Any]) -> None:
        """Nothing is grown, and a data set that cannot be opened can still be deleted."""
        name = request["dataset"]
        self.status |= {"sentence": {"data": data.sentence(name)}, "about": " ", "notes": []}
        with suppress(InputError):
            run = Run(name, Settings())
            self.stores["later"] = {"data": run.for_browser(f"{name}/{run.key}")}
            self.status["window"] = _training_window(self._run())
        self.release()

    def _show_regimes(self, run: Run, result: Result) -> words.Chances:
        chances = self._service.tasks.slow.chances(run, result.tree)
        self.status["sentence"]["regimes"] = words.regime_sentence(result, chances)
        self.stores |= {"layer": run.for_browser(), "marks": _marks(result, chances)}
        return chances

    def _show_tree(self, run: Run, result: Result) -> words.Chances:
        chances = self._show_regimes(run, result)
        self.status["sentence"]["mosaic"] = words.mosaic_sentence(result, chances)
        self.status["summary"] = verdicts.summary(run, result)
        self.stores["run"] = run.for_browser()
        return chances

    def _show_skill(self, run: Run, result: Result) -> bool:
        service = self._service
        skill = self._await(lambda: service.tasks.cached_skill(run), lambda: service.scoring(run))
        if skill is not None:
            self.status["sentence"]["signal"] = verdicts.signal_sentence(result, skill)
            notes = [*result.tree.notes, *words.on_extremes(result.tree.panel.ret)]
            self.status |= {"about": words.about_run(result), "notes": notes}
            self.stores["later"] = {"skill": run.for_browser()}
        return skill is not None

    def _show_backtest(self, run: Run) -> bool:
        service = self._service
        evidence = self._await(
            lambda: service.tasks.cached_evidence(run), lambda: service.testing(run)
        )
        if evidence is not None:
            self.status["sentence"]["evidence"] = verdicts.evidence_sentence(evidence)
            self.status["about"] = verdicts.about_backtest(evidence)
            self.status["notes"] = evidence.notes
            self.status["summary"]["figures"] |= verdicts.backtest_figures(evidence)
            self.stores["later"] = {"backtest": run.for_browser(run.backtest_key)}
        return evidence is not None

    def _show_study(self, run: Run) -> None:
        """A long study waits for the user's word, and goes on while other pages are in view."""
        service, key = self._service, run.study_key
        self.status["window"] = _training_window(run)
        found = service.tasks.cached_forecasts(run)
        if not (found and found.finished):
            if not (self._request.get("go") or service.jobs.is_running(key)):
                seconds = self._await(
                    lambda: service.estimate(run), lambda: service.estimating(run)
                )
                if seconds is None:
                    return
                if seconds > _ASK_ABOVE:
                    text = f"This study will take about {duration(seconds)}, and shows as it goes."
                    self.status |= {"state": "waiting", "text": text}
            if self.status["state"] != "waiting":
                self._follow(self._studier, service.studying(run))
                found = service.tasks.cached_forecasts(run)
        if found:
            self.status |= {"about": found.about, "notes": found.notes} | (
                _DONE if found.finished else {}
            )
            self.status["sentence"]["forecasts"] = found.sentence
            self.stores["later"] = {"study": run.for_browser(f"{key}/{found.done}")}
        if self.status["state"] != "running":
            service.jobs.release(*self._studier)
        self.release()

    def _fill_in(self, run: Run, chances: words.Chances) -> None:
        """Keep the background busy: with chance draws until they mean something, then stability."""
        service, slow = self._service, self._service.tasks.slow
        layer, slowest = min(chances.items(), key=lambda item: len(item[1].draws) == DRAWS)
        draws = len(slowest.draws)
        work = service.drawing
        text = f"Chance level of the {layer}: {draws} of {DRAWS} draws" * (draws < DRAWS)
        if self._request["page"] == "evidence":
            varied, drawn = slow.stability(run), sum(len(c.draws) for c in chances.values())
            self.stores["later"] |= {
                "chance": run.for_browser(f"{run.key}/{drawn}"),
                "stability": run.for_browser(f"{run.backtest_key}/{varied['done']}"),
            }
            if varied["done"] < varied["due"] and draws >= words.FEWEST_DRAWS:
                work = service.varying
                text = "Stability" + f": {varied['done']} of {varied['due']} trees" * (
                    varied["done"] > 0
                )
        if not text:
            return self.release()
        job = service.jobs.want(self._asker[0], self._asker[1], *work(run))
        self.status |= {"text": job.error} if job and job.error else {"text": text, "again": _LATER}
        return None


def _training_window(run: Run) -> list[int]:
    panel, settings = universe(run.panel, run.settings), run.settings
    train = choose_window(panel, settings, choose_columns(panel, settings)).train
    return panel.months[train[[0, -1]]].tolist()


def _marks(result: Result, chances: words.Chances) -> dict[str, Any]:
    """Which regimes and leaves are within chance, and which layers have enough draws to say."""
    regimes, within, level = result.tree.regimes, [], None
    if found := words.settled(chances, "regimes"):
        level = round(found.level, 4)
        within += [node_id(0, n) for n in regimes["node"][regimes[result.measure] <= found.level]]
    if found := words.settled(chances, "leaves"):
        within += result.labelled(result.leaves[result.leaves[result.measure] <= found.level])[
            "id"
        ].tolist()
    settled = [layer for layer in chances if words.settled(chances, layer)]
    return {"within": within, "level": level, "settled": settled}
