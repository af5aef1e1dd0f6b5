"""Check what a history's series do not show: crashes, incomplete logs, the amount of work, and doubts."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from analysis.analyse.checks import check_unread_timings
from analysis.analyse.failures import UNTIMED_CODES, crashes_that_lost_results
from analysis.analyse.gate import undecided_checks_for_doubts
from analysis.analyse.history.events import explain_change_at_run
from analysis.analyse.loops import check_latest_loops, main_loops
from analysis.analyse.metrics import Metric, metric_names
from analysis.analyse.profile_checks import check_lost_kernels
from analysis.model.check import Check, Outcome
from analysis.model.codes import Code
from analysis.model.diagnostic import Diagnostic, files_with_codes
from analysis.model.labels import LabelledTable
from analysis.model.log_tables import LogTables
from analysis.model.vocabulary import is_one_of
from analysis.runs.file_names import belongs_to_other_run, time_sort_keys
from analysis.runs.identity import OrderedRuns
from analysis.stats.change_points import SHORTEST_LEVEL

_MORE_FAILURES = 3  # times the most of any earlier run; a few come and go by chance


def check_runs(
    logs: LogTables, found: OrderedRuns, diagnostics: Sequence[Diagnostic], recent: int, percent: float
) -> Iterator[Check]:
    """Yield the checks that are about whole runs. `percent` is the lowest threshold of any series."""
    crashed = list(dict.fromkeys(crash.source for crash in crashes_that_lost_results(logs)))
    run_files = {file for run in found.runs for file in run.files}
    skipped = [file for file in files_with_codes(logs.diagnostics, [Code.SKIPPED_FILE]) if file not in crashed]
    without_results = [file for file in skipped if belongs_to_other_run(file, run_files)]
    ages = _runs_since_each_file(found, [*crashed, *without_results])
    for source in crashed:
        if ages.get(source) == 0:
            yield Check(Outcome.FAIL, Diagnostic(Code.RUN_BROKE, run=source), harm=math.inf)
        elif source not in ages:
            yield Check(Outcome.UNDECIDED, Diagnostic(Code.RUN_MAY_BE_LAST, run=source))
    untimed = files_with_codes(logs.diagnostics, UNTIMED_CODES)
    if any(ages.get(file) == min(recent, len(found.runs) - 1) for file in untimed):
        untimed = []  # an earlier run lacks times too, so all may lack the same ones
    for source in [*without_results, *untimed, *_tables_ending_blank(logs, found)]:
        if not ages.get(source):
            yield Check(Outcome.UNDECIDED, Diagnostic(Code.RUN_INCOMPLETE, run=source))
    doubts = (each for each in [*diagnostics, *logs.diagnostics] if each.source not in crashed)
    yield from undecided_checks_for_doubts(
        each
        for each in doubts
        if ages.get(each.source or "", 0) < recent or each.code == Code.PROPOSED_PATTERN  # one stands for all files
    )
    yield from _check_less_work(logs, found, recent, percent)
    yield from _check_more_failures(found, recent)
    yield from _check_against_earlier_runs(logs, found, recent, percent)


def check_equal_work(
    samples: pd.DataFrame, logs: LogTables, metric: Metric, recent: int, percent: float
) -> Iterator[Check]:
    """Yield an undecided check if the last profile holds less work than an earlier one, and is slower for equal work.

    A capture of a fixed length holds the same GPU time however slow the program is. `samples` are those of `metric`.
    """
    runs = sorted(samples["run"].unique())
    if len(runs) < 2:
        return
    before, after = (samples[samples["run"] == run] for run in (runs[-recent - 1 :][0], runs[-1]))
    before, after = before[before["series"].isin(after["series"])], after[after["series"].isin(before["series"])]
    if before.empty:
        return
    work = explain_change_at_run(pd.concat([before, after]), runs[-1], logs, metric).work_scale
    slowdown = after["value"].mean() / before["value"].mean() / work - 1
    if work < 1 and slowdown > percent / 100:
        reason = Diagnostic(Code.EQUAL_WORK_SLOWER, metric=metric, slowdown=slowdown, limit=percent)
        yield Check(Outcome.UNDECIDED, reason, harm=slowdown)


def check_latest_unread_timings(logs: LogTables, found: OrderedRuns, recent: int, percent: float) -> Iterator[Check]:
    """Yield the checks of the timings that are not read, between the last runs and the earlier ones."""
    before, after = (
        [each for each in logs.diagnostics if each.source in files]
        for files in _earlier_and_latest_files(found, recent)
    )
    return check_unread_timings(before, after, percent)


def _just_before_recent(runs: int, recent: int) -> slice:
    """Return the places of up to `recent` runs that come before the recent ones. The first run is never recent."""
    stop = max(runs - recent, 1)
    return slice(max(stop - recent, 0), stop)


def _earlier_and_latest_files(found: OrderedRuns, recent: int) -> list[list[str]]:
    """Return the files of the runs just before the recent ones, and those of the last few."""
    earlier, latest = found.runs[_just_before_recent(len(found.runs), recent)], found.runs[-SHORTEST_LEVEL:]
    return [[file for run in runs for file in run.files] for runs in (earlier, latest)]


def _runs_since_each_file(found: OrderedRuns, others: Sequence[str]) -> dict[str, int]:
    """Return how many runs came after each file's last.

    The `others` may have given no run. They are placed by their names, if the runs' files sort as the runs do.
    """
    ages = {file: len(found.runs) - number for number, run in enumerate(found.runs, start=1) for file in run.files}
    others = [file for file in others if file not in ages]
    if not others:
        return ages
    order = time_sort_keys([*ages, *others])
    by_name = [ages[file] for file in sorted(ages, key=order.__getitem__)]
    if by_name != sorted(by_name, reverse=True):
        return ages
    return ages | {other: len({age for file, age in ages.items() if order[file] > order[other]}) for other in others}


def _tables_ending_blank(logs: LogTables, found: OrderedRuns) -> Iterator[str]:
    """Yield each table whose newest rows gave no run because they are blank, unless each run has blank rows."""
    for source in set(files_with_codes(logs.diagnostics, [Code.MISSING_VALUE])) & set(found.runs[-1].files):
        rows = found.samples.data[found.samples.data["source"] == source].sort_values("run")
        direction = 1 if rows["line"].iloc[-1] >= rows["line"].iloc[0] else -1  # the newest rows may come first
        ends = (direction * rows["line"]).groupby(rows["run"]).max().tolist()
        blanks = (each for each in logs.diagnostics if each.code == Code.MISSING_VALUE and each.source == source)
        lines = [direction * each.line for each in blanks if each.line]
        if len(ends) > 1 and min((line for line in lines if line > ends[-2]), default=-math.inf) > ends[-1]:
            yield source


def _check_more_failures(found: OrderedRuns, recent: int) -> Iterator[Check]:
    """Yield an undecided check if the last run counts far more failures than the earlier runs that had some."""
    rows = found.samples.data
    by_metric = rows[rows["failure"] != ""].groupby(["run", "metric"])["count"].sum()  # each has the same failures
    failed = by_metric.groupby("run").max().reindex(range(len(found.runs)), fill_value=0)
    before, after = failed.iloc[_just_before_recent(len(failed), recent)].max(), failed.iloc[-1]
    if 0 < _MORE_FAILURES * before < after:
        yield Check(Outcome.UNDECIDED, Diagnostic(Code.MORE_FAILURES, before=before, after=after))


def _check_against_earlier_runs(logs: LogTables, found: OrderedRuns, recent: int, percent: float) -> Iterator[Check]:
    """Yield the checks that a comparison makes of loops and profiles, between the last runs and the earlier ones."""
    old_files, new_files = _earlier_and_latest_files(found, recent)
    loops = {loop.source: loop for loop in reversed(main_loops(logs))}
    before, after = ([loops[file] for file in files if file in loops] for files in (old_files, new_files))
    if before and after:
        yield from check_latest_loops(before, after, logs, percent)
    if len(kernels := logs.kernels):
        old, new = (kernels[kernels["source"].isin(files)] for files in (old_files, found.runs[-1].files))
        yield from check_lost_kernels(old, new, percent)


def _check_less_work(logs: LogTables, found: OrderedRuns, recent: int, percent: float) -> Iterator[Check]:
    """Yield an undecided check for each amount of work, such as requests or iterations, that has lately shrunk."""
    amounts = _amounts_of_work(logs, found)
    if not len(amounts):
        return
    for (name, _), rows in amounts.data.groupby(["name", amounts.case_numbers()]):
        values = rows.groupby("run")["value"].median()
        before, after = values.iloc[_just_before_recent(len(values), recent)].min(), values.iloc[-1]
        if after * (1 + percent / 100) < before and values.index[-1] >= len(found.runs) - recent:
            yield Check(Outcome.UNDECIDED, Diagnostic(Code.SERIES_LESS_WORK, setting=name, before=before, after=after))


def _amounts_of_work(logs: LogTables, found: OrderedRuns) -> LabelledTable:
    """Return the `name` and `value` of each setting and count of work, with the `run` of the nearest result."""
    names = [name for name in metric_names(logs) if is_one_of(name, "amount_of_work")]
    counts = logs.samples.rows(logs.samples.data["metric"].isin(names))
    amounts = LabelledTable.stack([logs.settings, counts.with_data(name=counts.data["metric"])])
    if not len(amounts):
        return amounts
    amounts = amounts.only_labels([label for label in amounts.labels.columns if label in found.samples.labels])
    types = {"source": object, "line": float}
    places, results = (rows.data[list(types)].astype(types).fillna({"line": 0}) for rows in (amounts, found.samples))
    places, results = places.sort_values("line"), results.assign(run=found.samples.data["run"]).sort_values("line")
    nearest = pd.merge_asof(places, results, on="line", by="source", direction="nearest")
    amounts = amounts.with_data(run=nearest["run"].set_axis(places.index))
    return amounts.rows(amounts.data["run"].notna())
