"""Steers: what the user wants done at a node, whatever the search would do.

They read "N3: ep <= 0.7", "N3: sector in Energy, Finance", "N6: stop" or "N6: grow". "R2 N3: …"
holds in regime 2 alone, and "R0 N1: …" is for the tree that divides the months.
"""

import re
from typing import NamedTuple

from mosaics.engine.data import months
from mosaics.engine.data.universe import Condition
from mosaics.engine.errors import InputError
from mosaics.engine.tree.rules import AMONG, MONTH, Split

STOP, GROW = "stop", "grow"
MAX_DEPTH = 10
Action = Split | str
_STEER = re.compile(r"(?:R(\d{1,2})[\s·]*)?N([1-9]\d{0,5})\s*:\s*(.+)", re.I | re.S)
_CUT = re.compile(r"(.+?)\s*(?:<=|≤|>)\s*(?:(\d{4}-\d\d)|(\d*\.?\d+(?:e-\d+)?))", re.S)
_FORMS = "should read like 'N3: ep <= 0.7', 'N3: sector = Energy', 'N6: stop' or 'N6: grow'"


class Steer(NamedTuple):
    regime: int | None  # None for every regime, and 0 for the regime tree
    node: int
    action: Action

    @classmethod
    def parse(cls, text: str) -> "Steer":
        if not (match := _STEER.fullmatch(text.strip())):
            raise ValueError(_FORMS)
        steer = cls(int(match[1]) if match[1] else None, int(match[2]), _action(match[3]))
        if steer.regime != 0 and steer.node.bit_length() > MAX_DEPTH - (steer.action != STOP):
            raise ValueError(f"should keep the tree within {MAX_DEPTH} levels")
        return steer

    @property
    def place(self) -> str:
        return f"N{self.node}" if self.regime is None else f"R{self.regime} N{self.node}"

    def __str__(self) -> str:
        return f"{self.place}: {action_text(self.action)}"

    def is_under(self, regime: int | None, node: int) -> bool:
        """Whether it steers that node or one below it."""
        levels = self.node.bit_length() - node.bit_length()
        return self.regime == regime and levels >= 0 and self.node >> levels == node


def action_text(action: Action) -> str:
    if isinstance(action, str):
        return action
    if action.variable == MONTH:
        return f"month <= {months.label(int(action.cut))}"
    return action.variable if action.among else f"{action.variable} <= {action.cut:.15g}"


def _action(text: str) -> Action:
    if text.lower() in (STOP, GROW):
        return text.lower()
    if cut := _CUT.fullmatch(text):
        if not cut[2]:
            return Split(cut[1], float(cut[3]))
        try:
            return Split(MONTH, float(months.ordinal(cut[2])))
        except InputError:
            raise ValueError(_FORMS) from None
    try:
        condition = Condition.parse(text)
    except ValueError:
        raise ValueError(_FORMS) from None
    if condition.test not in ("=", "in"):
        raise ValueError(_FORMS)
    return Split(str(condition), AMONG)
