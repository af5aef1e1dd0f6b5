"""What can be measured in some logs, and which of it the user means."""

from collections.abc import Sequence
from typing import NamedTuple

from analysis.metrics.profiles.shares import profile_totals
from analysis.model import units
from analysis.model.errors import InputError
from analysis.model.logs import Logs
from analysis.model.wording import listing

_PROFILE_METRICS = {"gpu_time": "GPU time", "kernel_time": "kernel time", "busy": "busy time", "span": "elapsed time"}
_PREFERENCE = {"time": 0, "rate": 1, "value": 2}  # then any other


class Metric(NamedTuple):
    """Something measured, in one unit. One `of_profiles` is a column of the profiles' totals."""

    name: str
    unit: str
    higher_is_better: bool = False
    of_profiles: bool = False

    def __str__(self) -> str:
        if self.of_profiles:
            return _PROFILE_METRICS[self.name]
        return self.name if self.unit in ("", "s", "B") else f"{self.name} ({self.unit})"

    def scale_to(self, target: "Metric") -> float | None:
        """What turns one of its values into `target`'s unit, if anything does."""
        if (self.name, self.of_profiles) != (target.name, target.of_profiles):
            return None
        rate, target_rate = units.rate_of(self.unit), units.rate_of(target.unit)
        if rate and target_rate and rate[1] == target_rate[1]:
            return rate[0] / target_rate[0]
        return 1.0 if self.unit == target.unit else None


def available_metrics(logs: Logs) -> list[Metric]:
    """In order of preference."""
    pairs = logs.measurements[["metric", "unit"]].drop_duplicates().itertuples(index=False)
    measured = [Metric(name, unit, bool(name == "rate" or units.rate_of(unit))) for name, unit in pairs]
    measured.sort(key=lambda metric: _PREFERENCE.get(metric.name, len(_PREFERENCE)))
    if logs.profiles.empty:
        return measured
    known = profile_totals(logs).dropna(axis=1, how="all")
    return [Metric(name, "s", of_profiles=True) for name in _PROFILE_METRICS if f"{name}_s" in known] + measured


def choose_metric(sides: Sequence[Logs], wanted: str | None) -> Metric:
    """The metric of that name or unit, or else the best that all sides have. Raises if there is none."""
    offers = [available_metrics(logs) for logs in sides]
    for logs, own in zip(sides, offers, strict=True):
        if not own:
            raise InputError("holds no GPU time or timings to compare.", listing(logs.paths))
    shared = [metric for metric in offers[0] if all(any(other.scale_to(metric) for other in own) for own in offers)]
    if wanted:
        shared = _called(wanted, shared)
    elif any(own[0].of_profiles for own in offers):  # a wall time is no stand-in for a profile
        shared = [metric for metric in shared if metric.name != "wall_time"]
    if not shared:
        raise _no_metric(sides, offers, wanted)
    return shared[0]


def _called(wanted: str, metrics: list[Metric]) -> list[Metric]:
    """Exact matches come before those that fit a part, as `time` does `time_ms`."""
    exact = wanted.lower()
    loose = {exact, exact.removesuffix("_s"), *units.split_header(exact)} - {""}
    found = [metric for metric in metrics if loose & {metric.name.lower(), metric.unit.lower()}]
    return sorted(found, key=lambda metric: exact not in (metric.name.lower(), metric.unit.lower()))


def _no_metric(sides: Sequence[Logs], offers: list[list[Metric]], wanted: str | None) -> InputError:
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
        message += " Declare a missing unit with --unit."
    return InputError(message)
