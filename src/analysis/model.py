"""The tidy tables that every layer shares. docs/api.md describes each column."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from analysis import units
from analysis.errors import InputError

MEASUREMENT_COLUMNS = ["metric", "value", "unit", "statistic", "source", "line"]
CASE_COLUMNS = [
    "baseline", "candidate", "speedup", "low", "high", "p_value", "verdict",
    "statistic", "baseline_repeats", "candidate_repeats", "pooled", "fails_gate",
]  # fmt: skip
KERNEL_COLUMNS = [
    "profile", "name", "short_name", "printed_name", "kind", "category", "tensor_core", "startup", "rule",
    "calls", "time_s", "source", "line",
]  # fmt: skip
TIMELINE_COLUMNS = ["span_s", "busy_s", "idle_s", "compute_s", "communication_s", "overlap"]
PROFILE_COLUMNS = [
    "profile", "run", "tool", "gpu", "rank", "world_size", "device", "steps", "ranges", *TIMELINE_COLUMNS,
    "source", "line",
]  # fmt: skip
ACTIVITY_COLUMNS = ["profile", "start_s", "end_s", "compute", "communication", "memory"]
SOURCE_COLUMNS = ["source", "format", "hardware", "path"]
_RESERVED = {
    *MEASUREMENT_COLUMNS, *CASE_COLUMNS, "reason", "repeats", "cases", "geomean", "total", "worst", "best",
    "least", "middle", "most",
}  # fmt: skip


class Note(NamedTuple):
    """Something skipped, assumed or suspect. A doubt could change the answer, so it stands beside the headline."""

    message: str
    source: str | None = None
    line: int | None = None
    doubt: bool = False


class Finding(NamedTuple):
    """Something that a result means. `gain` is the largest speedup that a fix could give."""

    kind: str
    title: str
    evidence: str
    next_step: str
    stake_s: float
    gain: float | None = None
    doubt: bool = False
    profile: str = ""


@dataclass(frozen=True, eq=False)
class Logs:
    """Everything read from some logs, as long-form tables."""

    measurements: pd.DataFrame
    kernels: pd.DataFrame
    profiles: pd.DataFrame
    activity: pd.DataFrame
    sources: pd.DataFrame
    notes: tuple[Note, ...]
    paths: tuple[str, ...] = ()  # as they were given to `load`

    def assume_unit(self, unit: str) -> "Logs":
        """Declare the unit of the values whose table states none. A note records the assumption."""
        is_time = units.seconds_per(unit)
        if not (is_time or units.rate_of(unit)):
            raise InputError(f"{unit!r} is not a unit of time or a rate. Use one such as ns, us, ms, s or TFLOPS.")
        table = self.measurements.copy()
        unknown = table["unit"].eq("") & table["metric"].isin(["time" if is_time else "rate", "value"])
        table.loc[unknown, "value"] *= is_time or 1
        table.loc[unknown, ["metric", "unit"]] = ["time", "s"] if is_time else ["rate", unit]
        message = f"The table states no unit; {unit} is assumed."
        assumed = (Note(message, source) for source in table.loc[unknown, "source"].unique())
        return replace(self, measurements=table, notes=(*self.notes, *assumed))

    def name_profiles(self, names: Mapping[str, str]) -> "Logs":
        """Rename profiles. `names` maps each new name to some text that only that profile's label contains."""
        labels = list(self.profiles["profile"])
        renames = {}
        for name, text in names.items():
            found = [label for label in labels if text in label]
            if len(found) != 1:
                raise InputError(f"{text!r} matches {len(found)} profiles, not one. They are: {listing(labels)}.")
            renames[found[0]] = name
        return self.with_labels({label: label for label in labels} | renames)

    def with_labels(self, labels: Mapping[str, str]) -> "Logs":
        tables = {name: getattr(self, name) for name in ("kernels", "profiles", "activity")}
        return replace(self, **{name: t.assign(profile=t["profile"].map(labels)) for name, t in tables.items()})


def combine(parts: Sequence[Logs]) -> Logs:
    if not parts:
        raise InputError("No logs were given. Name at least one file or folder.")
    names = ("measurements", "kernels", "profiles", "activity", "sources")
    tables = {name: stack([getattr(part, name) for part in parts]) for name in names}
    if (twice := tables["profiles"]["profile"].duplicated()).any():
        raise InputError(f"A profile was given twice: {listing(tables['profiles'].loc[twice, 'profile'])}.")
    labels = label_columns(tables["measurements"])
    measurements = tables.pop("measurements")[labels + MEASUREMENT_COLUMNS].fillna(dict.fromkeys(labels, ""))
    notes, paths = (note for part in parts for note in part.notes), (path for part in parts for path in part.paths)
    return Logs(measurements, **tables, notes=tuple(notes), paths=tuple(paths))


def stack(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate, without letting empty tables blur the column types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def label_columns(measurements: pd.DataFrame) -> list[str]:
    return [column for column in measurements if column not in MEASUREMENT_COLUMNS]


def label_name(header: str) -> str:
    """A user's header as a label: one that would collide with a column of ours gets an underscore."""
    return f"{header}_" if header in _RESERVED else header


def case_names(cases: pd.DataFrame, every_label: bool = False) -> pd.Series:
    """Name each case by the labels that tell it from the others. A bare number gets its label in front."""
    labels = [column for column in cases if column not in _RESERVED]
    shown = [label for label in labels if every_label or cases[label].nunique() > 1] or labels
    names = [
        " ".join(
            f"{label}={value}" if value.replace(".", "").isdecimal() else value
            for label, value in zip(shown, values, strict=True)
            if value
        )
        for _, *values in cases[shown].itertuples()
    ]
    return pd.Series([name or "all" for name in names], index=cases.index, dtype=str)


def listing(items: Iterable[Any], limit: int = 8) -> str:
    """The first few items, for a message."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit:,} more" if len(texts) > limit else "")
