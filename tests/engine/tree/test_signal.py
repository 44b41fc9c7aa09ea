import itertools

import numpy as np
import pandas as pd
import pytest
from naive import r2, ranks
from samples import panel_of, random_frame, random_levels, twin_of

from mosaics.engine import InputError, backtest, chance, grow
from mosaics.engine.evaluate.chance import signs

NAMES = ["x0", "x1", "x2"]


@pytest.fixture(scope="module")
def frame():
    return random_frame(assets=120, months=60, awkward=False)


def pooled(frame, rows, forecast):
    """`forecast` is ranked already."""
    rows = rows & frame["ret"].notna()
    return np.corrcoef(forecast[rows], ranks(frame, ["ret"])["ret"][rows])[0, 1]


def gaps(values, rows, score):
    found = {}
    for name, cut in itertools.product(values, (0.3, 0.7)):
        left = values[name] <= cut
        if min((rows & left).sum(), (rows & ~left).sum()) > 10:
            found[name, cut] = abs(score(rows & left) - score(rows & ~left))
    return found


def check_scores(tree, node, expected):
    scores = tree.candidates.query(f"node == {node}").set_index(["variable", "cut"])["score"]
    assert scores[list(expected)].to_numpy() == pytest.approx(list(expected.values()), abs=1e-5)


@pytest.mark.parametrize("criterion", ["ic", "r2"])
def test_a_signal_is_scored_as_pandas_scores_it(frame, criterion):
    frame = frame.assign(x3=frame["x3"] / 100)
    tree = grow(panel_of(frame), signal="x3", criterion=criterion, depth=3, min_leaf=4)
    known = frame.dropna(subset="x3").reset_index(drop=True)  # the universe
    values, train = ranks(known, NAMES), known["month"] <= tree.training_window[1]
    target = twin_of(known, panel_of(known)).y

    def score(rows):
        if criterion == "ic":
            return pooled(known, rows, ranks(known, ["x3"])["x3"])
        return r2(target[rows & known["ret"].notna()], known["x3"][rows & known["ret"].notna()])

    assert (tree.predict()["forecast"] == known["x3"]).all()
    assert "x3" not in set(tree.candidates["variable"])
    for node in tree.nodes.itertuples():
        rows = pd.Series(True, known.index)
        for (name, cut), left in tree.conditions(node.node):
            rows &= (values[name] <= cut) == left
        own = [getattr(node, tree.settings.measure + suffix) for suffix in ("", "_oos")]
        assert own == pytest.approx([score(rows & train), score(rows & ~train)], abs=1e-5)
        if not node.leaf:
            check_scores(tree, node.node, gaps(values, rows & train, score))
    assert len(tree.nodes) >= 5 and tree.nodes["r2"].isna().all() == (criterion == "ic")


def test_a_fitted_model_is_scored_on_the_nodes_own_forecasts(frame):
    panel = panel_of(frame, random_levels())
    tree, twin = grow(panel, criterion="ic", depth=3, min_leaf=4), twin_of(frame, panel)
    (name, cut), values = tree.nodes.loc[0, ["variable", "cut"]], twin.values[[*NAMES, "x3"]]
    for node, rows in ((1, values[name] < 2), (3, values[name] > cut)):
        coef = twin.fit(rows.to_numpy(), twin.months_of(twin.has))
        rows = rows & twin.train & twin.has
        forecast = frame.assign(f=pd.Series(twin.forecast(coef, slice(None))).where(rows))
        score = lambda part: pooled(frame, part, ranks(forecast, ["f"])["f"])  # noqa: B023, E731
        check_scores(tree, node, gaps(values, rows, score))
        assert tree.nodes["pooled_ic"][node - 1] == pytest.approx(score(rows), abs=1e-5)
    assert tree.leaves["pooled_ic"].is_monotonic_decreasing and tree.leaves["group"][0] == "High"


@pytest.mark.parametrize("regimes", ["macro", "calendar", "mixed"])
def test_the_months_in_which_a_signal_works_are_found(frame, regimes):
    states = panel_of(frame, random_levels()).macro["m1"].reindex(frame["month"]).to_numpy()
    works = frame["month"] <= "2001-04" if regimes == "calendar" else states > 0
    own = frame.assign(ret=(frame["ret"] + 0.02 * frame["x2"].fillna(0) * works).clip(-1))
    tree = grow(
        panel_of(own, random_levels(), allow="x2"),
        signal="x2",
        criterion="ic",
        regimes=regimes,
        n_regimes=2,
        depth=2,
        min_leaf=4,
    )
    table = tree.nodes if regimes == "mixed" else tree.regime_nodes
    assert table["rule"][1] == ("up to 2001-04" if regimes == "calendar" else "m1 ≤ 0")
    known = own.assign(works=works).dropna(subset="x2").reset_index(drop=True)
    rows = known["works"] & (known["month"] <= tree.training_window[1])
    expected = pooled(known, rows, ranks(known, ["x2"])["x2"])
    assert table["pooled_ic"].max() == pytest.approx(expected, abs=1e-5)
    assert chance(tree, 19, layer="leaves" if regimes == "mixed" else "regimes").p_value == 0.05


def test_a_chance_draw_is_the_search_on_returns_with_flipped_months(frame):
    options = {"signal": "x3", "criterion": "ic", "depth": 3, "min_leaf": 4}
    flipped = frame["ret"] * signs(0, 0, 60)[frame["month"].array.asi8 - 360]
    drawn = grow(panel_of(frame.assign(ret=flipped.clip(-1))), **options).leaves["pooled_ic"].max()
    assert chance(grow(panel_of(frame), **options), 1).draws[0] == pytest.approx(drawn, abs=1e-6)


def test_the_chance_level_of_a_fitted_ic_tree(frame):
    tree = grow(panel_of(frame), criterion="ic", depth=2, min_leaf=4)
    found = chance(tree, 19)
    assert found.observed == tree.leaves["pooled_ic"][0] and 0 < found.level < found.observed


@pytest.mark.parametrize("options", [{"signal": "x3"}, {}, {"signal": "x3", "net_of": "tied"}])
def test_no_forecast_or_group_looks_ahead(options):
    frame, options = (
        random_frame(assets=120, months=60),
        options | {"criterion": "ic", "depth": 3, "min_leaf": 4},
    )
    scrambled = frame["ret"].mask(frame["month"] >= "2004-01", frame["ret"][::-1].to_numpy())
    real, other = (
        backtest(panel_of(own), train_years=3, **options).forecasts.query("month <= '2004-01'")
        for own in (frame, frame.assign(ret=scrambled))
    )
    pd.testing.assert_frame_equal(real.drop(columns="ret"), other.drop(columns="ret"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signal": "x3"}, "use criterion='ic'"),
        ({"signal": "alpha"}, "'alpha'"),
        ({"signal": "x3", "criterion": "sharpe"}, "no signal"),
        ({"signal": "constant", "criterion": "ic"}, "no IC"),
    ],
)
def test_a_signal_that_cannot_be_used_is_named(options, message):
    with pytest.raises(InputError, match=message):
        grow(panel_of(random_frame()), min_leaf=4, **options)
