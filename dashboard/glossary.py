"""What the terms, columns and well-known characteristics mean."""

from mosaics.engine.data.macro import DESCRIPTIONS as MACRO

# The Mosaics paper's acronyms, by family, and the simulated market's `rec`.
FAMILIES = {
    "Size": {"me": "market cap", "me_ia": "market cap within the industry"},
    "Value": {
        "bm": "book-to-market",
        "bm_ia": "book-to-market within the industry",
        "cash": "cash share of assets",
        "cashdebt": "cash flow over debt",
        "cfp": "cash-flow yield",
        "ep": "earnings yield",
        "lev": "leverage",
        "sgr": "growth in sales",
        "sp": "sales over price",
    },
    "Momentum and news": {
        "abr": "return around earnings news",
        "chtx": "rise in tax expense",
        "depr": "depreciation rate",
        "mom1m": "last month's return",
        "mom6m": "6-month momentum",
        "mom12m": "12-month momentum",
        "mom36m": "36-month past return",
        "mom60m": "60-month past return",
        "rec": "analyst upgrade",
        "rsup": "surprise in revenue",
        "sue": "earnings surprise",
    },
    "Profitability": {
        "ato": "sales over operating assets",
        "chpmia": "change in margin within the industry",
        "gma": "gross profit over assets",
        "op": "operating profit over equity",
        "pm": "margin on sales",
        "rna": "profit over net operating assets",
        "roa": "profit over assets",
        "roe": "profit over equity",
    },
    "Investment": {
        "acc": "accruals",
        "agr": "growth in assets",
        "cinvest": "capital spending",
        "grltnoa": "growth in long-term operating assets",
        "lgr": "growth in debt",
        "ni": "net share issuance",
        "noa": "net operating assets",
        "pctacc": "accruals over earnings",
    },
    "Liquidity": {
        "baspread": "bid-ask spread",
        "dolvol": "dollar volume",
        "ill": "illiquidity",
        "turn": "share turnover",
        "zerotrade": "days without a trade",
    },
    "Volatility": {
        "beta": "market beta",
        "maxret": "highest daily return",
        "rvar_capm": "residual variance",
        "std_dolvol": "variation in dollar volume",
        "std_turn": "variation in turnover",
        "svar": "return variance",
    },
    "Intangibles": {
        "alm": "liquidity of assets",
        "hire": "growth in staff",
        "seas1a": "seasonality",
    },
}
_KNOWN = {
    name: (family, text) for family, names in FAMILIES.items() for name, text in names.items()
}


def family(characteristic: str) -> str:
    return _KNOWN.get(characteristic.lower(), ("Other", ""))[0]


def meaning(name: str, macro: bool = False) -> str:
    """Empty for a name that is not one of the paper's."""
    return (
        MACRO.get(name.removeprefix("x_"), "") if macro else _KNOWN.get(name.lower(), ("", ""))[1]
    )


MODEL_NAMES = {"ols": "OLS", "lasso": "Lasso", "ridge": "Ridge"}

