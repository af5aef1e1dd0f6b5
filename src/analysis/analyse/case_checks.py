"""Check each case of a comparison against its threshold. docs/method.md gives the rules and their error rates."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from analysis.analyse import failures
from analysis.analyse.case_results import (
    CaseResults,
    SignificanceMethod,
    Verdict,
    aggregate_by_side,
    estimate_case_ratios,
    judge_speedups,
    one_value_per_run,
)
from analysis.analyse.cases import BASELINE, CANDIDATE
from analysis.analyse.gate import FAR_SLOWER, FAR_SLOWER_TRACE, TOO_FAST, Limits, percent_as_factor
from analysis.analyse.metrics import Metric
from analysis.model.arrays import Floats, Mask
from analysis.model.check import Check, Outcome
from analysis.model.codes import Code
from analysis.model.columns import ROLES
from analysis.model.diagnostic import Diagnostic
from analysis.model.sample import Statistic
from analysis.model.sentence import Option
from analysis.model.vocabulary import is_one_of
from analysis.stats.ratios import ALPHA, MOST_RUNS_ADVISED, LogRatioEstimates, runs_needed

# To pass, the runs must rule out this many times the threshold. No number of runs could rule out just over it.
_MARGIN = 2
_UNBOUNDED = 10  # times slower; a bound beyond this says only that the runs are too few
_STALL = 1.2  # times the baseline's slowest run or sample
_FEWEST_STALLS = 2  # a single one is an outlier
_STALLED_MEAN = 1.5  # times, for the mean of one run whose samples are not listed
_USED_COLUMNS = ["speedup", "verdict", "error", "freedom", "alpha"]
_USED_COLUMNS += [f"{role}_{noun}" for role in ROLES for noun in ("runs", "repeats", "spread")]

_Columns = dict[str, np.ndarray]  # each with a value for each case


def check_speeds(
    results: CaseResults, limits: Limits, work_scale: float, names_metric: bool, is_main: bool = True
) -> list[Check]:
    """Return a check for each case with a ratio, in order. With `names_metric`, each reason says which metric it is.

    The candidate did `work_scale` times the baseline's work. A single value of a metric that is not among the main
    ones is noisier, so it is judged like a single run.
    """
    cases, metric = results.with_ratio, results.metric
    if not len(cases):
        return []
    # Plain arrays, as a gate may have dozens of metrics and each step of pandas has a fixed cost.
    table = {name: cases.data[name].to_numpy() for name in _USED_COLUMNS}
    table["limit"] = limits.threshold_per_case(cases.labels, metric).to_numpy()
    table |= {"slowdown": 1 / table["speedup"], "factor": percent_as_factor(table["limit"])}
    table |= _slowdown_bounds(table, results.method) | _stalls_hidden_by_median(results, table["factor"])
    rules = _fail_or_undecided_rules(table, results, work_scale, is_main)
    chosen = np.select([applies for applies, *_ in rules], range(len(rules)), len(rules))
    checks = [Check(Outcome.PASS, case=name) for name in cases.names()]
    for place in np.flatnonzero(chosen < len(rules)):
        (_, outcome, code), name = rules[chosen[place]], checks[place].case
        row = {column: values.item(place) for column, values in table.items()}
        subject = f"{metric.name} of {name}" if names_metric or not metric.is_speed else name
        reason = _make_reason_diagnostic(code, subject if name else str(metric), row, metric)
        checks[place] = Check(outcome, reason, name, harm=max(row["slowdown"], row["total"], 1) - 1)
    return checks


def check_broken_cases(results: CaseResults) -> Iterator[Check]:
    """Fail each case that broke in the candidate, or that got worse from or to zero."""
    if not (len(results.broken) or len(results.without_ratio)):
        return
    broken = results.broken.rows(results.broken.data["fails_gate"])
    for name, reason in zip(broken.full_names(), broken.data["reason"], strict=True):
        yield Check(Outcome.FAIL, Diagnostic(Code.CASE_BROKE, case=name, reason=reason), name, harm=math.inf)
    zeros = results.without_ratio.rows(results.without_ratio.data["reason"].isin(failures.INFINITELY_WORSE))
    for name, change in zip(zeros.full_names(), zeros.data["reason"], strict=True):
        reason = Diagnostic(Code.CHANGE_AT_ZERO, case=name, metric=results.metric, change=change)
        yield Check(Outcome.FAIL, reason, name, harm=math.inf)


def check_zero_baselines(results: CaseResults, limits: Limits) -> Iterator[Check]:
    """Yield an undecided check for each time that was zero in the baseline, as a coarse timer reads, and is no more."""
    cases = results.without_ratio.rows(
        results.without_ratio.data["reason"] == failures.NoRatioReason.NO_SPEED_IN_BASELINE
    )
    if len(cases) and not results.metric.higher_is_better:
        after = results.values[CANDIDATE].reindex(cases.data.index)
        for name in cases.full_names()[(after > 0) & limits.threshold_per_case(cases.labels, results.metric).notna()]:
            yield Check(Outcome.UNDECIDED, Diagnostic(Code.TIME_WAS_ZERO, case=name), name)


def check_absent_cases(results: CaseResults, limits: Limits) -> Iterator[Check]:
    """Yield a check for each of the baseline's cases that the candidate lacks. It fails only with `require_all`."""
    outcome = Outcome.FAIL if limits.require_all else Outcome.UNDECIDED
    for name in failures.absent_cases(results.without_ratio).full_names():
        yield Check(outcome, Diagnostic(Code.CASE_ABSENT, case=name), name)


