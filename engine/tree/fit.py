"""One fit. Every node, candidate child, regime and global model goes through `Model.fit`."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from mosaics.engine.data.sample import Sample
from mosaics.engine.tree import moments as mom
from mosaics.engine.tree.lasso import fit_lasso
from mosaics.engine.tree.ridge import fit_ridge

CHARACTERISTIC_PENALTIES = (100.0, 10.0, 1.0, 0.1, 0.01)
MACRO_PENALTIES = (1e4, 10.0, 1.0, 0.1)
SHARED_PENALTIES = tuple(10.0**power for power in range(3, -5, -1))
OLS_PENALTY = 1e-6  # so that duplicated columns are harmless


class Fits(NamedTuple):
    """One entry per node."""

    coefficients: np.ndarray  # (nodes, predictors + 1), the intercept last
    penalties: np.ndarray  # (nodes, 2): the characteristics', the macro states'
    n: np.ndarray
    squares: np.ndarray  # Σr²
    errors: np.ndarray  # Σ(r − r̂)²

    @property
    def r2(self) -> np.ndarray:
        return r_squared(self.errors, self.squares)

    @classmethod
    def join(cls, parts: list["Fits"]) -> "Fits":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Model:
    lasso: bool
    grid: tuple[tuple[float, float], ...]  # from the largest down; empty for a tuned lasso
    characteristics: int

    @classmethod
    def of(cls, sample: Sample) -> "Model":
        model, penalty = sample.settings.model, sample.settings.penalty
        columns = sample.columns
        grid: list[tuple[float, float]] = []
        if model == "ols":
            grid = [(OLS_PENALTY, OLS_PENALTY)]
        elif not isinstance(penalty, str):
            grid = [(penalty, penalty)]
        elif model == "ridge" and penalty == "cv-shared":
            grid = [(value, value) for value in SHARED_PENALTIES]
        elif model == "ridge":
            macro = MACRO_PENALTIES if columns.states else MACRO_PENALTIES[:1]
            grid = list(product(CHARACTERISTIC_PENALTIES, macro))
        return cls(model == "lasso", tuple(grid), len(columns.characteristics))

    @property
    def tuned(self) -> bool:
        return len(self.grid) != 1

    def halves(self, months: np.ndarray) -> list[np.ndarray]:
        """Training months as tuning needs them: in halves, or else whole."""
        return halve(months) if self.tuned else [months]

    def fit(self, moments: np.ndarray) -> Fits:
        """Fit each node of moments (halves, nodes, 2, packed)."""
        moments = np.ascontiguousarray(moments)
        nodes = moments.shape[1]
        out = (
            np.full((nodes, mom.size_of(moments) - 1), np.nan),
            np.full((nodes, 2), np.nan),
            np.full(nodes, np.nan),
        )
        if self.lasso:
            fit_lasso(moments, self.grid[0][0] if self.grid else 0.0, *out)
        else:
            fit_ridge(moments, self.characteristics, np.array(self.grid), *out)
        n, squares = mom.count(moments).sum(axis=0), mom.sum_of_squares(moments).sum(axis=0)
        return Fits(out[0], out[1], n, squares, out[2])

    def measure(
        self, train: np.ndarray, test: np.ndarray, centres: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The statistics and coefficients of nodes, of which the first is the root.

        train is (halves, nodes, 2, packed) and test is (nodes, 2, packed). The intercepts are
        those for macro predictors that have not had `centres` taken off.
        """
        whole = train.sum(axis=0)
        fits = self.fit(train if self.tuned else whole[None])
        own = fits.coefficients
        root = np.broadcast_to(own[0], own.shape)
        mean = np.zeros_like(own)
        mean[:, -1] = mom.weighted_mean(whole)
        statistics = {
            "n": fits.n.astype(int),
            "r2": fits.r2,
            "r2_mean": _r2_of(whole, mean),
            "r2_global": _r2_of(whole, root),
            "n_oos": mom.count(test).astype(int),
            "r2_oos": _r2_of(test, own),
            "r2_global_oos": _r2_of(test, root),
            "penalty": fits.penalties[:, 0] if self.characteristics else np.nan * fits.n,
            "penalty_macro": fits.penalties[:, 1] if len(centres) else np.nan * fits.n,
        }
        own[:, -1] -= (own[:, self.characteristics : -1] * centres).sum(axis=1)
        return statistics, own


def halve(months: np.ndarray) -> list[np.ndarray]:
    """The first ⌊T/2⌋ months, and the rest."""
    return np.split(months, [len(months) // 2])


def r_squared(errors: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """1 − Σ(r − r̂)²/Σr²: unweighted, against a forecast of zero. NaN where there is no Σr²."""
    return 1 - errors / np.where(squares > 0, squares, np.nan)


def _r2_of(moments: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The R² of given coefficients (nodes, p + 1) on the rows behind moments (nodes, 2, packed)."""
    c = np.c_[coefficients, -np.ones(len(coefficients))]
    i, j = np.tril_indices(c.shape[1])
    errors = np.einsum("nk,nk,nk->n", moments[:, mom.PLAIN], c[:, i] * (2 - (i == j)), c[:, j])
    return r_squared(errors, mom.sum_of_squares(moments))
