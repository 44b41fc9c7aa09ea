"""Sending rows down a finished tree, and forecasting them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.ranks import as_predictor
from mosaics.engine.data.sample import among, ranks_of, state_matrix
from mosaics.engine.errors import InputError
from mosaics.engine.jit import kernel
from mosaics.engine.simd import fma, lanes, load, load_as, store, zeros
from mosaics.engine.tree.groups import GROUPS
from mosaics.engine.tree.regimes import monthly_values, select
from mosaics.engine.tree.rules import AMONG
from mosaics.engine.work import chunks, in_parallel

if TYPE_CHECKING:
    from mosaics.engine.tree.tree import Tree


class Routed(NamedTuple):
    """One entry for each row of a panel."""

    leaf: np.ndarray  # a position in `tree.nodes`; −1 in a month that is left out
    forecast: np.ndarray  # by the leaf's model
    forecast_global: np.ndarray  # by the model of the regime's root

    @classmethod
    def empty(cls, rows: int) -> "Routed":
        return cls(np.full(rows, -1, np.int32), *np.full((2, rows), np.nan))

    def groups(self, nodes: pd.DataFrame) -> np.ndarray:
        """Each row's position in `GROUPS`; −1 in a month that is left out."""
        codes = pd.Index(GROUPS).get_indexer(nodes["group"])
        return np.r_[codes, -1].astype(np.int32)[self.leaf]

    def table(self, panel: Panel, rows: np.ndarray, nodes: pd.DataFrame) -> pd.DataFrame:
        """Some rows' forecasts, with their leaves' columns of `nodes`."""
        return pd.DataFrame(
            {
                "asset": panel.assets[panel.asset[rows]],
                "month": months.periods(panel.month[rows]),
                "ret": panel.ret[rows],
                "forecast": self.forecast[rows],
                "forecast_global": self.forecast_global[rows],
                **{name: values.array.take(self.leaf[rows]) for name, values in nodes.items()},
            }
        )


def route(
    tree: "Tree", panel: Panel, chosen: np.ndarray | None = None, out: Routed | None = None
) -> Routed:
    """Route the chosen months, by default all that have the tree's macro states, into `out`."""
    nodes, macro_names = tree.nodes, list(tree.scales)
    predictors = [name for name in tree.coefficients.columns[:-1] if name not in tree.scales]
    variables = {*nodes["variable"].dropna(), *tree.regime_nodes["variable"].dropna()}
    states = sorted(variables & set(tree.panel.states) | set(macro_names))
    ranked = sorted(variables & set(tree.panel.columns) | set(predictors))
    conditions = sorted(set(nodes["variable"][nodes["cut"] == AMONG]))
    signal = [tree.settings.signal] if tree.settings.signal else []
    for names, present in ((states, panel.states), (ranked + signal, panel.columns)):
        if lacking := [name for name in names if name not in present]:
            raise InputError(f"The tree uses {lacking[0]!r}, which these data lack.")

    ranks, state_values = (
        ranks_of(panel, ranked or panel.characteristics[:1]),
        state_matrix(panel, states),
    )
    complete = np.flatnonzero(~np.isnan(state_values).any(axis=1))
    roots = _roots(tree, panel, complete if chosen is None else chosen)
    position = {key: i for i, key in enumerate(zip(nodes["regime"], nodes["node"], strict=True))}
    left = np.array([position.get((regime, 2 * node), -1) for regime, node in position])
    code = {name: i for i, name in enumerate(ranks.names)} | {n: ~i for i, n in enumerate(states)}
    code |= {name: ranks.values.shape[1] + i for i, name in enumerate(conditions)}
    met = np.array([among(panel, name) for name in conditions], bool).reshape(-1, len(panel))
    tested = np.array([code.get(name, 0) for name in nodes["variable"]])
    shape = (
        left,
        tested,
        as_predictor(nodes["cut"].to_numpy()),
        np.ascontiguousarray(state_values),
        met,
    )

    coefficients, columns = tree.coefficients.to_numpy(), ranks.positions(predictors)
    slopes = np.zeros((len(nodes), ranks.values.shape[1]))
    slopes[:, columns] = coefficients[:, : len(columns)]
    macro = state_matrix(panel, macro_names) / np.array(list(tree.scales.values()))
    timing = np.einsum("tm,nm->tn", macro, coefficients[:, len(columns) : -1])
    models = slopes, np.ascontiguousarray(timing + coefficients[:, -1])

    out = out or Routed.empty(len(panel))
    in_parallel(
        lambda s: _route(ranks.values, panel.starts, roots, *shape, *models, *out, s.start, s.stop),
        chunks(len(roots), 16),
    )
    for name in signal:
        rows = panel.per_row(roots >= 0)
        out.forecast[rows] = out.forecast_global[rows] = panel.columns[name][rows]
    if tree.regressors is not None:
        x = np.c_[ranks.values[:, columns], macro.repeat(np.diff(panel.starts), axis=0)]
        root = panel.per_row(roots)
        for models_of, forecasts in ((np.where(root < 0, -1, out.leaf), out[1]), (root, out[2])):
            for i in np.unique(models_of[models_of >= 0]):
                forecasts[models_of == i] = tree.regressors[i].predict(x[models_of == i]).ravel()
    return out


def _roots(tree: "Tree", panel: Panel, usable: np.ndarray) -> np.ndarray:
    """For each month, the position in `tree.nodes` of its regime's root, or −1."""
    roots, values = np.full(len(panel.months), -1), monthly_values(panel, tree.settings)
    regimes = tree.regime_nodes[tree.regime_nodes["leaf"]]
    for regime, node in zip(regimes["regime"], regimes["node"], strict=True):
        chosen = select(usable, tree.conditions(node, regime=None), values)
        roots[chosen] = np.searchsorted(tree.nodes["regime"], regime)
    return roots


@kernel
def _route(
    ranks: np.ndarray,
    starts: np.ndarray,
    roots: np.ndarray,
    left: np.ndarray,
    tested: np.ndarray,
    cuts: np.ndarray,
    states: np.ndarray,
    met: np.ndarray,
    slopes: np.ndarray,
    intercepts: np.ndarray,
    leaf: np.ndarray,
    forecast: np.ndarray,
    forecast_global: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """Route months first:stop. Node i tests column tested[i], or if negative state ~tested[i].

    Past the last column come the conditions in `met`. The children are left[i] and the node after
    that. intercepts (months, nodes) include the macro predictors' part of the forecast.
    """
    width, sums = ranks.shape[1], np.empty((2, lanes(slopes)))
    for t in range(first, stop):
        root = roots[t]
        for row in range(starts[t], starts[t + 1] if root >= 0 else 0):
            node = root
            while left[node] >= 0:
                if tested[node] >= width:
                    node = left[node] + (not met[tested[node] - width, row])
                elif tested[node] >= 0:
                    node = left[node] + (ranks[row, tested[node]] > cuts[node])
                else:
                    node = left[node] + (states[t, ~tested[node]] > 0)
            own = shared = zeros(slopes)
            for j in range(0, width, lanes(slopes)):
                x = load_as(ranks, row * width + j, slopes)
                own = fma(x, load(slopes, node * width + j), own)
                shared = fma(x, load(slopes, root * width + j), shared)
            store(sums, 0, own)
            store(sums, lanes(slopes), shared)
            leaf[row] = node
            forecast[row] = intercepts[t, node]
            forecast_global[row] = intercepts[t, root]
            for lane in range(lanes(slopes)):
                forecast[row] += sums[0, lane]
                forecast_global[row] += sums[1, lane]
