"""How far a proposed step stands clear of two things that imitate one: slow-moving noise, and spikes that cluster."""

import math
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from analysis.metrics.history.partition import SHORTEST_LEVEL, SPIKE, Floats

_SURE = 4.6  # standard errors; chance gives less at the best of a few hundred places
_FEW_RUNS = 6  # noise that is judged from a few runs may be too low, so the bar rises by this over their number
_MEDIAN_DEVIATION = 0.6745  # of normal noise
_MOST_MEMORY = 0.95  # the correlation of neighbouring runs' noise; at 1 a level would mean nothing
_MEMORY_LOST = 3  # over the number of runs: the share of that correlation that fitting one level hides
_LEAST_VARIANCE = 0.6  # of the whole series'; two levels that are quieter than this were lucky
_CHANCE_CLUSTER = 0.01  # spikes may fall together like a reported level in this share of series
_TIGHT = 0.2  # of a step: how close to a level its runs are, if the noise does not allow more
_HALFWAY, _FAR_PAST = 0.5, 3  # in steps: a run between these could pass for the other level


class Series(NamedTuple):
    """Logarithms of values, as measured and without spikes, and the deviation of their noise."""

    raw: Floats
    calm: Floats
    noise: float


class Span(NamedTuple):
    """Two neighbouring levels, as positions."""

    start: int
    cut: int
    end: int


def spans_of(edges: list[int]) -> list[Span]:
    """The levels on both sides of each inner edge."""
    return list(map(Span, edges, edges[1:], edges[2:]))


def strengths_of(series: Series, edges: list[int], smallest: float) -> list[float]:
    """The evidence for each inner edge, as a share of what is needed. A step under `smallest` has none."""
    sizes = np.diff(edges)
    levels = _medians(series.raw, edges)
    fitted = np.repeat(levels, sizes)
    residuals = series.raw - fitted
    # Spikes that fell together have passed the first filter, but are far from their level.
    scatter = np.maximum(_medians(np.abs(residuals), edges) / _MEDIAN_DEVIATION, series.noise)
    calm = np.where(np.abs(series.calm - fitted) > SPIKE * np.repeat(scatter, sizes), fitted, series.calm)
    memory = _memory(calm - np.repeat(np.add.reduceat(calm, edges[:-1]) / sizes, sizes), len(levels))

    def strength(span: Span, step: float) -> float:
        if abs(step) <= smallest or not _are_levels(residuals, span, max(SPIKE * series.noise, _TIGHT * abs(step))):
            return 0.0
        return min(_against_noise(calm, series.noise, span, memory), _against_spikes(residuals, span, step))

    return list(map(strength, spans_of(edges), np.diff(levels)))


def _medians(values: Floats, edges: list[int]) -> Floats:
    listed = values.tolist()  # on a few dozen values, Python's median is quicker than NumPy's
    return np.array([median(listed[start:end]) for start, end in pairwise(edges)])


def _are_levels(residuals: Floats, span: Span, reach: float) -> bool:
    """Spikes that fall together seldom have one height."""
    parts = residuals[span.start : span.cut], residuals[span.cut : span.end]
    return all(np.count_nonzero(np.abs(part) < reach) >= SHORTEST_LEVEL for part in parts)


def _memory(residuals: Floats, levels: int) -> float:
    """The share of one run's noise that the next keeps."""
    measured = max(float(residuals[1:] @ residuals[:-1]), 0) / (float(residuals @ residuals) or 1)
    return min(measured * (1 + _MEMORY_LOST * levels / len(residuals)), _MOST_MEMORY)


def _against_noise(calm: Floats, noise: float, span: Span, memory: float) -> float:
    """Least squares on what is new in each run. The more the noise remembers, the more a step must be sudden."""
    values = calm[span.start : span.end]
    is_after = np.arange(span.start, span.end) >= span.cut
    news, constant, step = _whitened(np.array([values - values[0], np.ones(len(values)), is_after]), memory)
    news, step = (row - constant * (row @ constant) / (constant @ constant) for row in (news, step))
    explained = (news @ step) ** 2 / (step @ step)
    variance = max((news @ news - explained) / (len(values) - 2), _LEAST_VARIANCE * noise**2)
    return math.sqrt(explained / variance) / (_SURE * (1 + _FEW_RUNS / len(calm)))


def _whitened(rows: Floats, memory: float) -> Floats:
    return np.hstack([rows[:, :1] * math.sqrt(1 - memory**2), rows[:, 1:] - memory * rows[:, :-1]])


def _against_spikes(residuals: Floats, span: Span, step: float) -> float:
    """The shorter level must hold more runs than could be strays from the other, as on a mixed pool of machines."""
    short = slice(span.cut, span.end)
    if span.cut - span.start < span.end - span.cut:
        short, step = slice(span.start, span.cut), -step
    inside, outside = residuals[short] / step, np.delete(residuals, short) / step
    strays = np.count_nonzero((outside > _HALFWAY) & (outside < _FAR_PAST)) / len(outside)
    held = np.count_nonzero(inside > -_HALFWAY)
    if held < max(SHORTEST_LEVEL, strays * len(inside)):
        return 0.0
    if not strays:
        return math.inf
    surprise = max(len(inside) * _divergence(held / len(inside), strays), 0)
    return math.sqrt(surprise / math.log(len(residuals) / _CHANCE_CLUSTER))


def _divergence(seen: float, expected: float) -> float:
    """Minus the logarithm of the chance, for each trial, of so high a share (Chernoff's bound)."""
    pairs = ((seen, expected), (1 - seen, 1 - expected))
    return sum(share * math.log(share / usual) for share, usual in pairs if share)
