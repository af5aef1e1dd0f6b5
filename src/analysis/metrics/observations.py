"""Choose what to compare, and turn each side into observations: labels, value and statistic."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from analysis import units
from analysis.errors import InputError
from analysis.metrics.shares import profile_totals
from analysis.model import Logs, label_columns, listing

_UNKNOWN = "no stated unit"
PROFILE_METRICS = {"gpu_time": "GPU time", "kernel_time": "kernel time", "busy": "busy time", "span": "elapsed time"}


class Metric(NamedTuple):
    name: str
    unit: str
    higher_is_better: bool = False

    @property
    def of_profiles(self) -> bool:
        return self.name in PROFILE_METRICS

    def __str__(self) -> str:
        return PROFILE_METRICS.get(self.name) or self.name + (
            f" ({self.unit})" if self.unit not in ("", "s", "B") else ""
        )


def available_metrics(logs: Logs) -> list[Metric]:
    """In order of preference."""
    known = profile_totals(logs).dropna(axis=1, how="all") if len(logs.profiles) else ()
    profiled = [Metric(name, "s") for name in PROFILE_METRICS if f"{name}_s" in known]
    pairs = logs.measurements[["metric", "unit"]].drop_duplicates().itertuples(index=False)
    measured = [Metric(name, unit, bool(name == "rate" or units.rate_of(unit))) for name, unit in pairs]
    return profiled + sorted(measured, key=lambda metric: {"time": 0, "rate": 1, "value": 2}.get(metric.name, 3))


def choose_metric(sides: Sequence[Logs], wanted: str | None) -> Metric:
    offers = [available_metrics(logs) for logs in sides]
    for logs, own in zip(sides, offers, strict=True):
        if not own:
            raise InputError("holds no GPU time or timings to compare.", listing(logs.paths))
    shared = [metric for metric in offers[0] if all(any(_scale(other, metric) for other in own) for own in offers)]
    if wanted:
        names = {wanted.lower(), wanted.lower().removesuffix("_s"), *map(str.lower, units.split_header(wanted))} - {""}
        shared = [metric for metric in shared if names & {metric.name.lower(), metric.unit.lower()}]
        shared.sort(key=lambda metric: wanted.lower() not in (metric.name.lower(), metric.unit.lower()))
    elif any(own[0].of_profiles for own in offers):  # a wall time is no stand-in for a profile
        shared = [metric for metric in shared if metric.name != "wall_time"]
    if shared:
        return shared[0]
    found = "; ".join(
        f"{listing(logs.paths)} has {listing(f'{m.name} in {m.unit or _UNKNOWN}' for m in own)}"
        for logs, own in zip(sides, offers, strict=True)
    )
    problem = f"There is no metric {wanted!r} to use" if wanted else "The sides have no metric in common"
    advice = " Declare a missing unit with --unit." if _UNKNOWN in found and not wanted else ""
    raise InputError(f"{problem}: {found}.{advice}")


def observations(logs: Logs, metric: Metric) -> pd.DataFrame:
    if metric.of_profiles:
        return _of_profiles(logs, metric)
    rows = logs.measurements[logs.measurements["metric"] == metric.name]
    scales = {unit: _scale(Metric(metric.name, unit), metric) for unit in rows["unit"].unique()}
    rows = rows.assign(value=rows["value"] * rows["unit"].map(scales).astype(float)).dropna(subset="value")
    labels = [label for label in label_columns(rows) if rows[label].ne("").any()]
    return rows[[*labels, "value", "statistic", "source"]]


def _scale(metric: Metric, target: Metric) -> float | None:
    """What turns a value of `metric` into `target`'s unit, if anything does."""
    rate, target_rate = units.rate_of(metric.unit), units.rate_of(target.unit)
    if metric.name != target.name:
        return None
    if rate and target_rate and rate[1] == target_rate[1]:
        return rate[0] / target_rate[0]
    return 1.0 if metric.unit == target.unit else None


def _of_profiles(logs: Logs, metric: Metric) -> pd.DataFrame:
    """Ranks, devices, commands and programs are cases. What is left are repeats, indexed by profile."""
    totals = profile_totals(logs).dropna(subset=f"{metric.name}_s").set_index("profile")
    labels = totals[["run", "rank"]].astype(str).fillna("")
    # Which devices a run happened to get says nothing, so they are numbered within each file.
    labels["device"] = _numbered_devices(totals)
    labels = labels.loc[:, labels.nunique() > 1]
    if _are_different_programs(logs.kernels, labels):
        labels["file"] = totals["source"].str.rpartition("/")[2]
    rows = labels.assign(value=totals[f"{metric.name}_s"], statistic="sample", source=totals["source"])
    return rows[~rows.duplicated()]  # a table that one file holds twice is no repeat


def _numbered_devices(totals: pd.DataFrame) -> list[str]:
    seen: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    return [
        str(seen[source, str(rank)].setdefault(device, len(seen[source, str(rank)])))
        for source, rank, device in zip(totals["source"], totals["rank"], totals["device"], strict=True)
    ]


def _are_different_programs(kernels: pd.DataFrame, labels: pd.DataFrame) -> bool:
    """Whether some would-be repeats share less than half their kernels."""
    names = kernels[kernels["kind"] == "kernel"].groupby("profile")["short_name"].agg(frozenset)
    first: dict[tuple[str, ...], frozenset[str]] = {}
    for profile, *case in labels.itertuples():
        own = names.get(profile, frozenset())
        other = first.setdefault(tuple(case), own)
        if len(own & other) < len(own | other) / 2:
            return True
    return False
