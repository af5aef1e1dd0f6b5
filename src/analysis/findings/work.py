"""Findings from steps, shapes and hardware counters. `totals` has a row for each profile, indexed by `profile_id`."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis.metrics.profiles import steps
from analysis.metrics.profiles.shares import largest_gain
from analysis.metrics.profiles.traced import Traced
from analysis.model.columns import COUNTER_NOUNS
from analysis.model.notes import Finding
from analysis.model.shapes import shape_text
from analysis.model.wording import duration, listing, percent

_LARGE_PART = 0.1  # of GPU time; less would not repay tuning one kernel
_NOTICEABLE = 0.02  # of the span: on a GPU that mostly waits, a faster kernel changes nothing
_FAR_FROM_PEAK = 0.4
_WITHIN_REACH = 0.7  # of a peak: what well-tuned kernels get
_ALIGNMENT = 8  # elements; tensor cores' fast paths need rows that are multiples of it
_LOW_OCCUPANCY = 0.3
_NEAR_ITS_LIMIT = 0.8  # of theoretical occupancy
_MANY_REGISTERS = 64  # with more for each thread, registers cap occupancy at half or less
_ALL_REGISTERS = 255  # that a thread can have; the compiler spills what does not fit
_BY_REMARK = {  # kind, title and next step
    steps.WARM_UP: ("warm_up", "The trace starts with warm-up", "Leave it out with --filter 'step!={}'."),
    steps.SLOW: ("slow_steps", "Slow steps stand out", "See what it does, with --filter step={}."),
}
_BY_BOUND = {
    "compute": "Only less or cheaper arithmetic helps: a lower precision, tensor cores, or another algorithm.",
    "memory": "Move fewer bytes: coalesce accesses, reuse data in shared memory, or fuse it with its neighbours.",
    "latency": "Find what its warps stall on, with ncu --section WarpStateStats --section SourceCounters.",
}


def _odd_steps(traced: Traced, totals: pd.DataFrame) -> Iterator[Finding]:
    for _, own in traced.steps.groupby("profile_id"):
        for remark, odd in own[own["remark"].isin(_BY_REMARK)].groupby("remark"):
            yield _about_steps(odd, own, *_BY_REMARK[remark])


def _about_steps(odd: pd.DataFrame, every: pd.DataFrame, kind: str, title: str, advice: str) -> Finding:
    """It goes by GPU time or by elapsed time, whichever the odd steps add more to."""
    usual = steps.typical(every)
    excess = (odd[usual.index] - usual).clip(lower=0).sum()
    column = excess.idxmax()
    worst, noun = odd.loc[odd[column].idxmax()], {"gpu_time_s": "of GPU time", "elapsed_s": "in all"}[column]
    return Finding(
        kind,
        f"{title}: {listing(odd['name'], 3)}",
        f"{worst['name']} takes {duration(worst[column])} {noun}, against a median of {duration(usual[column])}.",
        advice.format(worst["name"].partition("#")[2]),
        excess[column],
        largest_gain(excess[column], every[column].sum()),
        profile=worst["profile"],
    )


def _far_from_the_roofline(traced: Traced, totals: pd.DataFrame) -> Iterator[Finding]:
    """Calls that are too small to fill a GPU are left to the finding on launches."""
    shapes = traced.shapes
    slow = shapes[
        (shapes["share"] >= _LARGE_PART) & (shapes["peak_share"] < _FAR_FROM_PEAK) & (shapes["bound"] != "latency")
    ]
    for row in slow.drop_duplicates("profile_id").itertuples():
        stake = row.gpu_time_s * (1 - row.peak_share / _WITHIN_REACH)
        if stake < _NOTICEABLE * totals.at[row.profile_id, "span_s"]:
            continue
        yield Finding(
            "roofline",
            f"{row.operator} on {shape_text(row.shapes)} reaches {percent(row.peak_share)} of the {row.bound} peak",
            f"It takes {duration(row.gpu_time_s)}, {percent(row.share)} of GPU time, in {row.kernels}.",
            _for_a_shape(row),
            stake,
            largest_gain(stake, totals.at[row.profile_id, "gpu_time_s"]),
            profile=row.profile,
        )


def _for_a_shape(row: Any) -> str:
    sizes = {size for shape in json.loads(row.shapes) if len(shape) > 1 for size in shape[-2:]}
    odd = [size for size in sizes if isinstance(size, int) and size > _ALIGNMENT and size % _ALIGNMENT]
    if row.operator.endswith("mm") and odd:
        return f"Pad the size {max(odd)} to a multiple of {_ALIGNMENT}, so that faster kernels apply."
    if row.dtypes.startswith('["float"'):
        return "Try TF32 or mixed precision, with torch.autocast."
    return "Let the library search for a kernel (max-autotune, cudnn.benchmark), or profile it with ncu."


def _kernel_bounds(traced: Traced, totals: pd.DataFrame) -> Iterator[Finding]:
    """The kernel of each profile with most to gain. Without durations, nothing ranks them."""
    rows = traced.counters.dropna(subset=["bound", "time_s"])
    busiest = rows[["compute_share", "memory_share"]].max(axis=1)
    rows = rows.assign(stake_s=rows["time_s"] * (1 - busiest).clip(lower=0))[rows["share"] >= _LARGE_PART]
    for row in rows.sort_values("stake_s", ascending=False, kind="stable").drop_duplicates("profile_id").itertuples():
        shares = {noun: getattr(row, column) for column, noun in COUNTER_NOUNS.items()}
        known = listing(f"{noun} {percent(share)}" for noun, share in shares.items() if pd.notna(share))
        yield Finding(
            "kernel_bound",
            f"{row.short_name} is {row.bound}-bound",
            f"It takes {duration(row.time_s)}, {percent(row.share)} of GPU time, with {known}.",
            _for_a_kernel(row),
            row.stake_s,
            largest_gain(row.stake_s, totals.at[row.profile_id, "gpu_time_s"]),
            profile=row.profile,
        )


def _for_a_kernel(row: Any) -> str:
    if row.bound != "latency" or not row.occupancy < _LOW_OCCUPANCY:
        return _BY_BOUND[row.bound]
    if row.occupancy < _NEAR_ITS_LIMIT * row.occupancy_limit:
        return f"It could reach {percent(row.occupancy_limit)} occupancy: launch more blocks, of more even length."
    if row.registers >= _ALL_REGISTERS:
        advice = "split the kernel or keep fewer values live. A register limit would only spill more"
        return f"Its {row.registers:.0f} registers a thread hold occupancy down, and it likely spills: {advice}."
    if row.registers > _MANY_REGISTERS:
        advice = "split the kernel, or cap them with launch bounds or the compiler's register limit"
        return f"Its {row.registers:.0f} registers a thread hold occupancy down: {advice}."
    return "Raise its occupancy: use fewer registers or less shared memory, or launch more blocks."


CHECKS = (_odd_steps, _far_from_the_roofline, _kernel_bounds)
