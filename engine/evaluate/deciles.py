"""Predictability by deciles of characteristics (the paper's Figure 4)."""

import numpy as np
import pandas as pd

from mosaics.engine.data.ranks import as_predictor
from mosaics.engine.data.sample import ranks_of
from mosaics.engine.errors import unknown
from mosaics.engine.tree.tree import Tree

_EDGES = as_predictor(np.arange(1, 10) / 10)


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
    picked = np.flatnonzero(keep)

    def deciles(name: str) -> np.ndarray:
        ranks = ranks_of(panel, names).column(name)[picked]
        return (ranks > _EDGES[:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)

    if columns:
        labels, across = pd.RangeIndex(1, 11, name=columns), deciles(columns)
    else:
        years = used.dt.year if len(used) else pd.Series([0])
        labels = pd.RangeIndex(years.min(), years.max() + bool(len(used)), name="year")
        across = panel.month[picked] // 12 + 1970 - years.min()
    values = tree.nodes[value].to_numpy()[tree.routed.leaf[picked]]
    cells, known = deciles(rows) * len(labels) + across, ~np.isnan(values)
    totals, counts = (
        np.bincount(cells, w, 10 * len(labels)) for w in (np.nan_to_num(values), known)
    )
    means = totals / np.where(counts > 0, counts, np.nan)
    return pd.DataFrame(means.reshape(10, len(labels)), pd.RangeIndex(1, 11, name=rows), labels)
