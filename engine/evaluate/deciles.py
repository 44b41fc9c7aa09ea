"""Predictability by deciles of characteristics (the paper's Figure 4)."""

import numpy as np
import pandas as pd

from mosaics.engine.data.ranks import as_predictor
from mosaics.engine.data.sample import ranks_of
from mosaics.engine.errors import unknown
from mosaics.engine.tree.tree import Tree
from mosaics.engine.work import chunks

_EDGES = as_predictor(np.arange(1, 10) / 10)[:, None]


def decile_map(
    tree: Tree, rows: str, columns: str | None = None, value: str = "r2", regime: int | None = None
) -> pd.DataFrame:
    """The mean over asset-months of their leaf's `value`, a column of `tree.nodes`.

    Rows are deciles of one characteristic; columns are those of another, or else years. An
    out-of-sample value is averaged over the test months, and any other over the training months.
    Asset-months that lack either characteristic are left out.
    """
    panel, timeline = tree.panel, tree.timeline
    names = [rows, columns] if columns else [rows]
    for name in names:
        if name not in panel.characteristics:
            raise unknown("characteristic", name, panel.characteristics)
    chosen = timeline["sample"] == ("test" if value.endswith("_oos") else "train")
    if regime:
        chosen &= timeline["regime"] == regime
    used = timeline["month"][chosen]
    keep = panel.per_row(np.isin(panel.months, used.array.asi8))
    for name in names:
        keep &= ~np.isnan(panel.columns[name])
    ranks, values = ranks_of(panel, names), tree.nodes[value].to_numpy()
    years = range(used.dt.year.min(), used.dt.year.max() + 1) if len(used) else range(0)
    labels = pd.RangeIndex(1, 11, name=columns) if columns else pd.RangeIndex(years, name="year")
    totals, counts = np.zeros((2, 10 * len(labels)))
    for run in chunks(len(panel), 2**16):
        picked = run.start + np.flatnonzero(keep[run])
        down, *across = ((ranks.column(name)[picked] > _EDGES).sum(axis=0) for name in names)
        cells = down * len(labels) + (
            across[0] if columns else panel.month[picked] // 12 + 1970 - years.start
        )
        own = values[tree.routed.leaf[picked]]
        totals += np.bincount(cells, np.nan_to_num(own), len(totals))
        counts += np.bincount(cells, ~np.isnan(own), len(counts))
    means = totals / np.where(counts > 0, counts, np.nan)
    return pd.DataFrame(means.reshape(10, len(labels)), pd.RangeIndex(1, 11, name=rows), labels)
