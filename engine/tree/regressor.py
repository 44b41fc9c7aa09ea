"""The slow path: any scikit-learn regressor, refitted on the rows of every candidate child."""

from typing import Any

import numpy as np

from mosaics.engine.data.outcomes import WEIGHT
from mosaics.engine.data.sample import Sample
from mosaics.engine.tree.fit import Fits, r_squared
from mosaics.engine.tree.grower import Candidates, Node
from mosaics.engine.tree.rows import NodeRows, divide, months_of
from mosaics.engine.tree.search import candidate_splits
from mosaics.engine.work import in_parallel


class RowSearch:
    """As `Search`, with fitted regressors in place of coefficients, and nothing cached."""

    wide = True  # each fit copies its rows

    def __init__(self, sample: Sample, train: np.ndarray, test: np.ndarray) -> None:
        self.sample, self.splits = sample, candidate_splits(sample)
        self._train, self._test = NodeRows(sample, train), NodeRows(sample, test)

    def candidates(self, node: Node) -> Candidates:
        rows = self._train[node]
        pairs = [fit_rows(self.sample, divide(self.sample, rows, split)) for split in self.splits]
        return Candidates.of(self.splits, Fits.join(pairs), fit_rows(self.sample, [rows]))

    def measure(self, nodes: list[Node]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        train, test = ([rows[node] for node in nodes] for rows in (self._train, self._test))
        return measure_rows(self.sample, train, test)


def _predictors(sample: Sample, rows: np.ndarray) -> np.ndarray:
    columns = sample.ranks.positions(sample.columns.characteristics)
    return np.c_[sample.ranks.values[np.ix_(rows, columns)], sample.macro[months_of(sample, rows)]]


def _fitted(sample: Sample, rows: np.ndarray) -> Any:
    """A copy of the user's regressor, given weights with a mean of one if it takes any."""
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    model, weights = clone(sample.settings.model), sample.outcomes[rows, WEIGHT].astype(float)
    weighted = has_fit_parameter(model, "sample_weight")
    options = {"sample_weight": weights / weights.mean()} if weighted else {}
    return model.fit(_predictors(sample, rows), sample.target[rows].astype(float), **options)


def _errors(sample: Sample, model: Any, rows: np.ndarray) -> float:
    forecast = model.predict(_predictors(sample, rows)).ravel() if len(rows) else 0.0
    return np.square(sample.target[rows] - forecast).sum()


def _squares(sample: Sample, row_sets: list[np.ndarray]) -> np.ndarray:
    return np.array([np.square(sample.target[rows], dtype=float).sum() for rows in row_sets])


def fit_rows(sample: Sample, row_sets: Any) -> Fits:
    """Errors without the models. A set too small to be a leaf or a regime is not fitted."""

    def errors(rows: np.ndarray) -> float:
        few = len(rows) < sample.settings.min_leaf
        return np.nan if few else _errors(sample, _fitted(sample, rows), rows)

    n = np.array([len(rows) for rows in row_sets])
    nothing = np.empty((len(n), 0))
    return Fits(
        nothing, nothing, n, _squares(sample, row_sets), np.array(in_parallel(errors, row_sets))
    )


def measure_rows(
    sample: Sample, train: list[np.ndarray], test: list[np.ndarray]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """As `Model.measure`."""
    models = np.empty(len(train), object)
    for i, model in enumerate(in_parallel(lambda rows: _fitted(sample, rows), train)):
        models[i] = model

    def r2(row_sets: list[np.ndarray], own: bool) -> np.ndarray:
        errors = [_errors(sample, models[i * own], rows) for i, rows in enumerate(row_sets)]
        return r_squared(np.array(errors), _squares(sample, row_sets))

    def errors_of_mean(rows: np.ndarray) -> float:
        target = sample.target[rows].astype(float)
        return np.square(target - np.average(target, weights=sample.outcomes[rows, WEIGHT])).sum()

    statistics = {
        "n": np.array([len(rows) for rows in train]),
        "r2": r2(train, True),
        "r2_mean": r_squared(np.array(list(map(errors_of_mean, train))), _squares(sample, train)),
        "r2_global": r2(train, False),
        "n_oos": np.array([len(rows) for rows in test]),
        "r2_oos": r2(test, True),
        "r2_global_oos": r2(test, False),
    }
    return statistics, models
