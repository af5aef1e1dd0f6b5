"""The JSON keys that linked traces and hardware counters add."""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import pandas as pd

from analysis.metrics.profiles.changes import Explanation
from analysis.metrics.profiles.traced import Traced
from analysis.model.links import IDLE_CAUSES

Record = dict[str, Any]
Records = Callable[[pd.DataFrame], list[Record]]
_TIMES = ["calls", "gpu_time_s", "share"]
_LISTS = {  # key: the table, and its columns
    "step_times": ("steps", ["name", "gpu_time_s", "span_s", "busy_s", "idle_s", "elapsed_s", "remark"]),
    "ranges": ("ranges", ["name", *_TIMES]),
    "operators": ("operators", ["name", *_TIMES]),
    "unlinked": ("unlinked", ["reason", *_TIMES]),
    "shapes": (
        "shapes",
        ["operator", "shapes", "dtypes", *_TIMES, "flops", "bytes", "flops_rate", "bytes_rate", "peak_share", "bound"],
    ),
    "operator_kernels": ("kernels", ["operator", "shapes", "name", "calls", "time_s"]),
    "idle_host": ("idle_host", ["name", "time_s"]),
}


def of_profiles(traced: Traced, records: Records) -> Callable[[int], Record]:
    """From a `profile_id` to its keys. `records` turns a table into plain data."""
    lists: dict[tuple[int, str], list[Record]] = defaultdict(list)
    for key, (name, columns) in _LISTS.items():
        table = getattr(traced, name)
        for profile_id, record in zip(table["profile_id"], records(table[columns]), strict=True):
            lists[profile_id, key].append(_with_lists(record))
    totals = dict(zip(traced.totals.index, records(traced.totals), strict=True))

    def of_profile(profile_id: int) -> Record:
        own = totals.get(profile_id, {})
        idle = None if own.get("host") is None else {cause: own[cause] for cause in IDLE_CAUSES}
        single = {"unlinked_s": own.get("unlinked_s"), "idle": idle, "data_loader_s": own.get("data_loader_s")}
        return {key: lists[profile_id, key] for key in _LISTS} | single

    return of_profile


def of_comparison(explanation: Explanation, records: Records) -> Record:
    """Lists that the sides cannot support are empty."""
    tables = ("operators", "shapes", "ranges", "replacements", "idle", "counters")
    lists = {name: list(map(_with_lists, records(getattr(explanation, name)))) for name in tables}
    return {"per_step": explanation.per_step} | lists


def _with_lists(record: Record) -> Record:
    """Tables hold shapes and types as JSON text."""
    return record | {key: json.loads(record[key]) for key in ("shapes", "dtypes") if record.get(key)}
