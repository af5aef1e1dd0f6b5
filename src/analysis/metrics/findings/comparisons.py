"""What a comparison means, and when it misleads."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from analysis.metrics.findings import profile_findings
from analysis.metrics.findings.kernels import WARM_UP
from analysis.metrics.observations import Metric
from analysis.metrics.sides import Side
from analysis.metrics.speedups import geomean
from analysis.model import Finding, case_names, listing
from analysis.units import duration, percent, quantity, ratio, times_faster

_EVERYTHING = float("inf")  # at stake when the sides cannot be compared
_ONE_MACHINE = "The ratio compares machines, not just code. Use one to judge a change in code."
_ASPECTS = {  # a column of the profiles or the sources: its name in a sentence, and the next step
    "gpu": ("GPU", _ONE_MACHINE),
    "hardware": ("hardware", _ONE_MACHINE),
    "tool": ("profiler", "Profilers differ in overhead and in what they record. Use one for both sides."),
    "world_size": ("number of ranks", "Each rank's share of the work may differ. Compare jobs of one size."),
    "steps": ("number of steps", "Totals cover different amounts of work. Profile equally many steps."),
}


def differences(sides: Sequence[Side], metric: Metric) -> Iterator[Finding]:
    """The sides were not measured alike."""
    tables = [side.logs.profiles if metric.of_profiles else side.logs.sources for side in sides]
    for column, (noun, next_step) in _ASPECTS.items():
        first, second = (sorted(set(map(str, table.get(column, pd.Series()).dropna())) - {""}) for table in tables)
        if first and second and first != second and not (column == "gpu" and _is_one_gpu(first, second)):
            evidence = f"The baseline has {listing(first, 3)} and the candidate {listing(second, 3)}."
            yield Finding(column, f"The sides differ in {noun}", evidence, next_step, _EVERYTHING, doubt=True)
    first, second = ([name for names in table.get("ranges", ()) for name in names] for table in tables)
    only = [[name for name in own if name not in other] for own, other in ((first, second), (second, first))]
    if all(only):
        evidence = f"Only the baseline has the annotation {only[0][0]}, and only the candidate {only[1][0]}."
        title, next_step = "The sides may not have run the same work", "Profile both with the same inputs and batches."
        yield Finding("ranges", title, evidence, next_step, _EVERYTHING, doubt=True)


def _is_one_gpu(first: list[str], second: list[str]) -> bool:
    """nvprof cuts a GPU's name to 15 characters."""
    cut, whole = sorted((first[0], second[0]), key=len)
    return len(first) == len(second) == 1 and len(cut) == 15 and whole.startswith(cut)


def of_profiles(sides: Sequence[Side], paired: pd.DataFrame) -> Iterator[Finding]:
    yield from _call_counts(paired)
    yield from _startup(paired)
    yield from _one_sided_copies(paired)
    for role, side in zip(("baseline", "candidate"), sides, strict=True):
        seen = set()
        for finding in profile_findings(side.logs):
            doubt = finding.doubt or finding.kind == "autotuning"
            if finding.kind not in seen and finding.kind != "startup" and (doubt or role == "candidate"):
                seen.add(finding.kind)
                yield finding._replace(title=f"{finding.title} ({role})", doubt=doubt)


def _call_counts(paired: pd.DataFrame) -> Iterator[Finding]:
    """Most shared kernel time changed its number of calls, and longer or shorter calls do not make up for it."""
    kernels = paired[paired["kind"] == "kernel"]
    shared = kernels[(kernels["baseline_calls"] > 0) & (kernels["candidate_calls"] > 0)]
    before, after = shared["baseline_s"].sum(), shared["candidate_s"].sum()
    if not (before and after) or max(before, after) <= 0.3 * kernels[["baseline_s", "candidate_s"]].sum().max():
        return
    fewer, weight = shared["baseline_calls"] / shared["candidate_calls"], shared["baseline_s"] + shared["candidate_s"]
    change = abs(math.log(np.quantile(fewer, 0.5, weights=weight, method="inverted_cdf")))
    is_rebatched = abs(math.log(before / after)) < change / 3  # the same work in fewer, larger launches
    if change < math.log(1.2) or is_rebatched:
        return
    top, per_call = shared.loc[weight.idxmax()], before / (shared["candidate_s"] * fewer).sum()
    evidence = (
        f"{top['short_name']} ran {top['baseline_calls']:,.0f} times in the baseline and {top['candidate_calls']:,.0f} "
        f"in the candidate. Call for call, the kernels they share are {times_faster(per_call)}."
    )
    kind, title = "call_counts", "The sides differ in call counts"
    if change >= math.log(3):
        kind, title = "collapsed_calls", "Call counts collapsed, so the sides did not record the same work"
    next_step = "Profile equally many steps. If one side uses CUDA graphs, use nsys profile --cuda-graph-trace=node."
    yield Finding(kind, title, evidence, next_step, _EVERYTHING, doubt=True)


