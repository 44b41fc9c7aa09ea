import io
import re

import openpyxl
import pandas as pd
import plotly.graph_objects as go
import pytest
from samples import panel_of, random_frame, random_levels

from mosaics.dashboard import controls, export, links, notebook
from mosaics.dashboard.report import to_html
from mosaics.dashboard.result import skill_tables
from mosaics.dashboard.run import Run
from mosaics.dashboard.service import Service
from mosaics.engine import InputError, Settings, backtest, grow, save, simulate, study
from mosaics.engine.data.sample import choose_columns

HOSTILE = ["=1+1", "{=A1}", "</script><b>x", r"\input{x}_&%"]


@pytest.fixture
def run():
    frame = random_frame(awkward=False).rename(
        columns=dict(zip(["x0", "x1", "x2", "x3"], HOSTILE, strict=True))
    )
    save(panel_of(frame.assign(asset="firm" + frame["asset"].astype(str)), random_levels()), "mine")
    return Run("mine", Settings(depth=4, min_leaf=3))


def test_names_stay_text_in_every_format(run):
    service = Service()
    result, evidence = service.result(run), service.evidence(run)
    tables = result.tables() | evidence.tables()
    for table in tables.values():
        cells = (
            pd.read_csv(io.StringIO(export.to_csv(table)), header=None, dtype=str).stack().dropna()
        )
        assert not cells.str.match("[=@+]").any()
    book = openpyxl.load_workbook(io.BytesIO(export.to_workbook(run, tables)))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert not any(cell.data_type == "f" for cell in cells) and set(HOSTILE) <= {
        c.value for c in cells
    }
    assert book["leaves"]["F2"].value == pytest.approx(result.leaves["r2"][0])
    latex = export.to_latex(tables["coefficients"])
    assert r"\textbackslash{}input\{x\}\_\&\%" in latex and r"\input" not in latex
    assert r"$\le$" in export.to_latex(result.leaves) and export.to_latex(result.leaves).isascii()
    html = to_html(run, result, {}, skill_tables(result.tree), evidence)
    assert "<b>x" not in html and not re.search(r"firm\d", html)
    assert run.panel.fingerprint in html and export.VERSION in html


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"predictors": HOSTILE[:2], "split_on": HOSTILE[1:3], "cuts": [0.25], "demean": True},
        {"predictors": [HOSTILE[0], "m1"], "regimes": "macro", "first_split": "m1", "penalty": 0.5},
        {"where": ["cap > 1", "=1+1 in 1, 2"], "largest": "30%", "rivals": [], "min_leaf": 2},
        {"regimes": "periods", "periods": "2000-03:2000-09", "largest": 20, "train_years": 1.5},
    ],
)
def test_a_link_and_its_controls_hold_every_setting(run, settings):
    own = Run("mine", Settings(**settings))
    assert links.from_query(links.to_query(own)) == (own, "")
    back = controls.settings_from(controls.controls_of(own.settings, own.panel), own.panel)
    assert back.without(["split_on"]) == own.settings.without(["split_on"])
    assert choose_columns(own.panel, back) == choose_columns(own.panel, own.settings)


def test_bad_and_stale_links_say_what_is_wrong(run):
    for query, message in (
        ("data=nope", "no data set named 'nope'"),
        ("data=mine&depht=3", "did you mean 'depth'"),
        ("data=mine&depth=99", "depth should be less than"),
        ("data=mine&predictors=gone", "named 'gone'"),
        ("data=mine&split_on=gone", "named 'gone'"),
    ):
        with pytest.raises(InputError, match=message):
            links.from_query(query)
    query = links.to_query(run)
    save(simulate(50, 20), "mine", replace=True)
    assert "has changed since" in links.from_query(query).warning


def test_a_table_too_long_for_a_sheet_is_named_and_the_rest_are_kept(run):
    tables = {"long": pd.DataFrame({"a": range(2**20)}), "short": pd.DataFrame({"a": [1.5]})}
    sheets = pd.read_excel(io.BytesIO(export.to_workbook(run, tables)), None, engine="openpyxl")
    assert list(sheets) == ["about", "short"] and sheets["short"]["a"].tolist() == [1.5]
    assert "long has 1,048,576 rows" in sheets["about"]["value"].iloc[-1]


def test_the_figures_are_valid_light_and_usable_in_a_notebook():
    panel, options = simulate(100, 120, 8), {"depth": 3, "min_leaf": 8, "regimes": "macro"}
    found = study(panel, lookback=6, n_trees=5, sweeps=20, rivals="ols", **options)
    results = grow(panel, **options), backtest(panel, **options), found
    figures = {title: f for result in results for title, f in notebook.figures(result).items()}
    assert len(figures) == 26
    for figure in figures.values():
        checked = go.Figure(figure.to_dict())  # raises on a property that plotly does not have
        assert len(checked.to_json()) < 1e6 and checked.data
        assert "Simulated data" in [note.text for note in checked.layout.annotations]
