"""How well a backtest forecasts (the paper's Table 4), and what the leaves' models gain."""

from itertools import product

import numpy as np
import pandas as pd

from mosaics.engine.data.sample import large_caps
from mosaics.engine.evaluate.inference import mean_test
from mosaics.engine.evaluate.leaves import mean_over_months, monthly_sums
from mosaics.engine.evaluate.rank_ic import monthly_ic
from mosaics.engine.evaluate.windows import Path
from mosaics.engine.tree.fit import r_squared
from mosaics.engine.tree.groups import GROUPS

SAMPLES = {"in": "", "out": "_oos"}  # and the suffix of their columns
# A row's cell is its group, plus three if it is a large cap.
_GROUP, _LARGE = np.arange(6) % 3, np.arange(6) >= 3
_GROUPINGS = np.array([0 * _GROUP, _GROUP, 1 - _LARGE, np.where(_LARGE, _GROUP, 3)])


def _cells(path: Path) -> np.ndarray:
    if path.panel.cap is None:
        return path.group
    return np.where(large_caps(path.panel) & (path.group >= 0), path.group + 3, path.group)


def _sums(path: Path) -> dict[str, np.ndarray]:
    """Each (months of the panel, cells)."""
    return monthly_sums(path.panel, path.trees[0].settings, _cells(path), 6, path.routed)


def accuracy(path: Path) -> pd.DataFrame:
    """R² and rank IC by set of stocks, kind of forecast and group."""
    sums, cells, rows = _sums(path), _cells(path), []
    universes = ["all"] if path.panel.cap is None else ["all", "large caps"]
    kinds = (
        ("global", "Global", path.routed.forecast_global, sums["errors_global"]),
        ("leaves", "Aggregate", path.routed.forecast, sums["errors"]),
    )
    for kind, whole, forecast, errors in kinds:
        ics = monthly_ic(path.panel, forecast, cells, _GROUPINGS[: 2 * len(universes)])
        for (large, stocks), (g, group) in product(
            enumerate(universes), enumerate((whole, *GROUPS), -1)
        ):
            members = (_LARGE | (not large)) & ((g == _GROUP) | (g < 0))
            row: dict[str, object] = {"stocks": stocks, "forecast": kind, "group": group}
            for sample, suffix in SAMPLES.items():
                months = path.during(sample)
                n, squares, wrong = (
                    values[months][:, members].sum()
                    for values in (sums["assets"] - sums["no_return"], sums["squares"], errors)
                )
                ic = mean_over_months(ics[months, 2 * large + (g >= 0), max(g, 0)])
                found = {"n": int(n), "r2": float(r_squared(wrong, squares)), "ic": float(ic)}
                row |= {name + suffix: value for name, value in found.items()}
            rows.append(row)
    return pd.DataFrame(rows)


def losses(path: Path) -> pd.DataFrame:
    """Each group's sums of squares in each out-of-sample month."""
    sums, months = _sums(path), path.during("out")
    sums["n"] = (sums["assets"] - sums["no_return"]).astype(int)
    month = path.timeline["month"][path.timeline["sample"] == "out"]
    keys = {"month": month.array.repeat(len(GROUPS)), "group": np.tile(GROUPS, len(months))}
    values = {
        name: (sums[name][months, :3] + sums[name][months, 3:]).ravel()
        for name in ("n", "squares", "errors", "errors_global")
    }
    return pd.DataFrame(keys | values)


def monthly_gains(losses: pd.DataFrame) -> pd.DataFrame:
    """The global model's mean squared error less the leaves', by month (rows) and group."""
    both = pd.concat([losses.assign(group="Aggregate"), losses])
    sums = both.groupby(["month", "group"])[["n", "errors", "errors_global"]].sum()
    gains = (sums["errors_global"] - sums["errors"]) / sums["n"].where(sums["n"] > 0)
    return gains.unstack().reindex(columns=["Aggregate", *GROUPS]).dropna(axis=1, how="all")


def diebold_mariano(losses: pd.DataFrame) -> pd.DataFrame:
    """Whether the monthly gain's mean is zero. A positive t favours the leaves' models."""
    rows = [
        (group, gains.count(), *mean_test(gains.dropna().to_numpy()))
        for group, gains in monthly_gains(losses).items()
    ]
    return pd.DataFrame(rows, columns=["group", "months", "gain", "t", "p_value"])
