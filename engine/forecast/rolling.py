"""The work of the study: one fit of each model a month, and forecasts that average earlier fits.

Fits and forecasts are cached under a hash of the rows that they read, so a stopped run, a longer
period and another tree all go on from what is there.
"""

import hashlib
import io
import time
import timeit
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.disk import Cache
from mosaics.engine.errors import InputError
from mosaics.engine.evaluate.windows import window_samples
from mosaics.engine.forecast import monthly
from mosaics.engine.forecast.rivals import RIVALS, Arrays, has_rows_for_ols
from mosaics.engine.jit import ENGINE_HASH
from mosaics.engine.settings import Settings
from mosaics.engine.work import THREADS, in_parallel, step

FEWEST_ASSETS = 10
INFLUENTIAL = "bart_influential"
# Seconds on a core that takes `_TRIAL` over the fit in `_pace`: for a fit, for each of its cells,
# and to forecast a cell.
_TRIAL = 0.06
_COSTS = {
    "ols": (0.003, 3e-8, 0.0),
    "nn3": (0.09, 1.5e-7, 3e-9),
    "group_lasso": (0.02, 4e-7, 0.0),
}


class Model(NamedTuple):
    fit: Callable[[np.ndarray, np.ndarray, int], Arrays]
    forecast: Callable[[Sequence[Arrays], np.ndarray], np.ndarray]
    columns: np.ndarray  # of the ranks
    version: str


@dataclass
class Progress:
    """What is done so far. Months are positions in `panel.months`."""

    fits: dict[int, Arrays] = field(default_factory=dict)  # BART's `monthly.SUMMARY`
    forecasts: dict[int, dict[str, np.ndarray]] = field(default_factory=dict)  # by model


@cache
def _pace() -> float:
    """How slow this machine is, by a small fit. Waiting for a core does not count."""
    x = np.random.default_rng(0).uniform(-1.7, 1.7, (2000, 51))
    fit = partial(monthly.fit_bart, x[:, 1:], x[:, 0], seed=0, trees=200, sweeps=200)
    with step("Timing a trial fit", 0, 1, 0):
        return min(timeit.repeat(fit, timer=time.thread_time, repeat=3, number=1)) / _TRIAL


def _one_blas_thread() -> AbstractContextManager[object]:
    """The cores are busy with whole months."""
    import sklearn.linear_model  # noqa: F401 (it loads the libraries that are limited here)
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


