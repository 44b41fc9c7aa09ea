"""`Bart`: sparse Bayesian additive regression trees, as a scikit-learn regressor."""

import json
import os
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mosaics.engine.data.reading.files import reading
from mosaics.engine.errors import InputError
from mosaics.engine.forecast.chain import Draws
from mosaics.engine.forecast.convergence import convergence
from mosaics.engine.forecast.posterior import MOST_CUTS, Posterior, sample_posterior
from mosaics.engine.forecast.prior import MAX_DEPTH
from mosaics.engine.forecast.rules import BLOCK, in_blocks, partial_dependence, to_bins
from mosaics.engine.work import chunks

FORMAT = 1
_LIMITS = {
    "n_trees": (1, 10_000),
    "burn": (0, 10**7),
    "draws": (1, 10**6),
    "chains": (1, 256),
    "seed": (0, 2**63),
}
_MAX_KEPT = 10**9  # trees, over all draws and chains
_PROBES = 32  # training rows at which convergence is checked


class Bart(RegressorMixin, BaseEstimator):
    """A sum of `n_trees` small trees, with a Dirichlet prior on the split variables if `sparse`.

    Each of `chains` chains discards `burn` sweeps and keeps `draws`. Chains run side by side, and
    a seed gives the same result on any number of threads. After `fit`:

    - `split_probabilities_`: each column's posterior mean share of the prior on splits, which
      without `sparse` is its share of the splits made;
    - `sigma_`: the draws of the noise's deviation, (chains, draws);
    - `convergence_`: R-hat and effective sample size, for σ and for f at some training rows.
    """

    def __init__(
        self,
        n_trees: int = 200,
        burn: int = 1000,
        draws: int = 1000,
        sparse: bool = True,
        chains: int = 1,
        seed: int = 0,
    ) -> None:
        self.n_trees = n_trees
        self.burn = burn
        self.draws = draws
        self.sparse = sparse
        self.chains = chains
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        for name, (low, high) in _LIMITS.items():
            if (
                not isinstance(value := getattr(self, name), Integral)
                or not low <= int(value) <= high
            ):
                raise InputError(
                    f"{name} should be a whole number from {low} to {high:,}, not {value!r}."
                )
        if self.n_trees * self.draws * self.chains > _MAX_KEPT:
            raise InputError(
                f"At most {_MAX_KEPT:,} trees can be kept; lower n_trees, draws or chains."
            )
        x, y = validate_data(self, X, y, y_numeric=True, dtype=(np.float64, np.float32))
        sweeps = int(self.n_trees), int(self.burn), int(self.draws)
        self.posterior_ = sample_posterior(
            x, y.astype(float), *sweeps, bool(self.sparse), self.chains, self.seed
        )
        self.probes_ = to_bins(x[:: -(-len(x) // _PROBES)], self.posterior_.edges)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The posterior mean."""
        bins = self._bins(X)
        return self.posterior_.mean.predict(in_blocks(bins), bins.shape[1])[0]

    def predict_draws(self, X: Any) -> np.ndarray:
        """f in each draw, (chains·draws, rows)."""
        return self._each(self._bins(X))

    def predict_interval(self, X: Any, level: float = 0.9, noise: bool = True) -> np.ndarray:
        """(rows, 2): the central interval for a new y or, without `noise`, for f."""
        if not 0 < level < 1:
            raise InputError(f"level should be above 0 and below 1, not {level}.")
        bins, sigma, parts = self._bins(X), self.posterior_.draws.sigma, []
        for rows in chunks(bins.shape[1], max(2**22 // len(sigma), BLOCK)):
            f, tails = self._each(bins[:, rows]), np.array([1 - level, 1 + level]) / 2
            noisy = noise and sigma.all()
            parts.append(
                _mixture_quantiles(f, sigma, tails) if noisy else np.quantile(f, tails, axis=0)
            )
        return np.concatenate(parts, axis=1).T

    def partial_dependence(
        self, X: Any, column: int | str, points: int = 20, level: float = 0.9
    ) -> pd.DataFrame:
        """The mean of f over X with a column held at each of its quantiles, less their mean."""
        bins, names = self._bins(X), list(getattr(self, "feature_names_in_", ()))
        j = names.index(column) if column in names else column
        if not isinstance(j, Integral) or not 0 <= int(j) < len(bins):
            raise InputError(f"There is no column {column!r}.")
        values = np.quantile(np.asarray(X, float)[:, j], (np.arange(points) + 0.5) / points)
        grid = to_bins(values[:, None].repeat(len(bins), axis=1), self.posterior_.edges)
        curves = partial_dependence(self.posterior_.draws, in_blocks(bins), bins.shape[1], grid)[
            :, j
        ]
        lower, upper = np.quantile(curves, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return pd.DataFrame(
            {"value": values, "mean": curves.mean(axis=0), "lower": lower, "upper": upper}
        )

    @property
    def split_probabilities_(self) -> np.ndarray:
        draws = self.posterior_.draws
        if self.sparse:
            return draws.shares.mean(axis=0, dtype=float)
        made = np.bincount(draws.splits[draws.split, 1], minlength=self.n_features_in_)
        return made / max(made.sum(), 1)

    @property
    def sigma_(self) -> np.ndarray:
        return self.posterior_.draws.sigma.reshape(self.posterior_.chains, -1)

    @property
    def convergence_(self) -> pd.DataFrame:
        traces = np.c_[self.posterior_.draws.sigma, self._each(self.probes_)]
        r_hat, ess = convergence(traces, self.posterior_.chains)
        names = ["sigma", *(f"f{i}" for i in range(self.probes_.shape[1]))]
        return pd.DataFrame({"r_hat": r_hat, "ess": ess}, names)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As NumPy arrays and JSON in one file, with no pickle, for `Bart.load`."""
        check_is_fitted(self)
        names = list(getattr(self, "feature_names_in_", ()))
        options = {name: np.asarray(value).item() for name, value in self.get_params().items()}
        about = {
            "format": FORMAT,
            "options": options,
            "names": names,
            "chains": int(self.posterior_.chains),
        }
        arrays = self.posterior_.draws._asdict() | {
            "edges": self.posterior_.edges,
            "probes": self.probes_,
        }
        draft = Path(f"{path}.saving")
        with draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, about=json.dumps(about), **arrays)
        draft.replace(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with (
            reading(Path(path).name, KeyError, TypeError, IndexError),
            np.load(path, allow_pickle=False) as file,
        ):
            about = json.loads(str(file["about"]))
            if about["format"] > FORMAT:
                raise InputError(
                    f"{Path(path).name} was saved by a newer Mosaics; upgrade to open it."
                )
            model, draws = cls(**about["options"]), Draws(*(file[name] for name in Draws._fields))
            model.posterior_ = Posterior(file["edges"], draws, about["chains"])
            model.probes_, model.n_features_in_ = file["probes"], len(file["edges"])
            _check(model.posterior_, model.probes_)
        if about["names"]:
            model.feature_names_in_ = np.array(about["names"], object)
        return model

    def _bins(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=(np.float64, np.float32))
        return to_bins(x, self.posterior_.edges)

    def _each(self, bins: np.ndarray) -> np.ndarray:
        return self.posterior_.each.predict(in_blocks(bins), bins.shape[1])


def _mixture_quantiles(f: np.ndarray, sigma: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """Of each row's equal mixture of the normals N(f, σ²), by Newton steps from a normal's."""
    from scipy.special import ndtr, ndtri

    scale, spread = sigma[:, None], np.sqrt(f.var(axis=0) + np.mean(sigma**2))
    found = f.mean(axis=0) + ndtri(tails)[:, None] * spread
    for tail, value in zip(tails, found, strict=True):
        low, high = f.min(axis=0) - 9 * scale.max(), f.max(axis=0) + 9 * scale.max()
        for _ in range(60):
            z = (value - f) / scale
            if np.abs(excess := ndtr(z).mean(axis=0) - tail).max() < 1e-5:
                break
            low, high = np.where(excess < 0, value, low), np.where(excess > 0, value, high)
            density = (np.exp(-z * z / 2) / scale).mean(axis=0) / (2 * np.pi) ** 0.5
            step = value - excess / density.clip(min=1e-300)
            value[:] = np.where((low <= step) & (step <= high), step, (low + high) / 2)
    return found


def _check(posterior: Posterior, probes: np.ndarray) -> None:
    """Kernels do not check their indices, so a file's must be in range."""
    draws, (p, cuts) = posterior.draws, posterior.edges.shape
    region = draws.splits[:, 0]
    sound = (
        cuts == MOST_CUTS
        and probes.dtype == np.int8
        and len(probes) == p
        and len(draws.split) == len(draws.step) == draws.counts.sum()
        and len(draws.counts) == len(draws.constant) == len(draws.sigma)
        and (draws.counts >= 0).all()
        and ((draws.splits >= [-1, 0, 0]) & (draws.splits < [2 * len(region), p, cuts])).all()
        and ((draws.split >= 0) & (draws.split < len(region))).all()
    )
    for _ in range(MAX_DEPTH - 1 if sound else 0):
        region = draws.splits[region[region >= 0] >> 1, 0]
    if not sound or (region >= 0).any():
        raise ValueError("its trees are damaged")