def _fail_or_undecided_rules(
    table: _Columns, results: CaseResults, work_scale: float, is_main: bool
) -> list[tuple[Mask, Outcome, Code]]:
    """Return the rules that keep a case from passing, each with the cases that it holds for. The first decides."""
    is_past, is_tested = table["slowdown"] > table["factor"], table["verdict"] != Verdict.UNTESTED
    has_no_spread = np.isnan(table["baseline_spread"]) & np.isnan(table["candidate_spread"])
    is_one_value = (table["baseline_repeats"] + table["candidate_repeats"] == len(ROLES)) & has_no_spread & is_main
    is_far = _least_slowdown(table, results) >= FAR_SLOWER
    if results.metric.of_profiles:
        is_within_noise = results.with_ratio.data["within_noise"].to_numpy(bool, na_value=False)
        is_far |= ~is_tested & (table["slowdown"] >= FAR_SLOWER_TRACE) & ~is_within_noise
    may_be_past = table["most_slowdown"] > percent_as_factor(_MARGIN * table["limit"])
    may_be_worse = (table["speedup"] > table["factor"]) & (not results.metric.has_known_direction)
    is_too_fast = (table["speedup"] > TOO_FAST) & ~np.isnan(table["limit"]) & results.metric.is_speed
    return [
        (is_past & _are_totals_of_more_cases(results), Outcome.UNDECIDED, Code.TOTAL_OF_MORE_CASES),
        (is_past & (table["slowdown"] <= table["factor"] * work_scale), Outcome.UNDECIDED, Code.MORE_WORK),
        (is_past & ((table["verdict"] == Verdict.SLOWER) | is_far | is_one_value), Outcome.FAIL, Code.CASE_SLOWER),
        (table["least_total"] > table["factor"], Outcome.FAIL, Code.TOTAL_SLOWER),
        (is_past & ~is_tested, Outcome.UNDECIDED, Code.SLOWER_IN_ONE_RUN),
        (is_past, Outcome.UNDECIDED, Code.SLOWER_UNCONFIRMED),
        (table["has_stalls"], Outcome.UNDECIDED, Code.STALLS),
        (may_be_past & (table["most_slowdown"] > _UNBOUNDED), Outcome.UNDECIDED, Code.SLOWDOWN_UNBOUNDED),
        (may_be_past, Outcome.UNDECIDED, Code.TOO_NOISY),
        (may_be_worse, Outcome.UNDECIDED, Code.DIRECTION_DECIDES),
        (is_too_fast, Outcome.UNDECIDED, Code.TOO_FAST),
        (_are_missing_from_some_runs(table, results.runs), Outcome.UNDECIDED, Code.ABSENT_FROM_RUNS),
    ]


def _make_reason_diagnostic(code: Code, case: str, row: dict[str, Any], metric: Metric) -> Diagnostic:
    if code == Code.DIRECTION_DECIDES:
        options = {"higher": Option("--higher-is-better"), "lower": Option("--column", "NAME=time")}
        return Diagnostic(code, None, None, False, case=case, change=row["speedup"], **options)
    if code in (Code.TOO_FAST, Code.ABSENT_FROM_RUNS):
        return Diagnostic(code, case=case, speedup=row["speedup"])
    change = {Code.TOTAL_SLOWER: "total", Code.STALLS: "total", Code.TOO_NOISY: "most_slowdown"}.get(code, "slowdown")
    fields = {"case": case, "slowdown": row[change] - 1, "limit": row["limit"]}
    if code in (Code.SLOWER_UNCONFIRMED, Code.TOO_NOISY, Code.SLOWDOWN_UNBOUNDED):
        is_known = row["runs_needed"] <= MOST_RUNS_ADVISED
        fields["remedy"] = (
            Diagnostic(Code.RUNS_NEEDED, runs=row["runs_needed"]) if is_known else Diagnostic(Code.NO_RUNS_ENOUGH)
        )
    return Diagnostic(code, None, None, False, worse="slower" if metric.is_speed else "worse", **fields)


