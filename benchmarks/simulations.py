"""The BART paper's two simulations: each model's out-of-sample R², and what is selected.

python benchmarks/simulations.py
"""

import numpy as np
import pandas as pd
from designs import TRUE_VARIABLES, Data, appendix_b, equation_12, r2

from mosaics.engine import Bart
from mosaics.engine.forecast.rivals import RIVALS

SEEDS = 3


def compare(train: Data, test: Data, true: list[int], seed: int) -> dict[str, float]:
    """`true` are the columns that matter. The other models take columns scaled as ranks are."""
    bart = Bart(seed=seed).fit(train.x, train.y)
    low, high = train.x.min(axis=0), train.x.max(axis=0)
    x, new = (((data.x - low) / (high - low) - 0.5) * 12**0.5 for data in (train, test))
    fits = {name: fit(x, train.y, seed) for name, (fit, _) in RIVALS.items()}
    forecasts = {name: RIVALS[name][1]([fit], new) for name, fit in fits.items()}
    forecasts = {"ceiling": test.f, "bart": bart.predict(test.x), **forecasts}
    selected = {
        "bart": bart.split_probabilities_ > 1 / x.shape[1],
        "lasso": fits["group_lasso"]["slopes"].reshape(x.shape[1], -1).any(axis=1),
    }
    row = {name: r2(test.y, forecast) for name, forecast in forecasts.items()}
    for name, chosen in selected.items():
        row |= {f"{name} true": chosen[true].sum(), f"{name} false": np.delete(chosen, true).sum()}
    return row


def main() -> None:
    rows = {
        (n, p, seed): compare(*equation_12(n, p, seed), TRUE_VARIABLES, seed)
        for n in (500, 5000, 50_000)
        for p in (20, 50, 100)
        for seed in range(SEEDS)
    }
    print(f"Eq. (12), where 6 variables matter; means over {SEEDS} seeds")
    show(rows, ["n", "P"])
    rows = {
        (case, p, seed): compare(*appendix_b(p, case == "a", seed), [0, 1, p + 2], seed)
        for case in "ab"
        for p in (50, 100)
        for seed in range(SEEDS)
    }
    print("Appendix B, where 3 variables matter")
    show(rows, ["case", "Pc"])


def show(rows: dict, names: list[str]) -> None:
    table = pd.DataFrame(rows).T.rename_axis([*names, "seed"]).groupby(names).mean()
    print(table.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
