"""The one description of an import: the keywords of `read_panel`, and the Data page's controls."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from mosaics.engine.checked import Checked, listed

Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
Unit = Literal["decimal", "percent", "gross"]


class Recipe(Checked):
    """What is left unset is worked out from the file's layout, or asked for."""

    asset: str | None = Field(
        default=None, title="Asset", description="The column that names the asset."
    )
    month: str | None = Field(default=None, title="Date", description="The column of dates.")
    ret: str | None = Field(
        default=None, title="Return", description="The column of simple monthly returns."
    )
    cap: str | None = Field(
        default=None,
        title="Market cap",
        description="The column of market caps, for value weights and large caps.",
    )
    timing: Literal["aligned", "same-month", "lead"] | None = Field(
        default=None,
        title="Timing",
        description="aligned: the date is the return's, and the other columns are already lagged. "
        "same-month: it is that of all columns. lead: the return is the next month's.",
    )
    unit: Unit | None = Field(
        default=None,
        title="Unit of returns",
        description="decimal (0.02), percent (2) or gross (1.02). Default: decimal, if they look "
        "it.",
    )
    returns: Literal["raw", "excess"] | None = Field(
        default=None,
        title="Kind of returns",
        description="excess, or raw to subtract the risk-free rate of the factors or macro data.",
    )
    characteristics: Names | None = Field(
        default=None,
        title="Characteristics",
        description="Default: every other numeric column that is not an identifier, date or code.",
    )
    exclude: Names = Field(
        default=(), title="Exclude", description="Columns that are not characteristics."
    )
    allow: Names = Field(
        default=(),
        title="Allow",
        description="Columns to accept though they seem to know the return; 'market' does the same "
        "for returns that seem a month out of line with the market's.",
    )
    past_returns: bool = Field(
        default=False,
        title="Add momentum, volatility and beta",
        description="Add the characteristics that past returns give.",
    )
    max_return: float | None = Field(
        default=None,
        gt=0,
        title="Drop returns above",
        description="Treat a higher return as missing. 10 is 1,000%.",
    )
    price: str | None = Field(
        default=None,
        title="Price",
        description="In a file without returns, the column of prices to work them out from.",
    )
    close: Literal["adjusted", "split-adjusted", "unadjusted"] | None = Field(
        default=None,
        title="Closing prices are",
        description="adjusted for later splits and dividends, split-adjusted only (which adds "
        "dollar volume and size), or unadjusted (which adds the price level too).",
    )
    factor_unit: Literal["decimal", "percent"] | None = Field(
        default=None,
        title="Unit of factors",
        description="percent or decimal, for a factor file whose layout is not known.",
    )

    @property
    def key_columns(self) -> list[str]:
        """The asset, date and return columns that are named."""
        return [name for name in (self.asset, self.month, self.ret) if name]
