"""How a tree's leaves and regimes line up with what was planted in a simulated market."""

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.ranks import as_predictor
from mosaics.engine.data.sample import ranks_of
from mosaics.engine.tree.tree import Tree


def corner_share(tree: Tree) -> pd.Series:
    """For each of `tree.nodes` that is a leaf, the share of its rows inside the planted corner."""
    panel, leaf = tree.panel, tree.routed.leaf
    corner = panel.truth.corner if panel.truth else ()
    inside = np.full(len(panel), bool(corner))
    for name in corner:
        inside &= ranks_of(panel, corner).column(name) > as_predictor(0.7)
    counts, hits = (
        np.bincount(rows + 1, minlength=len(tree.nodes) + 1)[1:] for rows in (leaf, leaf[inside])
    )
    return pd.Series(hits / np.where(counts > 0, counts, np.nan), tree.nodes.index)


def strong_months(panel: Panel) -> np.ndarray:
    """The months in which predictability was planted to be strong."""
    truth = panel.truth
    if truth and truth.state:
        return panel.months[panel.states[truth.state] > 0]
    if truth and truth.break_month:
        return panel.months[panel.months <= months.ordinal(truth.break_month)]
    return panel.months[:0]
