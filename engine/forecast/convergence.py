"""Whether chains have mixed: split R-hat and effective sample size, as in Gelman et al.'s BDA3."""

import numpy as np


def convergence(draws: np.ndarray, chains: int) -> tuple[np.ndarray, np.ndarray]:
    """R-hat and effective size of each column of draws (chains·length, quantities).

    Each chain is cut in two, so one chain is enough. NaN for a constant, or for too few draws.
    """
    length = len(draws) // chains // 2
    if length < 2:
        return np.full(draws.shape[1], np.nan), np.full(draws.shape[1], np.nan)
    halves = draws.reshape(chains, -1, draws.shape[1])[:, : 2 * length].astype(float)
    halves = halves.reshape(2 * chains, length, -1)
    means = halves.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(halves - means, 2 * length, axis=1)) ** 2
    covariance = np.fft.irfft(power, axis=1)[:, :length].mean(axis=0) / length
    within = np.where(np.ptp(draws, axis=0) > 0, covariance[0] * length / (length - 1), np.nan)
    pooled = covariance[0] + means[:, 0].var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = 1 - (within - covariance) / pooled
        correlation[0] = 1 + 0 * within
        # Geyer's rule: add pairs of lags while they stay positive and keep falling.
        pairs = correlation[: length // 2 * 2].reshape(length // 2, 2, -1).sum(axis=1)
        time = 2 * np.minimum.accumulate(pairs).clip(min=0).sum(axis=0) - 1
        return np.sqrt(pooled / within), 2 * chains * length / time.clip(min=0.2)
