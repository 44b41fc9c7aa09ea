"""What the monthly BART fits say about each characteristic (the paper's section 5.3)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.sample import choose_columns, choose_window
from mosaics.engine.forecast.monthly import GRID
from mosaics.engine.forecast.rivals import Arrays
from mosaics.engine.forecast.rolling import Plan

_Z = 1.6448536269514722  # for a 90% band


@dataclass(frozen=True, eq=False)
class Importance:
    plan: Plan
    fits: dict[int, Arrays]

    def _stacked(self, name: str) -> np.ndarray:
        return np.array([self.fits[t][name] for t in sorted(self.fits)])

    @cached_property
    def _index(self) -> pd.PeriodIndex:
        return months.periods(self.plan.panel.months[sorted(self.fits)]).rename("month")

    @cached_property
    def split_probabilities(self) -> pd.DataFrame:
        """By month and characteristic (Figure 9)."""
        return pd.DataFrame(self._stacked("shares"), self._index, self.plan.names)

    @cached_property
    def _selected(self) -> pd.DataFrame:
        """Whether each beats one over the number of characteristics that vary in the month."""
        benchmark = 1 / self._stacked("usable").sum(axis=1).clip(min=1)
        return self.split_probabilities.gt(benchmark * (1 + 1e-6), axis=0)

    @cached_property
    def selection_counts(self) -> pd.DataFrame:
        """How often each was selected in the `lookback` fits up to each month (Figure 10)."""
        return self._selected.rolling(self.plan.settings.lookback, min_periods=1).sum().astype(int)

    @cached_property
    def influential(self) -> pd.DataFrame:
        """The two-thirds rule, on fits from months that are training months for the tree too."""
        plan = self.plan
        window = choose_window(plan.panel, plan.settings, choose_columns(plan.panel, plan.settings))
        training = np.array(sorted(self.fits)) <= min(window.train[-1], plan.first - 1)
        table = pd.DataFrame(
            {
                "probability": self.split_probabilities[training].mean(),
                "selected": self._selected[training].mean(),
                "selected_oos": self._selected[~training].mean(),
                "influential": 3 * self._selected[training].sum() > 2 * training.sum(),
            }
        )
        table = table.sort_values(["selected", "probability"], ascending=False, kind="stable")
        return table.reset_index(names="characteristic")

    @property
    def names(self) -> list[str]:
        """The influential characteristics, in the panel's order."""
        chosen = set(self.influential["characteristic"][self.influential["influential"]])
        return [name for name in self.plan.names if name in chosen]

    @cached_property
    def dependence(self) -> pd.DataFrame:
        """Partial dependence of the mean of all the fits, which are independent, with 90% bands.

        `credible` is the half-width for these months' mean function. `across_months` is that for
        its expectation, which also allows for how the function changes from month to month.
        """
        means, variances = np.moveaxis(self._stacked("dependence").astype(float), 1, 0)
        count, names = len(means), self.plan.names
        spread = means.std(axis=0, ddof=1) if count > 1 else np.nan * means[0]
        return pd.DataFrame(
            {
                "characteristic": np.repeat(names, len(GRID)),
                "rank": np.tile(GRID, len(names)),
                "mean": means.mean(axis=0).ravel(),
                "credible": _Z * np.sqrt(variances.sum(axis=0)).ravel() / count,
                "across_months": _Z * spread.ravel() / count**0.5,
            }
        )

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """Each fit's R-hat and effective size: for σ, and the medians for f at some rows."""
        columns = ["r_hat", "ess", "r_hat_f", "ess_f"]
        return pd.DataFrame(self._stacked("convergence"), self._index, columns).reset_index()
