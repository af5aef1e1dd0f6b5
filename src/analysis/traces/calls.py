"""Tables of host API calls: categorical `name`, and `thread`, `start_s`, `time_s` and `correlation`."""

import pandas as pd

from analysis.traces.events import Entry

NO_DEVICE = ""
_DECIMALS = 12  # of a sum in seconds, so that equal sums tie whatever their order


def sum_calls(calls: pd.DataFrame, devices: dict[str, pd.DataFrame]) -> dict[str, list[Entry]]:
    """The summed calls that belong to each device, given its events. Those that fit none are under NO_DEVICE."""
    owners = next(iter(devices)) if len(devices) == 1 else _owners(calls, devices)
    sums = calls.assign(owner=owners).groupby(["owner", "name"], sort=False)["time_s"].agg(["size", "sum"])
    entries: dict[str, list[Entry]] = {}
    for (owner, name), count, time_s in sums.itertuples():
        entries.setdefault(owner, []).append(Entry(name, "host", count, round(time_s, _DECIMALS), None))
    return entries


def _owners(calls: pd.DataFrame, devices: dict[str, pd.DataFrame]) -> pd.Series:
    """A launch belongs to its event's GPU, and any other call to the GPU that its thread is working with."""
    in_order = calls.sort_values("start_s", kind="stable")
    launched = pd.Series(index=in_order.index, dtype=object)
    for device, events in devices.items():
        launched[in_order["correlation"].isin(events["correlation"].dropna())] = device
    latest = launched.groupby(in_order["thread"]).ffill()
    return latest.groupby(in_order["thread"]).bfill().fillna(NO_DEVICE)
