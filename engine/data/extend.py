"""Adding to a panel without reading its files again: later months, or more columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.factors import Factors
from mosaics.engine.data.macro import Macro
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.read import as_excess, attach, read_series, recent_returns
from mosaics.engine.data.reading import guards, signals
from mosaics.engine.data.reading.aligned import Aligned, align
from mosaics.engine.data.reading.recipe import Recipe
from mosaics.engine.data.reading.rows import Rows, asset_codes
from mosaics.engine.data.reading.sources import read_contents
from mosaics.engine.data.reading.tables import Source, Table, open_tables
from mosaics.engine.errors import InputError, LookAheadError


def append(
    panel: Panel,
    source: Source,
    *,
    returns_from: Source | None = None,
    delistings: Source | None = None,
    macro: Macro | Source | None = None,
    factors: Factors | Source | None = None,
    recessions: Source | None = None,
    factor_unit: str | None = None,
) -> Panel:
    """The panel with the later months of files that are laid out as its own were.

    The files may repeat earlier months, which are left as they are. Series that are given replace
    the panel's own. Files of prices must start by the last month that the panel has a return for.
    """
    if "again" not in panel.about:
        raise InputError("This data set has no record of files like these; import the whole again.")
    how, (macro, factors) = panel.about["again"], read_series(macro, factors, factor_unit)
    for role, files in (("returns_from", returns_from), ("delistings", delistings)):
        if (files is not None) != how[role]:
            raise InputError(
                f"This data set was read with{'out' * (not how[role])} a {role} file, so the new "
                "months must be too."
            )
    given, settled = Recipe(**how["recipe"]), how["settled"]
    tables = open_tables(source, given.key_columns)
    found, old = (
        align(tables, given, returns_from, delistings),
        Rows(panel.assets, panel.asset, panel.month),
    )
    new, recent = found.rows, None
    added = np.flatnonzero((new.month > settled) & (old.find(new) < 0))
    month = np.r_[old.month, new.month[added]]
    earned = np.r_[
        np.where(old.month > settled, found.earned(old), np.nan), found.earned(new)[added]
    ]
    _check_continues(found, added, month[~np.isnan(earned)], settled, panel.months[-1])
    if how["past_returns"]:
        history = _with_earlier(panel, found, settled)
        past = signals.past_returns(history, history.columns["ret"], new)
        new.columns |= {name: past[name] for name in how["past_returns"]}
        recent = recent_returns(history, history.columns["ret"])

    asset, assets = _together(old, new, added)
    order, own = np.lexsort((asset, month)), {**new.columns, **new.categories}
    if (panel.cap is None) != (found.main.cap is None):
        raise InputError(f"{tables[0].name} and this data set do not both have market caps.")

    def stacked(name: str, values: Any) -> Any:
        if not (name in own or name in panel.about.get("joined", ()) or _is_empty(tables[0], name)):
            raise InputError(f"{tables[0].name} lacks {name!r}, which this data set has.")
        return _stack(values, own[name][added] if name in own else np.full(len(added), np.nan))[
            order
        ]

    whole = replace(
        panel,
        assets=assets,
        asset=asset[order],
        month=month[order],
        ret=earned[order],
        cap=None if found.main.cap is None else _stack(panel.cap, found.main.cap[added])[order],
        columns={name: stacked(name, values) for name, values in panel.columns.items()},
        categories={name: stacked(name, values) for name, values in panel.categories.items()},
    )
    if how["less_rf"]:
        whole = as_excess(whole, "raw", True, macro, factors or Factors(panel.factors, ()), [])
        if not whole.excess:
            raise InputError(
                "The new months need a risk-free rate; give the factors or macro data too."
            )
    before = np.r_[panel.ret, np.full(len(added), np.nan)][order]
    note = f"Months up to {months.label(month.max())} are appended from {tables[0].name}."
    about = {
        **panel.about,
        "read": panel.about["read"] + len(added),
        "notes": [*panel.about["notes"], note],
        "again": how | {"settled": max(found.last_month, settled)},
    }
    whole = replace(
        whole, ret=np.where(np.isnan(whole.ret), before, whole.ret), about=about, recent=recent
    )
    return attach(whole, macro, factors, recessions, allow=given.allow)


def join(panel: Panel, source: Source, **options: Any) -> Panel:
    """The panel with the columns of another file, matched on asset and month.

    The options are those of `read_panel`. `timing` is "aligned" if a row's date is that of the
    return that it predicts, and "same-month" if its values are from the end of that month. A column
    that was joined before takes the new values where there are any.
    """
    given = Recipe(**options)
    tables = open_tables(source, given.key_columns)
    found = read_contents(tables, given.changed(cap=""), joined=True)
    if found.proposal.kind != "panel":
        raise InputError(f"{tables[0].name} should have a row for each asset and month.")
    new, before = found.rows, panel.about.get("joined", [])
    rows = new.find(
        Rows(panel.assets, panel.asset, panel.month), -(found.proposal.recipe.timing != "aligned")
    )
    if (rows < 0).all():
        raise InputError(f"No row of {tables[0].name} matches; check that it names assets alike.")
    taken = {name.lower(): name for name in (*panel.columns, *panel.categories, *panel.states)}
    names = [
        name
        for name in (*new.columns, *new.categories)
        if name in before or name.lower() not in taken
    ]
    if not names:
        raise InputError(
            f"{tables[0].name} has no column that the data set lacks; rename any that should be "
            "added."
        )
    columns = {name: new.take(name, rows) for name in names if name in new.columns}
    categories = {
        name: new.categories[name].take(rows, allow_fill=True)
        for name in names
        if name in new.categories
    }
    for name in set(before) & set(columns) & set(panel.columns):
        columns[name] = np.where(np.isnan(columns[name]), panel.columns[name], columns[name])
    for name in set(before) & set(categories) & set(panel.categories):
        both = _stack(categories[name], panel.categories[name])
        categories[name] = both[np.arange(len(panel)) + len(panel) * (categories[name].codes < 0)]
    chosen = tuple(name for name in found.characteristics if name in columns)
    checked = replace(panel, cap=None, columns=columns, characteristics=chosen)
    for name in guards.check_columns(checked, "", given.allow):
        raise LookAheadError(
            f"{name!r} knows the return; delete it from the file, or allow it if you are sure."
        )
    notes = [
        f"{', '.join(names)} joined from {tables[0].name}, matching {(rows >= 0).mean():.0%} of "
        "the rows."
    ]
    if left := [name for name in (*new.columns, *new.categories) if name not in names]:
        notes.append(f"Not joined, being there already: {', '.join(left)}.")
    about = {
        "joined": list(dict.fromkeys([*before, *names])),
        "notes": [*panel.about.get("notes", ()), *notes],
    }
    return replace(
        panel,
        columns={**panel.columns, **columns},
        characteristics=tuple(dict.fromkeys([*panel.characteristics, *chosen])),
        categories={**panel.categories, **categories},
        about={**panel.about, **about},
    )


def _is_empty(table: Table, name: str) -> bool:
    return name.lower() in table.lower and table.head[table.find(name)].isna().all()


def _check_continues(
    found: Aligned, added: np.ndarray, earning: np.ndarray, settled: int, newest: int
) -> None:
    """`earning` has the month of each new return, and `newest` is that of the last stored row."""
    last, due = months.label(settled), months.label(settled + 1)
    if not len(added) and not len(earning):
        raise InputError(f"These files add nothing: the data set has returns up to {last} already.")
    if found.main.proposal.kind in ("prices", "wide") and found.history.month[0] > settled:
        raise InputError(
            f"Prices to append must start by {last}, from whose end the next return runs."
        )
    skips = len(added) and found.rows.month[added[0]] > newest + 1
    if skips or (len(earning) and earning.min() > settled + 1):
        raise InputError(
            f"These files have no returns for {due}, which is next; append that first."
        )
    first = added[found.rows.month[added] == found.rows.month[added[:1]]]
    if len(first) and found.main.cap is not None and np.isnan(found.main.cap[first]).all():
        raise InputError(f"The first new month has no market caps; start the files by {last}.")


def _together(old: Rows, new: Rows, added: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    """The old rows' assets and then the added ones', as codes into one set of labels."""
    merged, labels = pd.factorize(old.assets.astype(str).append(new.assets.astype(str)))
    codes = merged[np.r_[old.asset, len(old.assets) + new.asset[added]]]
    return asset_codes(
        pd.Series(pd.Categorical.from_codes(codes, labels)).cat.remove_unused_categories()
    )


def _with_earlier(panel: Panel, found: Aligned, settled: int) -> Rows:
    """The returns that the panel kept, then the later ones of the new files."""
    history, later = found.history, found.history.month > settled
    new = {
        "asset": history.assets.astype(str)[history.asset[later]],
        "month": history.month[later],
        "ret": found.ret[later],
    }
    both = pd.concat([panel.recent, pd.DataFrame(new)], ignore_index=True)
    asset, assets = pd.factorize(both["asset"], sort=True)
    order = np.lexsort((asset, both["month"]))
    return Rows(
        assets,
        asset[order],
        both["month"].to_numpy()[order],
        {"ret": both["ret"].to_numpy()[order]},
    )


def _stack(first: Any, second: Any) -> Any:
    """Numbers, or categories with their labels sorted."""
    if not isinstance(first, pd.Categorical):
        return np.r_[first, pd.to_numeric(np.asarray(second), errors="coerce")].astype(np.float32)
    if not isinstance(second, pd.Categorical):  # codes that looked like numbers in this file
        second = pd.Categorical(pd.Series(second).map("{:.10g}".format, na_action="ignore"))
    parts = [part.rename_categories(part.categories.astype(str)) for part in (first, second)]
    return pd.api.types.union_categoricals(parts, sort_categories=True).remove_unused_categories()