class Plan:
    """Which months are forecast, as in the tree's backtest, and from which fits."""

    def __init__(self, panel: Panel, settings: Settings, cache: Cache | None = None) -> None:
        self.panel, self.settings, self.samples = panel, settings, window_samples(panel, settings)
        self._sample = first = self.samples[0]
        self.names = first.columns.characteristics
        if not self.names:
            raise InputError("The study needs at least one characteristic among the predictors.")
        self._cache = cache
        self._hashes: dict[tuple[int, bytes], tuple[bytes, bytes]] = {}
        self.first = int(first.window.train[-1]) + 1
        shown = np.concatenate([s.window.shown for s in self.samples])
        self._fittable = np.flatnonzero(panel.returns_by_month >= FEWEST_ASSETS)
        later = np.unique(shown[shown >= self.first]).tolist()
        self.sources = {t: own for t in later if (own := self._sources(t))}
        if not later:
            raise InputError("No month is left to forecast; end the training window earlier.")
        if not self.sources:
            raise InputError(
                f"A month needs {FEWEST_ASSETS} returns to be fitted, and no month that a forecast "
                "would draw on has that many."
            )
        self.fitted = sorted(set().union(*self.sources.values()))
        columns = first.ranks.positions(self.names)
        self.models = {"bart": self._bart(columns)} | {
            name: Model(*RIVALS[name], columns, name) for name in settings.rivals if name in RIVALS
        }

    def _bart(self, columns: np.ndarray) -> Model:
        size: dict[str, Any] = {"trees": self.settings.n_trees, "sweeps": self.settings.sweeps}
        return Model(partial(monthly.fit_bart, **size), monthly.forecast_bart, columns, str(size))

    def _sources(self, t: int) -> list[int]:
        calendar, lookback = self.panel.months[self._fittable], self.settings.lookback
        if self.settings.scheme == "fixed":
            first, last = self.panel.months[self._sample.window.train[[0, -1]]]
        else:
            now = self.panel.months[t]
            last = now - 1 - now % 12 * (self.settings.scheme == "years")
            first = last - lookback + 1
        return self._fittable[(first <= calendar) & (calendar <= last)].tolist()

    @property
    def notes(self) -> list[str]:
        panel, notes = self.panel, []
        counts = panel.returns_by_month[self.fitted[0] : self.fitted[-1]]
        if thin := int(((counts > 0) & (counts < FEWEST_ASSETS)).sum()):
            notes.append(
                f"Months with fewer than {FEWEST_ASSETS} returns are not fitted: {thin} of them."
            )
        few = sum(
            not has_rows_for_ols(n, len(self.names)) for n in panel.returns_by_month[self.fitted]
        )
        if few and "ols" in self.models:
            notes.append(
                f"In {few} months OLS has under two assets for each coefficient, so ridge stands "
                "in."
            )
        first, own = next(iter(self.sources.items()))
        if self.settings.scheme != "fixed" and len(own) < self.settings.lookback:
            notes.append(
                f"The first forecast, for {months.label(panel.months[first])}, has only {len(own)} "
                "fits to average."
            )
        return notes

    def seconds(self) -> float:
        """Roughly how long the fits and forecasts that are not cached will take."""
        counts, p, total = np.diff(self.panel.starts), len(self.names), 0.0
        moves = 2 * self.settings.sweeps * self.settings.n_trees
        bart = 0.02 + moves * 5e-7, moves * 2.8e-10 / p, 1e-8 * self.settings.n_trees / p
        for name, model in self.models.items():
            fixed, by_cell, to_forecast = _COSTS.get(name, bart)
            fits = [t for t in self.fitted if not self._has(self._fit_key(model, t))]
            due = [t for t in self.sources if not self._has(self._forecast_key(model, t))]
            total += len(fits) * fixed + counts[fits].sum() * p * by_cell
            total += sum(counts[t] * len(self.sources[t]) for t in due) * p * to_forecast
        if "influential" in self.settings.rivals:
            total += (
                len(self.fitted)
                * (bart[0] + counts[self.fitted].mean() * p * bart[1])
                * bool(total)
            )
        return total and total * _pace() / THREADS

    def run(self, choose: Callable[[Progress], list[str]]) -> Iterator[Progress]:
        """Yields after every few months. `choose` names the influential characteristics."""
        with _one_blas_thread():
            yield from self._run(choose)

    def fit_ahead(self, part: int, parts: int) -> None:
        """Put a share of the fits in the cache, newest first, for a run elsewhere to find."""
        todo = [
            (model, t) for t in self.fitted[::-1][part::parts] for model in self.models.values()
        ]

        def fit(pair: tuple[Model, int]) -> None:
            if not self._has(self._fit_key(*pair)):
                self._fit(*pair)

        with _one_blas_thread():
            in_parallel(fit, todo)

    def _run(self, choose: Callable[[Progress], list[str]]) -> Iterator[Progress]:
        progress, models, batch = Progress(), dict(self.models), 2 * THREADS
        held: dict[tuple[str, int], Arrays] = {}
        due, total = list(self.sources), len(self.fitted) + len(self.sources) / 2

        def working() -> AbstractContextManager[None]:
            done = len(progress.fits) + len(progress.forecasts) / 2
            told = f"{len(progress.fits)} of {len(self.fitted)} months fitted"
            return step(f"{told}, {len(progress.forecasts)} of {len(due)} forecast", done, total, 0)

        def fit(pair: tuple[str, int]) -> None:
            held[pair] = self._fit(models[pair[0]], pair[1])

        def fit_all(needed: list[int]) -> Iterator[Progress]:
            needed = [t for t in needed if any((name, t) not in held for name in models)]
            for start in range(0, len(needed), batch):
                some = needed[start : start + batch]
                with working():
                    in_parallel(fit, [(m, t) for t in some for m in models if (m, t) not in held])
                progress.fits |= {t: {k: held["bart", t][k] for k in monthly.SUMMARY} for t in some}
                yield progress

        def forecast(t: int) -> dict[str, np.ndarray]:
            return {
                name: self._forecast(model, t, [held[name, s] for s in self.sources[t]])
                for name, model in models.items()
            }

        yield from fit_all(self.sources[due[0]])
        if "influential" in self.settings.rivals and (names := choose(progress)):
            models[INFLUENTIAL] = self._bart(self._sample.ranks.positions(names))
        for start in range(0, len(due), batch):
            some = due[start : start + batch]
            needed = sorted(set().union(*(self.sources[t] for t in some)))
            for pair in [pair for pair in held if pair[1] < needed[0]]:
                del held[pair]
            yield from fit_all(needed)
            with working():
                progress.forecasts |= dict(zip(some, in_parallel(forecast, some), strict=True))
            yield progress

    def _rows(self, model: Model, t: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(*self.panel.starts[t : t + 2])
        return self._sample.ranks.values[rows].take(model.columns, axis=1), self._sample.target[
            rows
        ]

    def _hash(self, model: Model, t: int) -> tuple[bytes, bytes]:
        """Of a month's ranks, and of those with its date and returns."""
        if (key := (t, model.columns.tobytes())) not in self._hashes:
            x, y = self._rows(model, t)
            ranks = hashlib.sha256(x.data).digest()
            whole = hashlib.sha256(ranks + y.tobytes() + self.panel.months[t].tobytes()).digest()
            self._hashes[key] = ranks, whole
        return self._hashes[key]

    def _fit_key(self, model: Model, t: int) -> str:
        return self._key(model, "fit", [self._hash(model, t)[1]])

    def _forecast_key(self, model: Model, t: int) -> str:
        fits = [self._hash(model, s)[1] for s in self.sources[t]]
        return self._key(model, "forecast", [*fits, self._hash(model, t)[0]])

    def _key(self, model: Model, kind: str, hashes: list[bytes]) -> str:
        return (
            f"{ENGINE_HASH} {model.version} {kind} {hashlib.sha256(b''.join(hashes)).hexdigest()}"
        )

    def _fit(self, model: Model, t: int) -> Arrays:
        def compute() -> Arrays:
            x, y = self._rows(model, t)
            earned = ~np.isnan(y)
            return model.fit(x[earned], y[earned].astype(float), int(self.panel.months[t]))

        return self._kept(self._fit_key(model, t), compute)

    def _forecast(self, model: Model, t: int, fits: list[Arrays]) -> np.ndarray:
        def compute() -> Arrays:
            return {"forecast": model.forecast(fits, self._rows(model, t)[0])}

        return self._kept(self._forecast_key(model, t), compute)["forecast"]

    def _has(self, key: str) -> bool:
        return self._cache is not None and key in self._cache

    def _kept(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        if self._cache is None:
            return compute()
        try:
            with np.load(io.BytesIO(self._cache.get(key) or b""), allow_pickle=False) as file:
                return dict(file)
        except (EOFError, ValueError, zipfile.BadZipFile):
            arrays, buffer = compute(), io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        self._cache.put(key, buffer.getvalue())
        return arrays