# Column: heading, format, explanation. A column that ends in _oos is the same, out of sample.
COLUMNS = {
    "name": ("Leaf", "text", "The children of node i are 2i (at or below the cut) and 2i + 1."),
    "regime": ("Regime", "count", "Regimes are numbered down the regime tree."),
    "rule": ("Rule", "text", "Ranks run from 0 to 1 within each month; macro states are cut at 0."),
    "group": ("Group", "text", "High and Low: the best and worst leaves, up to 10% of rows each."),
    "chance": ("Chance", "text", "Whether the same search finds an R² this high in pure noise."),
    "planted": ("Planted", "share", "The share of the leaf's rows in the planted corner."),
    "n": ("Rows", "count", "Asset-months with a return."),
    "months": ("Months", "count", "Months with returns."),
    "r2": ("R²", "percent", "One less the squared errors over the squared returns."),
    "r2_mean": (
        "R² mean",
        "percent",
        "The R² of the intercept alone: what a constant premium earns.",
    ),
    "r2_global": (
        "R² global",
        "percent",
        "The R² on these rows of the one model fitted to the root.",
    ),
    "r2_cmg": ("R² CMG", "percent", "R² less R² global: what the leaf's own model adds."),
    "r2_best": ("Best leaf", "percent", "The highest in-sample R² among the regime's leaves."),
    "r2_worst": ("Worst leaf", "percent", "The lowest in-sample R² among the regime's leaves."),
    "ic": ("Rank IC", "three", "The monthly rank correlation of forecast and return, averaged."),
    "avg_ew": ("Avg EW", "percent", "The mean monthly return of the leaf, equally weighted."),
    "std_ew": ("Std EW", "percent", "The deviation of its monthly return, equally weighted."),
    "sr_ew": ("SR EW", "two", "Its annualised Sharpe ratio, equally weighted."),
    "avg_vw": ("Avg VW", "percent", "The mean monthly return of the leaf, weighted by market cap."),
    "std_vw": ("Std VW", "percent", "The deviation of its monthly return, weighted by market cap."),
    "sr_vw": ("SR VW", "two", "Its annualised Sharpe ratio, weighted by market cap."),
    "no_return": ("No return", "count", "Rows held with no return, on which portfolios earn zero."),
    "spells": ("Spells", "count", "Unbroken runs of months in this regime."),
    "mean_spell": ("Mean spell", "one", "The mean length of a spell, in months."),
    "longest_spell": ("Longest", "count", "The length of the longest spell, in months."),
    "split": ("Split", "text", "Rows that meet this go left."),
    "score": ("Score", "two", "The gap between the two sides: points of R², or Sharpe ratio."),
    "r2_left": ("R² left", "percent", "The in-sample R² of the rows that meet the rule."),
    "r2_right": ("R² right", "percent", "The in-sample R² of the other rows."),
    "asset": ("Asset", "text", "The identifier from the data."),
    "forecast": ("Forecast", "percent", "The month's return, as the asset's leaf forecasts it."),
    "forecast_global": ("Global", "percent", "The same, as the root's model forecasts it."),
    "ret": ("Return", "percent", "The return earned, if it is known yet."),
    "forecaster": ("Forecast by", "text", "One model for all stocks, or one for each leaf."),
    "pool": ("Pool", "text", "The best leaves up to this share of the training rows, or the rest."),
    "share": ("Share", "share", "The pool's true share of the rows."),
    "window": ("Window", "count", "The backtest regrows the tree in each."),
    "train": ("Trained on", "text", "The months that the window's tree is grown on."),
    "test": ("Forecasts", "text", "The months that it forecasts."),
    "first_split": ("First split", "text", "Of the months if there are regimes, else of stocks."),
    "leaves": ("Leaves", "count", "Over all regimes."),
    "gain": ("Mean gain", "small", "The global model's mean squared error less the leaves'."),
    "t": ("t", "two", "The Newey-West t-statistic."),
    "p_value": ("p", "three", "Two-sided."),
    "portfolio": ("Portfolio", "text", "Which stocks are traded, and on which forecasts."),
    "month": ("Month", "text", "The month in which the return is earned."),
    "weight": ("Weight", "percent", "The share of capital. A short position is negative."),
    "avg": ("Avg", "percent", "The mean monthly return, over the months with holdings."),
    "std": ("Std", "percent", "The deviation of the monthly return."),
    "sharpe": ("Sharpe", "two", "The mean over the deviation, annualised."),
    "alpha": ("CAPM alpha", "percent", "The monthly return that the market does not explain."),
    "max_drawdown": ("Max drawdown", "percent", "The deepest fall from a peak, or from the start."),
    "worst_month": ("Worst month", "percent", "What the Mosaics paper's MDD behaves as."),
    "turnover": ("Turnover", "share", "Bought plus sold each month, as a share of capital."),
    "break_even": ("Break-even bp", "whole", "The cost at which the mean return is zero."),
}
