"""What the readers find in one file, before it becomes tables."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from analysis import units
from analysis.errors import InputError
from analysis.model import Note

MAY_BE_CUT = "The file ends without a line break, so it may be cut off here."


class Entry(NamedTuple):
    """A row of a profile. Its kind is kernel, copy, graph, host or unlisted."""

    name: str
    kind: str
    calls: float
    time_s: float
    line: int | None


@dataclass
class Section:
    """One table of a profiler's run: summed `entries`, or `events` as in events.py."""

    tool: str
    source: str
    line: int
    layout: str  # a second section with the same layout starts another run
    entries: list[Entry] = field(default_factory=list)
    events: pd.DataFrame | None = None
    banner: int | None = None  # sections under different banners are different runs
    command: str = ""
    gpus: dict[str, str] = field(default_factory=dict)  # device: model
    device: str = ""  # of summed entries, if the table names one
    rank: int | None = None
    world_size: int | None = None
    steps: int | None = None
    ranges: tuple[str, ...] = ()  # the names of the program's own annotations


@dataclass
class Found:
    source: str
    labels: list[dict[str, str]] = field(default_factory=list)
    values: list[tuple[str, float, str, str, int]] = field(default_factory=list)  # metric, value, unit, statistic, line
    sections: list[Section] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)
    hardware: str = ""

    def measure(self, labels: dict[str, str], metric: str, value: float, unit: str, statistic: str, line: int) -> None:
        if not math.isfinite(value) or (value < 0 and metric in ("time", "rate")):
            self.note(f"Skipped a {metric} of {value:g}, which cannot be.", line, doubt=True)
            return
        self.labels.append(labels)
        self.values.append((metric, *units.to_base(value, unit), statistic, line))

    def times(
        self, labels: dict[str, str], samples: list[float] | None, aggregates: dict[str, float | None], line: int
    ) -> None:
        """Times in seconds: the samples, or the printed aggregates where there are none."""
        named = [("sample", sample) for sample in samples] if samples else aggregates.items()
        for statistic, seconds in named:
            if seconds is not None:
                self.measure(labels, "time", seconds, "s", statistic, line)

    def note(self, message: str, line: int | None = None, *, doubt: bool = False) -> None:
        self.notes.append(Note(message, self.source, line, doubt))

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(message, self.source, line)

    def unreadable(self, text: str, line: int, *, cut: bool = False) -> None:
        shown = " ".join(text[:200].split())[:60]
        if cut:
            self.note(f"The file is cut off in this row, which is skipped: “{shown}”. Copy it again.", line, doubt=True)
        else:
            self.note(f"Skipped a row that cannot be read: “{shown}”.", line, doubt=True)

    @property
    def size(self) -> int:
        return len(self.values) + len(self.sections) + len(self.notes)
