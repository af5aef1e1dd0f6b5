"""Compare training loops for equal work, and check what their median steps do not show."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import PurePath
from statistics import median

from analysis.analyse.case_results import CaseResults
from analysis.analyse.gate import Limits, percent_as_factor
from analysis.analyse.options import Options
from analysis.model.check import Check, Outcome
from analysis.model.codes import Code
from analysis.model.diagnostic import Diagnostic
from analysis.model.log_tables import LogTables
from analysis.model.loop import LOOP_LABEL, Loop

_SAME_BATCH = 1.03  # times, for sizes that the logs state; a batch of sentences varies a little
_SAME_PRODUCT = 1.08  # times, for a size that is only known as a rate times a step's time
_ROUND_RATIO = 0.015  # how near the ratio of such sizes is to a simple fraction, if it is one of batch sizes
_FEWEST_STALLS = 3
_FAR_LONGER = 1.15  # times; a run that stalls make this much longer is not just unlucky
_SAME_SHARE = 0.98


def loops_of(logs: LogTables) -> list[Loop]:
    """Return the loops of the files that have samples here. A side or a filter may have left other files out."""
    sources = {*logs.samples.data["source"].unique(), *logs.failures.data["source"]} if logs.loops else set()
    return [loop for loop in logs.loops if loop.source in sources]


def main_loops(logs: LogTables) -> list[Loop]:
    """Return the loops whose steps are the samples."""
    return [loop for loop in loops_of(logs) if loop.labels]


def drop_unequal_step_times(sides: Sequence[LogTables], options: Options) -> tuple[list[LogTables], list[Diagnostic]]:
    """Return the sides without the times of their steps if those hold unequal work, so that the rates decide."""
    found = next(filter(None, starmap(_unequal_work_diagnostic, _matching_loop_pairs(sides))), None)
    notes = [*filter(None, [found]), *_print_interval_doubts(sides)]
    if not found or found.code == Code.STEPS_MAY_DIFFER:
        return list(sides), notes
    if options.metrics:
        is_by_time = any(name.lower() in ("time", "all") for name in options.metrics)
        return list(sides), [Diagnostic(Code.UNEQUAL_STEPS_TIMED, doubt=True)] if is_by_time else notes
    return list(map(_without_step_times, sides)), notes


def loop_notes(logs: LogTables) -> Iterator[Diagnostic]:
    """Yield a note on the warm-up that was left out of a side's loops, and on their stalls."""
    loops = main_loops(logs)
    if warm := [loop for loop in loops if loop.warm_up_steps]:
        slowest = max(warm, key=lambda loop: loop.warm_up_s)
        code = Code.WARM_UP_LEFT_OUT if slowest.warm_up_s > 0 else Code.UNTIMED_WARM_UP_LEFT_OUT
        steps = slowest.warm_up_steps, slowest.steps
        yield Diagnostic(code, slowest.source, steps=steps, counter=slowest.counter, cost=slowest.warm_up_s)
    if stalled := [loop for loop in loops if loop.stalls]:
        worst = max(stalled, key=lambda loop: loop.mean_over_median)
        yield Diagnostic(Code.LOOP_STALLS, worst.source, stalls=worst.stalls, longer=worst.mean_over_median - 1)


def check_loops(results: CaseResults, pair: Sequence[LogTables], limits: Limits) -> Iterator[Check]:
    """Yield a check for each loop that stopped early, or that took longer in all than its median step suggests."""
    cases, loops = results.with_ratio, list(map(main_loops, pair))
    if not all(loops) or not len(cases) or not limits.is_on:
        return
    percents = limits.threshold_per_case(cases.labels, results.metric)
    for case, name in zip(cases.data.index, cases.names(), strict=True):
        labels, rows = cases.labels.loc[[case]].iloc[0], results.samples[results.samples["case"] == case]
        sources = [set(rows["source"][rows["side"] == side]) for side in range(len(pair))]
        before, after = (
            [
                loop
                for loop in own
                if loop.source in files and all(labels.get(key, text) == text for key, text in loop.labels.items())
            ]
            for own, files in zip(loops, sources, strict=True)
        )
        if before and after and labels.get(LOOP_LABEL):
            slowdown, factor = 1 / cases.data["speedup"][case], percent_as_factor(percents)[case]
            yield from _check_stopped_early(before, after, pair[1], name)
            if slowdown <= factor:
                yield from _check_mean_step(before, after, slowdown, percents[case], name)


def check_latest_loops(before: list[Loop], after: list[Loop], logs: LogTables, percent: float) -> Iterator[Check]:
    """Yield a check if a history's last loop stopped early, or if the clock shows what its last steps' times do not."""
    yield from _check_stopped_early(before, after[-1:], logs, "")
    old, new = (median(map(_clock_to_median_step_ratio, loops)) for loops in (before, after))
    if new / old > 1 + percent / 100:
        fields = {"case": after[-1].counter, "slowdown": new / old - 1, "worse": "slower", "limit": percent}
        yield Check(Outcome.UNDECIDED, Diagnostic(Code.SLOWER_BY_THE_CLOCK, None, None, False, **fields))


def _check_stopped_early(before: list[Loop], after: list[Loop], candidate: LogTables, case: str) -> Iterator[Check]:
    """A job that is killed from outside leaves no crash in its log, but it does less of its plan than the baseline."""
    crashed = {crash.source for crash in candidate.crashes}
    for loop in after:
        is_short = loop.share_done < _SAME_SHARE * min(other.share_done for other in before)
        is_cut_off = loop.source in crashed or (loop.ends_log and not any(other.ends_log for other in before))
        if is_short or (is_cut_off and loop.steps < min(other.steps for other in before)):
            reason = Diagnostic(Code.LOOP_STOPPED, run=loop.source, steps=loop.steps, counter=loop.counter)
            yield Check(Outcome.UNDECIDED, reason, case)


