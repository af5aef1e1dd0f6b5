"""What is in some logs, and where the time goes."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from analysis.findings import collect
from analysis.metrics.cases import case_values, group_values
from analysis.metrics.metric import Metric, available_metrics, choose_metric
from analysis.metrics.observations import observe
from analysis.metrics.profiles import ranks, shares
from analysis.metrics.selection import apply_filters, exclude_kernels
from analysis.metrics.short_names import with_short_labels
from analysis.model.errors import InputError
from analysis.model.labels import Labelled
from analysis.model.logs import Logs
from analysis.model.notes import Finding, Note
from analysis.model.wording import listing
from analysis.results.options import Options


@dataclass(frozen=True, eq=False)
class Summary:
    """The tables are described in docs/api.md."""

    profiles: pd.DataFrame
    kernels: pd.DataFrame
    categories: pd.DataFrame
    host_calls: pd.DataFrame
    activity: pd.DataFrame
    across: ranks.Across | None
    job_kernels: pd.DataFrame  # summed over the GPUs, if `across` finds a job
    metric: Metric | None
    measured: Labelled
    case_values: Labelled
    group_values: Labelled
    findings: tuple[Finding, ...]
    exclusions: tuple[Note, ...]
    notes: tuple[Note, ...]
    sources: pd.DataFrame

    @cached_property
    def measurements(self) -> pd.DataFrame:
        """Every value."""
        return self.measured.flat()

    @cached_property
    def cases(self) -> pd.DataFrame:
        """One value for each case of the chosen metric."""
        return self.case_values.flat()

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The cases by group."""
        return self.group_values.flat()


def summarize(logs: Logs, options: Options) -> Summary:
    """Raises if an option cannot apply."""
    (logs,), filtered = apply_filters([logs], options.filters)
    (logs,), excluded = exclude_kernels([logs], options.exclude)
    logs = with_short_labels(logs)
    metric, metric_notes = _metric(logs.only_profiles(()), options)
    measured, cases = logs.measured, Labelled.empty(["value", "statistic", "repeats"])
    if metric:
        cases = case_values(observe(logs, metric))
    if metric and options.metric:
        measured = measured.rows(measured.data["metric"] == metric.name)
    rows, across = shares.gpu_rows(logs.kernels), ranks.across(logs.profiles)
    return Summary(
        profiles=shares.profile_totals(logs),
        kernels=rows,
        categories=shares.by_category(rows),
        host_calls=shares.host_rows(logs.kernels),
        activity=logs.activity,
        across=across,
        job_kernels=shares.over_all_profiles(rows) if across else pd.DataFrame(),
        metric=metric,
        measured=measured,
        case_values=cases,
        group_values=group_values(cases, options.group_by) if options.group_by else Labelled.empty(),
        findings=collect.of_profiles(logs),
        exclusions=(*filtered, *excluded),
        notes=(*logs.notes, *metric_notes),
        sources=logs.sources,
    )


def _metric(measured: Logs, options: Options) -> tuple[Metric | None, list[Note]]:
    offered = available_metrics(measured)
    if not offered and (options.metric or options.group_by):
        option = "--metric" if options.metric else "--group-by"
        raise InputError(f"In a summary {option} is for measurements; these logs hold only profiles. Leave it out.")
    if not offered:
        return None, []
    metric = choose_metric([measured], options.metric)
    if options.metric or len(offered) == 1:
        return metric, []
    return metric, [Note(f"Cases show {metric}. --metric picks another: {listing(offered[1:])}.")]
