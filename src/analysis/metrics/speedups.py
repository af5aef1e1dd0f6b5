"""Speedups with their certainty, the gate, and summaries over cases."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.metrics import significance
from analysis.metrics.matching import Matched
from analysis.metrics.observations import Metric
from analysis.metrics.totals import poolable
from analysis.model import CASE_COLUMNS

ROSE_FROM_ZERO = "rose from zero"  # it has no ratio, but fails any gate


class Speedup(NamedTuple):
    """Above 1 is better. `total` is the ratio of summed costs, which rates do not have."""

    geomean: float | None
    total: float | None
    worst: float | None
    best: float | None


def score_cases(matched: Matched, metric: Metric, fail_if_slower: float | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of cases that have a ratio, and the table of those that have none, with the reason."""
    grouped = matched.repeats.groupby(["case", "side"])["value"]
    median, count, least, most = (
        grouped.agg(how).unstack().reindex(columns=[0, 1]) for how in ("median", "size", "min", "max")
    )
    positive = (median > 0).all(axis=1)
    zero_side = np.where(median.loc[~positive, 0] > 0, "candidate", "baseline")
    zeros = [f"zero in the {side}, which may mean unsupported" for side in zero_side]
    if metric.name in ("allocations", "memory"):  # here a zero is a real count
        zeros = [ROSE_FROM_ZERO if value > 0 else "zero in the candidate" for value in median.loc[~positive, 1]]
    reasons = pd.concat([matched.reasons, pd.Series(zeros, index=median.index[~positive], dtype=object)]).sort_index()
    median, count, least, most = (table[positive] for table in (median, count, least, most))

    top, bottom = (1, 0) if metric.higher_is_better else (0, 1)
    cases = pd.DataFrame({"baseline": median[0], "candidate": median[1], "speedup": median[top] / median[bottom]})
    repeats = matched.repeats[matched.repeats["case"].isin(cases.index)]
    cases = cases.join(_certainty(repeats, count.astype(int), top, cases["speedup"]))
    cases["statistic"] = repeats.groupby("case")["statistic"].first()
    cases[["baseline_repeats", "candidate_repeats"]] = count.astype(int)
    labels = matched.labels.loc[cases.index]
    cases["pooled"] = poolable(labels, cases["baseline"])
    limit = 1 + (np.inf if fail_if_slower is None else fail_if_slower / 100) + 1e-9
    apart = least[bottom] > limit * most[top]  # even the candidate's best run against the baseline's worst
    cases["fails_gate"] = (1 / cases["speedup"] > limit) & ((cases["verdict"] == "slower") | apart)
    unmatched = matched.labels.loc[reasons.index].assign(reason=reasons)
    return labels.join(cases[CASE_COLUMNS]), unmatched.reset_index(drop=True)


def overall(cases: pd.DataFrame, metric: Metric) -> Speedup:
    pooled = cases[cases["pooled"]] if cases["pooled"].any() else cases
    if pooled.empty:
        return Speedup(None, None, None, None)
    total = None if metric.higher_is_better else float(pooled["baseline"].sum() / pooled["candidate"].sum())
    return Speedup(geomean(pooled["speedup"]), total, float(pooled["speedup"].min()), float(pooled["speedup"].max()))


def by_group(cases: pd.DataFrame, labels: list[str], metric: Metric) -> pd.DataFrame:
    rows = [
        (*group, int(members["pooled"].sum()) or len(members), *overall(members, metric))
        for group, members in cases.groupby(labels, sort=False)
    ]
    table = pd.DataFrame(rows, columns=[*labels, "cases", *Speedup._fields])
    return table.astype(dict.fromkeys(Speedup._fields, float))


def geomean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def _certainty(repeats: pd.DataFrame, count: pd.DataFrame, top: int, speedup: pd.Series) -> pd.DataFrame:
    """Cases with equal numbers of repeats are tested together, as one array."""
    values = repeats["value"].to_numpy()
    starts = (count.sum(axis=1).cumsum() - count.sum(axis=1)).to_numpy()
    low, high, p_value, direction = np.full((4, len(count)), np.nan)
    for (n, m), positions in count.groupby([0, 1]).indices.items():
        if significance.is_testable(n, m):
            block = values[starts[positions, None] + np.arange(n + m)]
            sides = block[:, :n], block[:, n:]
            p_value[positions], direction[positions] = significance.mann_whitney(sides[top], sides[1 - top])
            low[positions], high[positions] = significance.ratio_interval(sides[top], sides[1 - top])
    verdict = significance.verdicts(p_value, direction, speedup.to_numpy())
    return pd.DataFrame({"low": low, "high": high, "p_value": p_value, "verdict": verdict}, index=count.index)
