"""The sampler against answers that are worked out without it."""

import importlib
import itertools
import math
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from mosaics.engine import simd
from mosaics.engine.forecast import chain

# A binary variable, which one split uses up, and one with two cuts. No row is in cell (1, 2).
X = np.array([(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)] * 2 + [(0, 0)])
Y = np.array([0.1, 0.5, 0.7, -0.4, 0.3, -0.1, 0.2, 1.1, -0.2, 0.6, 0.3])
CUTS, LEAF_PRECISION, NU, SCALE = np.array([1, 2]), 3.0, 3.0, 0.1


def start(x, y, cuts, trees, likelihood=True, module=chain):
    bins = simd.aligned((x.shape[1], 64), np.int8)
    bins[:, : len(x)] = x.T - 128
    prior = module.Prior(LEAF_PRECISION, NU, SCALE, likelihood)
    return module.Chain(bins, cuts, y, trees, prior, np.random.default_rng(0))


@pytest.mark.parametrize("sparse", [False, True])
def test_without_the_likelihood_tree_sizes_are_those_of_table_1(sparse):
    sampler, sizes = start(np.zeros((1, 10), int), Y[:1], np.full(10, 255), 200, False), []
    for _ in range(600):
        sampler.run(10, sparse, False)
        sizes += sampler.sizes.clip(max=5).tolist()
    shares = np.bincount(sizes[2000:])[1:] / len(sizes[2000:])
    assert shares == pytest.approx([0.05, 0.5523, 0.2753, 0.0918, 0.0306], abs=0.007)


def trees(rows, boxes, depth=0):
    """Every tree with no empty leaf: its rules, its leaves' rows, its prior, and its choices.

    The prior leaves out the choice of variables. Each of those is a variable and the open ones.
    """
    open_ = tuple(j for j, (low, high) in enumerate(boxes) if low < high)
    p = 0.95 / (1 + depth) ** 2 * bool(open_)
    yield (), [rows], 1 - p, []
    for j in open_:
        low, high = boxes[j]
        for cut in range(low, high):
            right = X[:, j] > cut
            if (rows & right).any() and (rows & ~right).any():
                sides = [
                    trees(
                        rows & side, [box if k == j else b for k, b in enumerate(boxes)], depth + 1
                    )
                    for side, box in ((~right, (low, cut)), (right, (cut + 1, high)))
                ]
                for a, b in itertools.product(*map(list, sides)):
                    prior = p / (high - low) * a[2] * b[2]
                    yield ((j, cut), *a[0], *b[0]), a[1] + b[1], prior, [(j, open_), *a[3], *b[3]]


def choice_probability(choices, sparse):
    """E ∏ s[j]/Σ s[open], and that times s[0]. With one variable open, the choice is certain."""
    m = Counter(j for j, open_ in choices if len(open_) == 2)
    if not sparse:
        return 0.5 ** m.total(), 0.5 ** (m.total() + 1)
    u = ((np.arange(4000) + 0.5) / 4000) ** 2  # quantiles of α/(α + 2), which is Beta(½, 1)
    half = u / (1 - u)  # α/2

    def rising(a, k):
        return math.prod((a + i for i in range(k)), start=np.ones_like(a))

    moment = rising(half, m[0]) * rising(half, m[1]) / rising(2 * half, m.total())
    return moment.mean(), (moment * (half + m[0]) / (2 * half + m.total())).mean()


def enumerated(sparse):
    """For two trees: the posterior of the set of rules, and the means of σ and of s[0]."""
    variance = np.exp(np.linspace(-7, 4, 300))
    log_prior = -NU / 2 * np.log(variance) - NU * SCALE / (2 * variance)  # of log σ²
    every = list(trees(np.ones(len(Y), bool), [(0, c) for c in CUTS]))
    mass, sigma, share = Counter(), 0.0, 0.0
    for a, b in itertools.product(every, every):
        leaves = np.array(a[1] + b[1], float)
        values, vectors = np.linalg.eigh(leaves.T @ leaves / LEAF_PRECISION)
        spread = values + variance[:, None]
        density = np.exp(
            log_prior - 0.5 * (np.log(spread) + (Y @ vectors) ** 2 / spread).sum(axis=1)
        )
        chosen, with_share = choice_probability(a[3] + b[3], sparse)
        mass[tuple(sorted(a[0] + b[0]))] += a[2] * b[2] * chosen * density.sum()
        sigma += a[2] * b[2] * chosen * density @ variance**0.5
        share += a[2] * b[2] * with_share * density.sum()
    total = mass.total()
    return {rules: p / total for rules, p in mass.items()}, sigma / total, share / total


def distances(sparse, module=chain):
    """From the truth: in total variation over sets of rules, and in the means of σ and of s[0]."""
    sampler, sweeps = start(X, Y, CUTS, 2, module=module), 50_000
    parts = [sampler.run(sweeps, sparse, True) for _ in range(30)]
    draws = chain.Draws(*map(np.concatenate, zip(*parts, strict=True)))
    digit = 8 ** (draws.splits[:, 1] + draws.splits[:, 2])  # the three rules, counted in base 8
    ends = np.r_[0, np.cumsum(digit[draws.split])][np.r_[0, np.cumsum(draws.counts)]]
    seen = np.bincount(np.diff(ends), minlength=512) / len(draws.counts)
    truth, sigma, share = enumerated(sparse)
    for rules, p in truth.items():
        seen[sum(8 ** (j + cut) for j, cut in rules)] -= p
    return (
        np.abs(seen).sum() / 2,
        abs(draws.sigma.mean() - sigma),
        abs(draws.shares[:, 0].mean(dtype=float) - share),
    )


@pytest.mark.parametrize("sparse", [False, True])
def test_a_tiny_posterior_matches_its_enumeration(sparse):
    rules, sigma, share = distances(sparse)
    assert rules < 0.01 and sigma < 0.001 and share < 0.01


@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [
        ("sweep.py", "(_P_PRUNE / twigs)", "(_P_PRUNE / leaves)"),
        (
            "prior.py",
            "restricted |= not is_open",
            "restricted &= not is_open",
        ),  # eq. (11) as printed
    ],
)
def test_that_check_fails_on_a_broken_sampler(tmp_path, monkeypatch, file, right, wrong):
    name = f"broken_{file[:-3]}"
    (tmp_path / name).mkdir()
    for own in ("chain.py", "sweep.py", "prior.py"):
        source = Path(chain.__file__).with_name(own).read_text(encoding="utf-8")
        assert own != file or source.count(right) == 1
        source = source.replace(right, wrong).replace("@kernel", "@__import__('numba').njit")
        for module in ("sweep", "prior"):
            source = source.replace(f"mosaics.engine.forecast.{module}", f"{name}.{module}")
        (tmp_path / name / own).write_text(source, encoding="utf-8")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    assert distances(True, importlib.import_module(f"{name}.chain"))[0] > 0.02
