"""Compare every candidate with the baseline, on every planned metric, and gate the result."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from analysis.analyse import checks, failures
from analysis.analyse.case_results import CaseResults, compare_cases
from analysis.analyse.comparison import Comparison, compare_pair
from analysis.analyse.doubts import slowdowns_in_other_metrics
from analysis.analyse.gate import Gate, undecided_checks_for_doubts
from analysis.analyse.loops import drop_unequal_step_times, loop_notes, loops_of
from analysis.analyse.metrics import COUNTERS, Metric, choose_metrics
from analysis.analyse.options import CompareOptions
from analysis.analyse.plan import MetricScope, plan_diagnostics, plan_metrics, plan_unreported_gated_metrics
from analysis.analyse.scaling import Scaling, scaling_across_sides
from analysis.analyse.selection import apply_filters, exclude_kernels
from analysis.analyse.sides import (
    Side,
    label_files_if_they_are_cases,
    one_side_per_input,
    split_logs_into_sides,
    with_side_names,
)
from analysis.analyse.sweeps import Sweep, find_sweeps
from analysis.model.check import Check, Outcome
from analysis.model.diagnostic import Diagnostic
from analysis.model.errors import InputError
from analysis.model.log_tables import LogTables, combine_logs, concat_tables
from analysis.model.loop import Loop
from analysis.model.parse_report import ParseReport
from analysis.model.sentence import fill, join
from analysis.model.wording import listing


@dataclass(frozen=True, eq=False)
class Comparisons:
    """A Comparison for each candidate and metric, the main metric's first. Index it or loop over it."""

    comparisons: tuple[Comparison, ...]
    gate: Gate | None
    left_out: tuple[Diagnostic, ...]
    diagnostics: tuple[Diagnostic, ...]
    sources: pd.DataFrame
    parse_reports: tuple[ParseReport, ...]
    sweeps: tuple[Sweep, ...] = ()
    scaling: tuple[Scaling, ...] = ()
    loops: tuple[tuple[str, Loop], ...] = ()  # each with the name of its side

    @property
    def main(self) -> list[Comparison]:
        """Each candidate's comparison on the main metric."""
        return [each for each in self if each.metric == self[0].metric]

    def __iter__(self) -> Iterator[Comparison]:
        return iter(self.comparisons)

    def __getitem__(self, index: int) -> Comparison:
        return self.comparisons[index]

    def __len__(self) -> int:
        return len(self.comparisons)


class _PairResults(NamedTuple):
    """The baseline and one candidate, with their results on each `planned` metric and on those `only_gated`."""

    pair: list[Side]
    planned: list[CaseResults]
    only_gated: list[CaseResults]


def compare_sides(loaded: Sequence[LogTables], options: CompareOptions) -> Comparisons:
    """Compare each later side with the first, or the sides inside the logs with the one named as the baseline."""
    within = options.baseline is not None or len(loaded) < 2
    if options.candidates and not within:
        raise InputError(fill("{--candidate} picks sides inside a file, so it needs {--baseline}."))
    inputs, filtered = apply_filters([combine_logs(loaded)] if within else loaded, options.filters)
    inputs, about_work = drop_unequal_step_times(inputs, options)
    metrics = choose_metrics(inputs, options.metrics)
    sides = (
        split_logs_into_sides(inputs[0], options.baseline, options.candidates, metrics[0])
        if within
        else one_side_per_input(inputs)
    )
    narrowed, excluded = exclude_kernels([side.logs for side in sides], options.exclude)
    sides = with_side_names([Side(side.name, logs) for side, logs in zip(sides, narrowed, strict=True)], options.names)
    plan = plan_metrics(metrics, narrowed, options)
    sides, about_files = label_files_if_they_are_cases(sides, [scope.metric for scope in plan])
    pairs = [_compare_cases([sides[0], candidate], plan, options) for candidate in sides[1:]]
    by_metric = [(place, own, own.planned[place]) for place in range(len(plan)) for own in pairs]
    shown = [(own, each) for place, own, each in by_metric if not place or len(each.matched.labels)]
    names_metric = len({each.metric for _, each in shown}) > 1
    ungrouped = replace(options, group_by=())
    comparisons = [
        compare_pair(own.pair, each, options if each.metric == plan[0].metric else ungrouped, names_metric, about_files)
        for own, each in shown
    ]
    lacks_cases = any(len(failures.absent_cases(each.unmatched_table)) for each in comparisons)
    of_candidates = {
        logs: failures.crashes_that_lost_results(logs, loaded[0], lacks_cases)
        for logs in (loaded if within else loaded[1:])
    }
    crashes = [(loaded[0], failures.crashes_that_lost_results(loaded[0])), *of_candidates.items()]
    diagnostics = [
        *(doubt for own in crashes for doubt in failures.crash_doubts(*own)),
        *(diagnostic for logs in loaded for diagnostic in logs.diagnostics),
        *about_work,
        *(note for side in sides for note in loop_notes(side.logs)),
        *plan_diagnostics(plan, inputs, options),
    ]
    gate = None
    if not options.limits.is_on:
        for own in pairs:
            diagnostics += slowdowns_in_other_metrics(own.planned[0], own.only_gated, own.pair[1].name)
    else:
        of_runs = [
            check for own in of_candidates.items() for check in checks.check_crashes(loaded[0], *own, lacks_cases)
        ]
        of_doubts = undecided_checks_for_doubts(
            [*diagnostics, *(each for own in comparisons for each in own.diagnostics)]
        )
        gate = Gate(options.limits, (*of_runs, *_check_all_candidates(comparisons, shown, options), *of_doubts))
    _require_ratios(comparisons, gate, within)
    main_samples = [pairs[0].planned[0].side_samples[0], *(own.planned[0].side_samples[1] for own in pairs)]
    return Comparisons(
        comparisons=tuple(comparisons),
        gate=gate,
        sweeps=find_sweeps(
            sides, main_samples, comparisons[0].metric, comparisons[0].case_table.labels, options.statistic
        ),
        scaling=scaling_across_sides(sides, comparisons[0].metric, options.statistic),
        loops=tuple((side.name, loop) for side in sides for loop in loops_of(side.logs)),
        left_out=(*filtered, *excluded),
        diagnostics=tuple(dict.fromkeys(diagnostics)),
        sources=concat_tables([logs.sources for logs in loaded]).drop_duplicates(),
        parse_reports=tuple(dict.fromkeys(report for logs in loaded for report in logs.parse_reports)),
    )


