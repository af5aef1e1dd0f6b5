"""Reduce one device's events to its span, busy time, overlap and activity over time."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_SLICES = 120  # of a span, in the activity figure


def reduce_timeline(
    start: Floats, time: Floats, lanes: dict[str, NDArray[np.bool_]]
) -> tuple[dict[str, float], pd.DataFrame]:
    """The totals and the activity over time. `lanes` marks which events are compute, communication and memory."""
    if (np.diff(start) < 0).any():
        order = np.argsort(start, kind="stable")
        start, time, lanes = start[order], time[order], {lane: members[order] for lane, members in lanes.items()}
    start = start - start[0]
    end = start + time
    span = float(end.max())
    edges = np.linspace(0, span, _SLICES + 1)
    by_all = _covered(start, end, edges)

    def covered_by(members: NDArray[np.bool_]) -> Floats:
        return by_all if members.all() else _covered(start[members], end[members], edges)

    covered = {lane: covered_by(members) for lane, members in lanes.items()}
    busy, compute, communication = float(by_all[-1]), covered["compute"][-1], covered["communication"][-1]
    overlap = np.nan
    if communication:
        both = compute + communication - covered_by(~lanes["memory"])[-1]
        overlap = float(np.clip(both / communication, 0, 1))
    totals = {
        "span_s": span,
        "busy_s": busy,
        "idle_s": max(round(span - busy, 12), 0.0),
        "compute_s": compute,
        "communication_s": communication,
        "overlap": overlap,
    }
    shares = {lane: np.diff(time_so_far) / (span / _SLICES or 1) for lane, time_so_far in covered.items()}
    return totals, pd.DataFrame({"start_s": edges[:-1], "end_s": edges[1:], **shares})


def _covered(start: Floats, end: Floats, moments: Floats) -> Floats:
    """How much time the union of some intervals, sorted by start, has covered up to each moment."""
    if not len(start):
        return np.zeros_like(moments)
    reach = np.maximum.accumulate(end)
    fresh_start = start.copy()  # where each interval begins to cover time that none before it did
    np.maximum(start[1:], reach[:-1], out=fresh_start[1:])
    last = np.searchsorted(fresh_start, moments, side="right") - 1
    fresh = np.subtract(reach, fresh_start, out=fresh_start)
    total = np.cumsum(fresh, out=fresh)[last] - np.maximum(reach[last] - moments, 0)
    return np.where(last >= 0, total, 0.0)
