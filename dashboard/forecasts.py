"""A study's tables, as the Forecasts page and the command line show them, whole or so far."""

from dataclasses import dataclass

import pandas as pd

from mosaics.dashboard.cache import Bundle
from mosaics.dashboard.words import listed, market, on_extremes, percent
from mosaics.engine import Panel, Study

MODELS = {
    "bart": "BART",
    "bart_influential": "BART, influential only",
    "ols": "OLS",
    "nn3": "NN3",
    "group_lasso": "Group lasso",
    "mosaic": "Mosaic",
    "global": "Global model",
}


@dataclass(frozen=True, eq=False)
class Forecasts:
    panel: Panel
    tables: dict[str, pd.DataFrame]  # by the names of their files; at first only those of the fits
    about: str
    notes: list[str]
    done: int  # months fitted and months forecast
    due: int

    @classmethod
    def of(cls, study: Study) -> "Forecasts":
        plan, found, progress = study.plan, study.importance, study.progress
        tables = {
            "split_probabilities": found.split_probabilities.reset_index(allow_duplicates=True),
            "selection_counts": found.selection_counts.reset_index(allow_duplicates=True),
            "influential": found.influential,
            "dependence": found.dependence,
            "convergence": found.convergence,
        }
        fitted = found.split_probabilities.index
        parts = [f"{len(fitted)} monthly fits, {fitted[0]} to {fitted[-1]}"]
        if progress.forecasts:
            tables |= {
                "scores": study.scores,
                "periods": study.periods,
                "inside": study.inside,
                "calibration": study.calibration,
                "quintile_returns": study.returns,
                "quintiles": study.performance(),
            }
            first = plan.panel.report.assets["month"][min(progress.forecasts)]
            parts.append(f"{len(progress.forecasts)} months forecast from {first}")
        parts += [f"{len(plan.names)} characteristics", *filter(None, [plan.panel.filters])]
        counts = len(progress.fits) + len(progress.forecasts), len(plan.fitted) + len(plan.sources)
        notes = [*study.notes, *on_extremes(plan.panel.ret)]
        return cls(plan.panel, tables, " · ".join(parts), notes, *counts)

    def pack(self) -> Bundle:
        return self.tables | {"summary": [self.about, self.notes, self.done, self.due]}

    @classmethod
    def unpack(cls, bundle: Bundle, panel: Panel) -> "Forecasts":
        summary = bundle.pop("summary")
        return cls(panel, bundle, *summary)

    @property
    def finished(self) -> bool:
        return self.done == self.due

    @property
    def models(self) -> list[str]:
        made = set(self.tables["scores"]["model"]) if "scores" in self.tables else set()
        return [model for model in MODELS if model in made]

    @property
    def influential(self) -> list[str]:
        """Empty until every training month is fitted."""
        table = self.tables["influential"]
        return table["characteristic"][table["influential"]].tolist() if self.models else []

    @property
    def sentence(self) -> str:
        opening = market(self.panel) + (" so far," if not self.finished else "")
        if not self.models:
            return "The models are being fitted to the months before the first forecast."
        r2 = self.tables["scores"].set_index("model")["r2_oos"].dropna()
        if r2.empty:
            return f"{opening} no forecast month has returns yet."
        other = r2.drop(["bart", "bart_influential"], errors="ignore").idxmax()
        rival = MODELS[other] if other in ("ols", "nn3") else f"the {MODELS[other].lower()}"
        against = (
            f"ahead of the next best, {rival}," if r2["bart"] > r2[other] else f"behind {rival},"
        )
        zero = ", though none beats a forecast of zero" * bool(r2.max() <= 0)
        names = self.influential
        some = listed([*names[:6], *[f"{len(names) - 6} more"] * (len(names) > 6)])
        matter = (
            f"{some} {'is' if len(names) == 1 else 'are'} influential"
            if names
            else "no characteristic is influential in two thirds of the months"
        )
        return (
            f"{opening} BART has an out-of-sample R² of {percent(r2['bart'], 2)}, {against} at "
            f"{percent(r2[other], 2)}{zero}; {matter}."
        )


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds, -1), 10):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
