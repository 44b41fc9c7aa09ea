"""The sentences that say whether a backtest held and paid, and a run's entry in the history."""

from typing import Any

import pandas as pd

from mosaics.dashboard.evidence import KINDS, Evidence, Trading
from mosaics.dashboard.result import Result
from mosaics.dashboard.run import Run
from mosaics.dashboard.words import market, number, percent
from mosaics.engine import Settings
from mosaics.engine.tree.rules import Split

_WEIGHTINGS = {"vw": "value-weighted", "ew": "equally weighted"}


def _interval(row: pd.Series) -> str:
    return f"{number(100 * row['lower'], 1)} to {number(100 * row['upper'], 1)}"


def evidence_sentence(evidence: Evidence) -> str:
    opening = market(evidence.result)
    if not evidence.tested:
        return f"{opening} no month is left out of sample; end the training window earlier to test."
    if evidence.backtest_spread.empty:
        return f"{opening} High and Low cannot be compared: that takes two leaves and a year."
    row = evidence.backtest_spread.iloc[0]
    if row["lower"] <= 0 <= row["upper"]:
        verdict = "there is no clear mosaic out of sample"
    elif row["upper"] < 0:
        verdict = "the ranking reverses out of sample"
    elif row["high"] <= 0:
        verdict = (
            "the ranking holds out of sample, but even High does no better than a zero forecast"
        )
    else:
        verdict = "the mosaic holds out of sample"
    whose = evidence.result.tree.settings.signal or "one global model"
    return (
        f"{opening} {verdict}: {whose} has an {evidence.result.label} of {percent(row['high'])} in "
        f"High and {percent(row['low'])} in Low, a gap of {number(100 * row['gap'], 1)} points "
        f"(95% interval {_interval(row)})."
    )


def signal_sentence(result: Result, skill: dict[str, pd.DataFrame]) -> str:
    whose = result.tree.settings.signal or "the tree's forecast"
    opening, table = f"{market(result)} {whose}", skill["skill"]
    suffix, when = ("_oos", "out of sample") if result.tested else ("", "in sample")
    ics = [
        f"{percent(row['ic' + suffix])} (t = {number(row['ic_t' + suffix], 1)})"
        + f" in regime {row['regime']}" * result.has_regimes
        for _, row in table[table["group"] == "All"].dropna(subset=f"ic{suffix}").head(3).iterrows()
    ]
    said = f"{opening} has a rank IC {when} of {', '.join(ics) or 'n/a'}"
    for _, row in skill["skill_spread"].head(1).iterrows():
        better = (
            f"{'better' if row['gap'] > 0 else 'worse'} in High than in Low"
            if row["lower"] * row["upper"] > 0
            else "not clearly differ between High and Low"
        )
        who = "it" if result.tree.settings.signal else "one global model"
        said += (
            f"; {who} does {better} ({percent(row['high'])} against "
            f"{percent(row['low'])}; the gap's 95% interval is {_interval(row)} points)"
        )
    return f"{said}."


def portfolios_sentence(evidence: Evidence, trading: Trading, table: pd.DataFrame) -> str:
    """`table` is `evidence.performance(trading)`."""
    trading = evidence.possible(trading)
    opening, kind = market(evidence.result), KINDS[trading.kind].lower()
    if trading.kind != "forecast":
        kind = f"{_WEIGHTINGS[trading.weighting]} {kind}"
    leads = table[table["portfolio"].isin(["T3−B3", "T1−B1", "Aggregate", "High"])]
    if leads.empty:
        return f"{opening} the {kind} portfolio is never held: it needs more stocks or leaves."
    row = leads.iloc[-1]
    whose = {"High": "of High stocks", "Aggregate": "of all stocks"}.get(*[row["portfolio"]] * 2)
    when = "out of sample" if trading.sample == "out" else "in sample, which flatters it"
    own = " and each stock's own" * ("own_cost" in evidence.returns)
    significant = row["p_value"] < 0.05
    sign = "positive" if row["alpha"] > 0 else "negative"
    return (
        f"{opening} the {kind} portfolio {whose}{' among large caps' * (trading.stocks != 'all')} "
        f"returned {percent(row['avg'], 2)} a month {when}, after costs of {trading.cost:g} basis "
        f"points{own}, with a Sharpe ratio of {number(row['sharpe'])}; its CAPM alpha is "
        f"{f'significantly {sign}' if significant else 'not significant'} "
        f"({percent(row['alpha'], 2)}, t = {number(row['t'], 1)})."
    )


def about_backtest(evidence: Evidence) -> str:
    windows, panel = evidence.windows, evidence.result.tree.panel
    tested = evidence.timeline["month"][evidence.timeline["sample"] == "out"]
    rolling = "rolling" if windows["train_start"].is_unique else "expanding"
    parts = [
        f"{len(windows)} {rolling} windows" if len(windows) > 1 else "1 window",
        f"in sample {windows['train_start'][0]} to {windows['train_end'][0]}",
        f"out of sample {tested.iloc[0]} to {tested.iloc[-1]}" if len(tested) else "no test months",
        "excess returns" if panel.excess else "raw returns",
        *filter(None, [panel.filters]),
    ]
    return " · ".join(parts)


def summary(run: Run, result: Result) -> dict[str, Any]:
    """What the browser keeps of a run, to list it and to set it beside another."""
    leaves, root = result.leaves, result.tree.nodes.iloc[0]
    best, settings = leaves.loc[leaves[result.measure].idxmax()], {"Data set": run.dataset}
    for name, value in run.settings.model_dump(exclude_defaults=True).items():
        text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
        settings[Settings.model_fields[name].title or name] = text
    figures = {
        "Leaves": str(len(leaves)),
        "Root's split": "none" if root["leaf"] else str(Split(root["variable"], root["cut"])),
        "Best leaf": best["rule"],
        f"Its {result.label} in | out of sample": " | ".join(
            percent(best[result.measure + s], 2) for s in ("", "_oos")
        ),
    }
    return {"key": run.backtest_key, "settings": settings, "figures": figures}


def backtest_figures(evidence: Evidence) -> dict[str, str]:
    table, figures = evidence.accuracy, {}
    table = table[table["stocks"] == "all"]
    own = table[table["model"].isin([evidence.result.tree.settings.model, "signal"])]
    value = "r2_oos" if evidence.result.measure == "r2" else "ic_oos"
    for row in own[(own["forecast"] == "leaves") | (own["group"] == "Global")].itertuples():
        figures[f"Backtest {evidence.result.label}: {row.group}"] = percent(getattr(row, value), 2)
    for _, row in evidence.backtest_spread.head(1).iterrows():
        figures["High less Low, points"] = f"{number(100 * row['gap'], 1)} ({_interval(row)})"
    if evidence.tested:
        for row in evidence.performance(Trading(weighting="ew")).head(3).itertuples():
            figures[f"Sharpe ratio of EW deciles: {row.portfolio}"] = number(row.sharpe)
    return figures
