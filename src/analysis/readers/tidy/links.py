"""The tables of a profile whose trace was linked: its work, steps, ranges and idle time, in words."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from analysis.kernels.peaks import Gpu
from analysis.model import columns, links
from analysis.traces.arrays import NONE, Indexes
from analysis.traces.costs import Cost, cost_of
from analysis.traces.host import Host, Signature
from analysis.traces.idle import DATA_LOADER
from analysis.traces.linking import Links
from analysis.traces.timeline import Timeline, reduce_steps

_DECIMALS = 12  # of a time in seconds, so that equal steps tie wherever they are
_WHY_UNLINKED = {False: links.NO_LAUNCH, True: links.NO_OPERATOR}  # by whether it has a launch
_ORDER = ["step", "operator", "shapes", "dtypes", "printed_name", "unlinked"]  # the file's order must not show
_OF_A_KERNEL = ["name", "short_name", "printed_name", "kind", "category"]


def linked_tables(
    found: Links, kernels: pd.DataFrame, host: Host, gpu: Gpu, timeline: Timeline | None
) -> dict[str, pd.DataFrame]:
    """By their names in Logs. `kernels` has a row for each entry. Without a timeline, idle time is unknown."""
    calls = found.range_calls
    return {
        "work": _work(found, kernels, host, gpu),
        "range_calls": calls.assign(step=host.names_of(calls["step"]), name=host.names_of(calls["name"])),
        "steps": _steps(found, host, timeline),
        "idle": found.idle if timeline else found.idle[:0],
    }


def about_host(host: Host, device: str, is_only_gpu: bool) -> dict[str, Any]:
    """What a profile's row says of its host. A memory event's device need not be numbered like the kernels'."""
    peaks = host.peak_memory
    peak = max(peaks.values(), default=None) if is_only_gpu else peaks.get(device)
    return {"peak_memory_bytes": peak, "has_data_loader": bool(host.is_named(DATA_LOADER).any())}


def _work(found: Links, kernels: pd.DataFrame, host: Host, gpu: Gpu) -> pd.DataFrame:
    names = host.names.tolist()
    paths = pd.Series([tuple(names[code] for code in path) for path in found.paths], name="ranges", dtype=object)
    operators = _operators(found.work["operator"].unique(), host)
    work = found.work.rename(columns={"operator": "code"}).join(operators, on="code")
    work = work.join(kernels[_OF_A_KERNEL], on="entry").join(paths, on="path")
    work["step"] = host.names_of(work["step"])
    work["unlinked"] = work["launched"].map(_WHY_UNLINKED).where(work["code"] == NONE, "")
    work[["flops", "bytes"]] = work[["flops", "bytes"]].mul(work["operator_calls"], axis=0)
    work["compute_limit_s"] = work["flops"] / list(map(cache(gpu.flops_a_second), work["precision"], work["name"]))
    work["memory_limit_s"] = work["bytes"] / gpu.bytes_a_second
    return work[columns.WORK_COLUMNS].sort_values(_ORDER, ignore_index=True)


def _operators(codes: Indexes, host: Host) -> pd.DataFrame:
    """By code, the name and inputs of each, and the cost of one call."""
    signatures = [Signature("") if code == NONE else host.signatures[code] for code in codes]
    costs = pd.DataFrame(map(cost_of, signatures), codes, Cost._fields)
    return pd.DataFrame(signatures, codes).rename(columns={"name": "operator"}).join(costs)


def _steps(found: Links, host: Host, timeline: Timeline | None) -> pd.DataFrame:
    """In order of time. If no GPU work belongs to any step, there is nothing to say of them."""
    if (found.work["step"] == NONE).all():
        return pd.DataFrame(columns=columns.STEP_COLUMNS)
    totals = reduce_steps(timeline, found.step_of_event) if timeline else {}
    in_order = host.steps.assign(step=host.names_of(host.steps["name"])).sort_values(["start_s", "step"])
    codes = in_order["name"].unique()
    rows = [
        {"step": host.names[code], "wait_s": found.waits.get(code, np.nan), **totals.get(code, {})} for code in codes
    ]
    steps = pd.DataFrame(rows).reindex(columns=["start_s", "wait_s", *columns.STEP_COLUMNS])
    end = steps["start_s"] + steps["span_s"]
    begin = np.fmax(steps["start_s"] - steps["wait_s"], end.cummax().ffill().shift())
    return steps.assign(elapsed_s=(end - begin).clip(lower=0).round(_DECIMALS))
