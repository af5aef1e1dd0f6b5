"""Sum the host's API calls for each device."""

import numpy as np
import pandas as pd

from analysis.traces.arrays import BATCH, NONE, Indexes
from analysis.traces.events import Entry
from analysis.traces.host import Host

NO_DEVICE = ""
_DECIMALS = 12  # of a sum in seconds, so that equal sums tie whatever their order


def sum_calls(host: Host, devices: dict[str, pd.DataFrame]) -> dict[str, list[Entry]]:
    """The summed calls that belong to each device, given its events. Those that fit none are under NO_DEVICE."""
    names, times = host.calls["name"].to_numpy(), host.calls["time_s"].to_numpy()
    if len(devices) == 1:
        return {next(iter(devices)): _entries(names, times, host)}
    owners = _owners(host, list(devices.values()))
    numbered = [*enumerate(devices), (NONE, NO_DEVICE)]
    return {device: _entries(names[owners == number], times[owners == number], host) for number, device in numbered}


def _entries(names: Indexes, times: np.ndarray, host: Host) -> list[Entry]:
    counts, sums = np.bincount(names), np.bincount(names, times).round(_DECIMALS)
    return sorted(Entry(host.names[code], "host", counts[code], sums[code], None) for code in np.flatnonzero(counts))


def _owners(host: Host, devices: list[pd.DataFrame]) -> Indexes:
    """A launch belongs to its event's GPU, and any other call to the GPU that its thread is working with."""
    owners = np.full(len(host.calls), np.nan, np.float32)
    for number, events in enumerate(devices):
        for start in range(0, len(events), BATCH):
            launches = host.launches(events["correlation"].to_numpy()[start : start + BATCH])
            owners[launches[launches != NONE]] = number
    in_order = np.lexsort([host.calls["start_s"], host.calls["thread"]])
    for rows in np.split(in_order, np.flatnonzero(np.diff(host.calls["thread"].to_numpy()[in_order])) + 1):
        owners[rows] = pd.Series(owners[rows], copy=False).ffill().bfill()
    return np.nan_to_num(owners, copy=False, nan=NONE).astype(np.int16)
