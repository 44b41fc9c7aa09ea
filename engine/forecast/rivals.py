"""The models that BART is compared with: OLS, NN3 and the adaptive group lasso.

`x` holds ranks as the tree's predictors do, within ±√3. A fit is a few arrays, so that it can be
cached without pickle, and a forecast is the mean of several fits' forecasts.
"""

import warnings
from collections.abc import Sequence

import numpy as np

Arrays = dict[str, np.ndarray]
_LAYERS, _EPOCHS = (32, 16, 8), 10
_KNOTS = np.array([0.2, 0.4, 0.6, 0.8])
_BASIS = len(_KNOTS) + 2
_PATH, _PATIENCE = 0.75 ** np.arange(1, 25), 3

# Ten epochs are the paper's choice, and not a failure to converge. A filter set around each fit
# would not be safe across threads.
warnings.filterwarnings("ignore", r"Stochastic Optimizer: Maximum iterations \(10\)")
# The group lasso is slow to converge only at penalties that BIC then rejects as nearly exact fits.
warnings.filterwarnings("ignore", "Objective did not converge", module="celer")


def has_rows_for_ols(rows: int, columns: int) -> bool:
    return rows >= 2 * (columns + 1)


def fit_ols(x: np.ndarray, y: np.ndarray, _: int) -> Arrays:
    """With too few rows for its coefficients, ridge with a leave-one-out penalty stands in."""
    from sklearn.linear_model import LinearRegression, RidgeCV

    few = not has_rows_for_ols(*x.shape)
    model = RidgeCV(len(y) * np.logspace(-1, 3, 9)) if few else LinearRegression()
    model.fit(x.astype(float), y)
    return {"slopes": model.coef_, "intercept": np.array(model.intercept_)}


def forecast_linear(fits: Sequence[Arrays], x: np.ndarray) -> np.ndarray:
    slopes, intercept = (np.mean([fit[k] for fit in fits], axis=0) for k in ("slopes", "intercept"))
    return np.einsum("np,p->n", x, slopes) + intercept


def fit_nn3(x: np.ndarray, y: np.ndarray, seed: int) -> Arrays:
    """Gu, Kelly and Xiu's three hidden layers, trained by Adam on the standardised return."""
    from sklearn.neural_network import MLPRegressor

    centre, scale = y.mean(), y.std()
    batch = int(np.clip(len(y) // 20, min(len(y), 10), 200))
    model = MLPRegressor(
        hidden_layer_sizes=_LAYERS, batch_size=batch, max_iter=_EPOCHS, random_state=seed % 2**32
    )
    model.fit(x.astype(np.float32), ((y - centre) / (scale or 1)).astype(np.float32))
    layers = enumerate(zip(model.coefs_, model.intercepts_, strict=True))
    return {
        "units": np.array([centre, scale]),
        **{f"layer{i}": np.vstack(both) for i, both in layers},
    }


def forecast_nn3(fits: Sequence[Arrays], x: np.ndarray) -> np.ndarray:
    total = np.zeros(len(x))
    for fit in fits:
        values = x.astype(np.float32, copy=False)
        for i in range(len(_LAYERS) + 1):
            layer = fit[f"layer{i}"]
            values = (np.maximum(values, 0) if i else values) @ layer[:-1] + layer[-1]
        total += fit["units"][0] + fit["units"][1] * values[:, 0]
    return total / len(fits)


def _splines(x: np.ndarray) -> np.ndarray:
    """(rows, columns, basis): c, c² and (c − knot)² above each knot, for the rank c."""
    c = x.astype(float)[:, :, None] / 12**0.5 + 0.5
    return np.concatenate([c, np.maximum(c - np.r_[0, _KNOTS], 0) ** 2], axis=2)


def fit_group_lasso(x: np.ndarray, y: np.ndarray, _: int) -> Arrays:
    """Freyberger, Neuhierl and Weber's two steps, with each group's splines made orthonormal."""
    n = len(y)
    basis = _splines(x).transpose(1, 0, 2)
    means = basis.mean(axis=1, keepdims=True)
    basis = basis - means
    variances, axes = np.linalg.eigh(basis.transpose(0, 2, 1) @ basis / n)
    real = variances > 1e-9  # a binary characteristic has one direction, and a constant has none
    whiten = axes * (real / np.sqrt(np.where(real, variances, 1)))[:, None]
    design, scale = basis @ whiten, y.std() or 1.0
    target, sizes = (y - y.mean()) / scale, real.sum(axis=1)
    first = _best_by_bic(design, target, np.where(sizes > 0, np.sqrt(sizes), np.inf), sizes)
    with np.errstate(divide="ignore"):
        second = _best_by_bic(design, target, 1 / np.linalg.norm(first, axis=1), sizes)
    slopes = scale * np.einsum("pij,pj->pi", whiten, second)
    return {
        "slopes": slopes.ravel(),
        "intercept": np.array(y.mean() - (means[:, 0] * slopes).sum()),
    }


def _best_by_bic(
    design: np.ndarray, y: np.ndarray, weights: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """(groups, basis), down a path of penalties, with Yuan and Lin's degrees of freedom.

    A group of infinite weight is left out.
    """
    from celer import GroupLasso

    n, used, best = len(y), np.flatnonzero(np.isfinite(weights)), np.zeros((len(design), _BASIS))
    if not used.size or not y.any():
        return best
    x = design[used].transpose(0, 2, 1).reshape(-1, n).T
    largest = (np.linalg.norm((y @ x).reshape(-1, _BASIS), axis=1) / n / weights[used]).max()
    model = GroupLasso(
        groups=_BASIS,
        weights=weights[used],
        fit_intercept=False,
        warm_start=True,
        max_iter=20,
        max_epochs=1000,
    )
    lowest, since = n * np.log(y @ y / n), 0
    for share in _PATH:
        coefficients = model.set_params(alpha=largest * share).fit(x, y).coef_.reshape(-1, _BASIS)
        residuals, norms = y - x @ coefficients.ravel(), np.linalg.norm(coefficients, axis=1)
        unshrunk = np.linalg.norm(coefficients + (residuals @ x).reshape(-1, _BASIS) / n, axis=1)
        freedom = (1 + norms / unshrunk.clip(min=1e-300) * (sizes[used] - 1))[norms > 0].sum()
        bic, since = n * np.log(residuals @ residuals / n) + freedom * np.log(n), since + 1
        if freedom > n / 2:  # BIC would go on to a perfect fit
            break
        if bic < lowest:
            lowest, since, best[used] = bic, 0, coefficients
        if since == _PATIENCE:
            break
    return best


def forecast_group_lasso(fits: Sequence[Arrays], x: np.ndarray) -> np.ndarray:
    return forecast_linear(fits, _splines(x).reshape(len(x), -1))


RIVALS = {
    "ols": (fit_ols, forecast_linear),
    "nn3": (fit_nn3, forecast_nn3),
    "group_lasso": (fit_group_lasso, forecast_group_lasso),
}
