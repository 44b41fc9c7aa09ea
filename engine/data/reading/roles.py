"""Which part each of several files seems to play in an import."""

from typing import Literal

from mosaics.engine.data import factors, macro
from mosaics.engine.data.reading import french, layouts
from mosaics.engine.data.reading.recipe import Recipe
from mosaics.engine.data.reading.tables import Table

Role = Literal["source", "returns_from", "delistings", "macro", "factors", "recessions"]


def propose_roles(tables: list[Table]) -> list[Role]:
    """Returns are joined from a file only when another has assets but no returns."""
    roles = [_alone(table) for table in tables]
    main = [i for i, role in enumerate(roles) if role == "source"]
    proposals = {i: layouts.propose(tables[i], Recipe()) for i in main[:10]}
    panels = {i: found for i, found in proposals.items() if found.kind == "panel"}
    if any(not found.recipe.ret for found in panels.values()):
        roles = [
            "returns_from" if i in panels and panels[i].recipe.ret else r
            for i, r in enumerate(roles)
        ]
    if panels:  # a table with a column for each series, beside a panel, is not its prices
        roles = [
            "macro" if i in proposals and proposals[i].kind == "wide" else r
            for i, r in enumerate(roles)
        ]
    return roles


def _alone(table: Table) -> Role:
    if macro.is_liquidity(table) or table.lower.keys() >= macro.GOYAL_WELCH_MARKS:
        return "macro"
    if table.first_of(*layouts.ASSET_NAMES):
        apart = table.first_of("dlret", "delret") and not table.first_of(*layouts.RETURN_NAMES)
        return "delistings" if apart else "source"
    if 2 * sum(map(factors.is_factor, table.columns)) >= len(table.columns) - 1:
        return "factors"
    if "usrec" in table.lower:
        return "recessions"
    alone = not french.is_french(table) and layouts.propose(table, Recipe()).kind == "panel"
    return (
        "macro"
        if alone
        and not table.head.iloc[:, 0].duplicated().any()
        and not table.first_of(*layouts.RETURN_NAMES)
        else "source"
    )
