"""Find the metrics that some logs offer, and choose those that the user means."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import pandas as pd

from analysis.analyse.profiles.totals import profile_totals
from analysis.model import units
from analysis.model.coded import Coded
from analysis.model.errors import InputError
from analysis.model.log_tables import LogTables, cached_per_side
from analysis.model.sentence import fill
from analysis.model.vocabulary import is_one_of, mentions
from analysis.model.wording import listing

_PROFILE_METRICS = {"gpu_time": "GPU time", "kernel_time": "kernel time", "busy": "busy time", "span": "elapsed time"}
_PROFILE_METRICS |= {"memory": "peak GPU memory", "counters": "hardware counters"}
_PREFERENCE = {"time": 0, "rate": 1, "value": 2}  # then any other
# These time a run's surroundings, and are compared only if asked for.
_ONLY_ON_REQUEST = {"wall_time", "user_time", "system_time", "process_memory", "tuner_time", "tuner_buffer"}


class Metric(NamedTuple):
    """Something that was measured, in one unit. A metric `of_profiles` is a column of the profiles' totals."""

    name: str
    unit: str
    higher_is_better: bool = False
    of_profiles: bool = False

    def __str__(self) -> str:
        if self.of_profiles:
            return _PROFILE_METRICS[self.name]
        return self.name if self.unit in ("", "s", "B") else f"{self.name} ({self.unit})"

    @property
    def column(self) -> str:
        """The name of its column in the profiles' totals, if it is `of_profiles`."""
        return "peak_memory_bytes" if self.unit == "B" else f"{self.name}_s"

    @property
    def is_profile_time(self) -> bool:
        """Whether it is a time that profiles add up, such as GPU time."""
        return self.of_profiles and self.unit == "s"

    @property
    def is_speed(self) -> bool:
        """Whether it is a time or a rate. Values that state nothing are taken for one, too."""
        return self.name in _PREFERENCE or bool(units.time_or_rate_of_unit(self.unit))

    @property
    def has_known_direction(self) -> bool:
        """Whether its unit or its name says which way is better."""
        is_cost = self.unit in ("s", "B") or mentions(self.name, "time", "lower_is_better")
        return is_cost or self.higher_is_better

    def as_costs(self, values: pd.Series) -> pd.Series:
        """Return its values so that lower is better, which inverts a rate. A rate of zero has no cost."""
        return 1 / values.where(values > 0) if self.higher_is_better else values

    def unit_conversion_factor_to(self, target: "Metric") -> float | None:
        """Return the factor that turns its values into the unit of `target`, or None if they do not convert."""
        if (self.name, self.of_profiles) != (target.name, target.of_profiles):
            return None
        rate, target_rate = units.parse_rate_unit(self.unit), units.parse_rate_unit(target.unit)
        if rate and target_rate and rate.thing == target_rate.thing:
            return rate.scale / target_rate.scale
        return 1.0 if self.unit == target.unit else None


COUNTERS = Metric("counters", "", higher_is_better=True, of_profiles=True)  # shown side by side; they give no ratio


@cached_per_side
def metric_and_unit_per_sample(logs: LogTables) -> Coded[tuple[str, str]]:
    """Return each sample's metric and unit, as they were read."""
    return Coded.zip(*(Coded.of_series(logs.samples.data[name]) for name in ("metric", "unit")))


@cached_per_side
def available_metrics(logs: LogTables) -> list[Metric]:
    """Return the logs' metrics, best first. Of units that convert into each other, the first stands for all."""
    by_name = defaultdict[str, list[Metric]](list)
    for name, unit in metric_and_unit_per_sample(logs).values:
        metric = Metric(name, unit, _is_better_when_higher(name, unit))
        if not any(map(metric.unit_conversion_factor_to, by_name[name])):
            by_name[name].append(metric)
    measured = list(chain.from_iterable(by_name.values()))
    order = [*logs.main_metrics, *_PREFERENCE]
    places = {metric: order.index(metric.name) if metric.name in order else len(order) for metric in measured}
    measured.sort(key=lambda metric: (places[metric], not metric.is_speed, metric.is_speed and not metric.unit))
    if logs.profiles.empty:
        return measured
    known = profile_totals(logs).dropna(axis=1, how="all")
    own = (Metric(name, "B" if name == "memory" else "s", of_profiles=True) for name in _PROFILE_METRICS)
    metrics = [*(metric for metric in own if metric.column in known), *measured]
    return [*metrics, COUNTERS] if len(logs.counters) else metrics


def metric_names(logs: LogTables) -> list[str]:
    """Return the names of the metrics that have samples."""
    return list(dict.fromkeys(name for name, _ in metric_and_unit_per_sample(logs).values))


