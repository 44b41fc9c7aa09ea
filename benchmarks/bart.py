"""BART beside bartz, on one core each: time for a sweep, time to predict, and accuracy.

python benchmarks/bart.py
"""

import os

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
os.environ["NUMBA_NUM_THREADS"] = "1"

import bartz
import numpy as np
from designs import TRUE_VARIABLES, Data, equation_12, r2
from timing import line, machine, seconds

from mosaics.engine import Bart

SEEDS = 5


def peer(train: Data, sweeps: int, seed: int = 0) -> bartz.Bart:
    options = {"n_burn": sweeps // 2, "n_save": sweeps // 2, "num_chains": None, "seed": seed}
    x, y = train.x.T.astype(np.float32), train.y.astype(np.float32)
    model = bartz.Bart(x, y, sparse=bartz.SparseConfig(), printevery=None, pbar=False, **options)
    model.get_error_sdev().block_until_ready()
    return model


def own(train: Data, sweeps: int, seed: int = 0) -> Bart:
    return Bart(burn=sweeps // 2, draws=sweeps // 2, seed=seed).fit(train.x, train.y)


def speed(n: int, target: int) -> None:
    """Whole fits of 2,000 sweeps, with their set-up, each after one that compiles."""
    train, _ = equation_12(n, 100, 0)
    own(train, 10), peer(train, 2000)
    ours, theirs = (
        seconds(lambda f=fit: f(train, 2000), repeats=3 if n < 50_000 else 1) for fit in (own, peer)
    )
    times = f"{ours / 2:.3f} ms against {theirs / 2:.2f} ms, {theirs / ours:.1f}×"
    line(f"A sweep at n = {n:,}", times, f"{target}×", theirs >= target * ours)


def prediction() -> None:
    train, test = equation_12(5000, 100, 0)
    model, other, x = own(train, 2000), peer(train, 2000), test.x.T.astype(np.float32)

    def forget() -> None:
        vars(model.posterior_).pop("mean", None), vars(model.posterior_).pop("each", None)

    for what, predict, kind in (
        ("The posterior mean of 5,000 rows", model.predict, "mean"),
        ("Every draw for 5,000 rows", model.predict_draws, "mean_samples"),
    ):
        runs = (
            lambda p=predict: p(test.x),
            lambda k=kind: other.predict(x, kind=k).block_until_ready(),
        )
        ours, theirs = (run() is None or seconds(run, forget) for run in runs)
        line(
            what,
            f"{ours:.3f} s against {theirs:.1f} s, {theirs / ours:.0f}×",
            "10×",
            theirs >= 10 * ours,
        )


def accuracy() -> None:
    rows = []
    for seed in range(SEEDS):
        train, test = equation_12(5000, 100, seed)
        model, other = own(train, 2000, seed), peer(train, 2000, seed)
        lower, upper = model.predict_interval(test.x).T
        forecasts = (
            model.predict(test.x),
            np.asarray(other.predict(test.x.T.astype(np.float32))),
            test.f,
        )
        found = sorted(np.argsort(-model.split_probabilities_)[:6]) == TRUE_VARIABLES
        covered = np.mean((lower <= test.y) & (test.y <= upper))
        rows.append([*(r2(test.y, forecast) for forecast in forecasts), found, covered])
    ours, theirs, ceiling, found, covered = np.mean(rows, axis=0)
    figures = f"{ours:.3f}; bartz {theirs:.3f}; the true function {ceiling:.3f}"
    line(
        f"R² on eq. (12), over {SEEDS} seeds",
        figures,
        "0.40, and bartz's",
        ours >= max(0.4, theirs),
    )
    line(
        "The six true variables rank highest", f"{found * SEEDS:.0f} of {SEEDS}", "all", found == 1
    )
    line("90% predictive intervals cover", f"{covered:.1%}", "87-93%", 0.87 <= covered <= 0.93)


if __name__ == "__main__":
    machine()
    for n, target in ((500, 5), (5000, 10), (50_000, 10)):
        speed(n, target)
    prediction()
    accuracy()
