"""Tables and runs as files. In each format, users' text stays text."""

import io
import math
import pprint
import re
import tomllib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from mosaics.dashboard import catalog
from mosaics.dashboard.run import Run
from mosaics.engine import InputError
from mosaics.engine.data.reading.files import reading

VERSION = version("mosaics-of-predictability")
# Tables that hold single assets' values, or sums over leaves that can hold a single asset.
ROW_LEVEL = ("newest", "members", "weights", "stability_newest", "extremes", "monthly", "stock")
MOST_LATEX_ROWS = 2000
_SHEET_ROWS = 2**20 - 1
_FORMULA = r"^([=+\-@\t\r])"
_LATEX = str.maketrans(
    {
        **{c: f"\\{c}" for c in "&%$#_{}"},
        **{c: f"{{{c}}}" for c in "[]*"},  # which would join the line break before them
        **{
            c: f"${name}$"
            for c, name in {
                "≤": r"\le",
                "≥": r"\ge",
                "−": "-",
                "<": "<",
                ">": ">",
                "|": "|",
                "·": r"\cdot",
            }.items()
        },
        **dict.fromkeys(map(chr, range(32)), " "),
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
    }
)


def public_part(tradability: pd.DataFrame) -> pd.DataFrame:
    """A median is some asset's own value, and a mix names the data's categories."""
    return tradability.drop(columns=["median_cap", "median_volume", "mix"], errors="ignore")


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def plain(text: pd.Series | pd.Index) -> pd.Series | pd.Index:
        return text.str.replace(_FORMULA, r"'\1", regex=True)

    table = table.set_axis(plain(table.columns.astype(str)), axis=1)
    for i, dtype in enumerate(table.dtypes):
        if dtype.kind == "O" and not isinstance(dtype, pd.PeriodDtype):
            table.isetitem(i, plain(table.iloc[:, i].astype("str")))
    return table.to_csv(index=False, lineterminator="\n")


def to_latex(table: pd.DataFrame) -> str:
    """A tabular for the booktabs package, with numbers to four decimals."""
    if len(table) > MOST_LATEX_ROWS:
        raise InputError(f"This table has {len(table):,} rows, too many for LaTeX; take the CSV.")

    def cell(value: Any) -> str:
        if isinstance(value, float) and not math.isnan(value):
            return f"${value:z.4f}$" if abs(value) >= 5e-5 or not value else f"{value:.1e}"
        return "--" if pd.isna(value) else str(value).translate(_LATEX)

    rows = [table.columns, *table.astype(object).to_numpy()]
    header, *body = (" & ".join(map(cell, row)) + r" \\" for row in rows)
    columns = "".join("r" if dtype.kind in "iuf" else "l" for dtype in table.dtypes)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def to_workbook(run: Run, tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet for each table, after one that describes the run and names any table too long."""
    from xlsxwriter import Workbook

    fitting = {name: table for name, table in tables.items() if len(table) <= _SHEET_ROWS}
    facts = [(what, str(value)) for what, value in described(run).items()]
    facts += [
        ("left out", f"{name} has {len(table):,} rows, more than a sheet can hold; take its CSV.")
        for name, table in tables.items()
        if name not in fitting
    ]
    about = pd.DataFrame(facts, columns=["what", "value"])
    with Workbook(buffer := io.BytesIO(), {"in_memory": True, "nan_inf_to_errors": True}) as book:
        for name, table in {"about": about, **fitting}.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            writers = dict.fromkeys("iuf", sheet.write_number) | {"b": sheet.write_boolean}
            for j, (title, values) in enumerate(table.items()):
                sheet.write_string(0, j, str(title))
                write = writers.get(values.dtype.kind)
                cells = (values if write else values.astype("str")).reset_index(drop=True)
                for i, value in cells.dropna().items():
                    (write or sheet.write_string)(i + 1, j, value)
    return buffer.getvalue()


def to_parquet(rows: pd.DataFrame) -> bytes:
    """Months are written as their first days, which any reader knows."""
    return rows.assign(month=rows["month"].dt.to_timestamp()).to_parquet()


def described(run: Run) -> dict[str, Any]:
    """All that it takes to repeat a run."""
    about = {"dataset": run.dataset, "fingerprint": run.panel.fingerprint, "version": VERSION}
    return about | run.settings.model_dump(mode="json", exclude_none=True)


def to_toml(run: Run) -> str:
    return tomli_w.dumps(described(run))


def read_toml(path: Path) -> tuple[str | None, str | None, dict[str, Any]]:
    """A data set's name, its fingerprint, and settings."""
    with reading(path.name):
        found = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    found.pop("version", None)
    return found.pop("dataset", None), found.pop("fingerprint", None), found


def to_python(run: Run, page: str) -> str:
    """A script that makes the page's tables through the library."""
    if run.dataset in catalog.BUILT_IN:
        source, data = "simulate", f"market={catalog.BUILT_IN[run.dataset][0]!r}"
    else:
        source, data = "load", repr(run.dataset)
    more = {
        "signal": ("Skill", "skill", "skill.table"),
        "evidence": ("backtest", "test", "test.accuracy"),
        "portfolios": ("backtest", "test", "test.performance()"),
        "forecasts": ("study", "found", "found.scores"),
    }
    steps = [("grow", "tree", "tree.leaves"), *filter(None, [more.get(page)])]
    settings = run.settings.model_dump(mode="json", exclude_defaults=True)
    lines = [
        f"# Mosaics {VERSION}, on data with the fingerprint {run.panel.fingerprint}",
        f"from mosaics.engine import {', '.join(sorted([source, *(s[0] for s in steps)]))}",
        "",
        f"panel = {source}({data})",
        f"settings = {pprint.pformat(settings, compact=True, sort_dicts=False, width=88)}",
    ]
    for function, name, table in steps:
        arguments = "tree" if function == "Skill" else "panel, **settings"
        lines += [f"{name} = {function}({arguments})", f"print({table})"]
    return "\n".join([*lines, ""])


def file_name(run: Run, what: str) -> str:
    return re.sub(r"[^\w.-]", "_", f"{run.dataset}-{what}", flags=re.A)
