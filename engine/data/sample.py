"""The sample: the columns, months and transformed values that one run uses of a panel.

Ranks and outcomes are kept on the panel, so preparing another sample of it touches no row.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mosaics.engine.data import months
from mosaics.engine.data.outcomes import TARGET, outcomes
from mosaics.engine.data.panel import Panel
from mosaics.engine.data.ranks import Ranks, as_predictor, rank
from mosaics.engine.data.universe import Condition, meets, spelled
from mosaics.engine.errors import InputError, RegimeError, unknown
from mosaics.engine.memo import Memo
from mosaics.engine.settings import Settings
from mosaics.engine.tree.rules import MONTH, Split
from mosaics.engine.tree.steer import Action, Steer

MAX_CHARACTERISTICS = 500
_TRAINING_SHARE = 0.6
_LARGE = 0.7  # large caps are each month's top 30%


@dataclass(frozen=True)
class Columns:
    """The names that a run uses, each tuple in the panel's order."""

    characteristics: tuple[str, ...]  # predictors
    states: tuple[str, ...]  # predictors
    split_characteristics: tuple[str, ...]
    split_states: tuple[str, ...]
    ranked: tuple[str, ...]  # characteristics in either role
    steers: tuple[Steer, ...]  # with the panel's spelling

    def imposed(self, among: Collection[str]) -> tuple[str, ...]:
        """Those of some variables that a steer splits on."""
        splits = (s.action for s in self.steers if isinstance(s.action, Split))
        return tuple(split.variable for split in splits if split.variable in among)

    def steers_in(self, regime: int) -> dict[int, Action]:
        """By node. A regime's own steers come last, and so hold."""
        shared = [s for s in self.steers if s.regime is None and regime > 0]
        return {s.node: s.action for s in shared + [s for s in self.steers if s.regime == regime]}

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.characteristics + self.states


@dataclass(frozen=True)
class Window:
    """Months of a run, as positions in `panel.months`."""

    train: np.ndarray  # with returns; a bootstrap draw repeats some
    test: np.ndarray  # later, with returns
    shown: np.ndarray  # from the first training month on, with or without returns
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Sample:
    panel: Panel
    settings: Settings
    columns: Columns
    window: Window
    ranks: Ranks
    outcomes: np.ndarray
    for_scans: np.ndarray  # rows that end with the outcomes; see `Ranks.beside`
    draw: object = None  # tells a chance or bootstrap draw from the real sample, and from others
    signs: np.ndarray | None = None  # by month, of a chance draw
    derived: dict[str, Memo] = field(default_factory=dict, init=False)

    @cached_property
    def scales(self) -> np.ndarray:
        """What divides each macro predictor: its deviation in training, or infinity if none."""
        states = state_matrix(self.panel, self.columns.states)[self.window.train]
        deviation = states.std(axis=0)
        return np.where(deviation > 1e-10 * np.abs(states).max(axis=0), deviation, np.inf)

    @cached_property
    def macro(self) -> np.ndarray:
        """The macro predictors, (months, states)."""
        return np.nan_to_num(state_matrix(self.panel, self.columns.states) / self.scales)

    @cached_property
    def centres(self) -> np.ndarray:
        """The macro predictors' training means."""
        return self.macro[self.window.train].mean(axis=0)

    @cached_property
    def key(self) -> Hashable:
        """All that the moments of a given set of rows depend on."""
        scaled_on = self.window.train.tobytes() if self.columns.states else None
        return _outcome_key(self.settings), self.columns.predictors, scaled_on

    def memo(self, name: str, cap: int) -> Memo:
        """A cache on the panel. A draw's nodes never recur, so it keeps its own."""
        return memo(self if self.draw else self.panel, name, cap)

    def rows(self, chosen: np.ndarray, with_return: bool = True) -> np.ndarray:
        """The rows of the chosen months, as int32, as often as their month is chosen."""
        times = np.bincount(chosen, minlength=len(self.panel.months))
        mask = self.panel.per_row(times > 0)
        if with_return:
            mask &= ~np.isnan(self.panel.ret)
        rows = np.flatnonzero(mask).astype(np.int32)
        return rows if times.max() <= 1 else rows.repeat(times[self.panel.positions[rows]])

    def until(self, last: int) -> "Sample":
        """The same, without the months after `last`."""
        window, stop = self.window, np.searchsorted(self.panel.months, last, "right")
        test, shown = (chosen[chosen < stop] for chosen in (window.test, window.shown))
        return replace(self, window=replace(window, test=test, shown=shown))

    def count(self, chosen: np.ndarray) -> int:
        """How many rows of the chosen months have a return."""
        return int(self.panel.returns_by_month[chosen].sum())

    @property
    def target(self) -> np.ndarray:
        return self.outcomes[:, TARGET]


