"""Run the checks that fit a result, and rank what they find by the time at stake."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from analysis.findings import cases, changes, kernels, sides, timelines
from analysis.metrics.metric import Metric
from analysis.metrics.profiles.shares import profile_totals
from analysis.model.labels import Labelled
from analysis.model.logs import Logs
from analysis.model.notes import Finding

_CASES_FOR_A_SPREAD = 3


def of_profiles(logs: Logs) -> tuple[Finding, ...]:
    """The findings in each profile, and across a job's."""
    if logs.profiles.empty:
        return ()
    totals = profile_totals(logs).set_index("profile_id")
    found = [finding for check in kernels.CHECKS for finding in check(logs.kernels, totals)]
    found += [finding for check in timelines.CHECKS for finding in check(totals)]
    return _ranked(found)


def of_comparison(pair: Sequence[Logs], metric: Metric, scores: Labelled, paired: pd.DataFrame) -> tuple[Finding, ...]:
    """What a comparison means and where it misleads, given its cases and, for profiles, its paired kernels."""
    about = [logs.profiles if metric.of_profiles else logs.sources for logs in pair]
    found = [finding for check in sides.CHECKS for finding in check(about)]
    pooled = scores.rows(scores.data["pooled"])
    if len(paired):
        found += [finding for check in changes.CHECKS for finding in check(paired)]
        found += [*_carried_over(pair[0], "baseline"), *_carried_over(pair[1], "candidate")]
    elif not metric.higher_is_better and len(pooled) >= _CASES_FOR_A_SPREAD:
        found += [finding for check in cases.CHECKS for finding in check(pooled, metric)]
    return _ranked(found)


def _carried_over(logs: Logs, role: str) -> Iterator[Finding]:
    """A side's doubts, and what the candidate could still gain. Start-up has a check of its own for both sides."""
    seen = {"startup"}
    for finding in of_profiles(logs):
        doubt = finding.doubt or finding.kind == "autotuning"
        if finding.kind not in seen and (doubt or role == "candidate"):
            seen.add(finding.kind)
            yield finding._replace(title=f"{finding.title} ({role})", doubt=doubt)


def _ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: -finding.stake_s))
