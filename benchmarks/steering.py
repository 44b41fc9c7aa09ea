"""Signal trees and imposed splits: how fast they are, and whether a planted subgroup is found.

python benchmarks/steering.py
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from timing import cold, line, machine, paper_market, seconds
from tree import ALL_MONTHS, fixed_tree

from mosaics.engine import Panel, Skill, grow, simulate, tradability

PANELS, UNIFORM, IC = 20, 100, 0.05
SIGNAL = {"signal": "alpha", "criterion": "ic"}


def with_signal(seed: int, everywhere: bool) -> Panel:
    """1,500 stocks over 15 years. `alpha` has an IC of 0.05 in the top 30% of `bm`, or in all."""
    panel = simulate(1500, 180, seed=seed, market="premium")
    frame = pd.DataFrame({"ret": panel.ret, "bm": panel.columns["bm"]})
    ranks = frame.groupby(panel.month).rank(pct=True).fillna(0.5)
    works = (ranks["bm"] > 0.7) | everywhere
    noise = np.random.default_rng(seed).standard_normal(len(panel))
    alpha = noise + IC / 0.977 * works * (ranks["ret"] - 0.5) * 12**0.5  # 0.977 is lost to ranking
    return replace(panel, columns={**panel.columns, "alpha": alpha.to_numpy(np.float32)})


def power() -> None:
    trees = [grow(with_signal(seed, False), depth=2, **SIGNAL) for seed in range(PANELS)]
    found = sum(tree.nodes["rule"][2] == "bm > 0.7" for tree in trees)
    ic = np.mean([tree.leaves["ic_oos"][0] for tree in trees])
    line(
        f"A subgroup with an IC of {ic:.3f} is the first split",
        f"{found} of {PANELS}",
        "18",
        found >= 18,
    )
    gaps = pd.concat(
        Skill(grow(with_signal(seed, True), **SIGNAL)).spread for seed in range(UNIFORM)
    )
    wrong = (gaps["lower"] * gaps["upper"] > 0).sum()
    line(
        "The same IC everywhere: the gap's interval excludes zero",
        f"{wrong} of {UNIFORM}",
        "≤ 12",
        wrong <= 12,
    )


def speed() -> None:
    panel = paper_market()
    fixed = cold(panel, run := fixed_tree(panel))
    line("A cold tree at a fixed penalty", f"{fixed:.2f} s")
    share = run().nodes["n"][2] / run().nodes["n"][0]
    imposed = seconds(fixed_tree(panel, steer="N3: bm <= 0.5"))
    line(f"  then a split imposed on N3, with {share:.0%} of the rows", f"{imposed:.2f} s")
    options = {"criterion": "ic", "train_end": ALL_MONTHS}
    signal = cold(panel, lambda: grow(panel, signal="mom12m", **options))
    line(
        "A cold signal tree", f"{signal:.2f} s, {signal / fixed:.2f}×", "0.5×", 2 * signal <= fixed
    )
    line(
        "A cold tuned tree on the IC criterion",
        f"{cold(panel, lambda: grow(panel, **options), 3):.2f} s",
    )
    tree = grow(panel, signal="mom12m", criterion="ic")
    tables = lambda: (s := Skill(tree), s.table, s.decay, s.spread, tradability(tree))  # noqa: E731
    line("The Signal page's tables", f"{seconds(tables, repeats=3):.2f} s")


if __name__ == "__main__":
    machine()
    speed()
    power()