def prepare(panel: Panel, settings: Settings) -> Sample:
    columns = choose_columns(panel, settings)
    window = choose_window(panel, settings, columns)
    table = outcomes_of(panel, settings)
    ranks = ranks_of(panel, columns.ranked + columns.imposed(panel.columns))
    return Sample(
        panel, settings, columns, window, ranks, table, ranks.beside(_outcome_key(settings), table)
    )


def _outcome_key(settings: Settings) -> tuple[float, bool, str]:
    return settings.winsorize, settings.demean, settings.weights


def outcomes_of(panel: Panel, settings: Settings) -> np.ndarray:
    key = _outcome_key(settings)
    return memo(panel, "outcomes", 32 * len(panel)).fetch(key, lambda: outcomes(panel, *key))


def memo(owner: Panel | Sample, name: str, cap: int) -> Memo:
    """A cache that lives as long as its owner."""
    return owner.derived.setdefault(name, Memo(cap + 2**16))


def ranks_of(panel: Panel, names: Sequence[str]) -> Ranks:
    """Ranks that cover `names`. The panel keeps one matrix, which widens when it must."""
    with panel.lock:
        had = panel.derived["ranks"].names if "ranks" in panel.derived else ()
        if not set(names) <= set(had):
            panel.derived.pop("ranks", None)
            wanted = [name for name in panel.columns if name in names or name in had]
            panel.derived["ranks"] = rank(panel, panel.columns, wanted)
        return panel.derived["ranks"]


def among(panel: Panel, condition: str) -> np.ndarray:
    """Whether each row meets the condition of a split by category."""
    cache = memo(panel, "conditions", 16 * len(panel))
    return cache.fetch(condition, lambda: meets(panel, Condition.parse(condition)))


def column_of(panel: Panel, split: Split) -> str:
    """The column or macro state that a split goes by."""
    if not split.among:
        return split.variable
    known = [*panel.columns, *panel.categories, "cap"]
    return spelled(Condition.parse(split.variable).column, known, "column")


def large_caps(panel: Panel) -> np.ndarray:
    """Whether each row is among its month's largest 30% by cap."""
    if panel.cap is None:
        raise InputError("These data have no market caps, so large caps cannot be picked out.")
    caps = {"cap": np.where(panel.sizes > 0, panel.sizes, np.float32(np.nan))}
    return memo(panel, "large caps", len(panel)).fetch(
        None, lambda: rank(panel, caps, ["cap"]).values[:, 0] > as_predictor(_LARGE)
    )


def state_matrix(panel: Panel, names: Sequence[str]) -> np.ndarray:
    """(months, len(names))."""
    return np.array([panel.states[name] for name in names]).reshape(-1, len(panel.months)).T


