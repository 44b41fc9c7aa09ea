"""The sentences that say what was found."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mosaics.dashboard import characteristics
from mosaics.dashboard.result import Result
from mosaics.engine import Chance, Panel
from mosaics.engine.evaluate.chance import Layer
from mosaics.engine.tree.rules import rule_phrases

Chances = Mapping[Layer, Chance]
_EXTREME = 10
FEWEST_DRAWS = 19  # fewer cannot reach p = 0.05


def percent(value: float, digits: int = 1) -> str:
    return "n/a" if pd.isna(value) else f"{100 * value:z.{digits}f}%".replace("-", "−")


def number(value: float, digits: int = 2) -> str:
    return "n/a" if pd.isna(value) else f"{value:z.{digits}f}".replace("-", "−")


def listed(parts: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def settled(chances: Chances, layer: Layer) -> Chance | None:
    """A layer's chance level, once it has enough draws to mean something."""
    found = chances.get(layer)
    return found if found and len(found.draws) >= FEWEST_DRAWS else None


def rule_in_words(result: Result, regime: int, node: int) -> str:
    tree = result.tree
    states = tree.panel.states
    parts = []
    for name, where in rule_phrases(tree.conditions(node, regime), states).items():
        meaning = characteristics.meaning(name, macro=name in states)
        parts.append(f"{meaning} ({name}) {where}" if meaning else f"{name} {where}".strip())
    rule = tree.regimes["rule"].iloc[regime - 1]
    when = f", in regime {regime} ({rule})" if result.has_regimes else ""
    return f"Stocks with {listed(parts)}{when}." if parts else f"All stocks{when}."


def in_and_out(result: Result, row: Any, within_chance: bool) -> list[str]:
    """Two lines for a node's or a regime's hover text."""
    own, later = (percent(row[result.measure + suffix], 2) for suffix in ("", "_oos"))
    return [
        f"{result.label} in sample {own}{' (within chance)' * within_chance}",
        f"{result.label} out of sample {later}",
    ]


def _both(result: Result, row: pd.Series) -> str:
    own, later = row[result.measure], row[f"{result.measure}_oos"]
    untested = " (and no month out of sample)" * result.tested
    then = untested if pd.isna(later) else f" and {percent(later)} out of sample"
    return f"an {result.label} of {percent(own)} in sample{then}"


def _against(chance: Chance | None) -> str:
    if chance is None:
        return ""
    verdict = "beyond" if chance.observed > chance.level else "within"
    return (
        f"; in sample, that is {verdict} chance ({percent(chance.level)}; p = {chance.p_value:.2f})"
    )


def market(of: Result | Panel) -> str:
    panel = of if isinstance(of, Panel) else of.tree.panel
    return "In this simulated market" if panel.truth else "In these data"


def mosaic_sentence(result: Result, chances: Chances) -> str:
    leaves = result.leaves
    best = leaves.loc[leaves[result.measure].idxmax()]
    found = f"{_both(result, best)}{_against(settled(chances, 'leaves'))}"
    if len(leaves) == 1:
        return f"{market(result)} the tree has no split: all stocks together have {found}."
    where = "all stocks" if best["node"] == 1 else f"the stocks with {best['rule']}"
    when = f" in regime {best['regime']}" if result.has_regimes else ""
    signal = result.tree.settings.signal
    claim = (
        f"{signal} works best among {where}{when}"
        if signal
        else f"{where}{when} are the most predictable"
    )
    return f"{market(result)}, {claim}, with {found}; {_held(result)}."


def _held(result: Result) -> str:
    if not result.tested:
        return "no month is left out of sample to check that"
    if result.spread.empty:
        return "too little is out of sample to compare High with Low"
    own = result.spread.iloc[-1]
    whose = ", by the leaves' own models" * (own["forecast"] == "leaves")
    values = f"({percent(own['high'])} against {percent(own['low'])}{whose})"
    if (result.spread["lower"] <= 0).any():
        return f"out of sample, High did not clearly beat Low {values}"
    if own["high"] <= 0:
        return f"High beat Low out of sample {values}, but did no better than a forecast of zero"
    return f"the ranking held out of sample, where High beat Low {values}"


def regime_sentence(result: Result, chances: Chances) -> str:
    regimes = result.tree.regimes
    if not result.has_regimes:
        return (
            f"{market(result)}, all months taken as one regime have "
            f"{_both(result, regimes.iloc[0])}; choose a kind of regime in the sidebar to see when "
            "it is higher."
        )
    best, worst = (
        regimes.loc[i] for i in (regimes[result.measure].idxmax(), regimes[result.measure].idxmin())
    )
    return (
        f"{market(result)}, returns are most predictable in regime {best['regime']} "
        f"({best['rule']}; {best['months']} training months), with {_both(result, best)}"
        f"{_against(settled(chances, 'regimes'))}; "
        f"regime {worst['regime']} ({worst['rule']}) has {_both(result, worst)}."
    )


def newest_regime(result: Result) -> str:
    spell = result.tree.spells.iloc[-1]
    rule = result.tree.regimes["rule"].iloc[spell["regime"] - 1]
    where = f"regime {spell['regime']} ({rule}), since {spell['first']}"
    return f"The newest month, {spell['last']}, is in {where}."


def about_run(result: Result) -> str:
    tree, leaves = result.tree, len(result.leaves)
    tested = tree.timeline["month"][tree.timeline["sample"] == "test"]
    parts = [
        f"{leaves} leaves" if leaves > 1 else "1 leaf",
        "trained on {} to {}".format(*tree.training_window),
        f"tested on {tested.iloc[0]} to {tested.iloc[-1]}" if len(tested) else "no test months",
        f"{result.leaves['n'].sum():,} training rows",
        "excess returns" if tree.panel.excess else "raw returns",
        *filter(None, [tree.panel.filters]),
    ]
    return " · ".join(parts)


def on_extremes(ret: np.ndarray) -> list[str]:
    count = int((ret > _EXTREME).sum())
    note = (
        f"Portfolios earn returns unclipped, and {count:,} of these are above {_EXTREME:,.0%}, up "
        f"to {np.nanmax(ret):,.0%}. If those are errors, drop them on the Data page."
    )
    return [note] * (count > 0)
