"""What the spread of speedups over the pooled cases of a cost means."""

import math
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from analysis.metrics.compare.speedups import geomean
from analysis.metrics.metric import Metric
from analysis.model.columns import ROLES
from analysis.model.labels import Labelled
from analysis.model.notes import Finding
from analysis.model.wording import percent, quantity, ratio

_DOMINANT_SHARE = 0.5
_NOTABLE = 1.1  # a factor that a reader would quote differently
_CASES_FOR_A_TREND = 8  # so that a quarter is two
_CASES_FOR_A_DRIVER = 5  # among fewer, every case weighs much, and a reader sees them all
_STANDS_OUT = 2  # times as far from the median case as any other, in ratio
_SIZES_APART = 5  # times as long; closer cases show no trend with size
_FADED = 1.15  # times less gain; noise in a mean of a few cases is smaller


def _dominant_case(rows: Labelled, metric: Metric) -> Iterator[Finding]:
    cases = rows.data
    role = max(ROLES, key=lambda role: cases[role].max() / cases[role].sum())
    largest = cases[role].idxmax()
    share, rest = cases.at[largest, role] / cases[role].sum(), cases.drop(largest)
    total, without = (rows["baseline"].sum() / rows["candidate"].sum() for rows in (cases, rest))
    if share > _DOMINANT_SHARE and not 1 / _NOTABLE < total / without < _NOTABLE:
        evidence = (
            f"{rows.names()[largest]} is {percent(share)} of the {role}'s total. The ratio of totals is "
            f"{ratio(total)} with it and {ratio(without)} without."
        )
        next_step = "Quote the total if your workload has this mix of cases, and the geometric mean if not."
        if _driver(cases) is not None:
            next_step = "Quote the total if your workload has this mix of cases, and that case by itself if not."
        stake = cases.at[largest, role] if metric.unit == "s" else math.nan
        yield Finding("dominant_case", "One case dominates the total", evidence, next_step, stake)


def _fading_gain(rows: Labelled, metric: Metric) -> Iterator[Finding]:
    """A case's size is judged by both sides, so that noise in one cannot make a trend."""
    cases = rows.data
    ordered = cases.loc[(cases["baseline"] * cases["candidate"]).sort_values().index]
    small, large = ordered.head(len(cases) // 2), ordered.tail(len(cases) // 4)
    if len(cases) < _CASES_FOR_A_TREND or large["baseline"].median() < _SIZES_APART * small["baseline"].median():
        return
    early, late = geomean(small["speedup"]), geomean(large["speedup"])
    if early > _NOTABLE and early > _FADED * late:
        evidence = (
            f"The speedup is {ratio(early)} on the shorter half of the cases and {ratio(late)} on the longest quarter "
            f"(from {quantity(large['baseline'].min(), metric.unit)}), which is "
            f"{percent(large['baseline'].sum() / cases['baseline'].sum())} of the baseline's total."
        )
        next_step = "Judge by the sizes that you run. A gain that fades is usually a saving in fixed overhead."
        stake = large["baseline"].sum() if metric.unit == "s" else math.nan
        title = "The gain turns into a loss with size" if late < 1 / _NOTABLE else "The gain fades with size"
        yield Finding("fading_gain", title, evidence, next_step, stake)


def driven_mean(rows: Labelled) -> Iterator[Finding]:
    """A doubt, for a cost or a rate alike, if the headline's geometric mean speaks for one case only."""
    cases = rows.data
    if (driver := _driver(cases)) is None:
        return
    others = cases["speedup"].drop(driver)
    evidence = (
        f"It is {ratio(geomean(cases['speedup']))} with {rows.names()[driver]}, at {ratio(cases['speedup'][driver])}, "
        f"and {ratio(geomean(others))} without."
    )
    next_step = f"Quote that case and the other {len(others):,} apart."
    yield Finding("driven_mean", "One case drives the geometric mean", evidence, next_step, math.nan, doubt=True)


def _driver(cases: pd.DataFrame) -> Hashable | None:
    """The case that moves the geometric mean notably, and by more than all the others together."""
    if len(cases) < _CASES_FOR_A_DRIVER:
        return None
    logs = np.log(cases["speedup"])
    furthest = (logs - logs.median()).abs().idxmax()
    without = logs.drop(furthest).mean()
    pull, runner_up = abs(logs.mean() - without), (logs.drop(furthest) - logs.median()).abs().max()
    stands_out = abs(logs[furthest] - logs.median()) > _STANDS_OUT * runner_up
    return furthest if stands_out and pull > max(math.log(_NOTABLE), abs(without)) else None


CHECKS = (_dominant_case, _fading_gain)
