"""Analyse a history: which runs changed which series, by how much, and which regressions still stand."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from analysis.analyse.failures import crash_doubts, crashes_that_lost_results
from analysis.analyse.gate import Gate, Limits
from analysis.analyse.history import checks, doubts
from analysis.analyse.history.events import (
    Event,
    changes_by_run,
    explain_changes,
    find_events,
    find_outlier_runs,
    group_series_measured_together,
)
from analysis.analyse.history.latest import with_drift
from analysis.analyse.history.run_checks import check_equal_work, check_latest_unread_timings, check_runs
from analysis.analyse.history.series import (
    Change,
    Series,
    gather_series,
    point_table,
    with_detected_changes,
    worst_series_first,
)
from analysis.analyse.loops import drop_unequal_step_times
from analysis.analyse.metrics import Metric, available_metrics, choose_metrics, is_minor_metric, may_be_main_metric
from analysis.analyse.options import Options
from analysis.analyse.profiles.explanation import Explanation
from analysis.analyse.profiles.steps import StepRemark, should_compare_by_step, step_times, step_totals
from analysis.analyse.samples import samples_of
from analysis.analyse.selection import apply_filters, exclude_kernels
from analysis.model.codes import Code
from analysis.model.diagnostic import Diagnostic
from analysis.model.errors import InputError
from analysis.model.labels import LabelledTable, find_label
from analysis.model.log_tables import LogTables
from analysis.model.parse_report import ParseReport
from analysis.model.run import Run
from analysis.model.sample import Statistic
from analysis.model.sentence import Option, fill
from analysis.model.wording import listing
from analysis.runs.file_names import with_short_hash
from analysis.runs.identity import OrderedRuns, find_runs
from analysis.stats.change_points import SHORTEST_LEVEL, SMALLEST_CHANGE

RECENT_RUNS = 10
CHANGE_COLUMNS = [
    "run", "previous_run", "date", "before", "after", "speedup", "verdict", "status", "gradual", "good", "bad",
    "fails_gate",
]  # fmt: skip
_CHANGE_TYPES = {
    "series": int, "run": int, "previous_run": int, "before": float, "after": float, "speedup": float, "verdict": str,
    "status": str, "gradual": bool, "good": int, "bad": int, "fails_gate": bool,
}  # fmt: skip
_SERIES_COLUMNS = ["metric", "unit", "runs", "changes", "first", "latest", "speedup", "state"]
_SERIES_COLUMNS += ["regression", "before_regression"]
_RUN_NUMBER_COLUMNS = ("run", "previous_run", "good", "bad")


@dataclass(frozen=True, kw_only=True)
class HistoryOptions(Options):
    """The options of a history."""

    order: str | None = None
    higher_is_better: bool = False
    limits: Limits = field(default_factory=Limits)
    recent: int = RECENT_RUNS


@dataclass(frozen=True, eq=False)
class History:
    """The runs, series and events of a history, both as objects and as the tables that docs/api.md describes.

    The objects refer to a run by its index in `all_runs`, and to a series by its index in `all_series` and `labels`.
    """

    all_runs: tuple[Run, ...]
    order: str
    all_series: list[Series]
    labels: pd.DataFrame
    all_events: list[Event]
    causes: dict[int, Explanation]  # by run, for the events in profiles
    group_labels: list[str]
    gate: Gate | None
    failing_changes: frozenset[Change]
    recent: int
    left_out: tuple[Diagnostic, ...]
    diagnostics: tuple[Diagnostic, ...]
    sources: pd.DataFrame
    parse_reports: tuple[ParseReport, ...]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A table of the runs, oldest first."""
        return pd.DataFrame([{"run": run.name, "commit": run.commit, "date": run.date} for run in self.all_runs])

    @cached_property
    def series(self) -> pd.DataFrame:
        """A table of the series, worst first."""
        return self.series_table.renumbered().flat()

    @cached_property
    def points(self) -> pd.DataFrame:
        """A table of each series' value in each of its runs."""
        return self._with_series_labels(self.with_run_names(point_table(self.all_series)), ["run", "date", "value"])

    @cached_property
    def changes(self) -> pd.DataFrame:
        """A table of the changes of level, by series and then by run."""
        return self._with_series_labels(self.with_run_names(self.change_table(self.all_changes)), CHANGE_COLUMNS)

    @cached_property
    def events(self) -> pd.DataFrame:
        """A table of the runs at which some series changed, oldest first."""
        return self.with_run_names(pd.DataFrame(self.all_events, columns=Event._fields).astype(Event.__annotations__))

    @cached_property
    def groups(self) -> pd.DataFrame:
        """A table of the groups of series, which is empty unless the user names labels to group by."""
        return self.group_table.flat()

    @cached_property
    def all_changes(self) -> list[Change]:
        """The changes of all series, by series and then by run."""
        return [change for each in self.all_series for change in each.changes]

    @cached_property
    def worst_first(self) -> list[Series]:
        """The series, starting with the one whose standing regression is worst."""
        return worst_series_first(self.all_series)

    @cached_property
    def short_names(self) -> pd.Series:
        """The name of each run, with a long hash cut short."""
        return self.runs["run"].map(with_short_hash)

    @cached_property
    def series_table(self) -> LabelledTable:
        """A row for each series, worst first and indexed by its number."""
        numbers = [each.number for each in self.worst_first]
        data = pd.DataFrame(map(_series_row, self.worst_first), index=numbers, columns=_SERIES_COLUMNS)
        return LabelledTable(self.labels.loc[numbers], data)

    @cached_property
    def group_table(self) -> LabelledTable:
        """For each group: its series, how many changed or have a standing regression, and their mean speedup."""
        if not self.group_labels:
            return LabelledTable.empty()
        keys = [self.series_table.labels[label] for label in self.group_labels]
        data = self.series_table.data
        standing = [bool(each.regressions) for each in self.worst_first]
        counts = pd.DataFrame({"series": 1, "changed": data["changes"] > 0, "standing": standing})
        finite = data["speedup"].where(data["speedup"].between(0, math.inf, inclusive="neither"))
        geomeans = np.exp(finite.transform("log").groupby(keys, sort=False).mean())
        return LabelledTable.from_index(counts.groupby(keys, sort=False).sum().assign(geomean=geomeans))

    def change_table(self, changes: Sequence[Change]) -> pd.DataFrame:
        """Return a row for each of these changes, with its series and runs as numbers."""
        rows = [
            (each.series, each.run, each.before.end, each.before.value, each.after.value, each.speedup,
             str(each.verdict), str(each.status), each.gradual, each.good, each.bad, each in self.failing_changes)
            for each in changes
        ]  # fmt: skip
        return pd.DataFrame(rows, columns=list(_CHANGE_TYPES)).astype(_CHANGE_TYPES)

    def with_run_names(self, table: pd.DataFrame, short: bool = False) -> pd.DataFrame:
        """Replace the run numbers in a table by the runs' names or `short` names, and add each row's `date`."""
        names = self.short_names if short else self.runs["run"]
        named = {column: table[column].map(names) for column in _RUN_NUMBER_COLUMNS if column in table}
        return table.assign(**named, date=table["run"].map(self.runs["date"]))

    def _with_series_labels(self, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        series = self.series_table.rows(table["series"]).renumbered()
        return LabelledTable(series.labels, series.data[["metric", "unit"]].join(table[columns])).flat()


def build_history(logs: LogTables, options: HistoryOptions) -> History:
    """Return the history in these logs. Raises if they hold only one run."""
    if options.recent < 1:
        raise InputError(fill("{--recent} is {recent}. Give a number of runs above zero.", recent=options.recent))
    (logs,), filtered = apply_filters([logs], options.filters)
    (logs,), excluded = exclude_kernels([logs], options.exclude)
    (logs,), about_batches = drop_unequal_step_times([logs], options)
    metrics, limits = _choose_metrics(logs, options), options.limits
    main, recent = metrics[0], max(options.recent, SHORTEST_LEVEL)  # no change point is newer than that
    # The totals of traces with more or fewer steps say nothing about speed.
    per_step = main.of_profiles and main.unit == "s" and should_compare_by_step([logs], is_asked=False)
    found = _find_runs(logs, metrics, options.order, per_step)
    run_names = [with_short_hash(run.name) for run in found.runs]

    gathered = gather_series(found.samples, metrics, len(found.runs), options.statistic)
    percents = checks.threshold_per_series(gathered.series, gathered.labels, limits)
    smallest = min(SMALLEST_CHANGE, percents.fillna(math.inf).min() / 100)
    series = [with_drift(each, recent) for each in with_detected_changes(gathered.series, smallest)]
    groups = group_series_measured_together(series, gathered.labels)
    events = find_events(series, groups, len(found.runs))
    failing = checks.failing_changes(series, percents, recent)
    explainable = changes_by_run([each for each in series if each.metric == main and main.of_profiles])

    of_inputs = [
        *about_batches,
        *found.diagnostics,
        *gathered.diagnostics,
        *(_per_step_notes(logs) if per_step else ()),
    ]
    gate = None
    if limits.is_on:
        means = with_detected_changes(_series_of_means(found, metrics, logs, options.statistic), smallest)
        unasked = [] if options.metrics else metrics[1:]
        loose = [metric for metric in unasked if metric.is_speed and is_minor_metric(metric, logs)]
        of_series = checks.check_series(series, means, percents, recent, run_names, loose)
        of_runs = list(check_runs(logs, found, of_inputs, recent, percents.min()))
        if not options.metrics:
            of_runs += check_latest_unread_timings(logs, found, recent, percents.min())
        if main.is_profile_time:
            of_main = gathered.samples["series"].isin([each.number for each in series if each.metric == main])
            of_runs += check_equal_work(gathered.samples[of_main], logs, main, recent, percents.min())
        gate = Gate(limits, (*of_series, *of_runs))
    diagnostics = [
        *of_inputs,
        *doubts.machine_change_doubts(events, run_names),
        *crash_doubts(logs, crashes_that_lost_results(logs)),
        *(() if options.metrics else _other_metrics_notes(logs, metrics)),
        *doubts.series_diagnostics(series, run_names, recent, limits.is_on),
        *_unknown_direction_notes(metrics),
        *doubts.outlier_run_notes(find_outlier_runs(groups, len(found.runs)), run_names),
        *logs.diagnostics,
    ]
    return History(
        all_runs=found.runs,
        order=found.order,
        all_series=series,
        labels=gathered.labels,
        all_events=events,
        causes={run: explain_changes(own, gathered.samples, logs, main) for run, own in explainable.items()},
        group_labels=[find_label(name, gathered.labels.columns) for name in options.group_by],
        gate=gate,
        failing_changes=failing,
        recent=recent,
        left_out=(*filtered, *excluded),
        diagnostics=tuple(dict.fromkeys(diagnostics)),
        sources=logs.sources,
        parse_reports=logs.parse_reports,
    )


def _choose_metrics(logs: LogTables, options: HistoryOptions) -> list[Metric]:
    """Return the metrics that the user names, or else all that can be called better or worse, the main one first.

    Of profiles, only the GPU time is taken, and for a gate the elapsed time too.
    """
    metrics = choose_metrics([logs], options.metrics)
    if not options.metrics:
        others = (metric for metric in available_metrics(logs) if metric.is_speed or metric.has_known_direction)
        metrics = list(
            dict.fromkeys([*metrics, *(each for each in others if _is_included_by_default(each, options.limits))])
        )
    if not options.higher_is_better:
        return metrics
    if all(metric.has_known_direction and not metric.higher_is_better for metric in metrics):
        template = "More {metric} is never better. Leave out {--higher-is-better}, or pick another {--metric}."
        raise InputError(fill(template, metric=str(metrics[0])))
    return [metric if metric.has_known_direction else metric._replace(higher_is_better=True) for metric in metrics]


def _is_included_by_default(metric: Metric, limits: Limits) -> bool:
    return may_be_main_metric(metric) or (limits.is_on and metric.name == "span")


def _series_of_means(found: OrderedRuns, metrics: list[Metric], logs: LogTables, statistic: Statistic) -> list[Series]:
    """Return the series again with each run's mean, which shows the stalls that a median hides.

    Steps of warm-up are left out, because they weigh more in a shorter trace.
    """
    samples = found.samples
    cases = [samples.case_numbers(), "metric", "run"]
    if statistic != Statistic.MEDIAN or samples.data.groupby(cases, sort=False).ngroups == len(samples):
        return []
    if not logs.steps.empty:
        steps = step_times(logs).set_index(["profile_id", "name"])
        warm_up = steps.index[steps["remark"] == StepRemark.WARM_UP]
        samples = samples.rows(~pd.MultiIndex.from_frame(samples.data[["profile_id", "step"]]).isin(warm_up))
    return gather_series(samples, metrics, len(found.runs), Statistic.MEAN).series


def _find_runs(logs: LogTables, metrics: list[Metric], order_label: str | None, per_step: bool) -> OrderedRuns:
    samples = LabelledTable.stack(
        [samples_of(logs, each, per_step).with_data(metric=n) for n, each in enumerate(metrics)]
    )
    if len(metrics) > 1 or len(logs.sources) > 1 or not samples.data["line"].is_monotonic_increasing:
        files = pd.Index(logs.sources["source"].unique()).get_indexer(pd.Index(samples.data["source"]))
        samples = samples.rows(np.lexsort([samples.data["line"].astype(float), files])).renumbered()
    found = find_runs(samples, logs, order_label)
    if len(found.runs) < 2:
        advice = "Give a folder of runs, or a table with a commit or date column, or name a column with {--order}."
        raise InputError(fill("holds only one run, and a history needs several. " + advice), listing(logs.paths))
    return found


def _per_step_notes(logs: LogTables) -> Iterator[Diagnostic]:
    yield Diagnostic(Code.RUNS_BY_MEDIAN_STEP)
    if files := sorted(set(logs.profiles["source"]) - set(step_totals(logs)["source"])):
        yield Diagnostic(Code.RUNS_WITHOUT_STEPS, doubt=True, files=files)


def _other_metrics_notes(logs: LogTables, metrics: list[Metric]) -> Iterator[Diagnostic]:
    if others := {metric.name for metric in available_metrics(logs)} - {metric.name for metric in metrics}:
        yield Diagnostic(Code.OTHER_SERIES_METRICS, others=sorted(others), option=Option("--metric"))


def _unknown_direction_notes(metrics: list[Metric]) -> Iterator[Diagnostic]:
    if names := [str(metric) for metric in metrics if not metric.has_known_direction]:
        yield Diagnostic(Code.UNKNOWN_SERIES_DIRECTION, doubt=True, metrics=names, option=Option("--higher-is-better"))


def _series_row(series: Series) -> tuple[object, ...]:
    metric, first, latest = series.metric, series.levels[0].value, series.levels[-1].value
    counts = len(series.values), len(series.changes)
    before = series.main_change.before.value if series.main_change and series.regressions else math.nan
    return (
        metric.name,
        metric.unit,
        *counts,
        first,
        latest,
        series.speedup,
        str(series.state),
        series.regression,
        before,
    )
