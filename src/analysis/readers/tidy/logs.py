"""Gather what the jobs read into the tables of one Logs. Until here it is plain rows, as tables are slow to make."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from analysis.model import columns
from analysis.model.labels import Labelled, label_names
from analysis.model.logs import Logs, stack
from analysis.model.notes import Note
from analysis.readers.reading import Measurement
from analysis.readers.tidy.profiles import Kernel, Profile

_KERNEL_TYPES = {"tensor_core": "boolean", "startup": bool, "calls": float, "time_s": float, "line": "Int64"}
_PROFILE_TYPES = dict.fromkeys(["rank", "world_size", "steps", "line"], "Int64")


class Source(NamedTuple):
    """A file that was read."""

    source: str
    format: str
    hardware: str
    path: str
    sha256: str


@dataclass
class Contents:
    """What the files of one run hold."""

    sources: list[Source]
    measurements: list[Measurement]
    profiles: list[Profile]
    notes: list[Note]

    @property
    def name(self) -> str:
        """That of its first file."""
        return self.sources[0].source

    @property
    def has_timings(self) -> bool:
        """Whether it surely is about speed."""
        return bool(self.profiles) or any(row.metric in ("time", "rate") for row in self.measurements)

    def fingerprint(self) -> Hashable:
        """Ignores row order and spelling, so that a run's stats and its trace count as the same data."""
        measured = [(*row.labels.values(), row.metric, row.value, row.unit, row.statistic) for row in self.measurements]
        kernels = [(row.name, str(float(row.calls)), round(row.time_s * 1e9)) for row in self._kernels()]
        ranks = [profile.about["rank"] for profile in self.profiles]
        return frozenset(Counter([*measured, *kernels, *ranks]).items())

    def values(self) -> Iterator[float]:
        """Its measured values and kernel times."""
        yield from (row.value for row in self.measurements)
        yield from (row.time_s for row in self._kernels())

    def _kernels(self) -> Iterator[Kernel]:
        return (kernel for profile in self.profiles for kernel in profile.kernels)


def build_logs(parts: Sequence[Contents], notes: Sequence[Note], paths: tuple[str, ...]) -> Logs:
    """One Logs of all the parts, with `notes` after their own."""
    profiles = [profile for part in parts for profile in part.profiles]
    return Logs(
        measurements=_measurement_table([row for part in parts for row in part.measurements]),
        kernels=_kernel_table(profiles),
        profiles=_profile_table(profiles),
        activity=_activity_table(profiles),
        sources=pd.DataFrame([source for part in parts for source in part.sources], columns=columns.SOURCE_COLUMNS),
        notes=(*(note for part in parts for note in part.notes), *notes),
        paths=paths,
    )


def _measurement_table(rows: list[Measurement]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=Measurement._fields).astype({"value": float})
    labels = pd.DataFrame(table.pop("labels").tolist(), index=table.index).fillna("")
    return Labelled(labels.rename(columns=label_names(labels.columns)), table).flat()


def _kernel_table(profiles: list[Profile]) -> pd.DataFrame:
    rows = [(profile.label, *row, number) for number, profile in enumerate(profiles) for row in profile.kernels]
    return pd.DataFrame(rows, columns=columns.KERNEL_COLUMNS).astype(_KERNEL_TYPES | {"profile_id": int})


def _profile_table(profiles: list[Profile]) -> pd.DataFrame:
    rows = [profile.about | {"profile": profile.label, "profile_id": number} for number, profile in enumerate(profiles)]
    types = _PROFILE_TYPES | dict.fromkeys(columns.TIMELINE_COLUMNS, float) | {"profile_id": int}
    return pd.DataFrame(rows, columns=columns.PROFILE_COLUMNS).astype(types)


def _activity_table(profiles: list[Profile]) -> pd.DataFrame:
    tables = [
        profile.activity.assign(profile=profile.label, profile_id=number)
        for number, profile in enumerate(profiles)
        if profile.activity is not None
    ]
    return stack([pd.DataFrame(columns=columns.ACTIVITY_COLUMNS), *tables])[columns.ACTIVITY_COLUMNS]
