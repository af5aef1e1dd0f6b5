"""Check what a comparison's own cases do not show: crashes, other metrics, and the amount of work."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median

import pandas as pd

from analysis.analyse import failures
from analysis.analyse.case_checks import check_broken_cases, check_speeds
from analysis.analyse.case_results import CaseResults, aggregate_by_side
from analysis.analyse.cases import BASELINE, CANDIDATE, keep_shared_statistic, match_cases
from analysis.analyse.gate import LOOSE_PERCENT, Limits, percent_as_factor
from analysis.analyse.metrics import is_minor_metric, metric_names
from analysis.analyse.profile_checks import check_profiles
from analysis.analyse.profiles.explanation import Explanation
from analysis.model.check import Check, Outcome
from analysis.model.codes import Code
from analysis.model.diagnostic import Diagnostic
from analysis.model.labels import LabelledTable
from analysis.model.log_tables import LogTables
from analysis.model.run import Crash
from analysis.model.sample import Statistic, UnreadTiming
from analysis.model.vocabulary import is_one_of

_IN_THROUGHPUTS = ("input_tokens", "output_tokens")  # these are gated for each second, so fewer of them hide nothing


def check_crashes(
    baseline: LogTables, candidate: LogTables, crashes: list[Crash], lacks_cases: bool
) -> Iterator[Check]:
    """Fail each of the candidate's crashes, if it `lacks_cases` or crashed in a greater share of its runs."""
    crashes_more = len(crashes) * len(baseline.runs) > len(failures.crashes_that_lost_results(baseline)) * len(
        candidate.runs
    )
    if lacks_cases or crashes_more:
        yield from (Check(Outcome.FAIL, Diagnostic(Code.RUN_BROKE, run=each.source), harm=math.inf) for each in crashes)


def check_blank_cells(results: CaseResults, pair: Sequence[LogTables]) -> Iterator[Check]:
    """Yield an undecided check if the candidate's tables have a greater share of blank results than the baseline's."""
    if len(failures.absent_cases(results.without_ratio)):  # the check on that says more
        return
    before, after = ([each for each in logs.diagnostics if each.code == Code.MISSING_VALUE] for logs in pair)
    if after != before and len(after) * len(pair[0].samples) > len(before) * len(pair[1].samples):
        yield Check(Outcome.UNDECIDED, Diagnostic(Code.MORE_BLANKS, before=len(before), after=len(after)))


def check_unread_timings(before: Iterable[Diagnostic], after: Iterable[Diagnostic], percent: float) -> Iterator[Check]:
    """Yield an undecided check for each unread timing that is past the threshold, and worse in every run."""
    earlier = _unread_timings_by_name(before)
    for name, new in _unread_timings_by_name(after).items():
        if not (old := earlier.get(name)):
            continue
        more_work = max(median(each.work for each in new) / median(each.work for each in old), 1)
        old_costs, new_costs = [each.cost for each in old], [each.cost / more_work for each in new]
        rise, whole = median(new_costs) - median(old_costs), median(max(each.cost, each.whole) for each in old)
        if rise > whole * percent / 100 and min(new_costs) > max(old_costs) and min(old_costs) > 0:
            reason = Diagnostic(Code.UNREAD_TIMING_WORSE, name=name, slowdown=rise / median(old_costs), limit=percent)
            yield Check(Outcome.UNDECIDED, reason, harm=rise / whole)


def _unread_timings_by_name(diagnostics: Iterable[Diagnostic]) -> dict[str, list[UnreadTiming]]:
    by_name = defaultdict(list)
    for note in (each for each in diagnostics if each.code in (Code.TIMINGS_BESIDE_RECORDS, Code.TIMES_OF_PARTS)):
        for timing in note.fields["timings"]:
            by_name[timing.name].append(timing)
    return by_name


def check_unreported_metric(
    results: CaseResults, pair: Sequence[LogTables], limits: Limits, main: Explanation
) -> Iterator[Check]:
    """Yield the checks of a metric that is gated but not shown."""
    metric = results.metric
    if limits.percent is not None and is_minor_metric(metric, pair[0]):
        limits = replace(limits, percent=max(limits.percent, LOOSE_PERCENT))
    if not metric.is_speed:
        broke = (
            check for check in check_broken_cases(results) if check.reason and check.reason.code == Code.CASE_BROKE
        )
        yield from (check._replace(outcome=Outcome.UNDECIDED, harm=0) for check in broke)
        return
    yield from check_speeds(results, limits, main.work_scale, names_metric=True, is_main=False)
    yield from check_profiles(results, pair, limits, main)


def check_less_work(results: CaseResults, pair: Sequence[LogTables], limits: Limits) -> Iterator[Check]:
    """Yield an undecided check for each amount of work, such as requests or iterations, that the candidate has less of.

    A count in a table matters only if the times are totals, and would be past their threshold for equal work.
    """
    cases = results.with_ratio
    factors = percent_as_factor(limits.threshold_per_case(cases.labels, results.metric))
    less: dict[str, tuple[str, float, float]] = {}
    for name, before, after in results.changed_settings:
        if name not in _IN_THROUGHPUTS and after * factors.min() < before:
            less.setdefault(name, (name, before, after))
    changes = list(less.values())
    are_totals = results.metric.unit == "s" and results.matched.samples["statistic"].isin([Statistic.SAMPLE]).any()
    for name in [name for name in metric_names(pair[0]) if are_totals and is_one_of(name, "amount_of_work")]:
        changes += _less_work_hiding_slowdown(name, pair, cases, factors)
    for name, before, after in changes:
        yield Check(Outcome.UNDECIDED, Diagnostic(Code.LESS_WORK, setting=name, before=before, after=after))


def _less_work_hiding_slowdown(
    name: str, pair: Sequence[LogTables], cases: LabelledTable, factors: pd.Series
) -> list[tuple[str, float, float]]:
    """Return the first case's amounts of this work whose time, scaled to equal work, is past its threshold."""
    sides = [logs.samples.rows(logs.samples.data["metric"] == name).without_empty_labels() for logs in pair]
    if not all(map(len, sides)):
        return []
    matched = match_cases(sides)
    amounts = matched.labels.join(
        aggregate_by_side(keep_shared_statistic(matched.samples), "median").dropna(), how="inner"
    )
    labels = list(cases.labels.columns.intersection(matched.labels.columns))
    rows = cases.labels[labels].reset_index(drop=True).assign(**{"": (factors * cases.data["speedup"]).to_numpy()})
    rows = rows.merge(amounts, on=labels) if labels else rows.merge(amounts, how="cross")
    hidden = rows[rows[BASELINE] > rows[CANDIDATE] * rows[""].clip(lower=1)]
    return [(name, before, after) for before, after in hidden[[BASELINE, CANDIDATE]].to_numpy()[:1]]
