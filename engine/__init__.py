"""The method: pandas in, pandas out."""

from mosaics.engine.data.macro import Macro, read_macro
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.read import read_panel
from mosaics.engine.data.simulate import simulate
from mosaics.engine.data.store import load, save
from mosaics.engine.errors import InputError
from mosaics.engine.evaluate.backtest import Backtest, backtest
from mosaics.engine.evaluate.chance import Chance, chance
from mosaics.engine.evaluate.deciles import decile_map
from mosaics.engine.evaluate.stability import Stability, stability
from mosaics.engine.settings import Settings
from mosaics.engine.tree.grow import grow
from mosaics.engine.tree.tree import Tree
from mosaics.engine.work import watched_by

__all__ = [
    "Backtest",
    "Chance",
    "InputError",
    "Macro",
    "Panel",
    "Settings",
    "Stability",
    "Tree",
    "backtest",
    "chance",
    "decile_map",
    "grow",
    "load",
    "read_macro",
    "read_panel",
    "save",
    "simulate",
    "stability",
    "watched_by",
]
