"""Simulated stock markets in which the truth is known."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.macro import Macro
from mosaics.engine.data.panel import Panel, Truth
from mosaics.engine.errors import InputError, unknown
from mosaics.engine.work import report

Market = Literal["planted", "premium", "uniform"]

# Each characteristic is `loading` parts its family's latent trait and the rest its own. Those
# without a family come from the market's own history.
_CHARACTERISTICS: dict[str, tuple[str | None, float]] = {
    "sue": ("news", 0.7),
    "ep": ("value", 0.75),
    "mom12m": (None, 0),
    "bm": ("value", 0.8),
    "rec": (None, 0),
    "me": (None, 0),
    "mom1m": (None, 0),
    "op": ("quality", 0.8),
    "agr": ("growth", 0.75),
    "abr": ("news", 0.6),
    "cfp": ("value", 0.7),
    "sp": ("value", 0.65),
    "roe": ("quality", 0.8),
    "gma": ("quality", 0.6),
    "acc": ("growth", 0.5),
    "beta": ("beta", 0.8),
    "rvar_capm": ("risk", 0.8),
    "maxret": ("risk", 0.65),
    "dolvol": ("size", 0.85),
    "ill": ("size", -0.8),
    "turn": ("risk", 0.4),
}
_PERSISTENCE = {
    "news": 0.7,
    "value": 0.97,
    "quality": 0.98,
    "growth": 0.95,
    "risk": 0.98,
    "beta": 0.99,
}
_GAPPY = ("abr", "cfp", "gma", "acc")
_SECTORS = ("Consumer", "Energy", "Finance", "Health", "Industry", "Technology")  # all alike
_NEEDED = 5  # the corner, and enough of the signal
_CORNER = ("sue", "ep")
# The signal is spread over many characteristics, so that none marks the predictable stocks.
_SIGNAL = {"mom12m": 1, "bm": 1, "rec": 1, "mom1m": -1, "op": 1, "agr": -1, "beta": -1, "turn": -1}

# Macro levels: mean, standard deviation, monthly persistence.
_MACRO = {
    "tbl": (0.04, 0.025, 0.98),
    "infl": (0.003, 0.003, 0.7),
    "tms": (0.02, 0.012, 0.95),
    "dfy": (0.011, 0.003, 0.96),
    "dy": (0.03, 0.008, 0.9),
    "svar": (0.04, 0.01, 0.94),
    "ni": (0.01, 0.018, 0.96),
    "liq": (-0.03, 0.025, 0.93),
}
_HIGH_DY = 0.3  # the share of months; as in the US, a falling yield is seldom above its average
_HISTORY = 132  # months of macro levels before the first return
_LAST_MONTH = "2022-12"
_PREMIUM, _MARKET_RISK, _OWN_RISK = 0.005, 0.035, 0.10

# Expected return over the stock's own volatility, for each unit of signal.
_SIGNAL_CALM, _SIGNAL_REGIME, _SIGNAL_CORNER, _SIGNAL_UNIFORM = 0.03, 0.28, 0.09, 0.1
_CORNER_PREMIUM = 0.15
_MAX_CELLS = 2 * 10**9


def simulate(
    n_assets: int = 1000,
    n_months: int = 600,
    n_characteristics: int = len(_CHARACTERISTICS),
    *,
    seed: int = 0,
    strength: float = 1.0,
    market: Market = "planted",
    break_at: float | None = None,
) -> Panel:
    """A market of about `n_assets` stocks a month, which enter and leave, with macro and factors.

    - "planted": a mix of characteristics predicts weakly everywhere, and strongly among stocks
      in the top 30% of both `sue` and `ep`, and while the macro state `dy` is high. With
      `break_at`, the strong months are instead that first fraction of the sample.
    - "premium": every stock has the same expected return, so nothing is predictable beyond it.
    - "uniform": every stock's expected return is ±10% of its volatility, as `rec` says.

    `strength` scales what is predictable. The last month has characteristics but no returns yet.
    """
    if market not in get_args(Market):
        raise unknown("market", market, get_args(Market))
    for name, value, least in (
        ("n_assets", n_assets, 2),
        ("n_months", n_months, 2),
        ("n_characteristics", n_characteristics, _NEEDED),
        ("seed", seed, 0),
        ("strength", strength, 0),
    ):
        if not value >= least:
            raise InputError(f"{name} should be at least {least}, not {value}.")
    if break_at is not None and not 0 < break_at < 1:
        raise InputError(f"break_at should be a fraction above 0 and below 1, not {break_at}.")
    if n_assets * n_months * n_characteristics > _MAX_CELLS:
        raise InputError(f"A simulated market can hold at most {_MAX_CELLS:,} values.")

    rng = np.random.default_rng(seed)
    calendar = months.ordinal(_LAST_MONTH) + 1 + np.arange(-n_months, 1, dtype=np.int32)
    macro, recessions = _economy(rng, calendar)
    strong = macro["dy"].to_numpy() > 0
    last_strong = None if break_at is None else calendar[max(round(break_at * n_months), 1) - 1]
    if last_strong is not None:
        strong = calendar <= last_strong
    factors = rng.normal(0, (_MARKET_RISK, 0.015, 0.015), (n_months + 1, 3))

    specs = _specs(n_characteristics)
    present = _presence(rng, n_assets, n_months + 1)
    starts = np.r_[0, np.cumsum(present.sum(axis=1))]
    values = np.empty((len(specs), starts[-1]), np.float32)
    asset, ret = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    cap = np.empty(starts[-1], np.float32)
    history = _stocks(rng, specs, present, factors, strong, market, strength)
    for t, (ids, columns, caps, returns) in enumerate(history):
        report("Simulating the market", t / n_months)
        rows, listed = slice(starts[t], starts[t + 1]), np.flatnonzero(present[t])
        listed = listed[np.argsort(ids[listed])]
        asset[rows], values[:, rows] = ids[listed], columns[:, listed]
        cap[rows], ret[rows] = caps[listed], returns[listed] if t < n_months else np.nan
    named = dict(zip(specs, values, strict=True))
    for name in (name for name in _GAPPY if name in named):
        named[name][rng.random(len(ret)) < 0.05] = np.nan

    factors[:, 0] += 0 if market == "uniform" else _PREMIUM
    digits = len(str(asset.max() + 1))
    return Panel(
        assets=pd.Index([f"SIM{i + 1:0{digits}d}" for i in range(asset.max() + 1)]),
        asset=asset,
        month=calendar.repeat(np.diff(starts)),
        ret=ret,
        cap=cap,
        columns=named,
        characteristics=tuple(specs),
        macro=macro,
        factors=pd.DataFrame(factors[:-1], macro.index[:-1], ["mkt_rf", "smb", "hml"]),
        recessions=recessions,
        excess=True,
        truth=_truth(market, strength, last_strong),
        categories={"sector": pd.Categorical.from_codes(asset % len(_SECTORS), _SECTORS)},
    )


def _truth(market: Market, strength: float, last_strong: int | None) -> Truth:
    if market == "uniform":
        return Truth("Every stock is equally predictable, so any mosaic found here is noise.")
    if market == "premium" or strength == 0:
        return Truth("Nothing is predictable but the equity premium, so any mosaic here is noise.")
    until = None if last_strong is None else months.label(last_strong)
    when = f"up to {until}" if until else "while the dividend yield (dy) is high"
    where = "among stocks in the top 30% of both sue and ep"
    description = f"Predictability is planted {where}, and is stronger everywhere {when}."
    return Truth(description, _CORNER, None if until else "dy", until)


def _specs(count: int) -> dict[str, tuple[str | None, float]]:
    """The named characteristics, then as many more as are wanted, spread over the families."""
    families = list(_PERSISTENCE)
    extra = range(len(_CHARACTERISTICS), count)
    named = dict(list(_CHARACTERISTICS.items())[:count])
    return named | {f"char{i + 1}": (families[i % len(families)], 0.5) for i in extra}


def _economy(
    rng: np.random.Generator, calendar: np.ndarray
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Macro states, and recessions: the spells in which the default spread is unusually high."""
    mean, deviation, persistence = np.array(list(_MACRO.values())).T
    shocks = rng.standard_normal((_HISTORY + len(calendar), len(_MACRO)))
    for t in range(1, len(shocks)):
        shocks[t] = persistence * shocks[t - 1] + np.sqrt(1 - persistence**2) * shocks[t]
    index = months.periods(calendar[0] - _HISTORY + np.arange(len(shocks)))
    levels = pd.DataFrame(mean + deviation * shocks, index, list(_MACRO))
    states = Macro(levels).states.loc[months.periods(calendar)]
    states["dy"] -= states["dy"].quantile(1 - _HIGH_DY)
    spells = months.spells(calendar[states["dfy"] > states["dfy"].quantile(0.87)])
    return states, tuple(f"{months.label(first)}:{months.label(last)}" for first, last in spells)


