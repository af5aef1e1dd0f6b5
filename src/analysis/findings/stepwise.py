"""Doubts about a comparison that goes step by step. Each check gets the two sides' whole traces."""

import math
from collections.abc import Iterator, Sequence

from analysis.metrics.profiles.steps import EMPTY, step_times
from analysis.model.links import NO_LAUNCH
from analysis.model.logs import Logs
from analysis.model.notes import Finding
from analysis.model.wording import duration, percent, times_faster

_OUTSIDE_SHARE = 0.02  # of GPU time: about what a comparison can resolve
_MEAN_DIFFERS = 1.1  # times the ratio of medians


def _outside_steps(pair: Sequence[Logs]) -> Iterator[Finding]:
    """Work from before the trace began is no doubt: it belongs to steps that were not recorded."""
    for role, logs in zip(("baseline", "candidate"), pair, strict=True):
        work, total = logs.work, logs.kernels.loc[logs.kernels["kind"] != "host", "time_s"].sum()
        outside = total - work.loc[(work["step"] != "") | (work["unlinked"] == NO_LAUNCH), "time_s"].sum()
        if outside > _OUTSIDE_SHARE * total:
            title = f"{percent(outside / total)} of the {role}'s GPU time lies in no step"
            evidence, next_step = (
                f"Its {duration(outside)} are not compared.",
                "Profile equally many steps, and compare totals.",
            )
            yield Finding("outside_steps", title, evidence, next_step, outside, doubt=True)


def _uneven_steps(pair: Sequence[Logs]) -> Iterator[Finding]:
    """A median hides what happens only every few steps."""
    before, after = (times.loc[times["remark"] != EMPTY, "gpu_time_s"] for times in map(step_times, pair))
    if not (before.median() > 0 and after.median() > 0):
        return
    by_median, by_mean = before.median() / after.median(), before.mean() / after.mean()
    if abs(math.log(by_mean / by_median)) > math.log(_MEAN_DIFFERS):
        evidence = (
            f"The candidate's median step is {times_faster(by_median)}, but its mean step is {times_faster(by_mean)}."
        )
        next_step = (
            "Leave out warm-up with --filter 'step!=N'. If slow steps recur, compare equally many steps in total."
        )
        yield Finding("uneven_steps", "The steps are uneven", evidence, next_step, math.inf, doubt=True)


CHECKS = (_outside_steps, _uneven_steps)
