"""Tables of events.

GPU events have categorical `name`, `kind` and `device`, and `start_s` and `time_s`. They may have a `line`, the
`correlation` that ties them to their launch, and a copy may name a second agent as its `peer`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.traces.arrays import Indexes

_SAMPLED_STARTS = 1000
_ENOUGH_STARTS = 0.5  # of the events, for a timeline of those that have one
_LEAST_DISTINCT_STARTS = 0.25  # of the sample; real events seldom start together


class Entry(NamedTuple):
    """A row of a profile. Its kind is kernel, copy, graph, host or unlisted."""

    name: str
    kind: str
    calls: float
    time_s: float
    line: int | None


def sum_events(events: pd.DataFrame) -> tuple[list[Entry], Indexes]:
    """An entry for each name and kind, and the entry of each event. On millions of rows, groupby is too slow."""
    names, kinds = events["name"].cat, events["kind"].cat
    key = names.codes.to_numpy(np.int32) * len(kinds.categories) + kinds.codes.to_numpy()
    first_rows = np.flatnonzero(~pd.Series(key, copy=False).duplicated())
    numbers = np.zeros(key.max() + 1, np.min_scalar_type(len(first_rows)))
    numbers[key[first_rows]] = np.arange(len(first_rows))
    group, firsts = numbers[key], events.take(first_rows).reindex(columns=["name", "kind", "line"])
    sums = np.bincount(group), np.bincount(group, events["time_s"])
    return list(map(Entry, firsts["name"], firsts["kind"], *sums, firsts["line"])), group


def time_by_kind(events: pd.DataFrame) -> dict[str, float]:
    """The summed time of each kind of event that occurs."""
    kinds = events["kind"].cat
    present, sums = np.flatnonzero(np.bincount(kinds.codes)), np.bincount(kinds.codes, events["time_s"])
    return {kinds.categories[code]: sums[code] for code in present}


def of_kinds(events: pd.DataFrame, kinds: set[str]) -> pd.DataFrame:
    """The events of these kinds, without a copy if that is all of them."""
    if kinds >= set(events["kind"].cat.categories):
        return events
    return events[events["kind"].isin(kinds)]


def by_device(tables: list[pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The events of each GPU, in the order of the GPUs' numbers."""
    events = tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)
    events = events.astype({"name": "category", "kind": "category"})
    if "peer" in events:
        events = events.assign(device=_gpu_of_each(events))
    devices = sorted(events["device"].unique(), key=lambda device: device.zfill(12))
    if len(devices) == 1:
        return {devices[0]: events}
    return {device: _rows_where(events, (events["device"] == device).to_numpy()) for device in devices}


def has_usable_starts(events: pd.DataFrame) -> bool:
    """Start times that were printed too coarsely would show events at once that ran in turn."""
    sample = events["start_s"].head(_SAMPLED_STARTS).dropna()
    is_fine = len(sample) < 3 or sample.nunique() > len(sample) * _LEAST_DISTINCT_STARTS
    return is_fine and events["start_s"].notna().mean() >= _ENOUGH_STARTS


def _rows_where(events: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
    """Without a copy, if they lie together."""
    together = slice(wanted.argmax(), wanted.argmax() + wanted.sum())
    return events.iloc[together] if wanted[together].all() else events[wanted]


def _gpu_of_each(events: pd.DataFrame) -> pd.Series | str:
    """A copy names two agents; the one that runs kernels is its GPU."""
    gpus = set(events.loc[events["kind"] == "kernel", "device"])
    if not gpus:
        return ""
    return events["device"].astype(str).where(events["device"].isin(gpus), events["peer"].astype(str))