def _one_sided_copies(paired: pd.DataFrame) -> Iterator[Finding]:
    copies = paired.loc[paired["kind"] == "copy", ["baseline_s", "candidate_s"]].sum()
    if copies.min() == 0 and copies.max() > 0.02 * paired[copies.idxmax()].sum():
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
    if (once > 0.05 * total).any() and (rest > 0).all():
        names = listing(paired.loc[paired["startup"].astype(bool), "short_name"], 2)
        evidence = (
            f"With {names} the candidate is {times_faster(total.iloc[0] / total.iloc[1])}. Without it, it is "
            f"{times_faster(rest.iloc[0] / rest.iloc[1])}: {duration(rest.iloc[1])} against {duration(rest.iloc[0])}."
        )
        yield Finding("startup", "One-off start-up work distorts the total", evidence, WARM_UP, once.max(), doubt=True)


def of_cases(cases: pd.DataFrame, metric: Metric) -> Iterator[Finding]:
    cases = cases[cases["pooled"]]
    if metric.higher_is_better or metric.of_profiles or len(cases) < 3:
        return
    yield from _dominant_case(cases, metric)
    yield from _fading_gain(cases, metric)


def _dominant_case(cases: pd.DataFrame, metric: Metric) -> Iterator[Finding]:
    role = max(("baseline", "candidate"), key=lambda role: cases[role].max() / cases[role].sum())
    largest = cases[role].idxmax()
    share, rest = cases.at[largest, role] / cases[role].sum(), cases.drop(largest)
    total, without = (rows["baseline"].sum() / rows["candidate"].sum() for rows in (cases, rest))
    if share > 0.5 and not 1 / 1.1 < total / without < 1.1:
        evidence = (
            f"{case_names(cases)[largest]} is {percent(share)} of the {role}'s total. The ratio of totals is "
            f"{ratio(total)} with it and {ratio(without)} without."
        )
        next_step = "Quote the total if your workload has this mix of cases, and the geometric mean if not."
        stake = cases.at[largest, role] if metric.unit == "s" else np.nan
        yield Finding("dominant_case", "One case dominates the total", evidence, next_step, stake)


def _fading_gain(cases: pd.DataFrame, metric: Metric) -> Iterator[Finding]:
    """A case's size is judged by both sides, so that noise in one cannot make a trend."""
    ordered = cases.loc[(cases["baseline"] * cases["candidate"]).sort_values().index]
    small, large = ordered.head(len(cases) // 2), ordered.tail(len(cases) // 4)
    if len(cases) < 8 or large["baseline"].median() < 5 * small["baseline"].median():
        return
    early, late = geomean(small["speedup"]), geomean(large["speedup"])
    if early > 1.1 and early > 1.15 * late:
        evidence = (
            f"The speedup is {ratio(early)} on the shorter half of the cases and {ratio(late)} on the longest quarter "
            f"(from {quantity(large['baseline'].min(), metric.unit)}), which is "
            f"{percent(large['baseline'].sum() / cases['baseline'].sum())} of the baseline's total."
        )
        next_step = "Judge by the sizes that you run. A gain that fades is usually a saving in fixed overhead."
        stake = large["baseline"].sum() if metric.unit == "s" else np.nan
        yield Finding("fading_gain", "The gain fades with size", evidence, next_step, stake)
