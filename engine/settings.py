"""The one description of a run.

The keywords of `grow`, the command line's options, the sidebar's labels and the cache keys all come
from the fields of `Settings`, so a new setting is declared here and nowhere else.
"""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from mosaics.engine.checked import Checked, listed
from mosaics.engine.data import months
from mosaics.engine.data.universe import Condition
from mosaics.engine.errors import InputError
from mosaics.engine.tree.steer import MAX_DEPTH, Steer

MODELS = ("ridge", "ols", "lasso")
TUNINGS = ("cv", "cv-shared")
MAX_CUTS = 19
LISTS = ("predictors", "split_on", "cuts", "periods", "where", "rivals", "steer")
FILTERS = ("first_month", "last_month", "min_age", "where", "largest")
BACKTEST = ("train_years", "refit_years", "expanding", "cost_column")  # which one tree ignores
STUDY = ("scheme", "lookback", "rivals", "n_trees", "sweeps")  # and a backtest too


def _cuts(cuts: tuple[float, ...]) -> tuple[float, ...]:
    if not 0 < len(cuts) <= MAX_CUTS or not all(0 < cut < 1 for cut in cuts):
        raise ValueError(f"should be 1 to {MAX_CUTS} ranks above 0 and below 1")
    return tuple(sorted(set(cuts)))


def _model(model: Any) -> Any:
    if not (hasattr(model, "fit") and hasattr(model, "predict")) and model not in MODELS:
        raise ValueError("should be 'ridge', 'ols', 'lasso' or a scikit-learn regressor")
    return model


def _penalty(penalty: Any) -> str | float:
    if penalty in TUNINGS:
        return penalty
    try:
        if 0 < float(penalty) < float("inf"):
            return float(penalty)
    except (TypeError, ValueError):
        pass
    raise ValueError("should be 'cv', 'cv-shared' or a number above 0")


def _month(month: Any) -> str:
    try:
        return months.label(months.ordinal(month))
    except InputError:
        raise ValueError("should be a month such as 2002-12") from None


def _period(period: str) -> str:
    try:
        first, last = map(_month, re.split(r"\s*(?::|\.\.+|\bto\b)\s*", period.strip()))
    except ValueError:
        raise ValueError("should be two months such as 2008-01:2009-06") from None
    if first > last:
        raise ValueError("should give its first month first")
    return f"{first}:{last}"


def _largest(largest: Any) -> int | str:
    text = str(largest).replace(" ", "")
    if re.fullmatch(r"[1-9]\d{0,8}", text):
        return int(text)
    if re.fullmatch(r"\d*\.?\d+%", text) and 0 < float(text[:-1]) <= 100:
        return f"{float(text[:-1]):g}%"
    raise ValueError("should be a number of assets such as 500, or a share such as '30%'")


def _in_order(rivals: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in get_args(Rival) if name in rivals)


def _steers(texts: tuple[str, ...]) -> tuple[str, ...]:
    """The last word on a node holds."""
    return tuple({steer.place: str(steer) for steer in map(Steer.parse, texts)}.values())


Rival = Literal["ols", "nn3", "group_lasso", "influential"]
Names = Annotated[
    tuple[str, ...], BeforeValidator(listed), AfterValidator(lambda v: tuple(sorted(set(v))))
]
Conditions = Annotated[
    tuple[Annotated[str, AfterValidator(lambda text: str(Condition.parse(text)))], ...],
    BeforeValidator(listed),
]
Steers = Annotated[
    tuple[Annotated[str, AfterValidator(lambda text: str(Steer.parse(text)))], ...],
    BeforeValidator(listed),
    AfterValidator(_steers),
]
Month = Annotated[str, BeforeValidator(_month)]
Periods = Annotated[tuple[Annotated[str, AfterValidator(_period)], ...], BeforeValidator(listed)]


