"""The layouts that researchers' files come in, and what each column of a table is."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from mosaics.engine.data.reading import cells, french
from mosaics.engine.data.reading.header import DATE_NAMES
from mosaics.engine.data.reading.recipe import Recipe
from mosaics.engine.data.reading.tables import Table
from mosaics.engine.errors import InputError

Kind = Literal["panel", "prices", "wide", "french"]

ASSET_NAMES = (
    *("asset", "permno", "id", "ticker", "symbol", "stock", "tic", "gvkey", "stkcd", "ts_code"),
    *("stock_id", "asset_id", "firm", "isin", "cusip", "sedol", "code"),
)
RETURN_NAMES = (
    "ret",
    "mthret",
    "return",
    "returns",
    "ret_exc",
    "xret",
    "exret",
    "excess_return",
    "next_return",
    "next_ret",
    "ret_lead",
    "fwd_ret",
    "forward_return",
)
CAP_NAMES = ("cap", "mktcap", "market_cap", "marketcap", "me", "mve", "market_equity")
ADJUSTED_NAMES = ("adj_close", "adjclose", "adj._close", "adjusted_close", "adjusted", "adj_price")
CLOSE_NAMES = ("close", "price", "prc", "mthprc", "last", "px_last")

_IDENTIFIERS = re.compile(
    rf"{'|'.join(ASSET_NAMES + DATE_NAMES)}|perm(co|no)|iid|cik|ric|figi|name|comnam|conm|index"
    r"|\w*(cusip|_id|_name|_date)|(issuer|security)nm|(dlst|dlp|next|nameend|dclr|pay|rcrd)dt"
    r"|(f|cal)?(year|yr|qtr|quarter)|yyyy\w*|unnamed:.*|level_\d"
    r"|rdq|(j|data|public_|link)date|tsymbol|tradingsymbol|obs|row"
)
_CODES = re.compile(
    r"h?sic\w{0,3}|naics\w*|gics\w*|gsector|ggroup|gind|gsubind|ffi?\d+|icb\w*|\w*(code|flg|type)"
    r"|(hex|exch|shr|dlst|dist|\w+_\w*)cd"
    r"|exch(g|ange)?|comp_(exchg|tpci)|industry|sector|country|shrcls"
)
_CRSP_OWN = re.compile(
    r"(mth|dl|dis|hsic|nw|nms|shr|cfac|fac)\w*|prc|vol|retx|bid(lo)?|ask(hi)?|altprc|spread|divamt"
    r"|[ve]wret[dx]|sprtrn|issuno|mmcnt|nsdinx|acperm|accomp"
)
_JKP_OWN = re.compile(
    r"ret|ret_(exc|local|lag_dif)\w*|obs_main|exch_main|primary_sec|common|source_crsp|fx|adjfct"
    r"|bidask|shares|me|me_(company|lag1)|prc_(local|high|low)|(dolvol|tvol)|div_\w+"
)
_CHEN_ZIMMERMANN = {"abnormalaccruals", "assetgrowth", "bmdec", "chinvia", "idiovol3f", "momseason"}


@dataclass(frozen=True)
class Layout:
    title: str
    fits: Callable[[set[str]], bool]
    timing: str
    asset: tuple[str, ...] = ("permno",)
    month: tuple[str, ...] = ("date",)
    ret: tuple[str, ...] = ("ret",)
    cap: tuple[str, ...] = ()
    own: re.Pattern[str] | None = None  # columns that are not characteristics

    @property
    def crsp(self) -> bool:
        return self.own is _CRSP_OWN


_EXCESS = ("ret_exc_lead1m", "xret")
LAYOUTS = (
    Layout(
        "Jensen-Kelly-Pedersen",
        lambda c: {"eom", "ret_exc_lead1m"} <= c,
        "lead",
        ("id", "permno"),
        ("eom",),
        ("ret_exc_lead1m",),
        ("me", "market_equity"),
        _JKP_OWN,
    ),
    Layout("Gu-Kelly-Xiu", lambda c: {"permno", "date", "mvel1"} <= c, "aligned", cap=("mvel1",)),
    Layout(
        "Green-Hand-Zhang",
        lambda c: {"permno", "date", "ret", "mve_m"} <= c,
        "aligned",
        cap=("mve_m",),
        own=re.compile(r"mve_m|dlret|prc|shrout|vol|ewret|pps|mve_f"),
    ),
    Layout(
        "Feng-He",
        lambda c: {"permno", "date", "lag_me"} <= c and any(n.startswith("rank_") for n in c),
        "aligned",
        ret=("xret", "ret"),
        cap=("lag_me",),
        own=re.compile(r"(?!rank_).*"),
    ),
    Layout(
        "CRSP (CIZ)",
        lambda c: {"permno", "mthret"} <= c,
        "same-month",
        month=("mthcaldt", "yyyymm"),
        ret=("mthret",),
        cap=("mthcap",),
        own=_CRSP_OWN,
    ),
    Layout(
        "CRSP",
        lambda c: {"permno", "date", "ret"} <= c and ({"prc", "shrout"} <= c or "dlret" in c),
        "same-month",
        own=_CRSP_OWN,
    ),
    Layout(
        "Chen-Zimmermann",
        lambda c: (
            {"permno", "yyyymm"} <= c and (c.isdisjoint(RETURN_NAMES) or bool(c & _CHEN_ZIMMERMANN))
        ),
        "same-month",
        month=("yyyymm",),
    ),
)


@dataclass(frozen=True)
class Proposal:
    """How a table would be read."""

    kind: Kind
    title: str  # of the layout; empty if none is recognised
    recipe: Recipe  # what was given, and what follows from the table
    layout: Layout | None = None
    kept: tuple[str, ...] = ()  # numeric columns stored for filters and weights
    categories: tuple[str, ...] = ()


def propose(table: Table, given: Recipe, joined: bool = False) -> Proposal:
    """`joined` says that the returns come from another file."""
    if french.is_french(table):
        return Proposal("french", "Kenneth French's portfolios", given)
    chosen: dict[str, Any] = {
        role: table.find(name)
        for role in ("asset", "month", "ret", "cap", "price")
        if (name := getattr(given, role))
    }
    layout = next((layout for layout in LAYOUTS if layout.fits(set(table.lower))), None)
    found: dict[str, Any] = {
        role: table.first_of(*getattr(layout, role, ()), *usual)
        for role, usual in (("asset", ASSET_NAMES), ("month", DATE_NAMES), ("ret", RETURN_NAMES))
    }
    if layout and all(chosen.get(role, found[role]) == found[role] for role in ("month", "ret")):
        # A layout's timing is that of its own date and return.
        found |= {"timing": given.timing or layout.timing}
        kind = "excess" if str(found["ret"]).lower() in _EXCESS else "raw"
        found |= {"returns": given.returns or (None if joined else kind)}
    if layout and given.cap is None:
        found["cap"] = table.first_of(*layout.cap)
    recipe = given.changed(**found | chosen | ({"ret": None} if joined else {}))
    may_be_prices = given.price or not (recipe.ret or joined or layout)
    return (may_be_prices and _of_prices(table, recipe)) or _of_panel(table, recipe, layout)


def _of_prices(table: Table, recipe: Recipe) -> Proposal | None:
    recipe = recipe.changed(ret=None, month=recipe.month or table.columns[0])
    others = [name for name in table.columns if name != recipe.month]
    if price := recipe.price or table.first_of(*ADJUSTED_NAMES, *CLOSE_NAMES):
        return Proposal("prices", "Prices", recipe.changed(price=price))
    if others and all("|" in name for name in others):
        return Proposal("wide", "Prices from yfinance", recipe)
    # Dates never repeat in a wide table, whose ticker may be named as an asset column is.
    unique = not table.head[recipe.month].duplicated().any()
    wide = len(others) > 1 and unique and (not recipe.asset or recipe.asset.isupper())
    if wide and all(cells.holds_numbers(table.head[name]) for name in others[:20]):
        return Proposal("wide", "A column for each asset", recipe.changed(asset=None))
    return None


def _of_panel(table: Table, recipe: Recipe, layout: Layout | None) -> Proposal:
    keys = recipe.key_columns
    if len({*keys, recipe.cap or None} - {None}) < len(keys) + bool(recipe.cap):
        raise InputError("asset, month, ret and cap must name different columns.")
    excluded = set(map(table.find, recipe.exclude))
    named = None if recipe.characteristics is None else set(map(table.find, recipe.characteristics))
    if named and named & set(keys):
        raise InputError(f"{min(named & set(keys))!r} is the asset, month or return column.")
    characteristics, kept, categories = [], [], []
    for name in (name for name in table.columns if name not in keys):
        lower, column = name.lower().replace(" ", "_"), table.head[name]
        identifier = _IDENTIFIERS.fullmatch(lower) or _holds_dates(column)
        code = _CODES.fullmatch(lower) or _has_leading_zeros(column)
        own = layout and layout.own and layout.own.fullmatch(lower)
        numeric = cells.holds_numbers(column)
        if named is None:
            is_cap = name == recipe.cap and not (layout and lower in ("mvel1", "market_equity"))
            wanted = numeric and not (identifier or code or own or is_cap)
        else:
            wanted = name in named
        if wanted and name not in excluded:
            characteristics.append(name)
        elif name == recipe.cap or (identifier and name not in excluded):
            continue
        elif not numeric or _has_leading_zeros(column):
            categories.append(name)
        elif (
            code
            or name in excluded
            or lower in (*CLOSE_NAMES, "obs_main", "exch_main", "primary_sec", "common")
        ):
            kept.append(name)
    recipe = recipe.changed(characteristics=characteristics)
    title = layout.title if layout else ""
    return Proposal("panel", title, recipe, layout, tuple(kept), tuple(categories))


def _whole(column: pd.Series) -> pd.Series:
    return column.dropna().iloc[:1000].astype("str").str.strip().str.removesuffix(".0")


def _holds_dates(column: pd.Series) -> bool:
    text = _whole(column)
    month = r"(18|19|20)\d\d[-/]?(0[1-9]|1[0-2])"
    return len(text) > 0 and bool(text.str.fullmatch(rf"{month}([-/]?[0-3]\d([T ].*)?)?").all())


def _has_leading_zeros(column: pd.Series) -> bool:
    text = _whole(column)
    return bool(text.str.fullmatch(r"\d+").all() and text.str.fullmatch(r"0\d+").any())


def is_identifier(values: np.ndarray, asset: np.ndarray, assets: int) -> bool:
    """Whether a column is one whole number for each asset, and nearly never the same for two."""
    if assets < 10 or len(values) < 2 * assets or (values[:100] % 1 != 0).any():
        return False
    own = np.full(assets, np.nan, values.dtype)
    own[asset] = values
    return bool((own[asset] == values).all() and len(np.unique(own)) >= 0.9 * assets)
