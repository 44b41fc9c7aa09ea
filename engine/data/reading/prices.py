"""From prices, daily or monthly, to monthly returns and the characteristics of trading."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.tseries.holiday import GoodFriday, USMemorialDay

from mosaics.engine.data import months
from mosaics.engine.data.reading import layouts
from mosaics.engine.data.reading.layouts import ADJUSTED_NAMES, CLOSE_NAMES, Proposal
from mosaics.engine.data.reading.recipe import Recipe
from mosaics.engine.data.reading.returns import as_decimal
from mosaics.engine.data.reading.rows import Rows, asset_codes, read_columns
from mosaics.engine.data.reading.tables import Table
from mosaics.engine.errors import InputError
from mosaics.engine.work import report, step

_VOLUME_NAMES, _SHARES_NAMES = ("volume", "vol"), ("shares", "shares_outstanding", "shrout")
_FEWEST_DAYS = 10  # for a month's daily statistics


def read_prices(
    tables: Sequence[Table], given: Recipe, dropped: Counter[str], notes: list[str]
) -> tuple[Rows, int]:
    """Rows by the month whose end they describe, with `ret`; and how many prices were read."""
    parts, bases, read = [], set(), 0
    for number, table in enumerate(tables):
        with step("Reading prices", number, len(tables)):
            proposal = layouts.propose(table, given)
            if proposal.kind not in ("prices", "wide"):
                raise InputError(f"{table.name} does not hold prices, as {tables[0].name} does.")
            quotes = (_wide if proposal.kind == "wide" else _long)(table, proposal)
        if "ret" in quotes:
            if len(tables) > 1:
                raise InputError(f"{table.name} holds returns by column, so import it alone.")
            notes.append("The columns hold many negative values, so they are read as returns.")
            ret = {"ret": as_decimal(quotes["ret"], given.unit)}
            return Rows.of(quotes["asset"], quotes["day"], ret), len(quotes)
        bases.add(given.close or _basis(quotes))
        whole = _without_partial_month(quotes)
        read += len(quotes)
        dropped["in a partial last month"] += len(quotes) - len(whole)
        parts.append(whole.drop(columns="open", errors="ignore"))
    quotes = pd.concat(parts, ignore_index=True)
    good = quotes["price"].between(0, np.inf, "neither")
    dropped["without a positive price"] += int((~good).sum())
    if not good.any():
        raise InputError("No whole month has a positive price.")
    basis = (
        "adjusted" if "adjusted" in bases else bases.pop() if len(bases) == 1 else "split-adjusted"
    )
    trades = basis == "unadjusted" or "volume" in quotes or "shares" in quotes
    notes.append(_BASES[basis if trades else "adjusted"])
    report("Working out monthly returns", 0)
    return _monthly(quotes[good], basis), read


_BASES = {
    "adjusted": "Prices are taken as adjusted for later splits and dividends, so their level gives "
    "no characteristic; state close if they are not.",
    "split-adjusted": "Closing prices, volume and shares are taken as adjusted for later splits, "
    "so the price level is no characteristic; state close if they are unadjusted.",
    "unadjusted": "Closing prices are unadjusted, as stated.",
}


def _basis(quotes: pd.DataFrame) -> str:
    """Yahoo's Close is adjusted for dividends too whenever it comes without Adj Close."""
    alone = "close" not in quotes or ("open" in quotes and not quotes.attrs["both"])
    return "adjusted" if alone else "split-adjusted"


def _fields(names: dict[str, str], price: str | None = None) -> dict[str, str]:
    """The column behind each field, given columns by their names in lower case."""
    wanted = {
        "price": (*ADJUSTED_NAMES, *CLOSE_NAMES),
        "close": CLOSE_NAMES,
        "volume": _VOLUME_NAMES,
        "shares": _SHARES_NAMES,
        "open": ("open",),
    }
    found = {f: next((names[n] for n in known if n in names), None) for f, known in wanted.items()}
    return {f: name for f, name in (found | ({"price": price} if price else {})).items() if name}


def _quotes(
    asset: pd.Series, dates: pd.Series, values: dict[str, np.ndarray], both: bool
) -> pd.DataFrame:
    days = months.parse_days(dates, f"Column {dates.name!r}").astype("M8[s]")
    quotes = pd.DataFrame({"asset": asset.array, "day": days, **values}, dates.index)
    quotes.attrs["both"] = both
    return quotes


def _long(table: Table, proposal: Proposal) -> pd.DataFrame:
    """One row for each date, of each asset or of the one that the file is named after."""
    asset, month = proposal.recipe.asset, str(proposal.recipe.month)
    fields = _fields(table.lower, proposal.recipe.price)
    keys = [month, *filter(None, [asset])]
    columns = read_columns([table], keys, dict.fromkeys(fields.values(), float))
    if asset:
        asset_codes(columns[asset])  # which names any row that lacks one
    names = columns[asset] if asset else pd.Series(table.stem, columns[month].index, "category")
    values = {field: columns[name].to_numpy() for field, name in fields.items()}
    return _quotes(names, columns[month], values, fields["price"] != fields.get("close"))


