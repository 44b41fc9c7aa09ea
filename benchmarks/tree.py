"""Trees at the paper's size, beside aptree 0.3.1. Nearly all of the minutes are aptree's.

python benchmarks/tree.py [--no-peer]
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from timing import cold, line, machine, paper_market, seconds

from mosaics.engine import Panel, Settings, grow, simd
from mosaics.engine.data.outcomes import WEIGHT
from mosaics.engine.data.sample import prepare

ALL_MONTHS = "2022-12"
PENALTY = 1e-4


def peer(panel: Panel, min_leaf: int) -> tuple[float, int]:
    """aptree on the same ranks, returns and weights, set up in its fastest way.

    That is one of its threads on each core, with BLAS held to one: letting both run is three times
    slower. Its depth counts from zero.
    """
    import ptree

    sample = prepare(panel, Settings(train_end=ALL_MONTHS))
    rows, names = sample.rows(sample.window.train), list(panel.characteristics)
    ranks = sample.ranks.values[rows, : len(names)].astype(float) / 12**0.5 + 0.5
    x, y = pd.DataFrame(ranks, columns=names), pd.Series(sample.target[rows].astype(float))
    engine = ptree.PanelTreeEngine(
        predictor=ptree.VolWeightedRidgeRegressor(alpha=1.0),
        criterion=ptree.R2DiffCriterion(),
        split_thresholds=[0.3, 0.7],
        max_depth=5,
        min_samples=min_leaf * len(sample.window.train),
        n_jobs=-1,
        verbose=0,
    )
    weights = sample.outcomes[rows, WEIGHT].astype(float)
    with threadpool_limits(1):
        return seconds(lambda: engine.fit(x, y, names, weights)), len(engine.get_leaves())


def fixed_tree(panel: Panel, **options: object) -> partial:
    chosen = {"predictors": panel.characteristics, "penalty": PENALTY, "train_end": ALL_MONTHS}
    return partial(grow, panel, **chosen | options)


def avx2_only(share: float, min_leaf: int) -> float:
    """The cold tree again, in a process whose kernels are compiled without AVX-512."""
    code = (
        f"from tree import *; panel = paper_market(share={share}); assert simd.BYTES == 32; "
        f"print(cold(panel, fixed_tree(panel, min_leaf={min_leaf})))"
    )
    target = os.environ | {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}
    command, folder = [sys.executable, "-c", code], Path(__file__).parent
    return float(subprocess.check_output(command, env=target, cwd=folder))


def against_peer(share: float, min_leaf: int, target: int) -> float:
    run = fixed_tree(panel := paper_market(share=share), min_leaf=min_leaf)
    ours = cold(panel, run)
    line(f"Fixed penalty, {len(panel):,} rows, {len(run().leaves)} leaves", f"{ours:.2f} s")
    times = {"against ours": ours}
    if simd.BYTES > 32:
        times["against ours on AVX2"] = narrow = avx2_only(share, min_leaf)
        line("  compiled for AVX2 only", f"{narrow:.2f} s")
    if "--no-peer" not in sys.argv:
        theirs, leaves = peer(panel, min_leaf)
        line(f"  aptree, {leaves} leaves", f"{theirs:.1f} s")
        for what, took in times.items():
            line(f"    {what}", f"{theirs / took:.0f}×", f"≥ {target}×", theirs >= target * took)
    return ours


def main() -> None:
    machine()
    tenth = against_peer(share=0.1, min_leaf=3, target=30)
    fixed = against_peer(share=1, min_leaf=30, target=100)
    line(
        "  against a tenth of the rows", f"{fixed / tenth:.1f}×", "≤ about 10×", fixed <= 11 * tenth
    )

    run = fixed_tree(panel := paper_market())
    used = sorted(run().nodes["variable"].dropna().unique())
    for name, value in (("depth", 4), ("min_leaf", 31), ("split_on", used)):
        warm = seconds(fixed_tree(panel, **{name: value}))
        text = f"{1000 * warm:.0f} ms, 1/{fixed / warm:.0f}"
        line(f"A change of {name} that meets no new node", text, "≤ 1/20", warm <= fixed / 20)

    tuned = cold(panel, partial(grow, panel, train_end=ALL_MONTHS))
    line(
        "Tuned, with eight macro states",
        f"{tuned:.2f} s, {tuned / fixed:.2f}×",
        "≤ 2×",
        tuned <= 2 * fixed,
    )
    table = seconds(lambda: grow(panel, train_end=ALL_MONTHS).leaves, repeats=3)
    line("  its leaf table, with rank ICs and portfolios", f"{table:.2f} s")
    lasso = cold(panel, partial(grow, panel, train_end=ALL_MONTHS, model="lasso"), repeats=1)
    line("Tuned lasso, with eight macro states", f"{lasso:.2f} s")

    ours = seconds(lambda: prepare(panel, Settings()), panel.forget, repeats=3)
    frame = pd.DataFrame(dict(panel.columns))
    theirs = seconds(lambda: frame.groupby(np.asarray(panel.month)).rank())
    line("Ranks, clipping and weights", f"{ours:.2f} s")
    line(
        "  pandas groupby().rank()",
        f"{theirs:.1f} s, {theirs / ours:.1f}×",
        "≥ 5×",
        theirs >= 5 * ours,
    )


if __name__ == "__main__":
    main()
