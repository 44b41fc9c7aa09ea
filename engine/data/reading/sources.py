"""What one file, or one set of like files, holds before anything is aligned."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mosaics.engine.data.reading import cells, french, layouts, returns
from mosaics.engine.data.reading.layouts import Proposal
from mosaics.engine.data.reading.prices import read_prices
from mosaics.engine.data.reading.recipe import Recipe
from mosaics.engine.data.reading.rows import Rows, date_columns, dates_of, read_columns
from mosaics.engine.data.reading.tables import Table
from mosaics.engine.errors import InputError

_CRSP_FIELDS = {
    "price": ("prc", "mthprc"),
    "shares": ("shrout",),
    "volume": ("vol", "mthvol"),
}
_FRENCH_LEAF = 10  # assets: a few hundred portfolios leave little room for the usual 30


@dataclass(eq=False)
class Contents:
    """`rows.month` is as the file dates it. `ret` and `cap` have one value for each row."""

    proposal: Proposal
    rows: Rows
    read: int  # rows in the files
    ret: np.ndarray | None = None
    cap: np.ndarray | None = None
    characteristics: list[str] = field(default_factory=list)
    only_returns: bool = False  # so that it gets the characteristics of past returns unasked
    has_delistings: bool = False
    min_leaf: int | None = None
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def read_contents(tables: Sequence[Table], given: Recipe, joined: bool = False) -> Contents:
    proposal = layouts.propose(tables[0], given, joined)
    if proposal.kind == "panel":
        return _panel(tables, given, proposal, joined)
    if given.timing not in (None, "same-month"):
        raise InputError(f"The timing of {proposal.title.lower()} is known, so leave timing out.")
    dropped: Counter[str] = Counter()
    notes: list[str] = []
    if proposal.kind == "french":
        rows = french.read_portfolios(tables)
        read = len(rows)
    else:
        rows, read = read_prices(tables, given, dropped, notes)
    recipe = proposal.recipe.changed(timing="same-month", returns=given.returns or "raw")
    ret, cap = rows.columns.pop("ret"), rows.columns.pop("cap", None)
    return Contents(
        Proposal(proposal.kind, proposal.title, recipe),
        rows,
        read,
        ret,
        cap,
        list(rows.columns),
        only_returns=True,
        min_leaf=_FRENCH_LEAF if proposal.kind == "french" else None,
        dropped=dropped,
        notes=notes,
    )


def _require(table: Table, recipe: Recipe, joined: bool) -> None:
    for role, what in (("asset", "assets"), ("month", "dates"), ("ret", "returns"))[: 3 - joined]:
        if not getattr(recipe, role):
            join = ", or join a file of returns (returns_from)" * (role == "ret")
            raise InputError(
                f"{table.name} has no column that is clearly the {what}; name it with "
                f"{role}{join}. Its columns are "
                f"{', '.join(table.columns[:12])}{', …' * (len(table.columns) > 12)}."
            )
    if not recipe.timing:
        raise InputError(
            "timing must be given: 'aligned' if the other columns were known before the return's "
            "month, 'same-month' if they are from its end, or 'lead' if the return is the next "
            "month's."
        )


def _panel(tables: Sequence[Table], given: Recipe, proposal: Proposal, joined: bool) -> Contents:
    table, recipe, layout = tables[0], proposal.recipe, proposal.layout
    _require(table, recipe, joined)
    asset, chosen = str(recipe.asset), list(recipe.characteristics or ())
    crsp = {
        f: table.first_of(*names) for f, names in _CRSP_FIELDS.items() if layout and layout.crsp
    }
    delisting = table.first_of("dlret") if layout and layout.title == "CRSP" else None
    exact = [name for name in (recipe.ret, delisting) if name]
    numeric = dict.fromkeys(
        [*chosen, *proposal.kept, *filter(None, [recipe.cap, *crsp.values()])], np.float32
    )
    coded, dated = asset.lower() == "permno", date_columns(table, str(recipe.month))
    columns = read_columns(
        tables,
        [asset, *dated],
        numeric | dict.fromkeys(exact, float),
        optional=[
            *proposal.kept,
            *proposal.categories,
            *(chosen if given.characteristics is None else ()),
        ],
        letters=exact if coded else (),
    )
    for name in exact:
        unit = "decimal" if cells.has_percent_signs(table.head[name]) else recipe.unit
        columns[name] = returns.as_decimal(
            columns[name], unit or ("decimal" if name == delisting else None), coded
        )
    keys = columns.pop(asset), dates_of(columns, dated)
    for name in dated:
        del columns[name]
    rows = Rows.of(*keys, {name: columns.pop(name) for name in table.columns if name in columns})

    own = rows.columns
    contents = Contents(proposal, rows, len(rows), own.pop(recipe.ret) if recipe.ret else None)
    if recipe.cap:
        contents.cap = own[recipe.cap] if recipe.cap in chosen else own.pop(recipe.cap)
    for name in (name for name in chosen if name in own):
        if given.characteristics is None and layouts.is_identifier(
            own[name], rows.asset, len(rows.assets)
        ):
            del own[name]
        else:
            contents.characteristics.append(name)
    contents.has_delistings = bool(delisting or (layout and "CIZ" in layout.title))
    if delisting and contents.ret is not None:
        contents.ret = returns.compound(contents.ret, own.pop(delisting))
    if crsp:
        _add_trading(contents, {f: name for f, name in crsp.items() if name}, given)
    taken = {
        *dated,
        *exact,
        asset,
        recipe.cap,
        *crsp.values(),
        *contents.characteristics,
        *recipe.exclude,
    }
    if given.characteristics is None and (
        left := [name for name in table.columns if name not in taken]
    ):
        listed = ", ".join(left[:30]) + f" and {len(left) - 30} more" * (len(left) > 30)
        contents.notes.append(
            f"Not taken as characteristics, being identifiers, dates, codes or text: {listed}."
        )
    return contents


def _add_trading(contents: Contents, names: dict[str, str], given: Recipe) -> None:
    """CRSP's prices are as traded, and negative where they are the middle of a quote."""
    own = contents.rows.columns
    price, shares, volume = (
        None
        if field not in names
        else own[names[field]]
        if names[field] in contents.characteristics
        else own.pop(names[field])
        for field in _CRSP_FIELDS
    )
    derived = {}
    if price is not None:
        derived["prc"] = price = np.where(price != 0, np.abs(price), np.nan)
        if shares is not None and contents.cap is None and given.cap is None:
            contents.cap = price * shares
    if contents.cap is not None:
        derived["me"] = contents.cap
    with np.errstate(divide="ignore", invalid="ignore"):
        if volume is not None and price is not None:
            derived["dolvol"] = np.log(np.where(volume > 0, volume * price, np.nan))
        if volume is not None and shares is not None:
            derived["turn"] = np.where((volume >= 0) & (shares > 0), volume / shares, np.nan)
    contents.only_returns = not contents.characteristics
    for name, values in derived.items():
        if name not in own and (contents.only_returns or name == "prc"):
            own[name] = values
            contents.characteristics += [name] * contents.only_returns


def read_delistings(tables: Sequence[Table]) -> Rows:
    """A `dlret` column, by the month of delisting."""
    table = tables[0]
    roles = layouts.ASSET_NAMES, ("dlstdt", "delistingdt", "date", "month"), ("dlret", "delret")
    asset, month, ret = (table.first_of(*known) for known in roles)
    if not (asset and month and ret):
        raise InputError(f"{table.name} should have columns such as permno, dlstdt and dlret.")
    columns = read_columns(tables, [asset, month], {ret: float}, letters=[ret])
    values: pd.Series = returns.as_decimal(columns[ret], "decimal", coded=True)
    return Rows.of(columns[asset], columns[month], {"dlret": values})
