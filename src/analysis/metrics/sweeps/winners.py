"""Who leads over which range of a sweep."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

_SLIGHT = 1.01  # a smaller lead is none, however sure


class Lead(NamedTuple):
    """A side is ahead from `first` to `last`, by `least` to `most` times the next best."""

    side: str
    first: float
    last: float
    least: float
    most: float


class _Contest(NamedTuple):
    x: float
    side: str
    margin: float
    is_clear: bool


def find_leads(points: pd.DataFrame, higher_is_better: bool) -> list[Lead]:
    """The leads along `x`, among points with a `side`, a `value`, and the `low` and `high` of their repeats.

    A side that is never clearly ahead in a stretch does not take the lead there.
    """
    stretches = [list(own) for _, own in groupby(_contests(points, higher_is_better), lambda each: each.side)]
    kept = [contest for stretch in stretches if any(each.is_clear for each in stretch) for contest in stretch]
    leads = []
    for side, own in groupby(kept, lambda each: each.side):
        places, _, margins, _ = zip(*own, strict=True)
        leads.append(Lead(side, places[0], places[-1], min(margins), max(margins)))
    return leads


def _contests(points: pd.DataFrame, higher_is_better: bool) -> Iterator[_Contest]:
    """At each place where two sides ran. A lead is clear if the spreads of their repeats do not overlap."""
    x, value = points["x"].to_numpy(), points["value"].to_numpy()
    ranked = points.iloc[np.lexsort([-value if higher_is_better else value, x])]
    for place, rows in groupby(ranked.itertuples(), lambda row: row.x):
        best, *others = rows
        if others:
            lower, upper = sorted([best, others[0]], key=lambda row: row.value)
            margin = upper.value / lower.value
            yield _Contest(place, best.side, margin, margin > _SLIGHT and lower.high < upper.low)
