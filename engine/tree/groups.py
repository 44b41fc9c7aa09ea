"""High and Low: the most and least predictable tenth of a regime's rows, in whole leaves."""

import numpy as np

GROUPS = ("High", "Medium", "Low")


def leading(order: np.ndarray, n: np.ndarray, percent: int) -> np.ndarray:
    """Take leaves in order while they hold at most `percent` of the rows, and at least one."""
    within = 100 * np.cumsum(n[order]) <= percent * n.sum()
    return np.isin(np.arange(len(n)), order[: max(within.sum(), 1)])


def assign_groups(values: np.ndarray, n: np.ndarray) -> np.ndarray:
    groups = np.full(len(values), "Medium", object)
    if len(values) > 1:
        best_first = np.argsort(-values, kind="stable")
        groups[leading(best_first, n, 10)] = "High"
        groups[leading(best_first[::-1], n, 10)] = "Low"
    return groups
