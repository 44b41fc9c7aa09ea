"""How often the chance level cries wolf, and whether what is planted is found.

python benchmarks/calibration.py
"""

from collections import Counter
from itertools import product

from timing import line

from mosaics.engine import backtest, chance, grow, simulate
from mosaics.engine.data import months

PANELS, MARKETS, SEEDS = 200, 100, 10
LONG_SHORT = [
    *product(("decile_vw", "decile_ew"), ("Global", "Aggregate", "High")),
    *product(["differential_vw"], ("T1−B1", "T3−B3")),
]


def false_alarms(layer: str, **options: object) -> None:
    """Markets of 150 stocks over 20 years, with a premium and nothing else."""
    alarms = 0
    for seed in range(PANELS):
        tree = grow(simulate(150, 240, 8, seed=seed, market="premium"), min_leaf=10, **options)
        alarms += chance(tree, draws=99, seed=seed, layer=layer).p_value <= 0.05
    share = alarms / PANELS
    line(
        f"p ≤ 0.05 in {PANELS} premium-only markets: {layer}",
        f"{share:.1%}",
        "2-9%",
        0.02 <= share <= 0.09,
    )


def backtests() -> None:
    """Markets of 300 stocks over 30 years, with default settings but for leaves of 15."""
    significant: Counter[str] = Counter()
    excluded: Counter[str] = Counter()
    for seed in range(MARKETS):
        alphas = backtest(simulate(300, 360, 8, seed=seed, market="premium"), min_leaf=15).alphas(0)
        own = alphas.query("sample == 'out' and stocks == 'all' and model == 'CAPM'")
        own = own[own["p_value"] < 0.05]
        significant.update(zip(own["strategy"], own["portfolio"], strict=True))
        spread = backtest(simulate(300, 360, 8, seed=seed, market="uniform"), min_leaf=15).spread
        excluded.update(spread["forecast"][spread["lower"] * spread["upper"] > 0])
    for strategy, portfolio in LONG_SHORT:
        count = significant[strategy, portfolio]
        line(f"Premium only, alpha at 5%: {strategy} {portfolio}", str(count), "≤ 10", count <= 10)
    count = excluded["global"]
    line("Equally predictable, High less Low excludes zero", str(count), "≤ 12", count <= 12)
    line("  the same for the leaves' forecasts", str(excluded["leaves"]))


def main() -> None:
    backtests()
    false_alarms("regimes", regimes="macro", depth=1)
    false_alarms("leaves", depth=3)

    panel = simulate()
    for layer, options in (("regimes", {"regimes": "macro"}), ("leaves", {})):
        p = chance(grow(panel, **options), layer=layer).p_value
        line(f"p on the planted market: {layer}", f"{p:.2f}", "≤ 0.01", p <= 0.01)

    accuracy = backtest(panel).accuracy.query("model == 'ridge' and stocks == 'all'")
    r2 = accuracy.set_index(["forecast", "group"])["r2_oos"]
    for better, worse in (("High", ("leaves", "Low")), ("Aggregate", ("global", "Global"))):
        own, other = r2["leaves", better], r2[worse]
        what = f"Planted market, R² out of sample: {better} against {worse[1]}"
        line(what, f"{own:.2%} against {other:.2%}", "higher", own > other)

    corners = regimes = breaks = 0
    for seed in range(SEEDS):
        panel = simulate(seed=seed)
        best = grow(panel).leaves["rule"][0]
        corners += "sue > 0.7" in best and "ep > 0.7" in best
        regimes += grow(panel, regimes="macro", depth=1).regime_nodes["variable"][0] == "dy"
        panel = simulate(seed=seed, break_at=0.4)
        found = grow(panel, regimes="calendar", depth=1).regime_nodes["cut"][0]
        breaks += abs(found - months.ordinal(panel.truth.break_month)) <= 6
    line("The best leaf lies in the planted corner", f"{corners} of {SEEDS} seeds")
    line("The first macro split is the planted one", f"{regimes} of {SEEDS} seeds")
    line("The first break is within six months of the planted one", f"{breaks} of {SEEDS} seeds")


if __name__ == "__main__":
    main()
