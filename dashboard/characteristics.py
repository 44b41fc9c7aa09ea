"""What the well-known characteristics mean, and what other data sets call them."""

from collections.abc import Sequence

from mosaics.engine.data.macro import DESCRIPTIONS as MACRO

# The Mosaics paper's 51, by family: a meaning, then the nearest columns in the files of Gu, Kelly
# and Xiu or Green, Hand and Zhang, and of Jensen, Kelly and Pedersen.
_MOSAICS: dict[str, dict[str, tuple[str, ...]]] = {
    "Size": {
        "me": ("market cap", "mvel1", "mve", "market_equity"),
        "me_ia": ("market cap within the industry", "mve_ia"),
    },
    "Value": {
        "bm": ("book-to-market", "be_me"),
        "bm_ia": ("book-to-market within the industry",),
        "cash": ("cash share of assets", "cash_at"),
        "cashdebt": ("cash flow over debt", "ocf_debt"),
        "cfp": ("cash-flow yield", "ocf_me"),
        "ep": ("earnings yield", "ni_me"),
        "lev": ("leverage", "debt_me"),
        "sgr": ("growth in sales", "sale_gr1"),
        "sp": ("sales over price", "sale_me"),
    },
    "Momentum and news": {
        "abr": ("return around earnings news", "ear"),
        "chtx": ("rise in tax expense", "chtax", "tax_gr1a"),
        "depr": ("depreciation rate",),
        "mom1m": ("last month's return", "ret_1_0"),
        "mom6m": ("6-month momentum", "ret_6_1"),
        "mom12m": ("12-month momentum", "ret_12_1"),
        "mom36m": ("36-month past return", "ret_36_12"),
        "mom60m": ("60-month past return", "ret_60_12"),
        "rsup": ("surprise in revenue", "saleq_su"),
        "sue": ("earnings surprise", "niq_su"),
    },
    "Profitability": {
        "ato": ("sales over operating assets", "sale_bev"),
        "chpmia": ("change in margin within the industry",),
        "gma": ("gross profit over assets", "gp_atl1", "gp_at"),
        "op": ("operating profit over equity", "operprof", "ope_be"),
        "pm": ("margin on sales", "ebit_sale"),
        "rna": ("profit over net operating assets", "ebit_bev"),
        "roa": ("profit over assets", "roaq", "niq_at"),
        "roe": ("profit over equity", "roeq", "niq_be"),
    },
    "Investment": {
        "acc": ("accruals", "oaccruals_at"),
        "agr": ("growth in assets", "at_gr1"),
        "cinvest": ("capital spending", "capex_abn"),
        "grltnoa": ("growth in long-term operating assets", "lnoa_gr1a"),
        "lgr": ("growth in debt", "debtlt_gr1"),
        "ni": ("net share issuance", "chcsho", "chcsho_12m"),
        "noa": ("net operating assets", "noa_at"),
        "pctacc": ("accruals over earnings", "oaccruals_ni"),
    },
    "Liquidity": {
        "baspread": ("bid-ask spread", "bidaskhl_21d"),
        "dolvol": ("dollar volume", "dolvol_126d"),
        "ill": ("illiquidity", "ami_126d"),
        "turn": ("share turnover", "turnover_126d"),
        "zerotrade": ("days without a trade", "zero_trades_21d"),
    },
    "Volatility": {
        "beta": ("market beta", "beta_60m"),
        "maxret": ("highest recent return", "rmax1_21d"),
        "rvar_capm": ("residual risk", "idiovol", "ivol_capm_21d"),
        "std_dolvol": ("variation in dollar volume", "dolvol_var_126d"),
        "std_turn": ("variation in turnover", "turnover_var_126d"),
        "svar": ("return volatility", "retvol", "rvol_21d"),
    },
    "Intangibles": {
        "alm": ("liquidity of assets", "aliq_mat"),
        "hire": ("growth in staff", "emp_gr1"),
        "seas1a": ("seasonality", "seas_1_1an"),
    },
}
# The rest of the BART paper's 102, and those that Mosaics itself makes.
_OTHERS = {
    "Size": {"firms": "firms in the portfolio", "prc": "share price", "size": "firm size"},
    "Value": {
        "cashpr": "market value earned on each unit of cash",
        "cfp_ia": "cash-flow yield within the industry",
        "currat": "current assets over current debts",
        "dy": "dividend yield",
        "quick": "liquid assets over current debts",
        "rd_mve": "research spending over market cap",
        "sfe": "forecast earnings over price",
        "tang": "assets that could back a loan",
        "tb": "taxable over reported income",
    },
    "Momentum and news": {
        "aeavol": "extra volume around earnings news",
        "chfeps": "revision of forecast earnings",
        "chmom": "change in 6-month momentum",
        "chnanalyst": "change in analysts following",
        "disp": "analysts' disagreement",
        "divi": "started a dividend",
        "divo": "stopped a dividend",
        "fgr5yr": "forecast long-run growth",
        "indmom": "the industry's momentum",
        "nanalyst": "analysts following",
        "nincr": "run of rising earnings",
        "rec": "analyst upgrade",
    },
    "Profitability": {
        "chatoia": "change in asset turnover within the industry",
        "ms": "Mohanram's score of growth firms",
        "pchgm_pchsale": "margin growth less sales growth",
        "pchsale_pchinv": "sales growth less inventory growth",
        "pchsale_pchinvt": "sales growth less inventory growth",
        "pchsale_pchrect": "sales growth less growth in receivables",
        "pchsale_pchxsga": "sales growth less growth in overheads",
        "pchsaleinv": "change in sales over inventory",
        "ps": "Piotroski's score of financial health",
        "roic": "profit over invested capital",
        "salecash": "sales over cash",
        "saleinv": "sales over inventory",
        "salerec": "sales over receivables",
    },
    "Investment": {
        "absacc": "size of accruals, of either sign",
        "chinv": "growth in inventory",
        "convind": "has convertible debt",
        "egr": "growth in book equity",
        "grcapx": "growth in capital spending",
        "invest": "spending on plant and inventory",
        "ipo": "newly listed",
        "pchcapx_ia": "growth in capital spending within the industry",
        "pchcurrat": "change in the current ratio",
        "pchdepr": "change in the depreciation rate",
        "pchquick": "change in the quick ratio",
        "realestate": "share of assets in property",
        "secured": "share of debt that is secured",
        "securedind": "has secured debt",
    },
    "Liquidity": {"pricedelay": "how slowly the price follows the market"},
    "Volatility": {
        "betasq": "market beta, squared",
        "roavol": "variation in earnings",
        "stdacc": "variation in accruals",
        "stdcf": "variation in cash flow",
    },
    "Intangibles": {
        "age": "years with accounts",
        "chempia": "growth in staff within the industry",
        "herf": "the industry's concentration",
        "orgcap": "overheads, taken as capital",
        "rd": "raised research spending",
        "rd_sale": "research spending over sales",
        "sin": "in tobacco, alcohol or gaming",
    },
}
FAMILIES = tuple(_MOSAICS)
_KNOWN = {
    **{name: (f, text) for f, own in _OTHERS.items() for name, text in own.items()},
    **{
        alias: (f, text)
        for f, own in _MOSAICS.items()
        for name, (text, *aliases) in own.items()
        for alias in (name, *aliases)
    },
}


def _plain(name: str) -> str:
    return name.lower().removeprefix("rank_")


def family(characteristic: str) -> str:
    return _KNOWN.get(_plain(characteristic), ("Other", ""))[0]


def meaning(name: str, macro: bool = False) -> str:
    """Empty for a name that is not known."""
    if macro:
        return MACRO.get(name.removeprefix("x_"), "")
    return _KNOWN.get(_plain(name), ("", ""))[1]


def papers_choice(columns: Sequence[str]) -> tuple[list[str], list[str]]:
    """The columns nearest to the Mosaics paper's characteristics, and those that have none.

    Another data set's name comes first, since in its files the paper's can mean something else:
    `ni` is net income in those of Jensen, Kelly and Pedersen.
    """
    present, chosen, lacking = {_plain(name): name for name in columns}, [], []
    for own in _MOSAICS.values():
        for name, (_, *aliases) in own.items():
            if found := next((present[n] for n in (*aliases, name) if n in present), None):
                chosen.append(found)
            else:
                lacking.append(name)
    return chosen, sorted(lacking)
