"""One tree's groups under each of the paper's three models (its Tables 3 and A.4)."""

import pandas as pd

from mosaics.engine.evaluate.leaves import LeafStatistics
from mosaics.engine.settings import MODELS
from mosaics.engine.tree.grow import refit
from mosaics.engine.tree.tree import Tree


def compare_models(tree: Tree) -> pd.DataFrame:
    """R² by regime, group and model, for all stocks and, given caps, for large caps."""
    universes = {"all": False} if tree.panel.cap is None else {"all": False, "large caps": True}
    tables = []
    for model in ["signal"] if tree.settings.signal else MODELS:
        own = model in (tree.settings.model, "signal")
        fitted = tree if own else refit(tree, model=model, penalty="cv")
        for stocks, large_caps in universes.items():
            table = LeafStatistics(fitted, large_caps).group_fit
            tables.append(table.assign(model=model, stocks=stocks))
    return pd.concat(tables, ignore_index=True)
