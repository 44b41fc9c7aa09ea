"""Regimes, chance draws and the Sharpe criterion at 2.7M rows, against one cold tuned tree.

python benchmarks/regimes.py
"""

from functools import partial

from timing import cold, line, machine, paper_market

from mosaics.engine import chance, grow


def main() -> None:
    machine()
    panel = paper_market(months=600)
    tree = partial(grow, panel, train_end="2022-12")
    macro = partial(tree, regimes="macro", depth=5)
    base = cold(panel, tree, repeats=3)
    line(f"One tuned tree of depth 6, {len(panel):,} rows", f"{base:.2f} s")
    for what, run, count, target in (
        ("Three macro regimes, with trees of depth 5", macro, 1, 1.5),
        (
            "Eight calendar periods, with trees of depth 5",
            partial(macro, regimes="calendar", n_regimes=8),
            1,
            3,
        ),
        ("99 draws for the macro regimes", partial(chance, macro(), layer="regimes"), 1, 1),
        ("One draw for the leaves", partial(chance, tree(), draws=5), 5, 1),
        ("The Sharpe criterion", partial(tree, criterion="sharpe"), 1, 3),
    ):
        took = cold(panel, run, repeats=3 if count == 1 else 1) / count
        line(what, f"{took:.2f} s, {took / base:.2f}×", f"≤ {target}×", took <= target * base)


if __name__ == "__main__":
    main()
