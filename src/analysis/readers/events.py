"""Tables of GPU events, with categorical `name`, `kind` and `device`, and `start_s`, `time_s` and `line`."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.readers.found import Entry


def sum_events(events: pd.DataFrame) -> tuple[list[Entry], NDArray[np.int64]]:
    """An entry for each name and kind, and the entry of each event. On millions of rows, groupby is too slow."""
    names, kinds = events["name"].cat, events["kind"].cat
    group, _ = pd.factorize(names.codes.to_numpy(int) * len(kinds.categories) + kinds.codes.to_numpy())
    firsts = events.iloc[np.searchsorted(np.maximum.accumulate(group), np.arange(group.max() + 1))]
    sums = np.bincount(group), np.bincount(group, events["time_s"])
    return list(map(Entry, firsts["name"], firsts["kind"], *sums, firsts["line"])), group


def time_by_kind(events: pd.DataFrame) -> dict[str, float]:
    kinds = events["kind"].cat
    present, sums = np.flatnonzero(np.bincount(kinds.codes)), np.bincount(kinds.codes, events["time_s"])
    return {kinds.categories[code]: sums[code] for code in present}


def of_kinds(events: pd.DataFrame, kinds: set[str]) -> pd.DataFrame:
    return events if kinds >= set(events["kind"].cat.categories) else events[events["kind"].isin(kinds)]


def by_device(tables: list[pd.DataFrame]) -> dict[str, pd.DataFrame]:
    events = tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)
    events = events.astype({"name": "category", "kind": "category"})
    if "peer" in events:  # a copy names two agents; the one that runs kernels is its GPU
        gpus = set(events.loc[events["kind"] == "kernel", "device"])
        device = events["device"].astype(str).where(events["device"].isin(gpus), events["peer"].astype(str))
        events = events.assign(device=device if gpus else "")
    devices = sorted(events["device"].unique(), key=lambda device: device.zfill(12))
    return {device: events[events["device"] == device] if len(devices) > 1 else events for device in devices}


def has_usable_starts(events: pd.DataFrame) -> bool:
    """Start times that were printed too coarsely would show events at once that ran in turn."""
    sample = events["start_s"].head(1000)
    return events["start_s"].notna().all() and (len(sample) < 3 or sample.nunique() > len(sample) / 4)
