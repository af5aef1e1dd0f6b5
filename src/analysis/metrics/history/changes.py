"""Each series' levels, the changes between them, and which regressions still stand."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.metrics.history.steps import Step, find_steps

STANDS, UNDONE, RETIRED = "stands", "undone", "no longer run"
RETIRED_AFTER = 10  # of its own runs that a series has missed
_STILL_SLOWER = 1.05  # a regression stands while this much of it is left, or half of a smaller one
_CROWD = 3  # times as many series changed at a run that is as plausible; then this one changed there too


class Change(NamedTuple):
    """Runs are numbers. The cause came after `good` and by `bad`. `age` counts the series' runs at the new level."""

    case: int
    run: int
    previous_run: int
    good: int
    bad: int
    start: int  # the first run of the level before
    end: int  # the last run of the level after
    before: float
    after: float
    speedup: float
    remaining: float  # the speedup from the level before to the latest one
    age: float
    gradual: bool
    status: str


class Line(NamedTuple):
    """One series: the numbers of its runs, their values, and how many of its runs have passed since its last."""

    runs: np.ndarray
    values: np.ndarray
    higher_is_better: bool
    missed: float


def lines_of(
    runs: Sequence[np.ndarray], values: Sequence[np.ndarray], upward: Sequence[bool], total: int
) -> list[Line]:
    """Where machines take turns, a series has only every second or third run, and has not missed the others."""

    def missed(own: np.ndarray) -> float:
        spacing = median(np.diff(own[-RETIRED_AFTER:]).tolist() or [1])
        return (total - 1 - own[-1]) // spacing if len(own) else np.inf

    return list(map(Line, runs, values, upward, map(missed, runs)))


def find_changes(lines: Sequence[Line], smallest: float) -> pd.DataFrame:
    """A row for each Change, by series and then by run."""
    steps = find_steps([line.values for line in lines], smallest)
    crowds = Counter(line.runs[step.at] for line, own in zip(lines, steps, strict=True) for step in own)
    changes = [
        change
        for case, (line, own) in enumerate(zip(lines, steps, strict=True))
        if own
        for change in _changes(case, line, _with_the_crowd(own, line, crowds))
    ]
    table = pd.DataFrame(changes, columns=Change._fields).astype(Change.__annotations__)
    return table.assign(verdict=np.where(table["speedup"] > 1, "faster", "slower"))


def speedup(before: float, after: float, higher_is_better: bool) -> float:
    """Above 1 is better. To or from zero, it is zero or infinite."""
    top, bottom = (after, before) if higher_is_better else (before, after)
    if top == bottom:
        return 1.0
    return top / bottom if bottom else np.inf


def _with_the_crowd(steps: list[Step], line: Line, crowds: Counter[int]) -> list[Step]:
    """Noise can move a small step by a run or two, which would split one event into several."""
    moved = []
    for step in steps:
        best = max(range(step.earliest, step.latest + 1), key=lambda at: crowds[line.runs[at]])
        is_crowd = crowds[line.runs[best]] >= _CROWD * crowds[line.runs[step.at]]
        moved.append(step._replace(at=best) if is_crowd else step)
    return moved if all(first.at < second.at for first, second in pairwise(moved)) else steps


def _changes(case: int, line: Line, steps: list[Step]) -> Iterator[Change]:
    runs, edges = line.runs, [0, *(step.at for step in steps), len(line.values)]
    levels = [median(line.values[start:end].tolist()) for start, end in pairwise(edges)]
    for number, (at, earliest, latest, gradual) in enumerate(steps):
        before, *later = levels[number:]
        speedups = [speedup(before, level, line.higher_is_better) for level in later]
        yield Change(
            case, runs[at], runs[at - 1], runs[earliest - 1], runs[latest], runs[edges[number]],
            runs[edges[number + 2] - 1], before, later[0], speedups[0], speedups[-1], len(runs) - at + line.missed,
            gradual, _status(speedups, line),
        )  # fmt: skip


def _status(speedups: list[float], line: Line) -> str:
    """Of a regression, given the speedup from the level before it to each later one."""
    if speedups[0] > 1:
        return ""
    if max(speedups) > max(1 / _STILL_SLOWER, speedups[0] ** 0.5):
        return UNDONE
    return RETIRED if line.missed >= RETIRED_AFTER else STANDS