def _check_mean_step(
    before: list[Loop], after: list[Loop], slowdown: float, limit: float, case: str
) -> Iterator[Check]:
    """Judge the mean step, by its printed times and by the clock. With several runs, most of them must be longer."""
    total = (
        slowdown * median(loop.mean_over_median for loop in after) / median(loop.mean_over_median for loop in before)
    )
    by_clock = (
        slowdown * median(map(_clock_to_median_step_ratio, after)) / median(map(_clock_to_median_step_ratio, before))
    )
    stalls, factor = min(loop.stalls for loop in after), 1 + limit / 100
    has_new_stalls = stalls >= max(_FEWEST_STALLS, 2 * max(loop.stalls for loop in before))
    if total > max(factor, _FAR_LONGER) and has_new_stalls:
        outcome, code = Outcome.FAIL, Code.TOTAL_SLOWER
    elif total > factor:
        outcome, code = Outcome.UNDECIDED, Code.STALLS
    elif by_clock > factor:
        outcome, code, total = Outcome.UNDECIDED, Code.SLOWER_BY_THE_CLOCK, by_clock
    else:
        return
    reason = Diagnostic(code, case=case, slowdown=total - 1, worse="slower", limit=limit)
    yield Check(outcome, reason, case, harm=total - 1)


def _clock_to_median_step_ratio(loop: Loop) -> float:
    return loop.clock_step_time_s / loop.step_time_s


def _matching_loop_pairs(sides: Sequence[LogTables]) -> Iterator[tuple[Loop, Loop]]:
    """Yield each candidate's loop after the baseline's that is most like it. One side holds both."""
    baseline = main_loops(sides[0])
    others = [loop for logs in sides[1:] for loop in main_loops(logs)]
    firsts, others = (baseline, others) if len(sides) > 1 else (baseline[:1], baseline[1:])
    by_name = {(PurePath(loop.source).name, *loop.labels.values()): loop for loop in firsts}
    for loop in others if firsts else ():
        yield by_name.get((PurePath(loop.source).name, *loop.labels.values()), firsts[0]), loop


def _unequal_work_diagnostic(first: Loop, other: Loop) -> Diagnostic | None:
    """Return a note if the steps of two loops hold different work, or a doubt if they may."""
    sizes, products = [first.batch.size, other.batch.size], [loop.rate * loop.step_time_s for loop in (first, other)]
    thing, planned = first.rate_unit.partition("/")[0], [first.steps_planned, other.steps_planned]
    has_rates = bool(thing) and first.rate_unit == other.rate_unit
    if has_rates and first.batch.thing == other.batch.thing and _larger_over_smaller(sizes) > _SAME_BATCH:
        return Diagnostic(Code.BATCH_DIFFERS, sizes=sizes, thing=first.batch.thing, unit=first.rate_unit)
    if has_rates:
        # A rate may leave out a wait for data that the time includes, and one for each GPU falls with their number.
        are_equal_epochs = first.has_epochs and other.has_epochs and planned[0] == planned[1]
        is_split_otherwise = _larger_over_smaller(sizes) >= 1 and (
            first.rate_unit.endswith("GPU") or thing == first.batch.thing
        )
        if are_equal_epochs or is_split_otherwise or not _larger_over_smaller(products) > _SAME_PRODUCT:
            return None
        is_round = any(
            abs(_larger_over_smaller(products) * n / round(_larger_over_smaller(products) * n) - 1) < _ROUND_RATIO
            for n in (1, 2, 3)
        )
        code = Code.BATCH_DIFFERS if is_round else Code.BATCH_MAY_DIFFER
        return Diagnostic(code, None, None, not is_round, sizes=products, thing=thing, unit=first.rate_unit)
    # Halving the batch doubles the steps of an epoch, and makes each quicker.
    is_quicker_if_longer = (planned[1] - planned[0]) * (other.step_time_s - first.step_time_s) < 0
    is_traded = is_quicker_if_longer and _larger_over_smaller([first.step_time_s, other.step_time_s]) > _SAME_PRODUCT
    if _larger_over_smaller(planned) > _SAME_PRODUCT and (is_traded or (first.has_epochs and other.has_epochs)):
        times = [loop.steps_planned * loop.step_time_s for loop in (first, other)]
        return Diagnostic(Code.STEPS_MAY_DIFFER, doubt=True, steps=planned, times=times)
    return None


def _print_interval_doubts(sides: Sequence[LogTables]) -> Iterator[Diagnostic]:
    """Yield a doubt if a time of unknown reach was read from logs that print their lines at different intervals."""
    gaps = {each.fields["gap"] for logs in sides for each in logs.diagnostics if each.code == Code.ASSUMED_STEP_TIME}
    if len(gaps) > 1:
        yield Diagnostic(Code.LOG_INTERVALS_DIFFER, doubt=True, gaps=sorted(gaps))


def _larger_over_smaller(values: list[float]) -> float:
    """Return the larger of two values over the smaller, or NaN if one is unknown."""
    return max(values) / min(values) if all(value > 0 for value in values) else math.nan


def _without_step_times(logs: LogTables) -> LogTables:
    data = logs.samples.data
    is_step_time = (data["metric"] == "time") & data["source"].isin([loop.source for loop in main_loops(logs)])
    if LOOP_LABEL in logs.samples.labels:
        is_step_time &= logs.samples.labels[LOOP_LABEL] != ""
    return replace(logs, samples=logs.samples.rows(~is_step_time))
