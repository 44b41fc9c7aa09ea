"""The method again, slowly and plainly, in float64 pandas. It shares no code with the engine."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


def ranks(frame, names):
    by_month = frame.groupby("month")[names]
    return (by_month.rank() / (by_month.transform("count") + 1)).fillna(0.5)


def clipped(frame, q, demean=False):
    def clip(returns):
        ordered = returns.dropna().sort_values().to_numpy()
        if not len(ordered):
            return returns
        k = min(math.ceil(round(q * len(ordered), 9)), (len(ordered) - 1) // 2)
        returns = returns.clip(ordered[k], ordered[-1 - k])
        return returns - returns.mean() * demean

    return frame.groupby("month")["ret"].transform(clip)


def volatility_weights(frame):
    wide = frame.pivot(index="month", columns="asset", values="ret")
    wide = wide.reindex(pd.period_range(wide.index[0], wide.index[-1], freq="M"))
    past = wide.sub(wide.mean(axis=1), axis=0).rolling(36, min_periods=12).var().shift()
    variance = pd.Series(past.stack().reindex(frame.set_index(["month", "asset"]).index).to_numpy())
    median = variance.groupby(frame["month"]).transform("median")
    median = median.fillna(median.dropna().iloc[0] if median.notna().any() else 1.0)
    return 1 / np.maximum(variance.fillna(median), median / 25)


def ridge(x, y, w, penalties):
    w = w / w.sum()
    centred = x - w @ x
    cov = centred.T @ (w[:, None] * centred)
    slopes = np.linalg.solve(cov + np.diag(penalties), centred.T @ (w * y))
    return np.r_[slopes, w @ y - w @ x @ slopes]


def lasso(x, y, w, penalty):
    from sklearn.linear_model import Lasso

    model = Lasso(alpha=penalty / 2, tol=1e-12, max_iter=100_000, precompute=True).fit(x, y, w)
    return np.r_[model.coef_, model.intercept_]


def r2(y, forecast):
    return 1 - ((y - forecast) ** 2).sum() / (y**2).sum() if len(y) else np.nan


@dataclass
class Node:
    rows: np.ndarray  # a mask over the frame, test months included
    coef: np.ndarray
    r2: float
    split: tuple | None = None
    order: int | None = None


@dataclass
class Twin:
    """`frame` has asset, month, ret and the characteristics; `states` is indexed by month."""

    frame: pd.DataFrame
    states: pd.DataFrame
    options: dict = field(default_factory=dict)

    def __post_init__(self):
        frame, get = self.frame, self.options.get
        self.names = [c for c in frame if c not in ("asset", "month", "ret", "cap")]
        self.month = frame["month"].array.asi8
        self.values = ranks(frame, self.names).join(
            self.states.reindex(frame["month"]).reset_index(drop=True)
        )
        self.values["(month)"] = self.month
        self.y = clipped(frame, get("winsorize", 0.01), get("demean", False)).to_numpy()
        self.earned = frame["ret"].fillna(0).to_numpy()
        equal = get("weights") == "equal"
        self.w = np.ones(len(frame)) if equal else volatility_weights(frame).to_numpy()
        self.has = ~np.isnan(self.y)
        months = np.unique(self.month[self.has])
        end = get("train_end")
        end = pd.Period(end, "M").ordinal if end else months[len(months) * 6 // 10 - 1]
        self.train = np.isin(self.month, months[months <= end])
        self.test = np.isin(self.month, months[months > end])

        chosen = get("predictors") or [*self.names, *self.states]
        self.chars = [name for name in self.names if name in chosen]
        self.macro = [name for name in self.states if name in chosen]
        macro = self.values[self.macro]
        scale = macro[self.train].groupby(self.month[self.train]).first().std(ddof=0)
        self.x = np.c_[(self.values[self.chars] - 0.5) * 12**0.5, macro / scale]

    def forecast(self, coef, rows):
        return self.x[rows] @ coef[:-1] + coef[-1]

    def score(self, coef, rows):
        return r2(self.y[rows & self.has], self.forecast(coef, rows & self.has))

    def fit(self, rows, months):
        """The model of `rows`, tuned on the halves of `months`."""
        model, penalty = self.options.get("model", "ridge"), self.options.get("penalty", "cv")
        rows = rows & self.train & self.has

        def solve(mask, pair):
            data = self.x[mask], self.y[mask], self.w[mask]
            if model == "lasso":
                return lasso(*data, pair[0])
            return ridge(*data, [pair[0]] * len(self.chars) + [pair[1]] * len(self.macro))

        if model == "ols":
            return solve(rows, (1e-6, 1e-6))
        if not isinstance(penalty, str):
            return solve(rows, (penalty, penalty))
        if model == "lasso":
            w = self.w[rows] / self.w[rows].sum()
            top = 2 * np.abs((self.x[rows] - w @ self.x[rows]).T @ (w * self.y[rows])).max()
            grid = [(lam, lam) for lam in np.geomspace(top, top / 1000, 10)]
        elif penalty == "cv-shared":
            grid = [(10.0**k, 10.0**k) for k in range(3, -5, -1)]
        else:
            grid = list(itertools.product([100, 10, 1, 0.1, 0.01], [1e4, 10, 1, 0.1]))
            grid = grid if self.macro else grid[::4]
        first = rows & np.isin(self.month, months[: len(months) // 2])
        second = rows & ~first
        if min(first.sum(), second.sum()) < self.x.shape[1] + 1:
            return solve(rows, grid[0])
        errors = [
            sum(
                ((self.y[other] - self.forecast(solve(own, pair), other)) ** 2).sum()
                for own, other in ((first, second), (second, first))
            )
            for pair in grid
        ]
        return solve(rows, grid[int(np.argmax(np.array(errors) <= min(errors) * (1 + 1e-12)))])

    def months_of(self, rows):
        return np.unique(self.month[rows & self.train])

    def sharpe(self, node):
        rows = node.rows & self.train
        forecast = pd.Series(self.forecast(node.coef, rows))
        earned = (forecast * self.earned[rows]).groupby(self.month[rows]).sum()
        returns = earned / forecast.abs().groupby(self.month[rows]).sum()
        return returns.mean() / returns.std() * 12**0.5

    def gap(self, parent, left, right):
        if self.options.get("criterion") == "sharpe":
            return abs(self.sharpe(left) - self.sharpe(right))
        return abs(left.r2 - right.r2)

    def best_first(self, rows, splits, months_for, big_enough, score, depth, most):
        def node(rows):
            coef = self.fit(rows, months_for(rows))
            return Node(rows, coef, self.score(coef, rows & self.train))

        def offers(number):
            parent = nodes[number]
            for index, (name, cut) in enumerate(splits if number < 2 ** (depth - 1) else []):
                goes_left = (self.values[name] <= cut).to_numpy()
                sides = parent.rows & goes_left, parent.rows & ~goes_left
                if all(map(big_enough, sides)):
                    children = [node(side) for side in sides]
                    if max(child.r2 for child in children) >= parent.r2:
                        yield score(parent, *children), index, number, children

        nodes = {1: node(rows)}
        pool = list(offers(1))
        while pool and len(nodes) // 2 + 1 < most:
            top = max(offer[0] for offer in pool)
            tied = [offer for offer in pool if offer[0] >= top - 1e-7]
            _, index, number, children = min(tied, key=lambda offer: offer[1:3])
            nodes[number].split, nodes[number].order = splits[index], len(nodes) // 2 + 1
            nodes[2 * number], nodes[2 * number + 1] = children
            pool = [offer for offer in pool if offer[2] != number]
            pool += [*offers(2 * number), *offers(2 * number + 1)]
        return nodes

    def regimes(self):
        """The regime tree's leaves, from left to right."""
        get, everything = self.options.get, np.ones(len(self.frame), bool)
        months, splits, score = self.months_of(everything), [], self.gap
        if get("regimes") == "macro":
            splits = [(name, 0.0) for name in self.states]
        elif get("regimes") == "calendar":
            splits = [("(month)", month) for month in months]
            if get("break_rule", "fit") == "fit":
                squares = lambda node: (self.y[node.rows & self.train & self.has] ** 2).sum()  # noqa: E731
                score = lambda p, a, b: a.r2 * squares(a) + b.r2 * squares(b) - p.r2 * squares(p)  # noqa: E731
        shortest = get("min_regime_months") or min(48, len(months) // 4)
        nodes = self.best_first(
            everything,
            splits,
            self.months_of,
            lambda rows: len(self.months_of(rows)) >= shortest,
            score,
            99,
            get("n_regimes", 3),
        )
        return [nodes[number] for number in sorted(nodes, key=bin) if not nodes[number].split]

    def tree(self, root):
        get, months = self.options.get, self.months_of(root.rows)
        names = [name for name in self.names if name in (get("split_on") or self.names)]
        splits = list(itertools.product(names, get("cuts", (0.3, 0.7))))
        splits += [(name, 0.0) for name in self.states if get("regimes") == "mixed"]
        return self.best_first(
            root.rows,
            splits,
            lambda _: months,
            lambda rows: (rows & self.train & self.has).sum() >= get("min_leaf", 30) * len(months),
            self.gap,
            get("depth", 6),
            get("max_leaves") or 9999,
        )

    def nodes(self):
        table = []
        for regime, root in enumerate(self.regimes(), 1):
            for number, node in sorted(self.tree(root).items()):
                train, test = node.rows & self.train & self.has, node.rows & self.test & self.has
                variable, cut = node.split or (None, np.nan)
                table.append(
                    {
                        "regime": regime,
                        "node": number,
                        "split": node.order,
                        "variable": variable,
                        "cut": cut,
                        "n": train.sum(),
                        "n_oos": test.sum(),
                        "r2": node.r2,
                        "r2_mean": r2(
                            self.y[train], np.average(self.y[train], weights=self.w[train])
                        ),
                        "r2_global": self.score(root.coef, train),
                        "r2_oos": self.score(node.coef, test),
                        "r2_global_oos": self.score(root.coef, test),
                    }
                )
        return pd.DataFrame(table)

    def flip(self, sign_by_month):
        """Turn this twin into one chance draw."""
        train, sign = self.train & self.has, self.frame["month"].map(sign_by_month).to_numpy()
        mean = np.average(self.y[train], weights=self.w[train])
        deviations = sign * (self.y - mean)
        centre = np.average(deviations[train], weights=self.w[train])
        self.y = mean + deviations - centre
        self.earned = (mean + sign * (self.earned - mean) - centre) * self.has
