"""`read_panel`: from files in any of their layouts and timings to an aligned, guarded Panel."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.factors import Factors, read_factors
from mosaics.engine.data.macro import Macro, read_macro
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.reading import guards, signals
from mosaics.engine.data.reading.aligned import align
from mosaics.engine.data.reading.recipe import Recipe
from mosaics.engine.data.reading.rows import Rows
from mosaics.engine.data.reading.series import read_recessions
from mosaics.engine.data.reading.sources import Contents
from mosaics.engine.data.reading.tables import Source, open_tables
from mosaics.engine.errors import InputError, unknown


def read_panel(
    source: Source,
    *,
    returns_from: Source | None = None,
    delistings: Source | None = None,
    macro: Macro | Source | None = None,
    factors: Factors | Source | None = None,
    recessions: Source | None = None,
    **options: Any,
) -> Panel:
    """Read a panel, prices, or French's portfolios: a frame, a file, several files or a folder.

    The options are the fields of `Recipe`: asset, month, ret, cap, timing, unit, characteristics,
    exclude and so on. A recognised layout needs none. Any other needs `timing`, which says what a
    row's date is:

    - "aligned": the return's month; the other columns are already lagged.
    - "same-month": the month of the return and of the other columns, which are lagged here.
    - "lead": the month of the other columns; the return is the next month's.

    `returns_from` and `delistings` are joined on asset and month. What seems to know the return
    raises `LookAheadError`. `panel.report` says what was read and what was done to it.
    """
    given = Recipe(**options)
    macro, factors = read_series(macro, factors, given.factor_unit)
    tables = open_tables(source, given.key_columns)
    found = align(tables, given, returns_from, delistings)
    main, rows, earned = found.main, found.rows, found.earned(found.rows)
    matched = found.earned(rows, delisted=False) if found.delistings else earned
    unmatched = int((~np.isnan(found.ret)).sum() - (~np.isnan(matched)).sum())
    main.dropped["returns with no characteristics known before them"] = unmatched
    if np.isnan(earned).all():
        joined = "; check that both files name assets alike" * (returns_from is not None)
        raise InputError(f"No row has a return once the months are aligned{joined}.")

    recipe, of_file, added = main.proposal.recipe, list(main.characteristics), {}
    if given.past_returns or main.only_returns:
        past = signals.past_returns(found.history, found.ret, rows)
        taken = {name.lower() for name in (*rows.columns, *rows.categories)}
        added = {name: values for name, values in past.items() if name not in taken}
        rows.columns |= added
        main.characteristics += added
    chosen = _chosen(main, given)
    panel = Panel(
        assets=rows.assets,
        asset=rows.asset,
        month=rows.month,
        ret=earned,
        cap=main.cap,
        columns=rows.columns,
        characteristics=chosen,
        categories=rows.categories,
        recent=recent_returns(found.history, found.ret) if added else None,
    )
    for name in guards.check_columns(panel, recipe.cap or "cap", given.allow):
        del rows.columns[name]
        main.notes.append(f"{name} knows the return, so it is not kept for filters or weights.")
    panel = as_excess(panel, found.kind, bool(given.returns), macro, factors, main.notes)
    if main.proposal.kind == "panel":  # so that a later file is read alike, whatever it looks like
        given = recipe.changed(
            characteristics=[] if main.only_returns else of_file,
            exclude=[
                name for name in tables[0].columns if name in rows.columns and name not in of_file
            ],
            cap=given.cap,
        )
    about = {
        "files": [table.name for table in tables],
        "layout": main.proposal.title,
        "recipe": recipe.model_dump(
            mode="json", exclude_defaults=True, exclude={"characteristics"}
        ),
        "read": main.read,
        "dropped": {why: count for why, count in main.dropped.items() if count},
        "notes": main.notes,
        "min_leaf": main.min_leaf,
        "again": {
            "recipe": given.model_dump(mode="json", exclude_defaults=True),
            "returns_from": returns_from is not None,
            "delistings": delistings is not None,
            "settled": found.last_month,
            "past_returns": [name for name in added if name in rows.columns],
            "less_rf": found.kind == "raw" and panel.excess,
        },
    }
    return attach(replace(panel, about=about), macro, factors, recessions, allow=given.allow)


def attach(
    panel: Panel,
    macro: Macro | Source | None = None,
    factors: Factors | Source | None = None,
    recessions: Source | None = None,
    factor_unit: str | None = None,
    allow: Collection[str] = (),
) -> Panel:
    """The panel with these series in place of its own. Its returns stay as they are."""
    macro, factors = read_series(macro, factors, factor_unit)
    changes: dict[str, Any] = {}
    if macro:
        changes["macro"] = _states(macro, [*panel.columns, *panel.categories])
    if factors:
        if guards.MARKET not in allow:
            guards.check_market(panel, factors.returns)
        changes |= {"factors": factors.returns, "about": {**panel.about, "factors": factors.notes}}
    if recessions is not None:
        changes["recessions"] = read_recessions(recessions)
    return replace(panel, **changes)


def recent_returns(history: Rows, ret: np.ndarray) -> pd.DataFrame:
    """As many months as any characteristic of past returns looks back."""
    known = ~np.isnan(ret)
    keep = known & (history.month > history.month[known][-1] - signals.LONGEST)
    assets = history.assets.astype(str)[history.asset[keep]]
    return pd.DataFrame({"asset": assets, "month": history.month[keep], "ret": ret[keep]})


def read_series(macro: Any, factors: Any, unit: str | None) -> tuple[Macro | None, Factors | None]:
    if macro is not None and not isinstance(macro, Macro):
        macro = read_macro(macro)
    if factors is not None and not isinstance(factors, Factors):
        factors = read_factors(factors, unit=unit)
    return macro, factors


def _chosen(main: Contents, given: Recipe) -> tuple[str, ...]:
    """Characteristics that were worked out are chosen here, and those of a file on reading it."""
    names = main.characteristics
    if main.proposal.kind != "panel":
        for name in (*given.exclude, *(given.characteristics or ())):
            if name not in names:
                raise unknown("characteristic", name, names)
        names = [
            n for n in names if n in (given.characteristics or names) and n not in given.exclude
        ]
    if not names:
        raise InputError(
            "The data have no characteristics: no numeric column is left to use. past_returns adds "
            "those that returns give."
        )
    return tuple(names)


def as_excess(
    panel: Panel,
    kind: str | None,
    stated: bool,
    macro: Macro | None,
    factors: Factors | None,
    notes: list[str],
) -> Panel:
    """Raw returns lose the factors' risk-free rate or, where that has none, the macro data's."""
    sources = [factors and factors.returns.get("rf"), macro and macro.risk_free]
    known = [rate.dropna() for rate in sources if isinstance(rate, pd.Series)]
    if kind != "raw" or not known:
        return replace(panel, excess=kind == "excess")
    rates = known[0].combine_first(known[-1]).reindex(months.periods(panel.months)).to_numpy()
    if (lacking := np.isnan(rates) & (panel.returns_by_month > 0)).any():
        why = f"There is no risk-free rate for {months.label(panel.months[lacking][0])}, so"
        if stated:
            raise InputError(f"{why} that month's raw returns cannot be made excess returns.")
        notes.append(f"{why} returns stay raw.")
        return panel
    notes.append("The risk-free rate is subtracted from the returns.")
    return replace(panel, ret=panel.ret - panel.per_row(rates), excess=True)


def _states(macro: Macro, taken: Collection[str]) -> pd.DataFrame:
    """A state that shares its name with a column gets the paper's prefix: `ni` becomes `x_ni`."""
    states = macro.states
    for name in macro.levels.columns:
        free = name
        while free in taken or (free != name and free in states.columns):
            free = f"x_{free}"
        states = states.rename(columns={name: free})
    return states
