"""`grow`: regimes first, then a tree in each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mosaics.engine.data.panel import Panel
from mosaics.engine.data.sample import Sample, prepare
from mosaics.engine.data.universe import universe
from mosaics.engine.errors import InputError, RegimeError
from mosaics.engine.settings import Settings
from mosaics.engine.tree.grower import Candidates, Limits, Node, grow_nodes, unused_steers
from mosaics.engine.tree.pairs import PairSearch
from mosaics.engine.tree.regimes import SEARCHED, Layer, RegimeSearch
from mosaics.engine.tree.regressor import RowSearch
from mosaics.engine.tree.rows import NodeRows
from mosaics.engine.tree.rules import Split
from mosaics.engine.tree.search import Search
from mosaics.engine.tree.tabulate import candidate_table, tabulate
from mosaics.engine.tree.tree import Tree
from mosaics.engine.work import report


class Grown(NamedTuple):
    """One regime's tree, not yet measured."""

    search: Search | RowSearch | PairSearch
    limits: Limits
    nodes: list[Node]


def grow(panel: Panel, settings: Settings | None = None, **options: Any) -> Tree:
    """Grow a panel tree. The keywords are the fields of `Settings`.

    What a call works out stays cached on `panel`, so later calls on it are much faster.
    """
    return grow_sample(prepare(*run_of(panel, settings, options)))


def run_of(
    panel: Panel, settings: Settings | None, options: dict[str, Any]
) -> tuple[Panel, Settings]:
    """The universe and the settings that a public function's arguments describe."""
    if not isinstance(panel, Panel):
        raise InputError(
            f"This needs the Panel that read_panel makes, not a {type(panel).__name__}."
        )
    settings = settings.changed(**options) if settings else Settings(**options)
    return universe(panel, settings), settings


def grow_sample(sample: Sample, strict: bool = True) -> Tree:
    """Unless `strict`, months or rows that cannot be divided stay whole, with a note."""
    _check_signal(sample)
    regimes = RegimeSearch(sample)
    try:
        layer = regimes.grow()
    except RegimeError as error:
        if strict:
            raise
        layer = Layer([Node(1, len(sample.window.train))], (f"{error} There is one regime.",))
    trees = list(grow_trees(regimes, layer))
    notes = _why_unsplit(sample, trees, strict) + _on_steers(sample, trees)
    report("Fitting the leaves", 1)
    measured = [(tree.nodes, tree.limits, *tree.search.measure(tree.nodes)) for tree in trees]
    tree = tabulate(regimes, layer, measured, notes)
    if tree.nodes[sample.settings.measure].isna().all():
        if sample.settings.criterion == "ic":
            raise InputError(
                "The forecast or the return never varies within a month, so there is no IC."
            )
        raise InputError("Every target return in the training window is zero, so there is no R².")
    return tree


def _check_signal(sample: Sample) -> None:
    """An R² compares the signal with the return itself, so their units must agree."""
    if (signal := sample.settings.signal) and sample.settings.criterion == "r2":
        rows = sample.rows(sample.window.train)
        own, target = (
            np.abs(v[rows]).mean() for v in (sample.panel.columns[signal], sample.target)
        )
        if own > target:
            raise InputError(
                f"The signal {signal!r} is larger than the returns, so it is not a forecast in "
                "their units and has no R²; use criterion='ic'."
            )


def sample_of(tree: Tree, **options: Any) -> Sample:
    """The sample that a tree was grown on, under any changed settings."""
    last = tree.timeline["month"].iloc[-1].ordinal
    return prepare(tree.panel, tree.settings.changed(**options)).until(last)


def searches(tree: Tree, **options: Any) -> Iterator[tuple[Search, list[Node]]]:
    """For each regime of a finished tree, its nodes and a search that can measure them."""
    sample = sample_of(tree, **options)
    regimes, layer = RegimeSearch(sample), Layer(_rebuild(tree.regime_nodes))
    for regime, (_, table) in zip(layer.regimes, tree.nodes.groupby("regime"), strict=True):
        train, test = regimes.months(regime), regimes.months(regime, sample.window.test)
        yield Search(sample, train, test, halved=True), _rebuild(table)


def candidates_at(tree: Tree, regime: int, node: int) -> pd.DataFrame:
    """As `tree.candidates`, for one node, whether or not it was searched."""
    sample = sample_of(tree)
    own = Layer(_rebuild(tree.regime_nodes)).regimes[regime - 1]
    search, limits = _search(RegimeSearch(sample), own, regime)
    nodes = _rebuild(tree.nodes[tree.nodes["regime"] == regime])
    (found,) = (other for other in nodes if other.number == node)
    found.candidates = search.candidates(found)
    return candidate_table([(regime, [found], limits)], sample.settings.measure)