def _slowdown_bounds(table: _Columns, method: SignificanceMethod) -> _Columns:
    """Return the `most_slowdown` that each case's runs leave possible, and the `runs_needed` to decide it.

    The bound needs no correction for the number of cases, because a gate passes only if every case does.
    """
    is_tested = table["verdict"] != Verdict.UNTESTED
    most, needed = np.full((2, len(is_tested)), np.nan)
    if is_tested.any():
        tested = {name: values[is_tested] for name, values in table.items()}
        slowdown, is_past = np.log(tested["slowdown"]), tested["slowdown"] > tested["factor"]
        ratios = LogRatioEstimates(slowdown, tested["error"], tested["freedom"], method.is_sequential)
        room = np.where(is_past, slowdown, np.log(percent_as_factor(_MARGIN * tested["limit"])) - slowdown)
        runs = np.minimum(tested["baseline_runs"], tested["candidate_runs"])
        needed[is_tested] = runs_needed(ratios, runs, room, np.where(is_past, tested["alpha"], ALPHA))
        with np.errstate(over="ignore"):
            most[is_tested] = np.exp(slowdown + ratios.half_width(ALPHA))
    return {"most_slowdown": most, "runs_needed": needed}


def _are_totals_of_more_cases(results: CaseResults) -> Mask:
    """Say which cases are rows such as `Total`, if the candidate has new cases that they may include."""
    cases, reasons = results.with_ratio, results.without_ratio.data["reason"]
    if not (reasons == failures.NoRatioReason.ONLY_IN_CANDIDATE).any():
        return np.zeros(len(cases), bool)
    return np.asarray(~cases.data["pooled"] & cases.names().map(lambda name: is_one_of(name, "total")), bool)


def _are_missing_from_some_runs(table: _Columns, runs: pd.DataFrame) -> Mask:
    """Say which cases every run of the baseline has, and some run of the candidate lacks. It may have hung there."""
    ids, sides = runs["run_id"].to_numpy(), runs["side"].to_numpy()
    before, after = (len(pd.unique(ids[sides == side])) for side in (BASELINE, CANDIDATE))
    return np.asarray((before > 1) & (table["baseline_runs"] == before) & (table["candidate_runs"] < after))


def _least_slowdown(table: _Columns, results: CaseResults) -> Floats:
    """Return each case's slowdown from the baseline's slowest run to the candidate's fastest."""
    counts = np.column_stack([table["baseline_runs"], table["candidate_runs"]]).ravel()
    costs, starts = results.metric.as_costs(results.runs["value"]).to_numpy(), counts.cumsum() - counts
    return np.asarray(np.fmin.reduceat(costs, starts)[CANDIDATE::2] / np.fmax.reduceat(costs, starts)[BASELINE::2])


def _stalls_hidden_by_median(results: CaseResults, factors: Floats) -> _Columns:
    """Look for the stalls that a median hides.

    `total` is the slowdown of each case's mean, and `least_total` the least that its runs leave possible. A case
    `has_stalls` if the total is past its threshold, through more than one outlier, or through one that is huge.
    """
    cases = results.with_ratio.data
    unknown = np.full(len(cases), np.nan)
    totals: _Columns = {"total": unknown, "least_total": unknown, "has_stalls": np.zeros(len(cases), bool)}
    is_one_value = len(results.matched.samples) == len(ROLES) * len(cases)  # which is its own mean
    if is_one_value or not (is_median := cases["statistic"] == Statistic.MEDIAN).any():
        return totals
    samples = results.samples.assign(value=results.metric.as_costs(results.samples["value"])).dropna(subset="value")
    means = one_value_per_run(_with_printed_means(samples, results).assign(statistic=Statistic.MEAN.value))
    values = aggregate_by_side(means, "mean")
    total = values[CANDIDATE] / values[BASELINE]
    is_longer = is_median & (total > factors)
    if not is_longer.any():
        return totals
    estimates = values.set_axis(list(ROLES), axis=1).join(estimate_case_ratios(means, results.method))
    test = judge_speedups(estimates, Metric("time", "s"), results.method)
    is_tested = test["verdict"] != Verdict.UNTESTED
    has_stalls = (_count_stalls(means).where(is_tested, _count_stalls(samples)) >= _FEWEST_STALLS) | (
        (test["verdict"] == Verdict.SLOWER) & (1 / test["speedup"] > factors)
    )
    has_stalls |= total * cases["speedup"] > np.where(is_tested, FAR_SLOWER, _STALLED_MEAN)
    found = {"total": total, "least_total": (1 / test["high"]).where(is_longer), "has_stalls": is_longer & has_stalls}
    return {name: values.to_numpy() for name, values in found.items()}


def _with_printed_means(samples: pd.DataFrame, results: CaseResults) -> pd.DataFrame:
    """Put a tool's printed mean of a cost in place of the median that it printed on the same line."""
    everything, keys = results.matched.samples, ["case", "side", "source", "line", "run"]
    means = everything[everything["statistic"].isin([Statistic.MEAN])].drop_duplicates(keys, keep=False)
    if means.empty or results.metric.higher_is_better:
        return samples
    printed = samples.join(means.set_index(keys)["value"].rename("mean"), on=keys)["mean"]
    return samples.assign(value=printed.fillna(samples["value"]))


def _count_stalls(costs: pd.DataFrame) -> pd.Series:
    """Count each case's values in the candidate that are well above all of the baseline's."""
    is_stall = costs["value"] > costs["case"].map(aggregate_by_side(costs, "max")[BASELINE]) * _STALL
    return is_stall.groupby(costs["case"]).sum()
