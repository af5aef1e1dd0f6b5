"""What is too new or too slow to be a step, but may be a regression."""

from statistics import median

import numpy as np

from analysis.metrics.history.changes import Line, speedup
from analysis.metrics.history.partition import SHORTEST_LEVEL
from analysis.metrics.history.steps import FEWEST_RUNS

_NOTABLE = 1.1  # times; a smaller move that is not yet sure is no news
_FEWEST_FOR_A_DRIFT = 15  # runs, so that two thirds of five do not lie apart by chance
_LATELY = 20  # runs, against which the latest is held


def latest_slowdown(line: Line, level_start: int) -> float | None:
    """The speedup of the last run, if it is notably worse than its level and than each of the runs there."""
    level = line.values[line.runs >= level_start]
    earlier = level[: 1 - SHORTEST_LEVEL][-_LATELY:].tolist()
    if line.missed or len(line.values) < FEWEST_RUNS or not earlier:
        return None
    worst = min(earlier) if line.higher_is_better else max(earlier)
    usual, extreme = (speedup(before, level[-1], line.higher_is_better) for before in (median(earlier), worst))
    return usual if usual < 1 / _NOTABLE and extreme < 1 else None


def drift(line: Line, level_start: int) -> float | None:
    """The speedup over the latest level, if it crept to notably worse: its last third lies clear of its first."""
    level = line.values[line.runs >= level_start]
    if line.missed or len(level) < _FEWEST_FOR_A_DRIFT:
        return None
    first, last = (sorted(part.tolist()) for part in np.array_split(level, 3)[::2])
    change = speedup(median(first), median(last), line.higher_is_better)
    lower, upper = (last, first) if line.higher_is_better else (first, last)
    return change if change < 1 / _NOTABLE and lower[-2] < upper[1] else None
