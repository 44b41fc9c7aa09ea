"""`mosaics run`: one run, written to a folder."""

import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import mosaics.engine as engine
from mosaics.dashboard import export, verdicts, words
from mosaics.dashboard.evidence import Evidence, Trading
from mosaics.dashboard.forecasts import Forecasts, duration
from mosaics.dashboard.result import Result, skill_tables
from mosaics.dashboard.run import Run
from mosaics.dashboard.slow import stability_tables
from mosaics.engine.errors import unknown
from mosaics.engine.evaluate.baseline import beside_double_sort
from mosaics.engine.evaluate.chance import layers_of
from mosaics.engine.evaluate.models import compare_models
from mosaics.engine.forecast.rolling import Plan
from mosaics.engine.forecast.study import fit_cache
from mosaics.engine.tree.saved import to_json

FORMATS = ("latex", "xlsx", "html", "parquet")


class Wanted(NamedTuple):
    draws: int
    skill: bool
    backtest: bool
    stability: bool
    study: bool
    stock: str | None
    double_sort: list[str]
    formats: list[str]


def write(run: Run, wanted: Wanted, trading: Trading, out: Path) -> list[str]:
    """Nothing is written until all is computed. Returns what to tell the user."""
    for name in wanted.formats:
        if name not in FORMATS:
            raise unknown("format", name, FORMATS)
    tree = engine.grow(run.panel, run.settings)
    result, evidence, forecasts = Result.of(tree), None, None
    tables = result.tables() | ({"models": compare_models(tree)} if result.has_regimes else {})
    skill = (
        skill_tables(tree)
        if wanted.skill or run.settings.signal or "html" in wanted.formats
        else {}
    )
    tables |= skill
    rows = {"leaves": tree.predict}
    chances = {n: engine.chance(tree, wanted.draws, 0, n) for n in layers_of(tree) if wanted.draws}
    if chances:
        found = [(c.layer, c.observed, c.level, c.p_value, len(c.draws)) for c in chances.values()]
        tables["chance"] = pd.DataFrame(
            found, columns=["layer", result.measure, "level", "p_value", "draws"]
        )
    said = [repr(tree), words.mosaic_sentence(result, chances), *map(repr, chances.values())]
    said += [verdicts.signal_sentence(result, skill)] if skill else []
    if wanted.stock:
        stock = engine.look_up(tree, wanted.stock)
        tables |= {
            "stock": stock.history,
            "stock_path": stock.path,
            "stock_forecast": stock.forecast,
        }
    if wanted.double_sort:
        if len(wanted.double_sort) != 2:
            raise engine.InputError("A double sort takes two characteristics.")
        tables["double_sort"] = beside_double_sort(tree, *wanted.double_sort)
    if wanted.backtest:
        test = engine.backtest(tree.panel, run.settings)
        evidence = Evidence.of(result, test)
        tables |= evidence.tables(trading.cost, trading.flat)
        rows["backtest"] = lambda *_: test.forecasts
        said += [repr(test), verdicts.evidence_sentence(evidence)]
        said.append(verdicts.portfolios_sentence(evidence, trading, evidence.performance(trading)))
    if wanted.stability:
        tables |= stability_tables(engine.stability(tree))
    if wanted.study:
        seconds = Plan(tree.panel, run.settings, fit_cache()).seconds()
        print(f"The study will take about {duration(seconds)}.", file=sys.stderr)
        studied = engine.study(tree.panel, run.settings)
        forecasts = Forecasts.of(studied)
        tables |= forecasts.tables
        rows["study"] = lambda *_: studied.forecasts
        said += [repr(studied), forecasts.sentence]

    texts = {f"{name}.csv": export.to_csv(table) for name, table in tables.items()}
    texts |= {"settings.toml": export.to_toml(run), "tree.json": to_json(tree)}
    if "latex" in wanted.formats:
        short = {n: table for n, table in tables.items() if len(table) <= export.MOST_LATEX_ROWS}
        texts |= {f"{name}.tex": export.to_latex(table) for name, table in short.items()}
    if "html" in wanted.formats:
        from mosaics.dashboard.report import to_html  # plotly is slow to import

        texts["report.html"] = to_html(run, result, chances, skill, evidence, forecasts, trading)
    files = {name: text.encode() for name, text in texts.items()}
    if "xlsx" in wanted.formats:
        files["tables.xlsx"] = export.to_workbook(run, tables)
    if "parquet" in wanted.formats:
        files |= {f"{name}.parquet": export.to_parquet(make()) for name, make in rows.items()}
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (out / name).write_bytes(content)
    return [*said, f"Wrote {len(files)} files to {out}."]