def _compare_cases(pair: list[Side], plan: list[MetricScope], options: CompareOptions) -> _PairResults:
    results = compare_cases(
        pair, plan + plan_unreported_gated_metrics(plan, [side.logs for side in pair], options), options
    )
    return _PairResults(pair, results[: len(plan)], results[len(plan) :])


def _check_all_candidates(
    comparisons: list[Comparison], results: list[tuple[_PairResults, CaseResults]], options: CompareOptions
) -> Iterator[Check]:
    """Yield each candidate's checks, on the compared metrics and on the others. Raises on an unmatched threshold."""
    limits, covered = options.limits, [each for _, each in results]
    for comparison, (own, main) in zip(comparisons, results, strict=True):
        candidate, logs = comparison.candidate, [side.logs for side in own.pair]
        yield from _with_metric_and_candidate(comparison.checks, main.metric, candidate)
        if main is not own.planned[0]:
            continue
        yield from _with_metric_and_candidate(checks.check_less_work(main, logs, limits), main.metric, candidate)
        if limits.percent is not None and not options.metrics:
            unread = checks.check_unread_timings(logs[0].diagnostics, logs[1].diagnostics, limits.percent)
            yield from _with_metric_and_candidate(unread, main.metric, candidate)
        failed = {check.case for check in comparison.checks if check.outcome == Outcome.FAIL} - {""}
        covered += own.only_gated
        for other in own.only_gated:
            found = checks.check_unreported_metric(other, logs, limits, comparison)
            news = (check for check in found if check.case not in failed)  # one reason for a case is enough
            yield from _with_metric_and_candidate(news, other.metric, candidate)
    limits.require_thresholds_match_cases(
        [(rows.labels, each.metric) for each in covered for rows in (each.with_ratio, each.without_ratio)]
    )


def _with_metric_and_candidate(found: Iterable[Check], metric: Metric, candidate: str) -> Iterator[Check]:
    return (check._replace(metric=metric.name, candidate=candidate) for check in found)


def _require_ratios(comparisons: list[Comparison], gate: Gate | None, within: bool) -> None:
    """Raise if a candidate has no ratio at all, unless something broke, which is an answer in itself."""
    if comparisons[0].metric == COUNTERS:
        if gate:
            raise InputError("The sides have no durations in common, and a gate needs them. Record Duration too.")
        return
    with_ratios = {each.candidate for each in comparisons if len(each.case_table)}
    empty = [each for each in comparisons if each.candidate not in with_ratios]
    is_one_of_many = (
        within and with_ratios and not gate
    )  # a table's other sides need not all share cases with the baseline
    has_breakage = gate and any(check.harm == math.inf for check in gate.checks)
    if empty and not is_one_of_many and not has_breakage:
        raise _no_shared_cases_error(empty[0])


def _no_shared_cases_error(comparison: Comparison) -> InputError:
    sides, reasons = f"{comparison.baseline} and {comparison.candidate}", comparison.unmatched_table.data["reason"]
    lines = [f"No ratio: {sides} have no case in common with a value above zero."]
    for reason, names in comparison.unmatched_table.full_names().groupby(reasons, sort=False):
        lines.append(f"  {reason}: {listing((f'“{name}”' for name in names), 4)}")
    if reasons.isin([failures.NoRatioReason.ONLY_IN_BASELINE, failures.NoRatioReason.ONLY_IN_CANDIDATE]).any():
        lines += [
            fill("Cases match by their labels. If a side holds several runs or variants, pick one with {--filter}."),
            fill("`benchbook inspect` shows which columns are labels, and {--column NAME=ignore} drops one."),
        ]
    return InputError(join(lines, "\n"))
