"""Collect the timings of a training log that are not its steps', so that a gate can see whether they got worse."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

import numpy as np

from analysis.model.arrays import Indexes
from analysis.model.loop import Loop
from analysis.model.sample import UnreadTiming
from analysis.model.vocabulary import mentions
from analysis.read.lines.document import Document
from analysis.read.lines.kinds import BAR
from analysis.read.loops.fields import TimingOnLine, timings_on_line

_SAMPLED_LINES = 25  # of each shape
_MOST_SHAPES = 200  # the last ones, as a log closes with its results
_LONGEST_LINE = 2000
_DIGITS_OR_BLANKS = re.compile(r"[\d\s]+")


def unread_timings(document: Document, step_lines: Indexes, main: Loop, bars: list[Loop]) -> list[UnreadTiming]:
    """Return the parts of a step, the times between and after the steps, and other progress bars. Set-up is left out.

    A time is the total for the run, and matters only beside the main loop's. A closing rate or latency is a result,
    and so is a server's rate of prompt tokens.
    """
    is_of_steps, first, last = np.isin(document.numbers, step_lines), int(step_lines.min()), int(step_lines.max())
    totals, results = defaultdict[str, float](float), dict[str, float]()
    for indexes in _lines_by_shape(document, first):
        is_step, is_closing = is_of_steps[indexes[0]], document.numbers[indexes[0]] > last
        uses = len(indexes) * (len(step_lines) / int(is_of_steps.sum()) if is_step else 1)
        for timing in _median_timings([document.lines[index] for index in indexes]):
            is_of_prompts = timing.is_rate and not timing.may_cover_step and main.counter == "report"
            if is_of_prompts or (is_closing and (timing.is_rate or mentions(timing.name, "latency"))):
                results[timing.name] = 1 / timing.value if timing.is_rate else timing.value
            elif not (timing.is_rate or (is_step and timing.may_cover_step)):
                totals[timing.name] += timing.value * uses
    totals |= {bar.title: _seconds(bar) for bar in bars if bar.line > first and _seconds(bar) > 0}
    work = main.steps * (main.batch.size if main.batch.size > 0 else 1)
    return [
        *(UnreadTiming(name, total, _seconds(main), work) for name, total in totals.items()),
        *(UnreadTiming(name, cost) for name, cost in results.items()),
    ]


def _seconds(loop: Loop) -> float:
    return loop.steps * loop.mean_step_time_s


def _lines_by_shape(document: Document, first: int) -> list[list[int]]:
    """Group the indexes of the lines from this number on, by all but their digits. Progress bars are left out."""
    shapes = defaultdict(list)
    for index, line in document.visible():
        if document.numbers[index] >= first and len(line) <= _LONGEST_LINE:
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
