"""Rank-normalised R-hat and effective sample sizes (Vehtari and others, 2021), for many series.

ArviZ gives the same values one series at a time, which for thousands takes longer than sampling.
Series are arrays (quantities, chains, draws).
"""

import numpy as np
from scipy import fft
from scipy.special import ndtri

_AT_ONCE = 200_000


def mixing(series: np.ndarray, *, rhat_only: bool = False) -> np.ndarray:
    """Rows of R-hat, bulk ESS and tail ESS, with a column for each quantity."""
    blocks = np.array_split(series, min(1 + series.size // _AT_ONCE, len(series)))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.hstack([_mixing(np.array(b, float, order="C"), rhat_only) for b in blocks])


def _mixing(series: np.ndarray, rhat_only: bool) -> np.ndarray:
    half = series.shape[-1] // 2
    halves = np.concatenate([series[..., :half], series[..., -half:]], axis=1)
    ordered = np.sort(series.reshape(len(series), -1))
    low, middle, high = (_quantile(ordered, share)[:, None, None] for share in (0.05, 0.5, 0.95))
    scores = _normal_scores(halves)
    rhat = np.fmax(_rhat(scores), _rhat(_normal_scores(abs(halves - middle))))
    # A quantity that never moves has no R-hat. One that is not a number has failed.
    rhat = np.where(ordered[:, 0] == ordered[:, -1], 1, rhat)
    rhat = np.where(np.isfinite(ordered[:, [0, -1]]).all(1), rhat, np.inf)
    if rhat_only:
        return rhat[None]
    tails = np.minimum(_ess(1.0 * (halves <= low)), _ess(1.0 * (halves <= high)))
    return np.array([rhat, _ess(scores), tails])


def _quantile(ordered: np.ndarray, share: float) -> np.ndarray:
    """Of each sorted row. NumPy is given only the two values around it, or it would sort again."""
    below, fraction = divmod(share * (ordered.shape[1] - 1), 1)
    return np.quantile(ordered[:, int(below) : int(below) + 2], fraction, axis=1)


def _normal_scores(series: np.ndarray) -> np.ndarray:
    """Each draw's rank, with ties averaged, as a normal quantile."""
    flat = series.reshape(len(series), -1)
    size, scores = flat.shape[1], np.empty(flat.shape)
    quantiles = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    for values, row in zip(flat, scores, strict=True):
        order = values.argsort()
        ordered = values[order]
        ends = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        row[order] = quantiles[ends[:-1] + ends[1:] - 1].repeat(ends[1:] - ends[:-1])
    return scores.reshape(series.shape)


def _rhat(series: np.ndarray) -> np.ndarray:
    draws = series.shape[-1]
    between, within = series.mean(2).var(1, ddof=1), series.var(2, ddof=1).mean(1)
    return np.sqrt(between / within + (draws - 1) / draws)


def _ess(series: np.ndarray) -> np.ndarray:
    """By Geyer's initial monotone sequence of the sums of neighbouring autocorrelations."""
    _, chains, draws = series.shape
    means = series.mean(2, keepdims=True)
    length = fft.next_fast_len(2 * draws, real=True)
    power = (abs(fft.rfft(series - means, length)) ** 2).mean(1)
    covariance = fft.irfft(power, length)[:, :draws] / draws
    within, total = (
        covariance[:, :1] * draws / (draws - 1),
        covariance[:, :1] + means.var(1, ddof=1),
    )
    correlation = 1 - (within - covariance) / total
    correlation[:, 0] = 1
    last = max((draws - 3) // 2, 0)
    even, odd = (correlation[:, start::2][:, : last + 1] for start in (0, 1))
    sums = np.minimum.accumulate(even + odd, axis=1)
    stop = np.minimum((sums > 0).sum(1), last)[:, None]
    time = 2 * (sums * (np.arange(last + 1) < stop)).sum(1) - 1
    time += np.take_along_axis(even, stop, 1)[:, 0].clip(0)
    size = chains * draws
    return np.where(total[:, 0] > 0, size / np.maximum(time, 1 / np.log10(size)), size)