def _presence(rng: np.random.Generator, n_assets: int, n_months: int) -> np.ndarray:
    """(months, places). A stock leaves after 15 years on average; its place stays empty a while."""
    present = np.empty((n_months, round(n_assets * 1.1)), bool)
    present[0] = np.arange(present.shape[1]) < n_assets
    for t in range(1, n_months):
        luck = rng.random(present.shape[1])
        present[t] = np.where(present[t - 1], luck > 1 / 180, luck < 1 / 18)
        present[t, :2] = True
    return present


def _stocks(
    rng: np.random.Generator,
    specs: dict[str, tuple[str | None, float]],
    present: np.ndarray,
    factors: np.ndarray,
    strong: np.ndarray,
    market: Market,
    strength: float,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """Month by month, for every place: asset numbers, characteristics, caps and returns."""
    places, families = present.shape[1], list(_PERSISTENCE)
    drivers = [*families, "size"]
    family = np.array([drivers.index(name or "size") for name, _ in specs.values()])
    loading = np.array([weight for _, weight in specs.values()], np.float32)[:, None]
    keep = np.array([*_PERSISTENCE.values(), 0.95], np.float32)
    keep = np.r_[keep[:-1], keep[family]][:, None]
    latent = np.zeros((len(keep), places), np.float32)
    ids, issued, log_cap = np.zeros(places, np.int32), 0, np.zeros(places)
    past = np.zeros((12, places))

    for t, listed in enumerate(present):
        new = np.flatnonzero(listed & ~present[t - 1] if t else listed)
        ids[new], issued = issued + np.arange(len(new)), issued + len(new)
        latent = keep * latent + np.sqrt(1 - keep**2) * rng.standard_normal(
            latent.shape, np.float32
        )
        latent[:, new] = rng.standard_normal((len(latent), len(new)))
        log_cap[new] = rng.normal(5.5 + 0.003 * t, 1.6, len(new))
        past[:, new] = rng.normal(0, _OWN_RISK, (12, len(new)))

        size = (log_cap - log_cap[listed].mean()) / 2
        trait = dict(zip(drivers, [*latent[: len(families)], size], strict=True))
        columns = loading * np.array(list(trait.values()), np.float32)[family]
        columns += np.sqrt(1 - loading**2) * latent[len(families) :]
        known = dict(zip(specs, columns, strict=True))
        known["mom12m"][:], known["rec"][:] = past[:-1].sum(axis=0), rng.random(places) < 0.5
        for name, history in (("me", np.exp(log_cap)), ("mom1m", past[-1])):
            if name in known:
                known[name][:] = history

        own = _OWN_RISK * np.exp(0.22 * trait["risk"] - 0.08 * size.clip(-3, 3))
        shock = rng.standard_t(7, places) * (5 / 7) ** 0.5
        if market == "uniform":
            signal = strength * _SIGNAL_UNIFORM * (2 * known["rec"] - 1)
            returns = own * (signal + 0.3 * factors[t, 0] / _MARKET_RISK + 0.91**0.5 * shock)
        else:
            exposures = np.array([1 + 0.25 * trait["beta"], -0.4 * size, 0.4 * trait["value"]])
            returns = _PREMIUM + (factors[t, :, None] * exposures).sum(axis=0) + own * shock
        if market == "planted":
            returns += strength * own * _planted(known, listed, strong[t])
        returns = returns.clip(min=-0.95)
        yield ids, columns, np.exp(log_cap), returns
        log_cap += np.log1p(returns)
        past = np.r_[past[1:], returns[None]]


def _planted(known: dict[str, np.ndarray], listed: np.ndarray, strong: bool) -> np.ndarray:
    """Each place's expected return beyond the premium, in units of its own volatility."""

    def rank(name: str) -> np.ndarray:
        order = np.argsort(np.where(listed, known[name], np.inf))
        ranks = np.empty(len(listed))
        ranks[order] = np.arange(1, len(listed) + 1) / (listed.sum() + 1)
        return ranks

    parts = [
        sign * (2 * known[name] - 1 if name == "rec" else 12**0.5 * (rank(name) - 0.5))
        for name, sign in _SIGNAL.items()
        if name in known
    ]
    signal = sum(parts) / len(parts) ** 0.5
    corner = np.all([rank(name) > 0.7 for name in _CORNER], axis=0)
    slope = (_SIGNAL_REGIME if strong else _SIGNAL_CALM) + _SIGNAL_CORNER * corner
    return slope * signal + _CORNER_PREMIUM * corner
