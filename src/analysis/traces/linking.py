"""Link one device's events to their launches, operators, steps and ranges, and keep only the sums."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.traces import annotations, idle
from analysis.traces.arrays import NANOSECOND, NONE, Codes, Indexes, batches, nanoseconds, pick
from analysis.traces.host import Host, Window
from analysis.traces.spans import innermost_by

_KEYS = ["step", "path", "operator", "launched", "entry"]


class Links(NamedTuple):
    """Names are codes of the host's signatures, or NONE."""

    work: pd.DataFrame  # `calls`, `time_s` and `operator_calls` by step, path, operator, launched and entry
    paths: list[annotations.Path]
    range_calls: pd.DataFrame  # `calls` by step and name
    idle: pd.DataFrame  # as in Logs
    step_of_event: Indexes
    waits: dict[int, float]  # by step: for how many seconds the GPU was idle before its first event


def link(events: pd.DataFrame, entry_of_event: Indexes, host: Host) -> Links:
    """The events are taken in order of time, a batch at once, beside only the host spans that the batch can touch."""
    linker = _Linker(host)
    start_s, time_s, correlation = (events[column].to_numpy(float) for column in ("start_s", "time_s", "correlation"))
    step_of_event = np.full(len(events), NONE, np.int32)
    for rows in batches(np.lexsort([correlation, start_s])):
        batch = {"start": nanoseconds(start_s[rows]), "time_s": time_s[rows], "entry": entry_of_event[rows]}
        step_of_event[rows] = linker.add(pd.DataFrame(batch), host.launches(correlation[rows]))
    work = pd.concat(linker.work).groupby(_KEYS, as_index=False).sum()
    range_calls = pd.concat(linker.ranges).groupby(["step", "name"], as_index=False)["calls"].sum()
    return Links(work, linker.paths.keys, range_calls, idle.in_words(linker.idle, host), step_of_event, linker.waits)


class _Linker:
    """The sums so far, and what must carry over from one batch to the next."""

    def __init__(self, host: Host) -> None:
        self.work: list[pd.DataFrame] = []
        self.ranges: list[pd.DataFrame] = []
        self.idle: list[pd.DataFrame] = []
        self.paths = Codes[annotations.Path]()
        self.waits: dict[int, float] = {}
        self._host = host
        self._busy_until = np.nan
        self._counted_operators = np.zeros(len(host.operators), bool)
        self._counted_ranges = np.zeros(len(host.annotations), bool)

    def add(self, events: pd.DataFrame, launch_rows: Indexes) -> Indexes:
        """Add the next events, given the row of each one's launch. Returns their steps."""
        launches, idle_since = self._launches(launch_rows), self._idle_since(events)
        is_gap = idle_since < events["start"]
        moments = pd.concat(
            [launches["start"], launches["end"], pd.Series(idle_since[is_gap & launches["end"].notna()])]
        )
        window = self._host.during(moments.min(), moments.max())
        steps = innermost_by("process", window.steps, launches)
        launches["step"] = pick(window.steps["name"], steps)
        self._add_work(events, launches, window)
        self._add_ranges(launches, window)
        # Before the first event of all, the GPU is known to be idle only since its step began.
        waited = events["start"] - np.where(
            np.isnan(idle_since), pick(window.steps["start"], steps, np.nan), idle_since
        )
        leading = self._add_waits(launches["step"], waited)
        gaps = launches.assign(
            start=idle_since, end=events["start"], returned=launches["end"], leading=leading, next_s=events["time_s"]
        )
        self.idle.append(idle.sum_gaps(gaps[is_gap], window, self._host))
        return launches["step"].to_numpy()

    def _launches(self, rows: Indexes) -> pd.DataFrame:
        calls = self._host.calls
        start, time = (nanoseconds(pick(calls[column], rows, np.nan)) for column in ("start_s", "time_s"))
        thread = pick(calls["thread"], np.where(np.isnan(start), NONE, rows))
        process = pick(self._host.processes, thread)
        return pd.DataFrame({"start": start, "end": start + time, "thread": thread, "process": process})

    def _idle_since(self, events: pd.DataFrame) -> np.ndarray:
        """For each event, when the last of those before it ended."""
        reach = np.fmax.accumulate(np.append(self._busy_until, events["start"] + nanoseconds(events["time_s"])))
        self._busy_until = reach[-1]
        return reach[:-1]

    def _add_work(self, events: pd.DataFrame, launches: pd.DataFrame, window: Window) -> None:
        positions = innermost_by("thread", window.operators, launches)
        work = events[["entry", "time_s"]].assign(
            step=launches["step"],
            path=annotations.paths_of(launches, window.ranges, self.paths),
            operator=pick(window.operators["name"], positions),
            launched=launches["thread"] != NONE,
            calls=1,
            operator_calls=self._count_operators(pick(window.operators.index, positions), events["time_s"].to_numpy()),
        )
        self.work.append(work.groupby(_KEYS, as_index=False, sort=False).sum())

    def _count_operators(self, rows: Indexes, time_s: np.ndarray) -> Indexes:
        """1 for one event of each invocation: its longest, which is the one that does its arithmetic."""
        new = np.flatnonzero(~pick(self._counted_operators, rows, True))
        new = new[np.argsort(-time_s[new], kind="stable")]
        counts = np.zeros(len(rows), int)
        counts[new[np.unique(rows[new], return_index=True)[1]]] = 1
        self._counted_operators[rows[new]] = True
        return counts

    def _add_ranges(self, launches: pd.DataFrame, window: Window) -> None:
        used = annotations.with_first_step(window.ranges[~self._counted_ranges[window.ranges.index]], launches)
        self._counted_ranges[used.index] = True
        self.ranges.append(used.assign(calls=1).groupby(["step", "name"], as_index=False)["calls"].sum())

    def _add_waits(self, steps: pd.Series, waited: pd.Series) -> pd.Series:
        """Returns which events are the first of their steps."""
        leading = ~steps.duplicated() & ~steps.isin([NONE, *self.waits])
        self.waits |= dict(zip(steps[leading], waited[leading].clip(lower=0).fillna(0) * NANOSECOND, strict=True))
        return leading
