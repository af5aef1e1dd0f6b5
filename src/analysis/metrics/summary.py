"""`summarize`: what is in some logs, and where the time goes."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from analysis.errors import InputError
from analysis.metrics import export, ranks, shares
from analysis.metrics.findings import profile_findings
from analysis.metrics.inputs import Source, as_logs
from analysis.metrics.observations import Metric, available_metrics, choose_metric, observations
from analysis.metrics.selection import Texts, as_list, find_label, select
from analysis.metrics.sides import with_short_labels
from analysis.metrics.totals import poolable
from analysis.model import Finding, Note, combine, label_columns, listing


@dataclass(frozen=True, eq=False)
class Summary:
    """The tables are described in docs/api.md."""

    profiles: pd.DataFrame
    kernels: pd.DataFrame
    categories: pd.DataFrame
    host_calls: pd.DataFrame
    activity: pd.DataFrame
    measurements: pd.DataFrame
    across: ranks.Across | None
    job_kernels: pd.DataFrame  # summed over the GPUs, if `across` finds a job
    metric: Metric | None
    cases: pd.DataFrame
    groups: pd.DataFrame
    findings: tuple[Finding, ...]
    exclusions: tuple[Note, ...]
    notes: tuple[Note, ...]
    sources: pd.DataFrame

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return export.summary_dict(self)


def summarize(
    *sources: Source, metric: str | None = None, filters: Texts = (), exclude: Texts = (), group_by: Texts = ()
) -> Summary:
    """Summarise logs, files or folders. The options are those of `benchbook summary`."""
    (logs,), exclusions = select([combine([as_logs(source) for source in sources])], filters, exclude)
    logs = with_short_labels(logs)
    only_measured = replace(logs, profiles=logs.profiles[:0])
    offered = available_metrics(only_measured)
    if (metric or group_by) and not offered:
        option = "--metric" if metric else "--group-by"
        raise InputError(f"In a summary {option} is for measurements; these logs hold only profiles. Leave it out.")
    chosen = choose_metric([only_measured], metric) if offered else None
    cases = _cases(observations(logs, chosen)) if chosen else pd.DataFrame(columns=["value", "statistic", "repeats"])
    notes, measurements = list(logs.notes), logs.measurements
    if metric:
        measurements = measurements[measurements["metric"] == (chosen and chosen.name)]
    elif len(offered) > 1:
        notes.append(Note(f"Cases show {chosen}. --metric picks another: {listing(offered[1:])}."))
    rows, across = shares.gpu_rows(logs.kernels), ranks.across(logs.profiles)
    return Summary(
        profiles=shares.profile_totals(logs),
        kernels=rows,
        categories=shares.by_category(rows),
        host_calls=shares.with_shares(logs.kernels[logs.kernels["kind"] == "host"]),
        activity=logs.activity,
        measurements=measurements,
        across=across,
        job_kernels=shares.over_all_profiles(rows) if across else pd.DataFrame(),
        metric=chosen,
        cases=cases,
        groups=_groups(cases, as_list(group_by)),
        findings=tuple(profile_findings(logs)),
        exclusions=tuple(exclusions),
        notes=tuple(notes),
        sources=logs.sources,
    )


def _cases(rows: pd.DataFrame) -> pd.DataFrame:
    """One value a case: the median of its repeats, on the best statistic that it has."""
    labels = label_columns(rows)
    preference = (
        rows["statistic"].map({"sample": 0, "median": 1, "mean": 2, "min": 3, "once": 4, "stddev": 6}).fillna(5)
    )
    case = rows.groupby(labels, sort=False).ngroup() if labels else pd.Series(0, rows.index)
    best = preference == preference.groupby(case).transform("min")
    grouped = rows[best].groupby(case[best])
    cases = grouped[[*labels, "statistic"]].first().join(grouped["value"].agg(value="median", repeats="size"))
    return cases[[*labels, "value", "statistic", "repeats"]].reset_index(drop=True)


def _groups(cases: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    if not names:
        return pd.DataFrame()
    known = list(cases.columns[:-3])
    groups = cases[poolable(cases[known], cases["value"])].groupby(
        [find_label(name, known) for name in names], sort=False
    )
    return groups["value"].agg(cases="size", least="min", middle="median", most="max").reset_index()
