"""High and Low: the most and least predictable tenth of a regime's rows, in whole leaves."""

import numpy as np

GROUPS = ("High", "Medium", "Low")


def assign_groups(r2: np.ndarray, n: np.ndarray) -> np.ndarray:
    """From each end, take leaves while they hold at most 10% of the rows, and at least one."""
    groups = np.full(len(r2), "Medium", object)
    if len(r2) > 1:
        best_first = np.argsort(-r2, kind="stable")
        for name, order in (("High", best_first), ("Low", best_first[::-1])):
            within = 10 * np.cumsum(n[order]) <= n.sum()
            groups[order[: max(within.sum(), 1)]] = name
    return groups