class Settings(Checked):
    """Frozen and validated. A bad value raises `InputError`."""

    predictors: Names | None = Field(
        default=None,
        title="Predictors",
        description="The characteristics and macro states that each node's model uses. "
        "Default: all.",
    )
    split_on: Names | None = Field(
        default=None,
        title="Split on",
        description="The characteristics and macro states that may define a split. Naming only "
        "one kind leaves the other unrestricted. Default: all.",
    )
    cuts: Annotated[tuple[float, ...], BeforeValidator(listed), AfterValidator(_cuts)] = Field(
        default=(0.3, 0.7),
        title="Cuts",
        description="The ranks at which a characteristic may be split.",
    )
    depth: int = Field(
        default=6,
        ge=1,
        le=MAX_DEPTH,
        title="Depth",
        description="The tree's levels, counting the root. Depth 6 allows 32 leaves.",
    )
    min_leaf: int = Field(
        default=30,
        ge=1,
        le=1_000_000,
        title="Leaf size",
        description="The fewest assets that a leaf may hold in an average training month.",
    )
    max_leaves: int | None = Field(
        default=None,
        ge=1,
        title="Most leaves",
        description="Stop a tree once it has this many leaves.",
    )
    steer: Steers = Field(
        default=(),
        max_length=2**14,
        title="Steer",
        description="What to do at a node, whatever the depth and leaf size: 'N3: ep <= 0.7', "
        "'N3: sector = Energy', 'N6: stop' or 'N6: grow'. 'R2 N3: …' holds in regime 2 alone.",
    )
    signal: str | None = Field(
        default=None,
        title="Signal",
        description="A column to take as the forecast, in place of any model.",
    )
    model: Annotated[Any, AfterValidator(_model)] = Field(
        default="ridge",
        title="Model",
        description="The regression fitted in every node: ridge, ols or lasso.",
    )
    penalty: Annotated[Any, AfterValidator(_penalty)] = Field(
        default="cv",
        title="Penalty",
        description="cv tunes one penalty for characteristics and one for macro states on the two "
        "halves of the training months; cv-shared tunes one for both; a number fixes it.",
    )
    criterion: Literal["r2", "sharpe", "ic"] = Field(
        default="r2",
        title="Criterion",
        description="Split where the two sides differ most in R² (r2), in the Sharpe ratio of "
        "their forecast-weighted portfolios (sharpe), or in the rank correlation of forecast and "
        "return (ic).",
    )
    weights: str = Field(
        default="volatility",
        title="Weights",
        description="volatility (one over each asset's past variance), equal, or the name of a "
        "column of variances.",
    )
    winsorize: float = Field(
        default=0.01,
        ge=0,
        lt=0.5,
        title="Winsorise",
        description="The share of each month's returns clipped on each side before fitting.",
    )
    demean: bool = Field(
        default=False,
        title="Relative returns",
        description="Take each month's mean return out of the target.",
    )
    net_of: str | None = Field(
        default=None,
        title="Returns net of",
        description="A category such as sector: each return loses its category's mean that month, "
        "in fits and portfolios alike.",
    )
    train_start: Month | None = Field(
        default=None,
        title="First training month",
        description="The first training month. Default: the first with returns.",
    )
    train_end: Month | None = Field(
        default=None,
        title="Last training month",
        description="The last training month; later ones are out of sample. Default: 60% of the "
        "way through.",
    )
    regimes: Literal["none", "macro", "calendar", "mixed", "recessions", "periods"] = Field(
        default="none",
        title="Regimes",
        description="Divide the months first, by macro states, calendar breaks, recessions or your "
        "own periods, and grow a tree in each. mixed lets macro states compete at every node.",
    )
    n_regimes: int = Field(
        default=3,
        ge=2,
        le=16,
        title="Most regimes",
        description="The most macro regimes or calendar periods to find.",
    )
    min_regime_months: int | None = Field(
        default=None,
        ge=2,
        title="Shortest regime",
        description="The fewest training months in a regime that the search finds. Default: 48, or "
        "a quarter of the training months if that is less.",
    )
    first_split: str | None = Field(
        default=None,
        title="First split",
        description="With macro regimes, the state that must split the months first.",
    )
    break_rule: Literal["fit", "gap"] = Field(
        default="fit",
        title="Break rule",
        description="Score a calendar break by the fall in squared error (fit), or by the "
        "criterion's gap as the paper does (gap), which favours short end periods.",
    )
    periods: Periods = Field(
        default=(),
        title="Periods",
        description="With regimes=periods, date ranges such as 2008-01:2009-06. The months inside "
        "them are one regime and the rest are the other.",
    )

    first_month: Month | None = Field(
        default=None,
        title="First month",
        description="Leave out the months before this one.",
    )
    last_month: Month | None = Field(
        default=None,
        title="Last month",
        description="Leave out the months after this one.",
    )
    min_age: int = Field(
        default=0,
        ge=0,
        le=12_000,
        title="Months since listing",
        description="Leave out an asset until this many months after its first row.",
    )
    where: Conditions = Field(
        default=(),
        title="Keep only",
        description="Conditions on raw values as known before the month, such as 'price >= 5', "
        "'cap > 100' or 'exchange in NYSE, AMEX'.",
    )
    largest: Annotated[int | str, BeforeValidator(_largest)] | None = Field(
        default=None,
        title="Largest",
        description="Of what the other filters leave each month, keep only the largest by cap: a "
        "number such as 500, or a share such as 30%.",
    )
    train_years: float | None = Field(
        default=None,
        ge=1,
        le=1000,
        title="Years of training",
        description="The length of a backtest's first window. Default: up to train_end if that is "
        "set, or else the lesser of 30 years and 60% of the months.",
    )
    refit_years: float | None = Field(
        default=None,
        ge=0.08,
        le=1000,
        title="Years between refits",
        description="How long each backtest window forecasts. Default: a sixth of its training, "
        "and at least a year.",
    )
    expanding: bool = Field(
        default=False,
        title="Backtest window",
        description="Keep every earlier month in each backtest window, in place of rolling on.",
    )
    cost_column: str | None = Field(
        default=None,
        title="Each stock's own cost",
        description="A column of one-way costs, as decimals of the value traded. The backtest's "
        "portfolios pay it on top of any other cost.",
    )
    scheme: Literal["months", "years", "fixed"] = Field(
        default="months",
        title="Average the fits of",
        description="What the study's forecast for a month averages: the fits of the lookback "
        "months before it (months) or before its January (years), or of the first training window "
        "(fixed).",
    )
    lookback: int = Field(
        default=120,
        ge=1,
        le=1200,
        title="Months of fits",
        description="How many months of fits the study's rolling schemes average.",
    )
    rivals: Annotated[tuple[Rival, ...], BeforeValidator(listed), AfterValidator(_in_order)] = (
        Field(
            default=("ols", "nn3", "group_lasso"),
            title="Beside BART",
            description="The study's other models: ols, nn3, group_lasso, and influential, which "
            "is BART on its influential characteristics alone.",
        )
    )
    n_trees: int = Field(
        default=200, ge=1, le=2000, title="BART's trees", description="The trees in each BART fit."
    )
    sweeps: int = Field(
        default=1000,
        ge=10,
        le=20_000,
        title="BART's sweeps",
        description="Each BART fit discards this many sweeps, and keeps as many.",
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.predictors == () or self.split_on == ():
            name = "predictors" if self.predictors == () else "split_on"
            raise ValueError(f"No characteristics are chosen for {name}; pick at least one.")
        if self.regimes == "periods" and not self.periods:
            raise ValueError("Your own regimes need periods, such as 2008-01:2009-06.")
        if self.periods and self.regimes != "periods":
            raise ValueError("periods applies only with regimes='periods'.")
        if self.first_split and self.regimes != "macro":
            raise ValueError("first_split applies only with regimes='macro'.")
        if self.criterion == "sharpe" and not self.linear:
            raise ValueError(
                "criterion='sharpe' needs model 'ridge', 'ols' or 'lasso', and no signal."
            )
        if not isinstance(self.model, str) and self.paired:
            raise ValueError("A scikit-learn model takes no signal, and needs criterion='r2'.")
        return self

    @property
    def linear(self) -> bool:
        """Whether forecasts come from one of the three models that are fitted from moments."""
        return isinstance(self.model, str) and not self.signal

    @property
    def paired(self) -> bool:
        """Whether a split's two sides are scored on one forecast, and not refitted."""
        return bool(self.signal) or self.criterion == "ic"

    @property
    def measure(self) -> str:
        """The column of `tree.nodes` that ranks the leaves."""
        return "pooled_ic" if self.criterion == "ic" else "r2"

    @property
    def layered(self) -> bool:
        """Whether the months are divided before any tree grows."""
        return self.regimes not in ("none", "mixed")

    @property
    def filters(self) -> str:
        """The universe filters that are set, in words; empty if none is."""
        named = [
            f"{name} {v}" for name in FILTERS if name != "where" and (v := getattr(self, name))
        ]
        net = [f"returns net of {self.net_of}"] * bool(self.net_of)
        return "; ".join([*named, *self.where, *net])
