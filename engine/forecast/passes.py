"""The sampler's passes over the rows.

Trees have few leaves, so nothing is gathered or scattered: each row has a float32 residual and, for
each tree, a byte that names its leaf, and a pass is a handful of masked vector sums. Byte arrays
are padded to whole vectors, with leaf −1. Arguments named `*_at` are offsets into flat arrays.
"""

import numpy as np

from mosaics.engine.forecast.masks import (
    count,
    equal,
    greater,
    look_up,
    replace,
    total,
    where,
    widen,
)
from mosaics.engine.jit import bare, bare_inlined
from mosaics.engine.simd import BYTES, load, store, zeros

LANES = BYTES // 4


@bare
def flag_right(
    leaf: np.ndarray,
    leaf_at: int,
    bins: np.ndarray,
    bins_at: int,
    cut: int,
    a: int,
    b: int,
    flags: np.ndarray,
) -> tuple[int, int]:
    """Flag the rows of leaves a and b whose bin is above `cut`. Returns how many each has."""
    from_a = from_b = 0
    for i in range(0, len(flags), BYTES):
        own, right = load(leaf, leaf_at + i), greater(load(bins, bins_at + i), cut)
        in_a, in_b = equal(own, a) & right, equal(own, b) & right
        store(flags, i, in_a | in_b)
        from_a += count(in_a)
        from_b += count(in_b)
    return from_a, from_b


@bare
def relabel(
    leaf: np.ndarray, leaf_at: int, old: int, new: int, flags: np.ndarray, flagged: int
) -> None:
    """Leaf `old` becomes `new`; then, unless `flagged` is −1, flagged rows become that leaf."""
    for i in range(0, len(flags), BYTES):
        own = load(leaf, leaf_at + i)
        own = replace(own, equal(own, old), new)
        store(leaf, leaf_at + i, replace(own, load(flags, i), flagged) if flagged >= 0 else own)


@bare_inlined
def _pass(
    residual: np.ndarray,
    leaf: np.ndarray,
    before_at: int,
    shift: np.ndarray,
    leaf_at: int,
    flags: np.ndarray,
    sums: np.ndarray,
    first: int,
    leaves: int,
    flagged: bool,
    shifting: bool,
) -> None:
    """The whole vectors of `shift_and_sum`. Callers give constants for the last three."""
    table = load(shift, 0)
    s0 = s1 = s2 = s3 = under_flags = zeros(residual)
    for i in range(0, len(residual) - LANES + 1, LANES):
        r = load(residual, i)
        if shifting:
            r = r + look_up(table, widen(leaf, before_at + i))
            store(residual, i, r)
        own = widen(leaf, leaf_at + i)
        if leaves > 0:
            s0 = s0 + where(equal(own, first), r)
        if leaves > 1:
            s1 = s1 + where(equal(own, first + 1), r)
        if leaves > 2:
            s2 = s2 + where(equal(own, first + 2), r)
        if leaves > 3:
            s3 = s3 + where(equal(own, first + 3), r)
        if flagged:
            under_flags = under_flags + where(widen(flags, i), r)
    if leaves > 0:
        sums[first] = total(s0)
    if leaves > 1:
        sums[first + 1] = total(s1)
    if leaves > 2:
        sums[first + 2] = total(s2)
    if leaves > 3:
        sums[first + 3] = total(s3)
    if flagged:
        sums[-1] = total(under_flags)


@bare
def shift_and_sum(
    residual: np.ndarray,
    leaf: np.ndarray,
    before_at: int,
    shift: np.ndarray,
    before_leaves: int,
    leaf_at: int,
    flags: np.ndarray,
    sums: np.ndarray,
    leaves: int,
    flagged: bool,
) -> None:
    """Finish one tree and start on the next, in one pass.

    Each residual gains the `shift` of its leaf in the tree before. Then sums[k] is the sum of the
    residuals in leaf k < `leaves` of this tree and, if `flagged`, sums[-1] is that of flagged rows.
    """
    n = len(residual)
    whole = n - n % LANES
    data = residual, leaf, before_at, shift, leaf_at, flags, sums
    for i in range(0 if before_leaves > LANES else whole, n):
        residual[i] += shift[np.uint8(leaf[before_at + i])]
    if before_leaves > LANES:  # too many for `look_up`
        _pass(*data, 0, 4, True, False)
    elif leaves > 3:
        _pass(*data, 0, 4, True, True)
    elif leaves == 3:
        _pass(*data, 0, 3, True, True)
    elif leaves == 2 and flagged:
        _pass(*data, 0, 2, True, True)
    elif leaves == 2:
        _pass(*data, 0, 2, False, True)
    elif flagged:
        _pass(*data, 0, 1, True, True)
    else:
        _pass(*data, 0, 1, False, True)
    for first in range(4, leaves, 4):
        _pass(*data, first, 4, False, False)
    for i in range(whole, n):
        sums[np.uint8(leaf[leaf_at + i])] += residual[i]
        sums[-1] += residual[i] * (flags[i] != 0)
