"""The method: pandas in, pandas out."""

from typing import TYPE_CHECKING, Any

from mosaics.engine.data.extend import append, join
from mosaics.engine.data.factors import Factors, read_factors
from mosaics.engine.data.fetch import fetch
from mosaics.engine.data.macro import Macro, read_macro
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.read import attach, read_panel
from mosaics.engine.data.simulate import simulate
from mosaics.engine.data.store import load, save
from mosaics.engine.errors import InputError, LookAheadError
from mosaics.engine.evaluate.backtest import Backtest, backtest
from mosaics.engine.evaluate.baseline import double_sort
from mosaics.engine.evaluate.chance import Chance, chance
from mosaics.engine.evaluate.deciles import decile_map
from mosaics.engine.evaluate.lookup import look_up
from mosaics.engine.evaluate.skill import Skill
from mosaics.engine.evaluate.stability import Stability, stability
from mosaics.engine.evaluate.tradability import tradability
from mosaics.engine.forecast.study import Study, study
from mosaics.engine.settings import Settings
from mosaics.engine.tree.grow import grow
from mosaics.engine.tree.saved import PAPER_TREE, apply_tree, save_tree
from mosaics.engine.tree.tree import Tree
from mosaics.engine.work import watched_by

if TYPE_CHECKING:
    from mosaics.engine.forecast.bart import Bart

__all__ = [
    "PAPER_TREE",
    "Backtest",
    "Bart",
    "Chance",
    "Factors",
    "InputError",
    "LookAheadError",
    "Macro",
    "Panel",
    "Settings",
    "Skill",
    "Stability",
    "Study",
    "Tree",
    "append",
    "apply_tree",
    "attach",
    "backtest",
    "chance",
    "decile_map",
    "double_sort",
    "fetch",
    "grow",
    "join",
    "load",
    "look_up",
    "read_factors",
    "read_macro",
    "read_panel",
    "save",
    "save_tree",
    "simulate",
    "stability",
    "study",
    "tradability",
    "watched_by",
]


def __getattr__(name: str) -> Any:
    """`Bart` needs scikit-learn, which is slow to import."""
    if name != "Bart":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mosaics.engine.forecast.bart import Bart

    return Bart
