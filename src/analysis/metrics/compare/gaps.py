"""The cases that have no ratio, and those that broke."""

from typing import NamedTuple

import pandas as pd

from analysis.metrics.matching import Matched
from analysis.metrics.metric import Metric
from analysis.model.columns import ROLES
from analysis.model.labels import Labelled
from analysis.model.wording import listing

BASELINE, CANDIDATE = 0, 1  # places in ROLES
ROSE_FROM_ZERO, FELL_TO_ZERO = "rose from zero", "fell to zero"  # for the worse: no ratio, but it fails any gate
ONLY_IN_BASELINE = "only in the baseline"
NO_SHARED_STATISTIC = "the sides print no statistic in common"
UNCHECKED = (ONLY_IN_BASELINE, NO_SHARED_STATISTIC)  # such a case ran in the baseline, and may hide a regression


class _Tally(NamedTuple):
    """The runs of one case on one side."""

    worked: int
    failed: float
    reason: str

    def is_worse_than(self, baseline: "_Tally | None") -> bool:
        """Whether the case ran in the baseline, and broke less often there."""
        return bool(baseline and baseline.worked and self.failed * baseline.worked > baseline.failed * self.worked)


def broken_cases(matched: Matched, medians: pd.DataFrame, metric: Metric) -> Labelled:
    """A row for each case and `side` with failures, their `reason`, and whether that `fails_gate`. Indexed by case.

    A candidate fails if a greater share of its runs broke than of the baseline's. A speed of zero is a failure too.
    """
    runs = matched.observed
    if metric.is_speed:
        is_zero = pd.MultiIndex.from_frame(runs[["case", "side"]]).isin(_zeros(medians))
        runs = runs.assign(failure=runs["failure"].mask(is_zero & (runs["failure"] == ""), "zero"))
    runs = runs[runs["case"].isin(runs.loc[runs["failure"] != "", "case"])]
    tallies = {key: _tally(own) for key, own in runs.groupby(["case", "side"])}
    broken = {key: tally for key, tally in tallies.items() if tally.failed}
    data = pd.DataFrame(
        [
            (ROLES[side], tally.reason, tally.is_worse_than(tallies.get((case, BASELINE))))
            for (case, side), tally in broken.items()
        ],
        index=[case for case, _ in broken],
        columns=["side", "reason", "fails_gate"],
    )
    return Labelled(matched.labels.loc[data.index], data.astype({"side": str, "reason": str, "fails_gate": bool}))


def unscored_cases(matched: Matched, medians: pd.DataFrame, metric: Metric) -> Labelled:
    """The cases without a ratio, with the `reason`. Indexed by case."""
    rows = matched.observed[~matched.observed["case"].isin(medians.dropna().index)]
    only_in = {BASELINE: ONLY_IN_BASELINE, CANDIDATE: "only in the candidate"}
    reasons = rows.groupby("case")["side"].mean().map(only_in).astype(object).fillna(NO_SHARED_STATISTIC)
    is_broken = (rows["failure"] != "").groupby([rows["case"], rows["side"]]).all()
    for case, sides in is_broken[is_broken].reset_index().groupby("case")["side"]:
        reasons[case] = "broken on both sides" if len(sides) > 1 else f"broken in the {ROLES[sides.iloc[0]]}"
    zeros = medians.dropna()[(medians.dropna() <= 0).any(axis=1)]
    why_zero = [_why_zero(before, after, metric) for before, after in zeros.to_numpy()]
    reasons = pd.concat([reasons, pd.Series(why_zero, index=zeros.index, dtype=object)]).sort_index()
    return Labelled(matched.labels.loc[reasons.index], reasons.to_frame("reason"))


def _zeros(medians: pd.DataFrame) -> list[tuple[int, int]]:
    return [(case, side) for side in (BASELINE, CANDIDATE) for case in medians.index[medians[side] == 0]]


def _tally(runs: pd.DataFrame) -> _Tally:
    failures = runs[runs["failure"] != ""]
    # A run that printed several statistics is still one run.
    worked = max(runs.loc[runs["failure"] == "", "statistic"].value_counts(), default=0)
    failed, reason = failures["runs"].sum(), listing(failures["failure"].unique(), 2)
    has_own_count = reason[:1].isdigit() or failed != len(failures)  # as "3 failed requests" has
    if worked and not has_own_count:
        reason += f", in {failed:,.0f} of {failed + worked:,.0f} runs"
    return _Tally(worked, failed, reason)


def _why_zero(before: float, after: float, metric: Metric) -> str:
    """A speed of zero is no measurement, but a count of zero is."""
    side = "candidate" if before > 0 else "baseline"
    if metric.is_speed:
        return f"zero in the {side}, which may mean unsupported"
    if min(before, after) < 0:
        return "below zero"
    if (after > 0 and not metric.higher_is_better) or (before > 0 and metric.higher_is_better):
        return ROSE_FROM_ZERO if after > 0 else FELL_TO_ZERO
    return "zero in the baseline" if after > 0 else "zero in the candidate"
