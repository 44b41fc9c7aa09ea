"""What monthly portfolio returns come to, after costs and known factors.

`returns` is a table as `books.trade` makes it. Its columns before `month` name each portfolio.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.errors import InputError, unknown
from mosaics.engine.evaluate.inference import intercept
from mosaics.engine.tree.sharpe import sharpe_ratio

DEFAULT_COST = 10.0  # basis points
OWN_MARKET = "own market"
# Each model's factors, by the names that `read_factors` gives. "a|b" is a if it is there, else b.
_MARKET = "mkt_rf|q_mkt|sy_mkt"
_FF5 = f"{_MARKET} smb_ff5|smb hml rmw cma"
FACTOR_MODELS = {
    "CAPM": _MARKET,
    "FF3": f"{_MARKET} smb|smb_ff5 hml",
    "FF5": _FF5,
    "FF5+MOM": f"{_FF5} mom",
    "FF5+MOM+IVOL": f"{_FF5} mom ivol",
    "q5": "q_mkt q_me q_ia q_roe q_eg",
    "BS6": f"{_MARKET} smb|smb_ff5 q_ia q_roe mom hml_m",
    "DHS3": f"{_MARKET} pead fin",
    "SY4": "sy_mkt sy_smb mgmt perf",
}


def wide(returns: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """Months by portfolios, in the table's order; NaN where a portfolio holds nothing."""
    keys = list(returns.columns[: returns.columns.get_loc("month")])
    column = returns.groupby(keys, sort=False, observed=True).ngroup().to_numpy()
    labels = returns[keys].iloc[np.unique(column, return_index=True)[1]].astype(str)
    calendar, row = np.unique(returns["month"].array.asi8, return_inverse=True)
    table = np.full((len(calendar), len(labels)), np.nan)
    table[row, column] = values
    return pd.DataFrame(table, months.periods(calendar), pd.MultiIndex.from_frame(labels))


def after_costs(returns: pd.DataFrame, cost: float, flat: bool) -> pd.DataFrame:
    """`cost` is in basis points: of the value traded or, if `flat`, for each leg and month."""
    if not 0 <= cost <= 10_000:
        raise InputError(f"cost should be from 0 to 10,000 basis points, not {cost}.")
    paid = cost / 10_000 * returns["legs" if flat else "traded"] + returns.get("own_cost", 0)
    return wide(returns, returns["ret"] - paid)


def growth(earned: pd.DataFrame) -> pd.DataFrame:
    """What one unit is worth at the end of each month. It cannot fall below nothing."""
    return (1 + earned.fillna(0)).clip(lower=0).cumprod()


def drawdowns(earned: pd.DataFrame) -> pd.DataFrame:
    """The fall from the highest value so far, which is at least the starting capital."""
    worth = growth(earned)
    return 1 - worth / worth.cummax().clip(lower=1)


def rolling_sharpe(earned: pd.DataFrame, window: int = 36) -> pd.DataFrame:
    """Over the last `window` months, of which a portfolio must have held something in a third."""
    ratios = np.full(earned.shape, np.nan)
    if len(earned) >= window:
        spans = np.lib.stride_tricks.sliding_window_view(earned.to_numpy(), window, axis=0)
        enough = 3 * (~np.isnan(spans)).sum(axis=2) >= window
        ratios[window - 1 :] = np.where(enough, sharpe_ratio(np.moveaxis(spans, 2, 0)), np.nan)
    return pd.DataFrame(ratios, earned.index, earned.columns)


def performance(returns: pd.DataFrame, cost: float, flat: bool = False) -> pd.DataFrame:
    """A row for each portfolio. `break_even` is the cost, in basis points, that leaves nothing."""
    earned = after_costs(returns, cost, flat)
    traded, legs, no_return = (wide(returns, returns[n]) for n in ("traded", "legs", "no_return"))
    gross = after_costs(returns, 0, flat)
    charged = (legs if flat else traded).mean()
    columns = {
        "months": earned.count(),
        "avg": earned.mean(),
        "std": earned.std(),
        "sharpe": pd.Series(sharpe_ratio(earned.to_numpy()), earned.columns),
        "max_drawdown": drawdowns(earned).max(),
        "worst_month": earned.min(),
        "turnover": traded.mean(),
        "break_even": (10_000 * gross.mean() / charged.where(charged > 0)).clip(lower=0),
        "no_return": no_return.sum().astype(int),
    }
    return pd.DataFrame(columns, earned.columns).reset_index()


def own_market(panel: Panel) -> pd.Series:
    """The panel's mean return in each month: by cap, or equally where there are no caps."""
    known, earned = ~np.isnan(panel.ret), np.nan_to_num(panel.ret)
    weight = known * (1.0 if panel.cap is None else panel.sizes.astype(float))
    total, size = (np.add.reduceat(x, panel.starts[:-1]) for x in (weight * earned, weight))
    market = total / np.where(size > 0, size, np.nan)
    return pd.Series(market, months.periods(panel.months), name=OWN_MARKET)


def factor_table(panel: Panel) -> pd.DataFrame:
    """The panel's factors and its own market. `rf` is there only if returns are still raw."""
    factors = panel.factors.drop(columns=[OWN_MARKET, *["rf"] * panel.excess], errors="ignore")
    return factors.join(own_market(panel), how="outer")


def factor_models(factors: pd.DataFrame, chosen: Sequence[str] = ()) -> dict[str, list[str]]:
    """The models that these factors allow, and "Your set" for any that are `chosen`."""
    models = {}
    for model, needs in FACTOR_MODELS.items():
        found = [[n for n in need.split("|") if n in factors] for need in needs.split()]
        if all(found):
            models[model] = [names[0] for names in found]
    if "CAPM" not in models:
        models = {"CAPM (own market)": [OWN_MARKET]} | models
    for name in chosen:
        if name not in factors:
            raise unknown("factor", name, factors.columns)
    return models | ({"Your set": list(chosen)} if chosen else {})


def alphas(
    returns: pd.DataFrame,
    factors: pd.DataFrame,
    models: Mapping[str, list[str]],
    cost: float,
    flat: bool = False,
    newey_west: bool = True,
) -> pd.DataFrame:
    """Each portfolio's monthly alpha under each model, over the months that have its factors.

    If `factors` has `rf`, the returns are raw, and each unit held net long pays that rate.
    """
    earned = after_costs(returns, cost, flat)
    factors = factors.reindex(earned.index)
    if "rf" in factors:
        earned -= wide(returns, returns["net"]).mul(factors["rf"], axis=0)
        factors[OWN_MARKET] -= factors["rf"]
    rows, values = [], earned.to_numpy().T
    designs = {model: factors[names].to_numpy() for model, names in models.items()}
    for key, y in zip(earned.columns, values, strict=True):
        for model, x in designs.items():
            used = ~np.isnan(y) & ~np.isnan(x).any(axis=1)
            rows.append((*key, model, used.sum(), *intercept(y[used], x[used], newey_west)))
    names = [*earned.columns.names, "model", "months", "alpha", "t", "p_value"]
    return pd.DataFrame(rows, columns=names)
