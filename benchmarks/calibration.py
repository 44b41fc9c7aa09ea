"""How often the chance level cries wolf, and whether what is planted is found. About ten minutes.

python benchmarks/calibration.py
"""

from timing import line

from mosaics.engine import chance, grow, simulate
from mosaics.engine.data import months

PANELS, SEEDS = 200, 10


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


def main() -> None:
    false_alarms("regimes", regimes="macro", depth=1)
    false_alarms("leaves", depth=3)

    panel = simulate()
    for layer, options in (("regimes", {"regimes": "macro"}), ("leaves", {})):
        p = chance(grow(panel, **options), layer=layer).p_value
        line(f"p on the planted market: {layer}", f"{p:.2f}", "≤ 0.01", p <= 0.01)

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
