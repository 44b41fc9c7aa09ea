"""Guards against look-ahead: columns that know the return, and months that are out of line."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.ranks import centred_ranks
from mosaics.engine.errors import LookAheadError
from mosaics.engine.work import in_parallel, report

MARKET = "market"  # what `allow` calls the check against the market factor
LEVEL = 0.25  # real signals reach 0.10
CHANGE = 0.5  # a price's change has 0.96 with its own month's return, and 0 with the next
_CLEARLY = 5  # standard errors, so that a few assets over a few months are not stopped by luck
_CHANGE_MONTHS = 60


def leaks(
    panel: Panel, columns: dict[str, np.ndarray]
) -> tuple[dict[str, float], dict[str, float]]:
    """The columns whose level, and those whose monthly change, follows the return to be predicted.

    Each comes with its mean monthly rank correlation.
    """
    starts, values = panel.starts, list(columns.values())

    def of_level(t: int) -> np.ndarray:
        report("Checking for look-ahead", t / len(panel.months))
        rows = slice(starts[t], starts[t + 1])
        return _correlations(np.stack([column[rows] for column in values]), panel.ret[rows])

    def of_change(t: int) -> np.ndarray:
        assets = panel.asset[starts[t] : starts[t + 1]], panel.asset[starts[t - 1] : starts[t]]
        _, now, before = np.intersect1d(*assets, assume_unique=True, return_indices=True)
        new, old = (
            np.stack([c[rows] for c in values])
            for rows in (starts[t] + now, starts[t - 1] + before)
        )
        with np.errstate(all="ignore"):
            change = np.where((old < 0).any(axis=1, keepdims=True), new - old, new / old)
        return _correlations(change, panel.ret[starts[t] + now])

    earning = np.flatnonzero(panel.returns_by_month > 2)
    following = earning[np.diff(panel.months, prepend=panel.months[0])[earning] == 1]
    sampled = following[:: -(-len(following) // _CHANGE_MONTHS) or 1]
    return (
        _beyond(columns, in_parallel(of_level, earning.tolist()), LEVEL),
        _beyond(columns, in_parallel(of_change, sampled), CHANGE),
    )


def _correlations(x: np.ndarray, ret: np.ndarray) -> np.ndarray:
    """(2, columns): each row of x's rank correlation with the return, and the pairs behind it."""
    earned = ~np.isnan(ret)
    x = np.ascontiguousarray(np.r_[x, ret[None]][:, earned], np.float32)
    ranks, present = centred_ranks(x), ~np.isnan(x[:-1])
    a, b, n = ranks[:-1], ranks[-1], present.sum(axis=1)
    with np.errstate(all="ignore"):
        spread = np.einsum("cn,n->c", present, b * b) - np.einsum("cn,n->c", present, b) ** 2 / n
        r = np.einsum("cn,n->c", a, b) / np.sqrt(np.einsum("cn,cn->c", a, a) * spread)
    return np.array([np.where((n > 2) & np.isfinite(r), r, np.nan), n])


def _beyond(names: Iterable[str], monthly: list[np.ndarray], bound: float) -> dict[str, float]:
    if not monthly:
        return {}
    r, n = np.moveaxis(np.array(monthly), 1, 0)
    counted = ~np.isnan(r)
    with np.errstate(all="ignore"):
        mean = np.nansum(r, axis=0) / counted.sum(axis=0)
        error = np.sqrt(np.where(counted, 1 / (n - 1), 0).sum(axis=0)) / counted.sum(axis=0)
    limits = np.maximum(bound, _CLEARLY * error)
    return {name: m for name, m, limit in zip(names, mean, limits, strict=True) if abs(m) > limit}


def check_columns(panel: Panel, cap: str, allowed: Collection[str]) -> list[str]:
    """Raise if the cap or a characteristic knows the return. Returns the other columns that do."""
    columns = {**panel.columns, **({} if panel.cap is None else {cap: panel.cap})}
    lower = {name.lower() for name in allowed}
    columns = {name: values for name, values in columns.items() if name.lower() not in lower}
    levels, changes = leaks(panel, columns) if columns else ({}, {})
    used = {*panel.characteristics, cap}
    if found := [name for name in changes if name == cap and name not in levels]:
        raise _mistimed(found, changes)
    if found := [name for name in levels if name in used]:
        listed = ", ".join(f"{name!r} ({levels[name]:.2f})" for name in found[:8])
        has, them = ("has", "it") if len(found) == 1 else ("have", "them")
        raise LookAheadError(
            f"{listed} {has} a mean monthly rank correlation with the return beyond ±{LEVEL}, "
            f"which no real signal has. Check the timing; then exclude {them}, or allow {them} if "
            "you are sure.",
            found,
        )
    if found := [name for name in changes if name in used]:
        raise _mistimed(found, changes)
    return list(levels | changes)


def _mistimed(found: list[str], changes: dict[str, float]) -> LookAheadError:
    return LookAheadError(
        f"The month-on-month change in {found[0]!r} follows the return that is about to be "
        f"predicted (rank correlation {changes[found[0]]:.2f}), so it is from the end of that "
        "month, which contradicts the timing. If the other columns are too, the timing is "
        f"'same-month'; if not, exclude {', '.join(map(repr, found[:8]))}, "
        "or allow that if you are sure.",
        found,
    )


def check_market(panel: Panel, factors: pd.DataFrame) -> None:
    """Raise if the panel's returns follow the market's of the month before or after."""
    name = next((name for name in ("mkt_rf", "q_mkt", "sy_mkt") if name in factors), None)
    if name is None:
        return
    own = pd.Series(panel.ret.clip(max=1)).groupby(panel.month).mean()
    r = {
        lag: own.set_axis(months.periods(own.index + lag)).corr(factors[name], min_periods=24)
        for lag in (0, -1, 1)
        if own.count() > 1
    }
    for lag, when in ((-1, "before"), (1, "after")):
        if r and r[lag] > max(0.6, r[0] + 0.3):
            raise LookAheadError(
                f"The panel's mean return follows the market's return of the month {when} "
                f"(correlation {r[lag]:.2f}, against {r[0]:.2f} in the same month), which "
                f"contradicts the timing; correct it, or allow {MARKET!r} if you are sure.",
                [MARKET],
            )
