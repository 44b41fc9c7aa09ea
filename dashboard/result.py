"""A tree with everything that the pages and the command line show of it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mosaics.dashboard.cache import Bundle
from mosaics.engine import Panel, Settings, Skill, Tree, tradability
from mosaics.engine.data.universe import universe
from mosaics.engine.evaluate.planted import corner_share
from mosaics.engine.evaluate.spread import tree_spread

_TREE_TABLES = ("nodes", "regime_nodes", "timeline", "candidates", "coefficients")


def node_id(regime: int, node: int) -> str:
    """How the browser names a node. Regime 0 is the regime tree."""
    return f"{regime}-{node}"


def pack_tree(tree: Tree) -> Bundle:
    about = {"settings": tree.settings.model_dump(), "scales": tree.scales, "notes": tree.notes}
    return about | {name: getattr(tree, name) for name in _TREE_TABLES}


def unpack_tree(bundle: Bundle, panel: Panel) -> Tree:
    settings = Settings(**bundle["settings"])
    return Tree(
        panel=universe(panel, settings),
        settings=settings,
        scales=bundle["scales"],
        notes=tuple(bundle["notes"]),
        **{name: bundle[name] for name in _TREE_TABLES},
    )


def skill_tables(tree: Tree) -> Bundle:
    """Those of the Signal page, by the names of their files."""
    skill = Skill(tree)
    own = {"skill": skill.table, "decay": skill.decay, "skill_spread": skill.spread}
    return own | {"tradability": tradability(tree)}


@dataclass(frozen=True, eq=False)
class Result:
    tree: Tree
    leaves: pd.DataFrame
    groups: pd.DataFrame
    spread: pd.DataFrame
    monthly: pd.DataFrame
    transitions: pd.DataFrame
    newest: pd.DataFrame  # the last month's rows, with their leaves and forecasts

    @classmethod
    def of(cls, tree: Tree) -> "Result":
        panel, statistics, leaves = tree.panel, tree.statistics, tree.leaves
        if panel.truth and panel.truth.corner:
            shares = tree.nodes[["regime", "node"]].assign(planted=corner_share(tree))
            leaves = leaves.merge(shares, on=["regime", "node"])
        last = np.searchsorted(panel.months, tree.timeline["month"].iloc[-1].ordinal)
        newest = tree.forecast_table(panel, tree.routed, np.arange(*panel.starts[last : last + 2]))
        spread = tree_spread(tree)
        tables = leaves, statistics.groups, spread, statistics.monthly, statistics.transitions
        return cls(replace(tree), *tables, newest)  # the copy holds no row-level arrays

    def pack(self) -> Bundle:
        own = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return own | pack_tree(self.tree)

    @classmethod
    def unpack(cls, bundle: Bundle, panel: Panel) -> "Result":
        return cls(unpack_tree(bundle, panel), *(bundle[field.name] for field in fields(cls)[1:]))

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its file."""
        tree = self.tree
        return {
            "nodes": tree.nodes,
            "coefficients": tree.coefficients.reset_index(allow_duplicates=True),
            "candidates": tree.candidates,
            "regimes": tree.regimes,
            "regime_nodes": tree.regime_nodes,
            "spells": tree.spells,
            **{field.name: getattr(self, field.name) for field in fields(self)[1:]},
        }

    @property
    def measure(self) -> str:
        """The column that ranks the leaves, and that colours show."""
        return self.tree.settings.measure

    @property
    def label(self) -> str:
        return "R²" if self.measure == "r2" else "IC"

    @property
    def has_regimes(self) -> bool:
        return len(self.tree.regime_nodes) > 1

    @cached_property
    def tested(self) -> bool:
        """Whether any month is out of sample."""
        return bool(self.tree.nodes["n_oos"].any())

    def name(self, regime: int, node: int) -> str:
        return f"R{regime}·N{node}" if self.has_regimes else f"N{node}"

    def labelled(self, table: pd.DataFrame, regime: int = 0) -> pd.DataFrame:
        """A table of nodes, in one regime or all, with each node's `id` and `name`."""
        table = table[table["regime"] == regime] if regime else table
        keys = list(zip(table["regime"], table["node"], strict=True))
        return table.assign(id=[node_id(*k) for k in keys], name=[self.name(*k) for k in keys])


def below(table: pd.DataFrame, regime: int, node: int) -> pd.Series:
    """Which rows of a table belong to a node or to one under it."""
    numbers = table["node"].to_numpy()
    levels = np.frexp(numbers)[1] - node.bit_length()
    return (table["regime"] == regime) & (levels >= 0) & (numbers >> levels.clip(0) == node)
