"""Doubts about the steps of compared traces. Each check gets the two sides' whole traces."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from analysis.metrics.profiles.steps import EMPTY, SLOW, WARM_UP, step_times
from analysis.model.columns import ROLES
from analysis.model.links import NO_LAUNCH
from analysis.model.logs import Logs
from analysis.model.notes import Finding
from analysis.model.wording import duration, listing, percent, times_faster

_ENOUGH_STEPS = 10  # for one odd step not to sway a rank test
_OUTSIDE_SHARE = 0.02  # of GPU time: about what a comparison can resolve
_LOOKS_UNCHANGED = 1.05  # times the baseline's total: a usual gate's threshold
_MEAN_DIFFERS = 1.1  # times the ratio of medians


def _outside_steps(pair: Sequence[Logs]) -> Iterator[Finding]:
    """Work from before the trace began is no doubt: it belongs to steps that were not recorded."""
    for role, logs in zip(ROLES, pair, strict=True):
        work, total = logs.work, logs.kernels.loc[logs.kernels["kind"] != "host", "time_s"].sum()
        outside = total - work.loc[(work["step"] != "") | (work["unlinked"] == NO_LAUNCH), "time_s"].sum()
        if outside > _OUTSIDE_SHARE * total:
            title = f"{percent(outside / total)} of the {role}'s GPU time lies in no step"
            evidence, next_step = (
                f"Its {duration(outside)} are not compared.",
                "Profile equally many steps, and compare totals.",
            )
            yield Finding("outside_steps", title, evidence, next_step, outside, doubt=True)


def swayed_totals(pair: Sequence[Logs]) -> Iterator[Finding]:
    """Where totals are compared, a doubt if the first steps, or a slow one of the baseline, sway their ratio."""
    if any(logs.steps.empty for logs in pair):
        return
    before, after = (set(step_times(logs)["remark"]) for logs in pair)
    if WARM_UP in before | after or SLOW in before:
        yield from _uneven_steps(pair, is_tested=False)
    else:
        yield from _later_steps(pair)


def _later_steps(pair: Sequence[Logs]) -> Iterator[Finding]:
    """If warm-up fills half of a short trace, no step stands out, and the total is mostly warm-up's."""
    before, after = map(_by_name, pair)
    old, new = (times.iloc[len(times) // 2 :].median() for times in (before, after))
    if new > _MEAN_DIFFERS * old > 0 and after.sum() < _LOOKS_UNCHANGED * before.sum():
        evidence = f"The median of the later half is {times_faster(old / new)}, which the first steps hide."
        next_step = "If those are warm-up, leave them out with --filter 'step!=N'."
        yield Finding("uneven_steps", "The later steps are slower", evidence, next_step, math.inf, doubt=True)


def _shared_steps(pair: Sequence[Logs]) -> Iterator[Finding]:
    """Where steps grow or shrink, the longer trace has another median though nothing changed."""
    before, after = map(_by_name, pair)
    old, new = (times.median() for times in before.align(after, join="inner"))
    if not (old > 0 and new > 0):
        return
    if _disagree(old / new, before.median() / after.median()):
        title = "The steps that only one side has are unlike the rest"
        evidence = f"Over the steps that both have, the candidate's median is {times_faster(old / new)}."
        yield Finding("unshared_steps", title, evidence, "Profile the same steps on both sides.", math.inf, doubt=True)


def _disagree(ratio: float, other: float) -> bool:
    return abs(math.log(ratio / other)) > math.log(_MEAN_DIFFERS)


def _by_name(logs: Logs) -> pd.Series:
    """The GPU time of each step after any warm-up, in order, as a median over ranks and runs."""
    steps = step_times(logs)
    return steps[~steps["remark"].isin([EMPTY, WARM_UP])].groupby("name", sort=False)["gpu_time_s"].median()


def _uneven_steps(pair: Sequence[Logs], is_tested: bool = True) -> Iterator[Finding]:
    """A median hides what happens only every few steps, and an odd step can keep the test from seeing a change."""
    sides = [times[times["remark"] != EMPTY] for times in map(step_times, pair)]
    before, after = (steps.groupby("profile_id")["gpu_time_s"].agg(["median", "mean"]).mean() for steps in sides)
    if not (before["median"] > 0 and after["median"] > 0):
        return
    by_median, by_mean = before / after
    odd = [
        f"{name} of the {role}"
        for role, steps in zip(ROLES, sides, strict=True)
        for name in steps.loc[steps["remark"] != "", "name"].unique()
    ]
    is_few = min(steps.groupby("profile_id").size().min() for steps in sides) < _ENOUGH_STEPS
    is_swayed = _disagree(by_mean, by_median)
    if not is_swayed and not (odd and is_few and is_tested):
        return
    evidence = "Among so few, an odd one can keep the test from seeing a change."
    if is_swayed:
        evidence = f"The candidate's median step is {times_faster(by_median)}, and its mean {times_faster(by_mean)}."
    if odd:
        evidence += f" These stand out: {listing(odd, 4)}."
    next_step = "Leave out odd steps with --filter 'step!=N'. If slow steps recur, compare totals of as many steps."
    yield Finding("uneven_steps", "The steps are uneven", evidence, next_step, math.inf, doubt=True)


CHECKS = (_outside_steps, _uneven_steps, _shared_steps)
