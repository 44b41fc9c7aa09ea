import numpy as np
import pytest
from samples import panel_of, random_frame, random_levels

from mosaics.engine import Settings
from mosaics.engine.data.outcomes import TARGET, WEIGHT
from mosaics.engine.data.ranks import as_predictor
from mosaics.engine.data.sample import prepare
from mosaics.engine.tree import moments
from mosaics.engine.tree.rows import months_of


def plain(sample, design, rows):
    x = sample.ranks.values[np.ix_(rows, design.columns)]
    z = np.c_[
        x, design.macro[months_of(sample, rows)], np.ones(len(rows)), sample.outcomes[rows, TARGET]
    ]
    lower = np.tril_indices(z.shape[1])
    return np.array([((z.T * w) @ z)[lower] for w in (sample.outcomes[rows, WEIGHT], 1)])


@pytest.mark.parametrize("cuts", [(0.5,), (0.3, 0.7), tuple(np.arange(1, 10) / 10)])
@pytest.mark.parametrize("count", [0, 1, 97, 5000, 140_000])
def test_each_cuts_moments_are_those_of_its_rows(count, cuts, monkeypatch):
    monkeypatch.setattr(moments, "_STRETCH", 4000)
    monkeypatch.setattr(moments, "_FEWEST_ROWS", 2000 if count == 5000 else 10**6)
    panel = panel_of(random_frame(assets=count // 30 + 10, columns=14), random_levels())
    prepare(
        panel, Settings(winsorize=0.2 if count == 5000 else 0.01)
    )  # which takes the spare columns
    sample = prepare(panel, Settings(predictors=[*panel.characteristics[3:], "x1", "m1"]))
    design, rows = moments.Design.of(sample), sample.rows(np.arange(40))[:count]
    assert len(rows) == count
    edges = as_predictor(cuts)
    found = moments.below_cuts(design, [rows], np.arange(19), edges)[0]
    subsets = [rows[sample.ranks.values[rows, c] <= edge] for c in range(19) for edge in edges] + [
        rows
    ]
    for index in {0, len(cuts), len(subsets) // 2, len(subsets) - 2, len(subsets) - 1}:
        expected = plain(sample, design, subsets[index])
        np.testing.assert_allclose(
            found[index], expected, rtol=0, atol=1e-6 * np.abs(expected).max()
        )
        np.testing.assert_allclose(moments.exact(design, [subsets[index]])[0], expected, atol=1e-8)
    assert moments.count(found).tolist() == [len(subset) for subset in subsets]
