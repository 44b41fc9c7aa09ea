"""A backtest with every table of the Evidence and Portfolios pages, against one cold tree.

python benchmarks/backtest.py
"""

from timing import cold, line, machine, paper_market, seconds

from mosaics.engine import backtest, grow

TABLES = ("windows", "leaves", "spread", "diebold_mariano", "accuracy", "local_global", "returns")


def main() -> None:
    machine()
    panel, parts = paper_market(600), {}

    def everything() -> None:
        made = []
        parts["trees"] = seconds(lambda: made.append(backtest(panel)))
        for name in TABLES:
            parts[name] = seconds(lambda name=name: getattr(made[0], name))
        for name in ("weights", "performance", "alphas"):
            parts[name] = seconds(getattr(made[0], name))

    tree = cold(panel, lambda: grow(panel), 3)
    line("One cold tuned tree, on the first 30 years", f"{tree:.2f} s")
    took = cold(panel, everything, 3)
    line(
        "The backtest and all its tables",
        f"{took:.2f} s, {took / tree:.1f}×",
        "8×",
        took <= 8 * tree,
    )
    for name, part in parts.items():
        line(f"  of which {name}", f"{part:.2f} s")


if __name__ == "__main__":
    main()
