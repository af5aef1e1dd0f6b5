"""Join the parts of a PyTorch trace into the tables of `analysis.traces`."""

import json
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from analysis.readers.profilers.shared.trace_events import Event, Part, Rows, joined, part_of
from analysis.traces.arrays import Codes, Floats
from analysis.traces.host import Host, Signature, call_table

_TYPES = (np.int32, float, float, float)  # of the arrays in Rows
_MICROSECOND = 1e-6  # times are in these, whatever displayTimeUnit says
_LARGEST_TIME = 1e30
_LONGEST_SILENCE = 60e6  # microseconds between the first event of a trace and its second


class _Table:
    """The rows of one sort from all parts, less those that lack a start or a duration."""

    def __init__(self) -> None:
        self.codes, self.skipped = Codes[Hashable](), 0
        self._columns = [bytearray() for _ in _TYPES]  # these grow in place, so nothing is ever held twice

    def add(self, rows: Rows) -> None:
        possible = (np.abs(rows.start) < _LARGEST_TIME) & (rows.duration >= 0) & (rows.duration < _LARGEST_TIME)
        self.skipped += int((~possible).sum())
        for column, values in zip(self._columns, (self.codes.of(rows.keys)[rows.code], *rows[2:]), strict=True):
            column.extend(values[possible].data)

    def rows(self) -> Rows:
        return Rows(self.codes.keys, *map(np.frombuffer, self._columns, _TYPES))


class TraceTables:
    """Add every part, and then call `finish` once."""

    def __init__(self) -> None:
        self._tables = [_Table() for _ in range(4)]  # as the first fields of a Part
        self._peak_memory: dict[str, float] = {}
        self.ran_out_of_memory = False
        self._halves: list[Event] = []
        self._signatures, self._threads = Codes[Signature](), Codes[tuple[str, str]]()

    def add(self, part: Part) -> None:
        """The parts may come in any order."""
        for table, rows in zip(self._tables, part[:4], strict=True):
            table.add(rows)
        for device, peak in part.peak_memory.items():
            self._peak_memory[device] = max(peak, self._peak_memory.get(device, 0))
        self.ran_out_of_memory |= part.ran_out_of_memory
        self._halves += part.halves

    def finish(self) -> tuple[pd.DataFrame, Host, int]:
        """The GPU events, the host's spans, and how many GPU events were left out for lack of a start or a duration."""
        self.add(part_of(list(joined(self._halves))))
        on_gpu, calls, operators, annotations = (table.rows() for table in self._tables)
        unstamped = _unstamped(on_gpu.start)
        timed = ~(unstamped & (on_gpu.duration > _LONGEST_SILENCE))  # or its duration was counted from 0 as well
        on_gpu.start[unstamped] = np.nan
        origin = np.nanmin(on_gpu.start) if len(on_gpu.start) else 0.0
        host = Host(
            call_table(self._spans(calls, origin, "correlation")),
            pd.DataFrame(self._spans(operators, origin, "order"), copy=False),
            pd.DataFrame(self._spans(annotations, origin, "order"), copy=False),
            self._signatures.keys,
            Codes[str]().of(process for process, _ in self._threads.keys),
            self._peak_memory,
        )
        return _events(on_gpu, origin)[timed], host, self._tables[0].skipped + int((~timed).sum())

    def _spans(self, rows: Rows, origin: float, number: str) -> dict[str, np.ndarray]:
        threads = self._threads.of((str(process), str(thread)) for process, thread, *_ in rows.keys)
        names = self._signatures.of(
            Signature(str(name), *map(_compact, inputs.split(b"\0"))) for _, _, name, inputs in rows.keys
        )
        return {"name": names[rows.code], "thread": threads[rows.code], number: rows.number, **_times(rows, origin)}


def _events(rows: Rows, origin: float) -> pd.DataFrame:
    keys = [list(map(str, key)) for key in rows.keys]
    texts = pd.DataFrame(keys, columns=["name", "kind", "device"], dtype="category")
    return texts.take(rows.code).reset_index(drop=True).assign(**_times(rows, origin), correlation=rows.number)


def _times(rows: Rows, origin: float) -> dict[str, Floats]:
    """In seconds. The arrays are large, so they are changed in place."""
    start, duration = rows.start, rows.duration
    start -= origin
    start *= _MICROSECOND
    duration *= _MICROSECOND
    return {"start_s": start, "time_s": duration}


def _unstamped(start: Floats) -> np.ndarray:
    """Which starts are 0 only because the profiler got no timestamp, as all the others are far later."""
    stamped = start[start != 0]
    is_far = len(stamped) > 0 and stamped.min() > max(_LONGEST_SILENCE, np.ptp(stamped))
    return (start == 0) & is_far


@lru_cache(maxsize=1 << 12)
def _compact(text: bytes) -> str:
    """A JSON list in one spelling, or nothing if it is no list or an empty one."""
    try:
        value: Any = json.loads(text)
    except (ValueError, RecursionError):
        return ""
    return json.dumps(value, separators=(",", ":")) if value and isinstance(value, list) else ""
