"""Tables of spans, with `start` and `end` in nanoseconds, sorted by start and with the outer of two first.

A span holds the moments from its start up to, but not including, its end.
"""

import numpy as np
import pandas as pd

from analysis.traces.arrays import NONE, Floats, Indexes


def innermost(spans: pd.DataFrame, moments: Floats) -> Indexes:
    """For each moment, the position of the last span that holds it, or NONE."""
    end = np.append(spans["end"], np.inf)  # NONE points at this last one, which ends every search
    found, enclosing = np.searchsorted(spans["start"], moments, side="right") - 1, _enclosing(end)
    pending = np.flatnonzero(end[found] <= moments)
    while len(pending):
        found[pending] = enclosing[found[pending]]
        pending = pending[end[found[pending]] <= moments[pending]]
    return found


def innermost_by(column: str, spans: pd.DataFrame, moments: pd.DataFrame) -> Indexes:
    """`innermost` for each `start` in a table, among the spans that share its thread or process."""
    found, starts = np.full(len(moments), NONE), moments["start"].to_numpy()
    own_spans = spans.groupby(column).indices
    for key, rows in moments.groupby(column).indices.items():
        if key in own_spans:
            positions = np.append(own_spans[key], NONE)
            found[rows] = positions[innermost(spans[["start", "end"]].take(positions[:-1]), starts[rows])]
    return found


def outermost(spans: pd.DataFrame) -> pd.DataFrame:
    """The same time without overlaps. Each moment goes to the first span that holds it."""
    reach = np.maximum.accumulate(np.append(-np.inf, spans["end"]))[:-1]
    start = np.maximum(spans["start"], reach)
    return spans.assign(start=start)[spans["end"] > start]


def flattened(spans: pd.DataFrame) -> pd.DataFrame:
    """The same time without overlaps. Each moment goes to the innermost span that holds it."""
    cuts = np.unique(spans[["start", "end"]])
    owners = innermost(spans, cuts[:-1])
    held = owners != NONE
    return spans.take(owners[held]).assign(start=cuts[:-1][held], end=cuts[1:][held])


def split(spans: pd.DataFrame, layer: pd.DataFrame, column: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pieces of the spans inside a layer that has no overlaps, with its names in `column`, and those outside."""
    if layer.empty or spans.empty:
        return spans[:0], spans
    start, end = spans["start"].to_numpy(), spans["end"].to_numpy()
    layer_start, layer_end = layer["start"].to_numpy(), layer["end"].to_numpy()
    first = np.searchsorted(layer_end, start, side="right")
    met = np.maximum(np.searchsorted(layer_start, end) - first, 0)

    rows, over = _each_of(first, met)
    inside = _clipped(
        spans.take(rows).assign(**{column: layer["name"].to_numpy()[over]}), layer_start[over], layer_end[over]
    )
    rows, before = _each_of(first, met + 1)
    outside = _clipped(spans.take(rows), np.append(-np.inf, layer_end)[before], np.append(layer_start, np.inf)[before])
    return inside, outside


def _enclosing(end: Floats) -> Indexes:
    """For each span, the nearest earlier one that ends later. Pointers double their stride, so rounds are few."""
    enclosing = np.arange(len(end)) - 1
    pending = np.arange(len(end) - 1)
    while len(pending := pending[end[enclosing[pending]] <= end[pending]]):
        enclosing[pending] = enclosing[enclosing[pending]]
    return enclosing


def _each_of(first: Indexes, counts: Indexes) -> tuple[Indexes, Indexes]:
    """Each row, `counts` times over, beside the numbers that count up from its `first`."""
    rows = np.repeat(np.arange(len(first)), counts)
    return rows, np.arange(len(rows)) + (first + counts - np.cumsum(counts))[rows]


def _clipped(spans: pd.DataFrame, start: Floats, end: Floats) -> pd.DataFrame:
    start, end = np.maximum(spans["start"].to_numpy(), start), np.minimum(spans["end"].to_numpy(), end)
    return spans.assign(start=start, end=end)[end > start]
