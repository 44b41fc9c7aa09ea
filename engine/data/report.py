"""What a data set holds, and what its import did to it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.errors import InputError
from mosaics.engine.work import in_parallel

_EXTREMES = 25  # at each end


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    panel: Panel

    def __repr__(self) -> str:
        counts = [f"{row.what}: {row.rows:,}" for row in self.counts.itertuples()]
        return "\n".join([*self.notes, *counts])

    @property
    def notes(self) -> list[str]:
        about = self.panel.about
        if "files" not in about:
            return list(about.get("notes", ()))
        files, recipe = about["files"], about["recipe"]
        listed = ", ".join(files[:3]) + f" and {len(files) - 3:,} more" * (len(files) > 3)
        layout = f" (layout: {about['layout']})" if about["layout"] else ""
        how = ", ".join(
            f"{name} {' '.join(value) if isinstance(value, list | tuple) else value}"
            for name, value in recipe.items()
        )
        return [
            f"Read from {listed}{layout}, with {how}.",
            *about["notes"],
            *about.get("factors", ()),
        ]

    @cached_property
    def counts(self) -> pd.DataFrame:
        panel, earning = self.panel, int(self.panel.returns_by_month.sum())
        read = {"Rows read": panel.about["read"]} if "read" in panel.about else {}
        dropped = {f"Dropped, {why}": n for why, n in panel.about.get("dropped", {}).items()}
        used = {
            "Asset-months with a return": earning,
            "Without one, so only ranked and forecast": len(panel) - earning,
        }
        return pd.DataFrame((read | dropped | used).items(), columns=["what", "rows"])

    @cached_property
    def assets(self) -> pd.DataFrame:
        """By month: all assets, and those with a return."""
        panel = self.panel
        counts = {"assets": np.diff(panel.starts), "with_return": panel.returns_by_month}
        return pd.DataFrame({"month": months.periods(panel.months), **counts})

    @cached_property
    def missing(self) -> pd.DataFrame:
        """The share of each year's rows that lack each characteristic."""
        panel = self.panel
        years, first = np.unique(panel.months // 12 + 1970, return_index=True)
        starts = panel.starts[first]
        counts = in_parallel(
            lambda name: np.add.reduceat(np.isnan(panel.columns[name]), starts, dtype=np.int64),
            panel.characteristics,
        )
        shares = np.array(counts) / np.diff(starts, append=len(panel))
        return pd.DataFrame(shares, pd.Index(panel.characteristics, name="characteristic"), years)

    @cached_property
    def extremes(self) -> pd.DataFrame:
        """The highest returns, then the lowest."""
        panel, ret = self.panel, pd.Series(self.panel.ret).dropna()
        rows = ret.nlargest(_EXTREMES).index.append(ret.nsmallest(_EXTREMES).index).unique()
        keys = {
            "asset": panel.assets[panel.asset[rows]],
            "month": months.periods(panel.month[rows]),
        }
        return pd.DataFrame(keys | {"ret": panel.ret[rows]})


def without_returns_above(panel: Panel, highest: float) -> Panel:
    """Their rows stay, so that the universe does not depend on what a return turned out to be."""
    above = panel.ret > highest
    if not highest > 0 or above.sum() == panel.returns_by_month.sum():
        raise InputError(
            f"Returns can be dropped above a positive bound that leaves some, not {highest}."
        )
    about = dict(panel.about)
    if "dropped" in about:
        why = f"returns above {highest:g}"
        about["dropped"] = about["dropped"] | {why: about["dropped"].get(why, 0) + int(above.sum())}
        about.pop("again", None)  # later months would have momentum from the returns dropped here
    return replace(panel, ret=np.where(above, np.nan, panel.ret), about=about)