def choose_columns(panel: Panel, settings: Settings) -> Columns:
    states = tuple(panel.states)
    if settings.regimes in ("macro", "mixed") and not states:
        raise RegimeError("These data have no macro series, so no macro state can define a regime.")
    known = panel.characteristics + states
    for name in (*(settings.predictors or ()), *(settings.split_on or ())):
        if name not in known:
            raise unknown("characteristic or macro state", name, known)
    if settings.first_split and settings.first_split not in panel.states:
        raise unknown("macro state", settings.first_split, panel.states)

    def picked(names: Sequence[str], chosen: Sequence[str] | None) -> tuple[str, ...]:
        return tuple(name for name in names if chosen is None or name in chosen)

    # Splitting on the signal would only narrow its range, so that is done only if asked for.
    others = tuple(name for name in panel.characteristics if name != settings.signal)
    characteristics = picked(panel.characteristics, settings.predictors)
    split_on = picked(panel.characteristics, settings.split_on or others or None)
    split_states: tuple[str, ...] = ()
    if settings.regimes in ("macro", "mixed"):
        allowed = picked(states, settings.split_on) or states
        split_states = tuple(name for name in states if name in (*allowed, settings.first_split))
    elif not split_on:
        raise InputError("split_on names no characteristic, and macro states split only regimes.")
    split_on = split_on or others or panel.characteristics
    ranked = picked(panel.characteristics, characteristics + split_on)
    if len(ranked) > MAX_CHARACTERISTICS:
        raise InputError(
            f"A run can use {MAX_CHARACTERISTICS:,} characteristics, not {len(ranked):,}; "
            "narrow predictors and split_on."
        )
    macro = () if settings.signal else picked(states, settings.predictors)
    steers = tuple(_spelled(panel, settings, Steer.parse(text)) for text in settings.steer)
    return Columns(characteristics, macro, split_on, split_states, ranked, steers)


def _spelled(panel: Panel, settings: Settings, steer: Steer) -> Steer:
    if not isinstance(split := steer.action, Split):
        return steer
    if split.among and steer.regime != 0:
        among(panel, split.variable)  # which names any column or value that is not there
        return steer
    if split.variable == MONTH and steer.regime == 0:
        return steer
    if steer.regime == 0:
        name = spelled(split.variable, list(panel.states), "macro state")
    else:
        name = spelled(split.variable, [*panel.columns, *panel.states], "column to split on")
    if name in panel.states and split.cut != 0:
        raise InputError(f"The macro state {name!r} is cut at 0, not at {split.cut:g}.")
    if name in panel.columns and not 0 < split.cut < 1:
        raise InputError(f"{name!r} is cut at a rank above 0 and below 1, not at {split.cut:g}.")
    return steer._replace(action=Split(name, split.cut))


def choose_window(panel: Panel, settings: Settings, columns: Columns) -> Window:
    has_returns = panel.returns_by_month > 0
    complete = np.ones(len(panel.months), bool)
    lacking: dict[bytes, list[str]] = {}
    for name in dict.fromkeys(
        columns.states + columns.split_states + columns.imposed(panel.states)
    ):
        missing = np.isnan(panel.states[name])
        if missing[has_returns].all():
            raise InputError(
                f"The macro state {name!r} has no value in any month with returns (a state needs "
                "six years of history); leave it out."
            )
        if missing.any():
            lacking.setdefault(missing.tobytes(), []).append(name)
        complete &= ~missing
    notes = tuple(
        _left_out(names, panel.months[np.frombuffer(mask, bool)]) for mask, names in lacking.items()
    )

    usable = np.flatnonzero(has_returns & complete)
    if not usable.size:
        raise InputError("No month has both returns and every macro state in use.")
    labels = np.array([months.label(month) for month in panel.months[usable]])
    start = settings.train_start or labels[0]
    later = labels[labels >= start]
    default_end = (
        later[max(int(_TRAINING_SHARE * len(later) + 1e-9), 1) - 1] if later.size else start
    )
    end = settings.train_end or default_end
    train = usable[(labels >= start) & (labels <= end)]
    if not train.size:
        raise InputError(
            f"The training window {start} to {end} has no rows; the usable months run from "
            f"{labels[0]} to {labels[-1]}."
        )
    shown = np.flatnonzero(complete)
    return Window(train, usable[labels > end], shown[shown >= train[0]], notes)


def _left_out(names: list[str], missing: np.ndarray) -> str:
    spells = [
        " to ".join(map(months.label, dict.fromkeys(ends))) for ends in months.spells(missing)
    ]
    when = " and ".join(
        spells if len(spells) <= 3 else [spells[0], f"{len(spells) - 1} later spells"]
    )
    states = f"state{'s' * (len(names) > 1)} {', '.join(names)}"
    return f"{when} {'is' if len(missing) == 1 else 'are'} left out for lack of the macro {states}."
