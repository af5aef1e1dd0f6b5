"""Findings on a change in GPU time. `paired` has a row for each kernel, with its calls and time on both sides."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.findings.kernels import STARTUP_SHARE, WARM_UP
from analysis.metrics.profiles.linked_changes import swapped_kernels
from analysis.metrics.profiles.operators import is_reason
from analysis.metrics.profiles.shares import largest_gain
from analysis.model.notes import Finding
from analysis.model.wording import duration, listing, times_faster

_SHARED_SHARE = 0.3  # of kernel time; fewer shared kernels say little about the whole
_CALLS_DIFFER = 1.2  # times as often: one more step in five
_CALLS_COLLAPSED = 3  # times as often: more than any warm-up explains
_MADE_UP_FOR = 3  # time that moved this many times less than the calls did is the same work in other launches
_NOTABLE_LOSS = 0.05  # of GPU time: a usual gate's threshold
_COPIES_SHARE = 0.02  # of GPU time: about what a comparison can resolve


def _call_counts(paired: pd.DataFrame) -> Iterator[Finding]:
    """Most shared kernel time changed its number of calls, and longer or shorter calls do not make up for it."""
    kernels = paired[paired["kind"] == "kernel"]
    shared = kernels[(kernels["baseline_calls"] > 0) & (kernels["candidate_calls"] > 0)]
    before, after = shared["baseline_s"].sum(), shared["candidate_s"].sum()
    if (
        not (before and after)
        or max(before, after) <= _SHARED_SHARE * kernels[["baseline_s", "candidate_s"]].sum().max()
    ):
        return
    fewer, weight = shared["baseline_calls"] / shared["candidate_calls"], shared["baseline_s"] + shared["candidate_s"]
    change = abs(math.log(np.quantile(fewer, 0.5, weights=weight, method="inverted_cdf")))
    is_rebatched = abs(math.log(before / after)) < change / _MADE_UP_FOR
    if change < math.log(_CALLS_DIFFER) or is_rebatched:
        return
    top, per_call = shared.loc[weight.idxmax()], before / (shared["candidate_s"] * fewer).sum()
    evidence = (
        f"{top['short_name']} ran {top['baseline_calls']:,.0f} times in the baseline and {top['candidate_calls']:,.0f} "
        f"in the candidate. Call for call, the kernels they share are {times_faster(per_call)}."
    )
    kind, title = "call_counts", "The sides differ in call counts"
    if change >= math.log(_CALLS_COLLAPSED):
        kind, title = "collapsed_calls", "Call counts collapsed, so the sides did not record the same work"
    next_step = "Profile equally many steps. If one side uses CUDA graphs, use nsys profile --cuda-graph-trace=node."
    yield Finding(kind, title, evidence, next_step, math.inf, doubt=True)


def _one_sided_copies(paired: pd.DataFrame) -> Iterator[Finding]:
    copies = paired.loc[paired["kind"] == "copy", ["baseline_s", "candidate_s"]].sum()
    if copies.min() == 0 and copies.max() > _COPIES_SHARE * paired[copies.idxmax()].sum():
        role = copies.idxmax().removesuffix("_s")
        evidence = f"They take {duration(copies.max())}. The other side's memory table may be missing."
        next_step = "Export the same tables for both, or compare with --metric kernel_time."
        yield Finding(
            "one_sided_copies", f"Only the {role} lists copies", evidence, next_step, copies.max(), doubt=True
        )


def _startup(paired: pd.DataFrame) -> Iterator[Finding]:
    columns = ["baseline_s", "candidate_s"]
    total, once = paired[columns].sum(), paired.loc[paired["startup"].astype(bool), columns].sum()
    rest = total - once
    if (once > STARTUP_SHARE * total).any() and (rest > 0).all():
        names = listing(paired.loc[paired["startup"].astype(bool), "short_name"], 2)
        evidence = (
            f"With {names} the candidate is {times_faster(total.iloc[0] / total.iloc[1])}. Without it, it is "
            f"{times_faster(rest.iloc[0] / rest.iloc[1])}: {duration(rest.iloc[1])} against {duration(rest.iloc[0])}."
        )
        yield Finding("startup", "One-off start-up work distorts the total", evidence, WARM_UP, once.max(), doubt=True)


def slower_operator(operators: pd.DataFrame, replacements: pd.DataFrame) -> Iterator[Finding]:
    """The operator that lost most, if that matters to the whole. The tables are those of a Comparison."""
    if operators.empty:
        return
    row = operators.loc[operators["delta_s"].idxmax()]
    is_comparable = row["baseline_s"] > 0 and not is_reason(row["name"])
    if not is_comparable or row["delta_s"] < _NOTABLE_LOSS * operators["baseline_s"].sum():
        return
    evidence = f"It takes {duration(row['candidate_s'])} against {duration(row['baseline_s'])}."
    next_step = "Look for a change in its shapes or calls. If there is none, profile its kernel on both sides."
    if swap := swapped_kernels(replacements, row["name"]):
        evidence += f" It runs {swap}."
        next_step = "Another kernel was chosen for it: try another backend, library version, type or layout."
    title = f"{row['name']} is {times_faster(row['baseline_s'] / row['candidate_s'])}"
    gain = largest_gain(row["delta_s"], operators["candidate_s"].sum())
    yield Finding("slower_operator", title, evidence, next_step, row["delta_s"], gain)


CHECKS = (_call_counts, _startup, _one_sided_copies)
