"""One HTML file that tells a run's story, opens offline, and holds no asset's own values."""

from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

import pandas as pd
from plotly.offline import get_plotlyjs

from mosaics.dashboard import notebook, verdicts, words
from mosaics.dashboard.cache import Bundle
from mosaics.dashboard.evidence import Evidence, Trading
from mosaics.dashboard.export import described, public_part
from mosaics.dashboard.figures.style import FONT, GRAPH_CONFIG, View
from mosaics.dashboard.forecasts import Forecasts
from mosaics.dashboard.glossary import COLUMNS, FORMATS
from mosaics.dashboard.result import Result
from mosaics.dashboard.run import Run

_HEAD = f"""<!doctype html><html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
content="default-src 'unsafe-inline' 'unsafe-eval' data: blob:">
<link rel="icon" href="data:,"><style>
body {{ max-width: 1100px; margin: 2rem auto; padding: 0 1rem; }}
body {{ font: 14px/1.45 {FONT}; color: #2b3240; }}
h2 {{ margin-top: 2.5rem; border-bottom: 1px solid #e0e3ea; }} h2 + p {{ font-size: 17px; }}
.table {{ overflow-x: auto; }} table {{ border-collapse: collapse; font-size: 12px; }}
td, th {{ padding: 3px 8px; border-bottom: 1px solid #e0e3ea; text-align: left; }}
.number {{ text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }}
</style>"""
_LEAVES = [
    "regime",
    "node",
    "group",
    "rule",
    "n",
    "pooled_ic",
    "pooled_ic_oos",
    "r2",
    "r2_oos",
    "r2_global",
    "r2_cmg",
    "ic",
    "ic_oos",
]


def to_html(
    run: Run,
    result: Result,
    chances: words.Chances,
    skill: Bundle,
    evidence: Evidence | None = None,
    forecasts: Forecasts | None = None,
    trading: Trading = Trading(),  # noqa: B008
) -> str:
    view, title = View(), escape(f"Mosaics report on {run.dataset}")
    parts = [_HEAD, f"<title>{title}</title><script>{get_plotlyjs()}</script><h1>{title}</h1>"]
    told = [words.mosaic_sentence(result, chances), words.about_run(result), *result.tree.notes]
    tables = {"The leaves": result.leaves.filter(_LEAVES).dropna(axis=1, how="all")}
    if result.has_regimes:
        told.insert(1, words.regime_sentence(result, chances))
        tables["The regimes"] = result.tree.regimes[
            ["regime", "rule", "months", result.measure, f"{result.measure}_oos"]
        ]
    parts += _section("Which stocks, and when", told, notebook.of_result(result, view), tables)
    tables = {
        "Rank IC and quintile spread": skill["skill"],
        "Can it be traded?": public_part(skill["tradability"]),
    }
    told = [verdicts.signal_sentence(result, skill)]
    parts += _section(
        "Where the forecast works", told, notebook.of_skill(result, view, skill), tables
    )
    if evidence:
        performance = evidence.performance(trading)
        told = [
            verdicts.evidence_sentence(evidence),
            verdicts.portfolios_sentence(evidence, trading, performance),
        ]
        returns = evidence.in_view(evidence.returns, trading)
        tables = {
            "The windows": evidence.windows,
            "Accuracy by group": evidence.accuracy,
            "With and without the best leaves": evidence.local_global,
            "Diebold-Mariano tests": evidence.diebold_mariano,
            "Performance after costs": performance,
            "Alphas": evidence.alphas(returns, trading.cost, trading.flat),
        }
        told += [verdicts.about_backtest(evidence), *evidence.notes]
        figures = notebook.of_evidence(evidence, view, trading)
        parts += _section("Is it real, and does it pay?", told, figures, tables)
    if forecasts:
        titles = {
            "scores": "Accuracy",
            "inside": "R² inside the mosaic",
            "quintiles": "Quintile portfolios",
            "influential": "The characteristics",
        }
        tables = {title: forecasts.tables[name] for name, title in titles.items()}
        told = [forecasts.sentence, forecasts.about, *forecasts.notes]
        parts += _section(
            "Does BART do better?", told, notebook.of_forecasts(forecasts, view), tables
        )
    about = pd.DataFrame(
        [(k, str(v)) for k, v in described(run).items()], columns=["setting", "value"]
    )
    return "\n".join([*parts, "<h2>The run</h2>", _table(about), "</html>"])


def _section(
    title: str, sentences: Iterable[str], figures: notebook.Figures, tables: dict[str, pd.DataFrame]
) -> Iterator[str]:
    yield f"<h2>{escape(title)}</h2>"
    yield from (f"<p>{escape(sentence)}</p>" for sentence in sentences)
    for name, figure in figures:
        drawn = figure.to_html(
            GRAPH_CONFIG, full_html=False, include_plotlyjs=False, validate=False
        )
        yield f"<h3>{escape(name)}</h3>{drawn}"
    yield from (f"<h3>{escape(name)}</h3>{_table(table)}" for name, table in tables.items())


def _table(table: pd.DataFrame) -> str:
    headings, columns = [], []
    for name, values in table.items():
        unknown = name, "percent" if values.dtype.kind == "f" else "text", ""
        heading, kind, about = COLUMNS.get(name.removesuffix("_oos"), unknown)
        numeric = values.dtype.kind in "iuf" and kind != "text"
        look = ' class="number"' * numeric
        headings.append(
            f'<th{look} title="{escape(about)}">{escape(heading)}{" OOS" * name.endswith("_oos")}'
        )
        columns.append([f"<td{look}>{_cell(v, FORMATS[kind] if numeric else '')}" for v in values])
    rows = "".join(f"<tr>{''.join(row)}" for row in [headings, *zip(*columns, strict=True)])
    return f'<div class="table"><table>{rows}</table></div>'


def _cell(value: Any, form: str) -> str:
    if pd.isna(value):
        return "–"
    if not form:
        return escape(str(value))
    return format(value, form.replace("~r", "g").replace("~", "")).replace("-", "−")
