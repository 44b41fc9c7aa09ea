"""From the nodes used for growing to the tables of a Tree."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.tree.groups import assign_groups
from mosaics.engine.tree.grower import Limits, Node
from mosaics.engine.tree.regimes import Layer, RegimeSearch
from mosaics.engine.tree.rules import rule_text
from mosaics.engine.tree.tree import INTERCEPT, Tree

Measured = tuple[list[Node], Limits, dict[str, np.ndarray], np.ndarray]


def tabulate(search: RegimeSearch, layer: Layer, trees: list[Measured], notes: list[str]) -> Tree:
    sample, settings = search.sample, search.sample.settings
    nodes = pd.concat(
        [
            _nodes(regime, nodes, stats, settings.measure)
            for regime, (nodes, _, stats, _) in enumerate(trees, 1)
        ],
        ignore_index=True,
    )
    fitted = np.concatenate([models for *_, models in trees])
    index = pd.MultiIndex.from_arrays([nodes["regime"], nodes["node"]])
    names = [*(() if settings.signal else sample.columns.predictors), INTERCEPT]
    linear = isinstance(settings.model, str)
    # A single regime is its tree's root, which is measured already.
    root = {name: values[:1] for name, values in trees[0][2].items()}
    return Tree(
        panel=sample.panel,
        settings=settings,
        nodes=nodes,
        regime_nodes=regime_table(search, layer, root if len(trees) == 1 else None),
        timeline=timeline(search, layer),
        candidates=candidate_table(
            [(regime, *tree[:2]) for regime, tree in enumerate(trees, 1)], settings.measure
        ),
        coefficients=pd.DataFrame(fitted if linear else np.nan, index, names),
        scales=dict(zip(sample.columns.states, sample.scales.tolist(), strict=True)),
        notes=(*sample.window.notes, *layer.notes, *notes),
        regressors=None if linear else fitted,
    )


def _shape(nodes: list[Node]) -> dict[str, Any]:
    return {
        "node": [node.number for node in nodes],
        "depth": [node.depth for node in nodes],
        "split": pd.array([node.order for node in nodes], "Int64"),
        "variable": pd.array([node.split and node.split.variable for node in nodes], "str"),
        "cut": [node.split.cut if node.split else np.nan for node in nodes],
        "steer": pd.array([node.steer for node in nodes], "str"),
        "leaf": np.array([not node.children for node in nodes]),
        "rule": [rule_text(node.conditions) for node in nodes],
    }


def _nodes(
    regime: int, nodes: list[Node], statistics: dict[str, np.ndarray], measure: str
) -> pd.DataFrame:
    shape = _shape(nodes)
    leaf, group = shape["leaf"], np.full(len(nodes), None)
    group[leaf] = assign_groups(statistics[measure][leaf], statistics["n"][leaf])
    cmg = statistics["r2"] - statistics["r2_global"]
    columns = {"regime": regime, **shape, "group": pd.array(group, "str"), **statistics}
    return pd.DataFrame(columns | {"r2_cmg": cmg})


def regime_table(
    search: RegimeSearch, layer: Layer, statistics: dict[str, np.ndarray] | None = None
) -> pd.DataFrame:
    """The regime tree's nodes. `regime` is set on its leaves."""
    numbers = {node: regime for regime, node in enumerate(layer.regimes, 1)}
    test = search.sample.window.test
    return pd.DataFrame(
        {
            "regime": pd.array([numbers.get(node) for node in layer.nodes], "Int64"),
            **_shape(layer.nodes),
            "months": [len(search.months(node)) for node in layer.nodes],
            "months_oos": [len(search.months(node, test)) for node in layer.nodes],
            **(statistics or search.measure(layer.nodes)),
        }
    )


def timeline(search: RegimeSearch, layer: Layer) -> pd.DataFrame:
    """Each month of the run: its regime, and "train", "test" or "no returns"."""
    panel, window = search.sample.panel, search.sample.window
    regime, role = np.zeros(len(panel.months), int), np.full(len(panel.months), "no returns")
    role[window.train], role[window.test] = "train", "test"
    for number, node in enumerate(layer.regimes, 1):
        regime[search.months(node, window.shown)] = number
    columns = {"month": months.periods(panel.months), "regime": regime, "sample": role}
    return pd.DataFrame({name: values[window.shown] for name, values in columns.items()})


def candidate_table(trees: Iterable[tuple[int, list[Node], Limits]], measure: str) -> pd.DataFrame:
    keys, variables, numbers, statuses = [], [], [np.empty((0, 6))], [np.empty(0, int)]
    for regime, nodes, limits in trees:
        for node in nodes:
            if found := node.candidates:
                keep = np.flatnonzero(limits.allowed(found))
                names, cuts = zip(*found.splits, strict=True)
                status = np.where(limits.large_enough(found), np.where(found.improves, 1, 2), 3)
                if node.split in found.splits:
                    status[found.splits.index(node.split)] = 0
                keys += [(regime, node.number, len(keep))]
                variables += [names[i] for i in keep]
                numbers.append(np.column_stack([cuts, found.size, found.value, found.score])[keep])
                statuses.append(status[keep])
    regimes, node_numbers, counts = np.array(keys, int).reshape(-1, 3).T
    columns = "cut", "n_left", "n_right", f"{measure}_left", f"{measure}_right", "score"
    table = dict(zip(columns, np.concatenate(numbers).T, strict=True))
    words = ["chosen", "counts", "no gain", "too small"]
    return pd.DataFrame(
        {
            "regime": regimes.repeat(counts),
            "node": node_numbers.repeat(counts),
            "variable": pd.array(variables, "str"),
            **table,
            **{name: table[name].astype(int) for name in ("n_left", "n_right")},
            "status": pd.Categorical.from_codes(np.concatenate(statuses), words),
        }
    )