def refit(tree: Tree, **options: Any) -> Tree:
    """The same regimes, leaves and groups under another linear model."""
    options["criterion"] = "r2"
    measured = [(n, Limits(1), *search.measure(n)) for search, n in searches(tree, **options)]
    regimes = RegimeSearch(sample_of(tree, **options))
    fitted = tabulate(regimes, Layer(_rebuild(tree.regime_nodes)), measured, [])
    return replace(fitted, nodes=fitted.nodes.assign(group=tree.nodes["group"]))


def _rebuild(table: pd.DataFrame) -> list[Node]:
    """Nodes as the grower left them, less their candidates."""
    nodes, sizes = {1: Node(1, 0)}, table.set_index("node")["n"]
    for row in table[~table["leaf"]].itertuples():
        node = nodes[row.node]
        node.divide(Split(row.variable, row.cut), sizes.loc[2 * row.node : 2 * row.node + 1])
        node.order = row.split
        nodes |= {child.number: child for child in node.children}
    return [nodes[number] for number in sorted(nodes)]


def grow_trees(regimes: RegimeSearch, layer: Layer) -> Iterator[Grown]:
    sample, settings = regimes.sample, regimes.sample.settings
    work, done = sample.count(sample.window.train) * max(settings.depth - 1, 1), 0.0

    def candidates(node: Node) -> Candidates:
        nonlocal done
        report("Growing the tree", done / work)
        done += node.size
        return search.candidates(node)

    for number, regime in enumerate(layer.regimes, 1):
        (search, limits), train = _search(regimes, regime, number), regimes.months(regime)
        sizes = NodeRows(sample, train).sizes
        nodes = grow_nodes(sample.count(train), candidates, sizes, limits, not search.wide)
        if isinstance(search, Search):
            search.finish()
        yield Grown(search, limits, nodes)


def _search(
    regimes: RegimeSearch, regime: Node, number: int
) -> tuple[Search | RowSearch | PairSearch, Limits]:
    sample, settings, columns = regimes.sample, regimes.sample.settings, regimes.sample.columns
    train, test = regimes.months(regime), regimes.months(regime, sample.window.test)
    kind = PairSearch if settings.paired else Search if settings.linear else RowSearch
    variables = frozenset(columns.split_characteristics + columns.split_states)
    bounds = settings.min_leaf * len(train), settings.depth, settings.max_leaves
    return kind(sample, train, test), Limits(*bounds, variables, columns.steers_in(number))


def _on_steers(sample: Sample, trees: list[Grown]) -> list[str]:
    notes = [
        f"{f'In regime {regime}: ' * (len(trees) > 1)}{note}"
        for regime, (_, limits, nodes) in enumerate(trees, 1)
        for note in unused_steers(nodes, limits)
    ]
    there = {None, *range(1, len(trees) + 1), *[0] * (sample.settings.regimes in SEARCHED)}
    lacking = sorted(
        {steer.regime or 0 for steer in sample.columns.steers if steer.regime not in there}
    )
    return notes + [f"There is no R{regime} to steer." for regime in lacking]


def _why_unsplit(sample: Sample, trees: list[Grown], strict: bool) -> list[str]:
    """Notes on roots that stayed whole. If `strict`, it is an error when none is able to split."""
    settings, train = sample.settings, sample.window.train
    if settings.depth == 1 or settings.max_leaves == 1:
        return []
    strict = strict and not settings.steer
    notes, widest = [], []
    for regime, (_, limits, (root, *below)) in enumerate(trees, 1):
        found = root.candidates
        sides = (
            found.size.min(axis=1)[limits.allowed(found)] if found else np.array([root.size / 2])
        )
        widest.append(sides.max() / limits.min_size)
        where = f"in regime {regime}" if len(trees) > 1 else "here"
        if root.number in limits.steers:
            continue
        if not below and widest[-1] < 1:
            notes.append(f"The leaf size allows no split {where}.")
        elif not below:
            notes.append(f"No split gains on either side {where}, so the tree is one leaf.")
    if strict and max(widest) == 0:
        raise InputError("No characteristic in split_on has assets on both sides of a cut.")
    if strict and max(widest) < 1:
        raise InputError(
            f"The leaf size (min_leaf={settings.min_leaf}) is too large to split: an average "
            f"training month has {sample.count(train) / len(train):,.0f} assets, and no cut leaves "
            f"{settings.min_leaf} on both sides."
        )
    return notes
