"""The BART paper's two simulated designs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

TRUE_VARIABLES = [0, 1, 2, 3, 13, 14]


class Data(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    f: np.ndarray  # the true expected value


def r2(y: np.ndarray, forecast: np.ndarray) -> float:
    return 1 - np.square(y - forecast).sum() / np.square(y).sum()


def equation_12(n: int, p: int, seed: int, tested: int = 5000) -> tuple[Data, Data]:
    """Training and test rows."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n + tested, p))
    a, b, c, d, e, g = x[:, TRUE_VARIABLES].T
    f = np.sin(a**2 + b**2) + np.sin(c**2 + d**2) + (a + b) * (e + g) ** 2 / (3 + c + e**2)
    y = f + f.std() * rng.standard_normal(len(f))
    return Data(x[:n], y[:n], f[:n]), Data(x[n:], y[n:], f[n:])


def appendix_b(characteristics: int, linear: bool, seed: int) -> tuple[Data, Data]:
    """200 stocks over 180 months, as in Gu, Kelly and Xiu, split two to one."""
    rng, stocks, months = np.random.default_rng(seed), 200, 180
    persistence = rng.uniform(0.9, 1, characteristics)
    latent, z, parts = np.zeros((stocks, characteristics)), rng.standard_normal(), []
    for _ in range(months):
        latent = persistence * latent + rng.standard_normal(latent.shape)
        z = 0.95 * z + (1 - 0.95**2) ** 0.5 * rng.standard_normal()
        c = 2 * pd.DataFrame(latent).rank().to_numpy() / (stocks + 1) - 1
        if linear:
            f = 0.02 * (c[:, 0] + c[:, 1] + c[:, 2] * z)
        else:
            f = 0.04 * c[:, 0] ** 2 + 0.03 * c[:, 0] * c[:, 1] + 0.012 * np.sign(c[:, 2] * z)
        noise = c[:, :3] @ rng.normal(0, 0.05, 3) + 0.05 * rng.standard_t(5, stocks)
        parts.append((np.c_[c, c * z], f + noise, f))
    train, test = parts[: 2 * months // 3], parts[2 * months // 3 :]
    return tuple(Data(*map(np.concatenate, zip(*some, strict=True))) for some in (train, test))
