"""Find the steps in series: propose cuts generously, then drop the weakest until all stand clear of the noise.

The work is on logarithms, as noise and changes are in proportion to a value. docs/history.md gives the error rates.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from analysis.metrics.history.evidence import Series, Span, spans_of, strengths_of
from analysis.metrics.history.partition import SHORTEST_LEVEL, SPIKE, Floats, best_cuts, noise_of, without_spikes

FEWEST_RUNS = 2 * SHORTEST_LEVEL
SMALLEST_STEP = 0.01  # nobody bisects for less, however exact the counter
_BATCH_VALUES = 40_000  # searched at once; this many stay in the processor's cache
_PROPOSED = 16  # the squared deviations that a cut must explain to be examined
_PLAUSIBLE = 7  # squared deviations; a cut that fits worse by less may be the true one, at about 95%
_TAIL = 2  # how much further distance still counts in a spike, by its logarithm
_SURGE = 6  # deviations, which three runs in a row do not reach by chance
_BELOW_LEAST = 0.1  # zero has no logarithm, and stands at this share of the least other value


class Step(NamedTuple):
    """Positions in a series. The new level starts `at` one, though it may be any from `earliest` to `latest`."""

    at: int
    earliest: int
    latest: int
    gradual: bool  # a slope fits as well as a step


def find_steps(series: Sequence[Floats], smallest: float = SMALLEST_STEP) -> list[list[Step]]:
    """The steps of at least the share `smallest` in each series, whose values are zero or more."""
    found: list[list[Step]] = [[] for _ in series]
    for batch in _batches(series):
        raw = _logarithms(np.array([series[number] for number in batch]))
        noise = noise_of(raw)
        calm = without_spikes(raw, noise)
        proposed = best_cuts(calm, _PROPOSED * noise**2)
        for number, cuts, own in zip(batch, proposed, map(Series, raw, calm, noise), strict=True):
            steps = _confirmed(own, cuts, math.log1p(smallest))
            found[number] = [*steps, *_surge(own, steps[-1].at if steps else 0, math.log1p(smallest))]
    return found


def _batches(series: Sequence[Floats]) -> Iterator[list[int]]:
    """The numbers of series of one length."""
    by_length = defaultdict(list)
    for number, values in enumerate(series):
        if len(values) >= FEWEST_RUNS:
            by_length[len(values)].append(number)
    for length, numbers in by_length.items():
        size = math.ceil(_BATCH_VALUES / length)
        yield from (numbers[start : start + size] for start in range(0, len(numbers), size))


def _logarithms(values: Floats) -> Floats:
    least = np.where(values > 0, values, values.max() or 1).min(axis=1, keepdims=True)
    return np.log(np.maximum(values, least * _BELOW_LEAST))


def _confirmed(series: Series, cuts: list[int], smallest: float) -> list[Step]:
    edges = [0, *cuts, len(series.raw)]
    _settle(series, edges, range(len(edges)))
    while len(edges) > 2:
        strengths = strengths_of(series, edges, smallest)
        weakest = int(np.argmin(strengths))
        if strengths[weakest] > 1:
            return [_described(series, span) for span in spans_of(edges)]
        del edges[weakest + 1]
        _settle(series, edges, range(weakest, weakest + 2))
    return []


def _surge(series: Series, start: int, smallest: float) -> Iterator[Step]:
    """The last runs have left their level far behind, though they keep moving and so form none of their own."""
    level = series.raw[start:]
    offsets = level - median(level.tolist())
    offsets *= np.sign(offsets[-1])
    is_away = offsets > max(_SURGE * series.noise, smallest)
    at = len(level) - int(is_away[::-1].argmin())
    if len(level) - at >= SHORTEST_LEVEL and at >= FEWEST_RUNS and offsets[at:].min() > _SURGE * offsets[:at].std():
        yield Step(start + at, start + at, start + at, gradual=False)


def _settle(series: Series, edges: list[int], indexes: range) -> None:
    """Move these edges to where they fit best between their neighbours."""
    for index in indexes:
        if 0 < index < len(edges) - 1:
            span = Span(*edges[index - 1 : index + 2])
            edges[index] = span.start + SHORTEST_LEVEL + int(_misfits(series, span).argmin())


def _misfits(series: Series, span: Span) -> Floats:
    """How badly the two levels fit the runs, for each cut that leaves both long enough, in squared deviations."""
    parts = series.calm[span.start : span.cut], series.calm[span.cut : span.end]
    before, after = (median(part.tolist()) for part in parts)
    distances = np.abs(series.raw[span.start : span.end] - np.array([[before], [after]])) / series.noise
    # A spike is nearly as likely on either level, so it hardly counts.
    as_before, as_after = np.minimum(distances, SPIKE) ** 2 + _TAIL * np.log1p(distances)
    return np.cumsum(as_before - as_after)[SHORTEST_LEVEL - 1 : -SHORTEST_LEVEL]


def _described(series: Series, span: Span) -> Step:
    misfits, first = _misfits(series, span), span.start + SHORTEST_LEVEL
    plausible = first + np.flatnonzero(misfits <= misfits[span.cut - first] + _PLAUSIBLE)
    return Step(span.cut, int(plausible[0]), int(plausible[-1]), _is_gradual(series.calm, span))


def _is_gradual(calm: Floats, span: Span) -> bool:
    runs = np.arange(span.start, span.end)
    with_slope, with_step = np.abs(np.corrcoef([calm[runs], runs, runs >= span.cut]))[0, 1:]
    return bool(with_slope > with_step)
