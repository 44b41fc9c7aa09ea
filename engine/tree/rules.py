"""Splits, and the rules that they add up to."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from mosaics.engine.data import months, universe

# Variables that only regimes split on. No column or macro state is ever looked up by these names.
MONTH, RECESSION, PERIOD = "(month)", "(recession)", "(period)"
AMONG = -1.0  # the cut of a split whose variable is a condition, such as "sector = Energy"
_SIDES = {
    RECESSION: ("expansion", "recession"),
    PERIOD: ("outside the periods", "inside the periods"),
}


class Split(NamedTuple):
    """Rows with `variable` ≤ `cut` go left, as do those that meet a condition."""

    variable: str
    cut: float

    @property
    def among(self) -> bool:
        return self.cut == AMONG and self.variable != MONTH

    def __str__(self) -> str:
        return rule_text([(self, True)])


Condition = tuple[Split, bool]  # and whether it is the left side


def path(number: int, splits: Mapping[int, Split]) -> list[Condition]:
    """The conditions from the root down to a node, given the splits by node number."""
    steps = [number >> shift for shift in range(number.bit_length() - 2, -1, -1)]
    return [(splits[step // 2], step % 2 == 0) for step in steps]


def _bounds(conditions: Iterable[Condition]) -> dict[str, tuple[float, float]]:
    bounds: dict[str, tuple[float, float]] = {}
    for (variable, cut), left in conditions:
        low, high = bounds.get(variable, (-math.inf, math.inf))
        bounds[variable] = (low, min(high, cut)) if left else (max(low, cut), high)
    return bounds


def _negated(condition: str) -> str:
    own = universe.Condition.parse(condition)
    return str(own._replace(test="≠" if own.test == "=" else "not in"))


def rule_text(conditions: Iterable[Condition]) -> str:
    """For example "sue > 0.7 and 0.3 < ep ≤ 0.7"; "all" for a root."""
    parts = []
    for name, (low, high) in _bounds(conditions).items():
        if name != MONTH and AMONG in (low, high):
            parts.append(name if high == AMONG else _negated(name))
        elif name in _SIDES:
            parts.append(_SIDES[name][low == 0])
        elif name == MONTH:
            since = f"from {months.label(int(low) + 1)}" if low > -math.inf else ""
            until = f"to {months.label(int(high))}" if high < math.inf else ""
            parts.append(f"{since} {until}".strip() if since else f"up {until}")
        elif low == -math.inf:
            parts.append(f"{name} ≤ {high:g}")
        else:
            parts.append(
                f"{name} > {low:g}" if high == math.inf else f"{low:g} < {name} ≤ {high:g}"
            )
    return " and ".join(parts) or "all"


def rule_phrases(conditions: Iterable[Condition], states: Collection[str]) -> dict[str, str]:
    """Where each variable lies, in words: {"sue": "in the top 30%", "dy": "high"}."""
    phrases = {}
    for name, (low, high) in _bounds(conditions).items():
        if AMONG in (low, high):
            phrases[name if high == AMONG else _negated(name)] = ""
        elif name in states:
            phrases[name] = "high" if low == 0 else "low"
        elif low == -math.inf:
            phrases[name] = f"in the bottom {100 * high:.4g}%"
        elif high == math.inf:
            phrases[name] = f"in the top {100 * (1 - low):.4g}%"
        else:
            phrases[name] = f"between percentiles {100 * low:.4g} and {100 * high:.4g}"
    return phrases