def _wide(table: Table, proposal: Proposal) -> pd.DataFrame:
    """A column for each asset, or for each "field|asset"."""
    month = str(proposal.recipe.month)
    by_field: dict[str, dict[str, str]] = {}
    for name in (name for name in table.columns if name != month):
        field, _, asset = name.rpartition("|")
        by_field.setdefault(field.lower().replace(" ", "_") or "price", {})[asset] = name
    fields = _fields({field: field for field in by_field})
    if "price" not in fields:
        raise InputError(f"{table.name} has no column of closing prices.")
    assets = list(by_field[fields["price"]])
    fields = {f: own for f, own in fields.items() if by_field[own].keys() >= set(assets)}
    names = [by_field[own][asset] for own in fields.values() for asset in assets]
    columns = read_columns([table], [month], dict.fromkeys(names, float))
    dense = {f: np.array([columns[by_field[own][a]] for a in assets]) for f, own in fields.items()}
    which, when = np.nonzero(~np.isnan(dense["price"]))
    values = {field: matrix[which, when] for field, matrix in dense.items()}
    if (values["price"] < 0).mean() > 0.1 or proposal.recipe.unit:
        values = {"ret": values["price"]}
    labels = pd.Series(pd.Categorical.from_codes(which, assets))
    return _quotes(
        labels, columns[month].iloc[when], values, fields["price"] != fields.get("close")
    )


def _without_partial_month(quotes: pd.DataFrame) -> pd.DataFrame:
    """A file's last month is partial if a trading day is left in it after the last date.

    Dates that are all the first of a month stand for whole months, until the present one.
    """
    last = quotes["day"].max()
    start, end = last.replace(day=1), last + pd.offsets.MonthEnd(0)
    if last == start and (quotes["day"].dt.day == 1).all():
        whole = end < pd.Timestamp.now().normalize()
    else:
        closed = [day for rule in (GoodFriday, USMemorialDay) for day in rule.dates(start, end)]
        left = pd.bdate_range(last + pd.Timedelta(days=1), end).difference(
            [*closed, end.replace(month=12, day=31)]
        )
        whole = left.empty
    return quotes if whole else quotes[quotes["day"] < start]


def _monthly(quotes: pd.DataFrame, basis: str) -> Rows:
    """A return runs from one month's last price to the next's."""
    codes, assets = asset_codes(quotes["asset"])
    days = quotes["day"].to_numpy("M8[D]")
    order = np.lexsort((days, codes))
    codes, days, q = codes[order], days[order], quotes.iloc[order].reset_index(drop=True)
    same_asset, month = np.r_[False, codes[1:] == codes[:-1]], months.of_days(days)
    if (repeats := np.flatnonzero(same_asset & (days == np.roll(days, 1)))).size:
        i = repeats[0]
        raise InputError(
            f"Asset {assets[codes[i]]} has more than one price for {days[i]} (rows "
            f"{quotes.index[order[i - 1]] + 1} and {quotes.index[order[i]] + 1})."
        )
    starts = ~same_asset | (month != np.roll(month, 1))
    group, ends = np.cumsum(starts), np.flatnonzero(np.roll(starts, -1))
    last = q.iloc[ends].reset_index(drop=True)
    follows = same_asset[starts] & (np.diff(month[ends], prepend=0) == 1)
    ret = (last["price"] / last["price"].shift() - 1).where(follows)

    # Each month is daily or not by its own rows, so that no later row bears on it.
    moves = (q["price"] / q["price"].shift() - 1).where(
        same_asset & (np.diff(days, prepend=days[:1]).astype(int) <= 10)
    )
    by_month = moves.groupby(group)
    daily = (by_month.count() >= _FEWEST_DAYS).to_numpy()
    out = {}
    if daily.any():
        out = {"maxret": by_month.max().where(daily), "retvol": by_month.std().where(daily)}
    has_level = basis != "adjusted" and "close" in q
    if "volume" in q:
        volume = q["volume"].groupby(group).sum(min_count=1).to_numpy()
        if has_level:
            dollars = (q["volume"] * q["close"]).where(lambda traded: traded > 0)
            total = dollars.groupby(group).sum(min_count=1).to_numpy()
            each_day = (moves.abs() / dollars).groupby(group).mean().to_numpy()
            out |= {"dolvol": np.log(total), "ill": np.where(daily, each_day, ret.abs() / total)}
        if "shares" in q:
            out["turn"] = volume / last["shares"].where(last["shares"] > 0)
    if has_level and "shares" in q:
        out["cap"] = out["me"] = last["close"] * last["shares"]
    if has_level and basis == "unadjusted":
        out["prc"] = last["close"]
    others = {name: pd.Series(np.asarray(v, np.float32)) for name, v in out.items()} | {"ret": ret}
    asset = pd.Series(pd.Categorical.from_codes(codes[ends], assets))
    return Rows.of(asset, pd.Series(days[ends].astype("M8[s]")), others)
