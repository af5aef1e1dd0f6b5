"""What the host did during a trace."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.traces.arrays import NONE, Floats, Indexes, Mask, nanoseconds, pick

STEP = re.compile(r"^ProfilerStep#")
_BLOCK = 1024  # rows; a file is roughly in order of time, so most blocks lie outside any one window


class Signature(NamedTuple):
    """The name of a host span. An operator may add its inputs' shapes, types and values, each as JSON."""

    name: str
    shapes: str = ""
    dtypes: str = ""
    values: str = ""


class Window(NamedTuple):
    """The host spans in some stretch of time, as tables of `analysis.traces.spans`. Each keeps its row as its index."""

    calls: pd.DataFrame
    operators: pd.DataFrame
    steps: pd.DataFrame
    ranges: pd.DataFrame


@dataclass
class Host:
    """Each table has `name` and `thread` as codes, and `start_s` and `time_s` on the GPU events' clock.

    Runtime and driver `calls` come from `call_table`. Of `operators` that tie, the higher `order` is inside.
    """

    calls: pd.DataFrame
    operators: pd.DataFrame
    annotations: pd.DataFrame
    signatures: list[Signature]  # by the code in `name`
    processes: Indexes  # by the code in `thread`
    peak_memory: dict[str, float] = field(default_factory=dict)  # bytes, by device
    _matches: dict[re.Pattern[str], Mask] = field(default_factory=dict, init=False)

    @cached_property
    def names(self) -> pd.Series:
        """The name for each code."""
        return pd.Series([signature.name for signature in self.signatures], dtype=object)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The annotations that are steps."""
        return self.annotations[self.is_named(STEP)[self.annotations["name"]]]

    def names_of(self, codes: pd.Series) -> pd.Series:
        """The name for each of these codes, which is empty for NONE."""
        return pd.Series(np.append(self.names, "")[codes.to_numpy(int)], codes.index, object)

    def is_named(self, pattern: re.Pattern[str]) -> Mask:
        """For each code, whether the pattern is in its name."""
        if pattern not in self._matches:
            self._matches[pattern] = np.array([bool(pattern.search(name)) for name in self.names], bool)
        return self._matches[pattern]

    def launches(self, correlations: Floats) -> Indexes:
        """The row in `calls` that launched each GPU event: the first with its correlation. 0 means that none did."""
        own = self.calls["correlation"].to_numpy()
        rows = np.minimum(np.searchsorted(own, correlations), len(own) - 1)
        return np.where((pick(own, rows) == correlations) & (correlations > 0), rows, NONE)

    def during(self, first: float, last: float) -> Window:
        """The spans that touch the time between these nanoseconds."""
        calls, operators, annotations = (self._sorted(finder.between(first, last)) for finder in self._finders)
        is_step = self.is_named(STEP)[annotations["name"]]
        return Window(calls, operators, annotations[is_step], annotations[~is_step])

    def _sorted(self, spans: pd.DataFrame) -> pd.DataFrame:
        name, thread = spans["name"].to_numpy(int), spans["thread"].to_numpy(int)
        ties = [spans["order"]] if "order" in spans else []
        order = np.lexsort([self._alphabetical[name], *ties, -spans["end"], spans["start"]])
        return spans[["start", "end"]].assign(name=name, thread=thread, process=self.processes[thread]).take(order)

    @cached_property
    def _finders(self) -> list["_Finder"]:
        return [_Finder(table) for table in (self.calls, self.operators, self.annotations)]

    @cached_property
    def _alphabetical(self) -> Indexes:
        """The last way to break a tie, as the file's order must decide nothing."""
        return np.argsort(sorted(range(len(self.signatures)), key=self.signatures.__getitem__))


def call_table(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """Calls in order of their `correlation`, and then of time. The arrays are large, so they are sorted in place."""
    order = np.lexsort([columns["start_s"], columns["correlation"]])
    for values in columns.values():
        values[:] = values[order]
    return pd.DataFrame(columns, copy=False)


class _Finder:
    """Finds the spans at some time without sorting the table, by the earliest and latest time in each block of it."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table, blocks = table.reset_index(drop=True), np.arange(0, len(table), _BLOCK)
        start, time = table["start_s"].to_numpy(), table["time_s"].to_numpy()
        self._earliest = nanoseconds(np.minimum.reduceat(start, blocks))
        self._latest = nanoseconds(np.maximum.reduceat(start, blocks)) + nanoseconds(np.maximum.reduceat(time, blocks))

    def between(self, first: float, last: float) -> pd.DataFrame:
        blocks = np.flatnonzero((self._earliest <= last) & (self._latest >= first))
        rows = np.add.outer(blocks * _BLOCK, np.arange(_BLOCK)).ravel()
        spans = self._table.take(rows[rows < len(self._table)])
        start = nanoseconds(spans["start_s"])
        end = start + nanoseconds(spans["time_s"])
        return spans.assign(start=start, end=end)[(start <= last) & (end >= first)]
