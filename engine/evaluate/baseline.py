"""A plain double sort, to set beside a grown tree."""

import pandas as pd

from mosaics.engine.errors import InputError
from mosaics.engine.evaluate.spread import tree_spread
from mosaics.engine.tree.grow import grow_sample, sample_of
from mosaics.engine.tree.steer import Steer
from mosaics.engine.tree.tree import Tree


def sort_steers(first: str, second: str) -> list[str]:
    """Nine cells, each characteristic cut at 30% and 70%."""
    if first == second:
        raise InputError("A double sort needs two different characteristics.")

    def thirds(node: int, name: str) -> list[str]:
        return [f"N{node}: {name} <= 0.3", f"N{2 * node + 1}: {name} <= 0.7"]

    return thirds(1, first) + [steer for node in (2, 6, 7) for steer in thirds(node, second)]


def double_sort(tree: Tree, first: str, second: str) -> Tree:
    """With the tree's months, regimes and model."""
    of_regimes = [text for text in tree.settings.steer if Steer.parse(text).regime == 0]
    steers = of_regimes + sort_steers(first, second)
    return grow_sample(sample_of(tree, depth=1, max_leaves=None, steer=steers), strict=False)


def beside_double_sort(tree: Tree, first: str, second: str) -> pd.DataFrame:
    """Each one's best leaf, and its High less Low out of sample."""
    rows, measure = [], tree.settings.measure
    for name, own in (("tree", tree), ("double sort", double_sort(tree, first, second))):
        leaves = own.nodes[own.nodes["leaf"]]
        best = leaves.loc[leaves[measure].idxmax(), ["rule", measure, f"{measure}_oos"]]
        spread = tree_spread(own).reindex([0]).iloc[0][["gap", "lower", "upper"]]
        rows.append({"division": name, "leaves": len(leaves), **best, **spread})
    return pd.DataFrame(rows)
