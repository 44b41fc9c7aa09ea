"""The panel: aligned, raw values, one row per asset and month."""

import hashlib
import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.history import NBER_RECESSIONS

if TYPE_CHECKING:
    from mosaics.engine.data.report import Report


def no_series() -> pd.DataFrame:
    """A monthly table with nothing in it."""
    return pd.DataFrame(index=months.periods(np.array([])))


@dataclass(frozen=True)
class Truth:
    """What was planted in a simulated market."""

    description: str
    corner: tuple[str, ...] = ()  # predictability is highest where all of these rank above 0.7
    state: str | None = None  # and while this macro state is high
    break_month: str | None = None  # or up to and including this month


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """Each row has the return earned during a month, beside what was known before that month.

    Rows are sorted by month, then asset. Make one with `read_panel`, `simulate` or `load`, and do
    not change its arrays: results are cached.
    """

    assets: pd.Index  # sorted labels
    asset: np.ndarray  # int32 positions in `assets`
    month: np.ndarray  # int32 ordinals
    ret: np.ndarray  # float64, simple and decimal; NaN where there is none
    cap: np.ndarray | None  # float32
    columns: Mapping[str, np.ndarray]  # float32: the characteristics and any other numeric columns
    characteristics: tuple[str, ...]
    macro: pd.DataFrame = field(default_factory=no_series)  # states, by the month they predict
    factors: pd.DataFrame = field(default_factory=no_series)
    recessions: tuple[str, ...] = NBER_RECESSIONS  # each "first:last"
    excess: bool = False
    truth: Truth | None = None  # set only in a simulated market
    categories: Mapping[str, pd.Categorical] = field(default_factory=dict)  # text, for filters
    about: Mapping[str, Any] = field(default_factory=dict)  # its import, as JSON; see `report`
    recent: pd.DataFrame | None = None  # raw returns that appended months' momentum will need
    filters: str = ""  # those that made this panel from a larger one; see `universe.py`
    derived: dict[str, Any] = field(default_factory=dict, init=False)  # see `sample.py`
    lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def __len__(self) -> int:
        return len(self.ret)

    def __repr__(self) -> str:
        return (
            f"{'Simulated panel' if self.truth else 'Panel'} of {len(self):,} rows: "
            f"{len(self.assets):,} assets, {len(self.characteristics)} characteristics, "
            f"{self.macro.shape[1]} macro states, "
            f"{months.label(self.months[0])} to {months.label(self.months[-1])}"
        )

    def __getstate__(self) -> dict[str, Any]:
        """Copies, as other processes get them, leave the caches behind."""
        return vars(self) | {"columns": dict(self.columns), "derived": {}, "lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.Lock())

    @cached_property
    def starts(self) -> np.ndarray:
        """Rows starts[t]:starts[t + 1] are those of months[t]."""
        return np.r_[0, np.flatnonzero(self.month[1:] != self.month[:-1]) + 1, len(self)]

    @cached_property
    def months(self) -> np.ndarray:
        """The distinct months, ascending."""
        return self.month[self.starts[:-1]]

    @cached_property
    def positions(self) -> np.ndarray:
        """Each row's position in `months`."""
        return self.per_row(np.arange(len(self.months), dtype=np.int32))

    @cached_property
    def sizes(self) -> np.ndarray:
        """What value weights go by: the cap, or zero where it is missing or not positive."""
        cap = np.zeros(len(self), np.float32) if self.cap is None else self.cap
        return np.where((cap > 0) & (cap < np.inf), cap, np.float32(0))

    @cached_property
    def returns_by_month(self) -> np.ndarray:
        """How many rows of each month have a return."""
        return np.add.reduceat(~np.isnan(self.ret), self.starts[:-1], dtype=np.int64)

    @cached_property
    def states(self) -> dict[str, np.ndarray]:
        """Each macro state in each of `months`; NaN where it is missing."""
        aligned = self.macro.reindex(months.periods(self.months))
        return {name: values.to_numpy(float) for name, values in aligned.items()}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that a result can depend on."""
        about = [list(self.columns), self.characteristics, self.recessions, self.excess]
        tables = [table.to_csv() for table in (self.macro, self.factors)]
        digest = hashlib.sha256(json.dumps([about, tables, list(map(str, self.assets))]).encode())
        for array in (self.asset, self.month, self.ret, self.cap):
            digest.update(b"" if array is None else array.data)
        for column in self.columns.values():
            digest.update(column.data)
        for name, labels in self.categories.items():
            digest.update(json.dumps([name, labels.categories.tolist()]).encode())
            digest.update(labels.codes.astype(np.int32).data)
        return digest.hexdigest()[:32]

    @property
    def report(self) -> "Report":
        """What was read, dropped and done; assets by month; missing values; extreme returns."""
        from mosaics.engine.data.report import Report  # which imports this module

        return Report(self)

    def forget(self) -> None:
        """Free the ranks and nodes that runs have cached on this panel."""
        with self.lock:
            self.derived.clear()

    def per_row(self, monthly: np.ndarray) -> np.ndarray:
        """Repeat one value for each of `months` across that month's rows."""
        return np.repeat(monthly, np.diff(self.starts))

    def to_frame(self) -> pd.DataFrame:
        """The aligned rows, as `read_panel(..., timing="aligned")` would take them."""
        keys = {"asset": self.assets[self.asset], "month": months.periods(self.month)}
        cap = {} if self.cap is None else {"cap": self.cap}
        rows = keys | {"ret": self.ret} | cap
        others = {**self.columns, **self.categories}
        return pd.DataFrame(rows | {name + "_" * (name in rows): v for name, v in others.items()})
