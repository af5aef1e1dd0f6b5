"""Tables of events.

GPU events have categorical `name`, `kind` and `device`, and `start_s`, `time_s` and `line`. They may have the
`correlation` that ties them to their launch, and a copy may name a second agent as its `peer`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_SAMPLED_STARTS = 1000
_LEAST_DISTINCT_STARTS = 0.25  # of the sample; real events seldom start together


class Entry(NamedTuple):
    """A row of a profile. Its kind is kernel, copy, graph, host or unlisted."""

    name: str
    kind: str
    calls: float
    time_s: float
    line: int | None


def sum_events(events: pd.DataFrame) -> tuple[list[Entry], NDArray[np.int64]]:
    """An entry for each name and kind, and the entry of each event. On millions of rows, groupby is too slow."""
    names, kinds = events["name"].cat, events["kind"].cat
    group, _ = pd.factorize(names.codes.to_numpy(int) * len(kinds.categories) + kinds.codes.to_numpy())
    firsts = events.iloc[np.searchsorted(np.maximum.accumulate(group), np.arange(group.max() + 1))]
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
    return {device: events[events["device"] == device] for device in devices}


def has_usable_starts(events: pd.DataFrame) -> bool:
    """Start times that were printed too coarsely would show events at once that ran in turn."""
    sample = events["start_s"].head(_SAMPLED_STARTS)
    is_fine = len(sample) < 3 or sample.nunique() > len(sample) * _LEAST_DISTINCT_STARTS
    return is_fine and events["start_s"].notna().all()


def _gpu_of_each(events: pd.DataFrame) -> pd.Series | str:
    """A copy names two agents; the one that runs kernels is its GPU."""
    gpus = set(events.loc[events["kind"] == "kernel", "device"])
    if not gpus:
        return ""
    return events["device"].astype(str).where(events["device"].isin(gpus), events["peer"].astype(str))