def choose_metrics(sides: Sequence[LogTables], wanted: Sequence[str]) -> list[Metric]:
    """Return the metrics with the `wanted` names or units, or else the best one that all sides have.

    The name `all` stands for every metric of the first side. Raises if there is none.
    """
    # A side that broke fits any metric, and so does a candidate whose profiler saw nothing on the GPU.
    sides = [*sides[:1], *(logs for logs in sides[1:] if logs.profiles.empty or available_metrics(logs))]
    sides = [logs for logs in sides if not _has_only_failures(logs)]
    offers = [available_metrics(logs) for logs in sides]
    if not sides:
        raise InputError("Every run is recorded as broken, so there is nothing to measure.")
    for logs, own in zip(sides, offers, strict=True):
        if not own:
            raise InputError("holds no GPU time or timings to compare.", listing(logs.paths))
    shared = offers[0]
    for logs, own in zip(sides, offers, strict=True):
        shared = _metrics_of_side(logs, own, shared)
    if not wanted and any(own[0].of_profiles for own in offers):  # a wall time is no stand-in for a profile
        shared = [metric for metric in shared if metric.name != "wall_time"]
    if not wanted and shared and offers[0][0].is_speed and not shared[0].is_speed:  # nor is memory for a time
        shared = [metric for metric in shared if metric == COUNTERS]
    if not shared:
        raise _no_metric_error(sides, offers, None)
    chosen = []
    for name in wanted:
        found = [shared[0], *offers[0]] if name.lower() == "all" else _metrics_matching_name(name, shared)[:1]
        if not found:
            raise _no_metric_error(sides, offers, name)
        chosen += found
    return list(dict.fromkeys(chosen)) or shared[:1]


def may_be_main_metric(metric: Metric) -> bool:
    """Say whether a case that has no better metric is judged by this one."""
    return not metric.of_profiles and metric.name not in _ONLY_ON_REQUEST


def is_minor_metric(metric: Metric, logs: LogTables) -> bool:
    """Say whether a metric is an extreme, or is not among its tool's main ones. Those are noisier than the rest."""
    is_extreme = mentions(metric.name, "min", "max") or metric.name in ("p0.00", "p1.00")  # as JMH names them
    return metric.name not in logs.main_metrics and bool(logs.main_metrics or is_extreme)


def _has_only_failures(logs: LogTables) -> bool:
    return logs.samples.data.empty and logs.profiles.empty and logs.has_failures


def _is_better_when_higher(name: str, unit: str) -> bool:
    if name in ("rate", "cost"):  # a log may say which way is better, whatever the unit
        return name == "rate"
    if units.parse_rate_unit(unit) or unit in ("s", "B"):
        return unit not in ("s", "B")
    return mentions(name, "rate", "higher_is_better") and not mentions(name, "lower_is_better")


def _metrics_of_side(logs: LogTables, offered: list[Metric], metrics: list[Metric]) -> list[Metric]:
    """Return those of the metrics that a side has, even if all that it records of one are failures."""
    by_name = defaultdict(list)
    for other in offered:
        by_name[other.name].append(other)
    only_broken = set(logs.failures.data["metric"]) - set(by_name)
    return [
        each
        for each in metrics
        if each.name in only_broken or any(map(each.unit_conversion_factor_to, by_name[each.name]))
    ]


def _metrics_matching_name(wanted: str, metrics: list[Metric]) -> list[Metric]:
    """Return the metrics that a name could mean, exact matches first. `time_ms` also finds `time`."""
    exact = wanted.lower()
    loose = {exact, exact.removesuffix("_s"), *units.split_name_and_unit(exact)} - {""}
    if kind := units.time_or_rate_of_unit(units.split_name_and_unit(wanted)[1]):  # as a column `latency_ms` gives
        loose |= {kind} if is_one_of(units.split_name_and_unit(wanted)[0], kind) else set()
    if mentions(wanted, "memory"):  # a column such as `peak_rss_mb` gives the metric `memory`
        loose |= {"memory", "process_memory"}
    found = [metric for metric in metrics if loose & {metric.name.lower(), metric.unit.lower()}]
    return sorted(found, key=lambda metric: exact not in (metric.name.lower(), metric.unit.lower()))


def _no_metric_error(sides: Sequence[LogTables], offers: list[list[Metric]], wanted: str | None) -> InputError:
    def described(metric: Metric) -> str:
        return f"{metric.name} in {metric.unit or 'no stated unit'}"

    each = (
        f"{listing(logs.paths)} has {listing(map(described, own))}" for logs, own in zip(sides, offers, strict=True)
    )
    found = "; ".join(each)
    if wanted:
        return InputError(f"There is no metric {wanted!r} to use: {found}.")
    message = f"The sides have no metric in common: {found}."
    if any(not metric.unit for own in offers for metric in own):
        message += fill(" Declare a missing unit with {--unit}, or with {--column NAME=time:UNIT}.")
    return InputError(message)
