"""The cases that have no ratio, and those that broke."""

import pandas as pd

from analysis.metrics.matching import Matched
from analysis.metrics.metric import Metric
from analysis.model.labels import Labelled
from analysis.model.wording import listing

BASELINE, CANDIDATE = 0, 1
ROLES = {BASELINE: "baseline", CANDIDATE: "candidate"}
ROSE_FROM_ZERO, FELL_TO_ZERO = "rose from zero", "fell to zero"  # for the worse: no ratio, but it fails any gate
ONLY_IN_BASELINE = "only in the baseline"
NO_SHARED_STATISTIC = "the sides print no statistic in common"
UNCHECKED = (ONLY_IN_BASELINE, NO_SHARED_STATISTIC)  # such a case ran in the baseline, and may hide a regression


def broken_cases(matched: Matched, medians: pd.DataFrame, metric: Metric) -> Labelled:
    """A row for each case and `side` with failures, their `reason`, and whether that `fails_gate`. Indexed by case.

    A candidate fails if a greater share of its runs broke than of the baseline's. A speed of zero is a failure too.
    """
    rows = matched.observed
    if metric.is_speed:
        is_zero = pd.MultiIndex.from_frame(rows[["case", "side"]]).isin(_zeros(medians))
        rows = rows.assign(failure=rows["failure"].mask(is_zero & (rows["failure"] == ""), "zero"))
    rows = rows[rows["case"].isin(rows.loc[rows["failure"] != "", "case"])]
    # A run that printed several statistics is still one run.
    worked = rows[rows["failure"] == ""].groupby(["case", "side", "statistic"]).size().groupby(["case", "side"]).max()
    failed = rows[rows["failure"] != ""].groupby(["case", "side"])
    table = failed.agg(
        runs=("runs", "sum"), rows=("runs", "size"), reason=("failure", lambda own: listing(own.unique(), 2))
    )
    table["worked"] = worked.reindex(table.index, fill_value=0)
    share = table["runs"] / (table["runs"] + table["worked"])
    cases, sides = (table.index.get_level_values(level) for level in ("case", "side"))
    in_baseline = pd.MultiIndex.from_arrays([cases, [BASELINE] * len(cases)])
    is_worse = (share.to_numpy() > share.reindex(in_baseline, fill_value=0).to_numpy()) & in_baseline.isin(worked.index)
    reasons = list(map(_with_tally, table["reason"], table["runs"], table["rows"], table["worked"]))
    data = pd.DataFrame({"side": sides.map(ROLES), "reason": reasons, "fails_gate": is_worse}).set_axis(cases)
    return Labelled(matched.labels.loc[cases], data)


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
    return [(case, side) for side in ROLES for case in medians.index[medians[side] == 0]]


def _with_tally(reason: str, runs: float, rows: int, worked: int) -> str:
    """A reason that stands for several runs, such as a count of failed requests, has its own tally."""
    if not worked or runs != rows or reason[:1].isdigit():
        return reason
    return f"{reason}, in {rows:,} of {rows + worked:,} runs"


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
