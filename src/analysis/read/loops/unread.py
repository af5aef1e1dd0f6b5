"""Collect the timings of a training log that are not its steps', so that a gate can see whether they got worse."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

import numpy as np

from analysis.model.arrays import Floats
from analysis.model.loop import Loop
from analysis.model.sample import UnreadTiming
from analysis.model.vocabulary import mentions
from analysis.read.lines.document import LONGEST_ROW, Document
from analysis.read.lines.kinds import BAR
from analysis.read.loops.fields import DAY, TimingOnLine, timestamp_seconds, timings_on_line
from analysis.read.loops.scan import Series

_SAMPLED_LINES = 25  # of each shape
_MOST_SHAPES = 200  # the last ones, as a log closes with its results
_ROOM_FOR_NOISE = 3  # times the threshold, for the rate of other work between the steps
_AFTER_STEPS = "the time after the last step"
_DIGITS_OR_BLANKS = re.compile(r"[\d\s]+")


def unread_timings(document: Document, loops: list[tuple[Loop, Series]]) -> list[UnreadTiming]:
    """Return the parts of a step, and what happens between and after the steps. Set-up is left out.

    The `loops` come with their lines, and the main one is first. A time is the total for the run, and matters only
    beside the main loop's. A rate or a closing latency counts by itself.
    """
    main, steps = loops[0]
    others = [loop for loop, _ in loops if not loop.labels and loop.line > steps.lines[0]]
    totals = defaultdict(float, {loop.title: _seconds(loop) for loop in others if _seconds(loop) > 0})
    untimed = (loop for loop in others if loop.title not in totals and loop.rate > 0)
    results = [_unread_rate(loop.title, loop.rate, is_noisy=True) for loop in untimed]
    for timing, uses, is_closing in _printed_timings(document, loops):
        if timing.is_rate:
            results.append(_unread_rate(timing.name, timing.value, is_noisy=not is_closing))
        elif is_closing and mentions(timing.name, "latency"):
            results.append(UnreadTiming(timing.name, timing.value))
        else:
            totals[timing.name] += timing.value * uses
    if main.counter != "report" and (seconds := _seconds_after_line(document, int(steps.lines[-1]))) > 0:
        totals[_AFTER_STEPS] = seconds
    work = main.steps * (main.batch.size if main.batch.size > 0 else 1)
    return [*(UnreadTiming(name, total, _seconds(main), work) for name, total in totals.items()), *results]


def _printed_timings(
    document: Document, loops: list[tuple[Loop, Series]]
) -> Iterator[tuple[TimingOnLine, float, bool]]:
    """Yield each timing that no loop accounts for, how often it is printed, and whether only after the last step."""
    main, steps = loops[0]
    in_loop = _lines_for_each_kept_line(document, [series for _, series in loops])
    for indexes in _lines_by_shape(document, int(steps.lines[0])):
        is_step, is_closing = bool(in_loop[indexes[0]]), document.numbers[indexes[0]] > int(steps.lines[-1])
        uses = len(indexes) * (float(in_loop[indexes[0]]) or 1)
        timings = list(_median_timings([document.lines[index] for index in indexes]))
        rates_repeat_a_time = (is_step and main.counter != "report") or not all(each.is_rate for each in timings)
        for timing in timings:
            if not ((is_step and timing.may_cover_step) or (timing.is_rate and rates_repeat_a_time)):
                yield timing, uses, is_closing


def _unread_rate(name: str, rate: float, is_noisy: bool) -> UnreadTiming:
    return UnreadTiming(name, 1 / rate, _ROOM_FOR_NOISE / rate if is_noisy else 0)


def _lines_for_each_kept_line(document: Document, loops: list[Series]) -> Floats:
    """Return how many lines of its loop each line stands for, as a long log is thinned. It is 0 outside the loops."""
    numbers, counts = np.asarray(document.numbers), np.zeros(len(document.lines))
    for series in loops:
        is_own = np.isin(numbers, series.lines)
        counts[is_own] = len(series.lines) / max(is_own.sum(), 1)
    return counts


def _seconds_after_line(document: Document, line: int) -> float:
    """Return the time from this line's timestamp to the log's last, or 0 if the line has none."""
    lines = [document.raw[index] for index in np.flatnonzero(np.asarray(document.numbers) >= line)]
    if not lines or (start := timestamp_seconds(lines[0])) is None:
        return 0
    end = next(stamp for stamp in map(timestamp_seconds, reversed(lines)) if stamp is not None)
    return (end - start) % DAY if end - start < -DAY / 2 else end - start


def _seconds(loop: Loop) -> float:
    return loop.steps * loop.mean_step_time_s


def _lines_by_shape(document: Document, first: int) -> list[list[int]]:
    """Group the indexes of the lines from this number on, by all but their digits. Progress bars are left out."""
    shapes = defaultdict(list)
    for index, line in document.visible():
        if document.numbers[index] >= first and len(line) <= LONGEST_ROW:
            shapes[_DIGITS_OR_BLANKS.sub("0", line)].append(index)
    return [own for own in shapes.values() if not BAR.search(document.lines[own[0]])][-_MOST_SHAPES:]


def _median_timings(lines: list[str]) -> Iterator[TimingOnLine]:
    """Yield each timing of these like lines, with its median in a sample of them, unless that is zero."""
    by_name = defaultdict(list)
    for line in lines[:: len(lines) // _SAMPLED_LINES + 1]:
        for timing in timings_on_line(line):
            by_name[timing.name, timing.is_rate].append(timing)
    for own in by_name.values():
        if value := median(timing.value for timing in own):
            yield own[0]._replace(value=value)
