"""Whether a leaf could be traded: its size, volume, mix, turnover and missing values."""

from itertools import pairwise

import numpy as np
import pandas as pd

from mosaics.engine.data.sample import column_of
from mosaics.engine.errors import unknown
from mosaics.engine.tree.tree import Tree

_VOLUMES = ("dolvol", "dolvol_126d", "dollar_volume", "dvol")
_NAMED = 3  # of a leaf's categories


def tradability(tree: Tree, category: str | None = None, volume: str | None = None) -> pd.DataFrame:
    """One row for each leaf, best first, over all of the run's months.

    `category` defaults to the panel's first, and `volume` to a column named as dollar volume is.
    """
    panel, leaf, nodes = tree.panel, tree.routed.leaf, tree.nodes
    category = category or next(iter(panel.categories), None)
    volume = volume or next((name for name in panel.columns if name.lower() in _VOLUMES), None)
    for name, known in ((category, panel.categories), (volume, panel.columns)):
        if name and name not in known:
            raise unknown("column", name, known)
    rows = np.flatnonzero(leaf >= 0)
    own, cell = leaf[rows], panel.positions[rows].astype(np.int64) * len(nodes) + leaf[rows]

    def monthly(values: np.ndarray | None = None) -> pd.DataFrame:
        sums = np.bincount(cell, values, len(panel.months) * len(nodes))
        return pd.DataFrame(sums.reshape(len(panel.months), -1)[tree.months])

    def median(values: np.ndarray) -> pd.Series:
        return pd.Series(values[rows]).groupby(own).median()

    members = monthly()
    current = tree.timeline["regime"].to_numpy()[:, None] == nodes["regime"].to_numpy()
    table = nodes[["regime", "node", "group", "rule"]].assign(assets=members.where(current).mean())
    if panel.cap is not None:
        caps = monthly(panel.sizes[rows])
        table["cap_share"] = caps.div(caps.sum(axis=1), axis=0).where(current).mean()
        table["median_cap"] = median(np.where(panel.sizes > 0, panel.sizes, np.nan))
    if volume:
        table["median_volume"] = median(panel.columns[volume])
    follows = np.r_[False, np.diff(panel.months[tree.months]) == 1][:, None]
    entered = monthly(~_stayed(tree)[rows]) / members
    table["entered"] = entered.where(follows & current & np.roll(current, 1, axis=0)).mean()
    table["by_missing"] = monthly(_by_missing(tree, rows)).sum() / members.sum()
    if category:
        table["mix"] = _mix(own, panel.categories[category][rows], len(nodes))
    order = nodes[nodes["leaf"]].sort_values(
        ["regime", tree.settings.measure], ascending=[True, False], kind="stable"
    )
    return table.loc[order.index].reset_index(drop=True)


def _stayed(tree: Tree) -> np.ndarray:
    """Whether each row's asset was in the same leaf in the panel's month before."""
    panel, leaf = tree.panel, tree.routed.leaf
    stayed, last = np.zeros(len(panel), bool), np.full(len(panel.assets), -1)
    for first, stop in pairwise(panel.starts):
        assets, own = panel.asset[first:stop], leaf[first:stop]
        stayed[first:stop] = last[assets] == own
        last.fill(-1)
        last[assets] = own
    return stayed


def _by_missing(tree: Tree, rows: np.ndarray) -> np.ndarray:
    """Whether a split on the way to each row's leaf had no value to go by."""
    panel, nodes, found = tree.panel, tree.nodes, np.zeros(len(rows), bool)
    paths = [tree.conditions(n, r) for r, n in zip(nodes["regime"], nodes["node"], strict=True)]
    names = [{column_of(panel, split) for split, _ in path} for path in paths]
    for name in set().union(*names) - set(panel.states):
        missing = pd.isna(
            panel.categories[name]
            if name in panel.categories
            else panel.columns.get(name, panel.cap)
        )
        if missing.any():
            found |= (
                missing[rows] & np.array([name in own for own in names])[tree.routed.leaf[rows]]
            )
    return found


def _mix(leaf: np.ndarray, labels: pd.Categorical, nodes: int) -> list[str]:
    """The commonest categories in words, such as "Energy 40%, Health 22%"."""
    names = ["none", *labels.categories]
    counts = np.bincount(leaf * len(names) + labels.codes + 1, minlength=nodes * len(names))
    return [
        ", ".join(
            f"{names[i]} {own[i] / own.sum():.0%}"
            for i in np.argsort(-own, kind="stable")[:_NAMED]
            if own[i]
        )
        for own in counts.reshape(nodes, -1)
    ]
