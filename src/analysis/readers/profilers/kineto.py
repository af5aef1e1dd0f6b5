"""PyTorch (Kineto) traces."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import replace

from analysis.model.errors import InputError
from analysis.readers.files import LogFile
from analysis.readers.profilers.shared.trace_chunks import TraceDecoder, find_trace
from analysis.readers.reading import Reading, Section
from analysis.readers.text.document import Document

_KINDS = {"kernel": "kernel", "gpu_memcpy": "copy", "gpu_memset": "copy", "memcpy": "copy", "memset": "copy"}
_KINDS |= {category.capitalize(): kind for category, kind in _KINDS.items()}  # as written in 2021
_HOST_CALLS = {"cuda_runtime", "cuda_driver", "Runtime"}
_STEPS = {"user_annotation", "Operator", "cpu_op"}
_MICROSECOND = 1e-6  # times are in these, whatever displayTimeUnit says
_LARGEST_TIME = 1e30
_LONGEST_SILENCE = 60e6  # microseconds between the first event of a trace and its second
_LARGEST_MIXED_LOG = 64 << 20  # bytes; reading one as lines takes several times its size in memory


class _Arguments(msgspec.Struct, gc=False, frozen=True):
    device: int | str | None = None
    correlation: int | str | None = None


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str | int | None = None
    ts: float | str | None = None
    dur: float | str | None = None
    pid: int | str | None = None
    tid: int | str | None = None
    args: _Arguments | None = None


class _Device(msgspec.Struct):
    id: int | None = None
    name: str = ""


class _Distributed(msgspec.Struct):
    rank: int | None = None
    world_size: int | None = None


class _Chunk(msgspec.Struct, rename="camel"):
    trace_events: list[_Event] = []
    device_properties: list[_Device] | None = None
    distributed_info: _Distributed | None = None


class _Spans:
    """Events of one sort, as numbers. What is text in them is kept once for each distinct combination."""

    def __init__(self, *text_columns: str) -> None:
        self._text_columns = text_columns
        self._codes: dict[tuple[Any, ...], int] = {}
        self._rows: list[tuple[Any, ...]] = []
        self._arrays: list[np.ndarray] = []

    def add(self, event: _Event, *texts: object) -> None:
        code = self._codes.setdefault(texts, len(self._codes))
        self._rows.append((code, event.ts, event.dur, event.args and event.args.correlation))

    def pack(self) -> None:
        """Turn the latest rows into an array, which is far smaller. Raises ValueError if a time is no number."""
        self._arrays.append(np.array(self._rows, dtype=float).reshape(-1, 4))
        self._rows = []

    def table(self) -> tuple[pd.DataFrame, int]:
        """The events, and how many were left out for lack of a start or a duration."""
        code, start, duration, correlation = np.concatenate(self._arrays).T
        possible = (np.abs(start) < _LARGEST_TIME) & (duration >= 0) & (duration < _LARGEST_TIME)
        unstamped = _unstamped(start)
        possible &= ~(unstamped & (duration > _LONGEST_SILENCE))  # its duration was counted from 0 as well
        start = np.where(unstamped, np.nan, start)
        texts = pd.DataFrame([list(map(str, key)) for key in self._codes], columns=self._text_columns, dtype="category")
        table = texts.take(code[possible].astype(int)).reset_index(drop=True)
        start = start[possible] - np.nanmin(start[possible], initial=np.inf)
        times = {"start_s": start * _MICROSECOND, "time_s": duration[possible] * _MICROSECOND}
        return table.assign(**times, correlation=correlation[possible], line=np.nan), int((~possible).sum())


def read_stream(file: LogFile) -> list[Reading]:
    """A file that is one trace, of any size. One that holds other output too is left to `read`, unless it is large."""
    start = find_trace(file.head)
    if start is None or "\x1b" in file.head:
        return []
    reading, rest = _read(file.head, start, file.text_blocks(), file.name)
    if not (file.head[:start].strip() or rest.strip()):
        return [reading]
    if sum(map(len, file.byte_blocks())) <= _LARGEST_MIXED_LOG:
        return []
    reading.note("Only the trace is read, as the file is large. Put its other output in a file of its own.", doubt=True)
    return [reading]


def read(document: Document) -> Iterator[Reading]:
    """Each trace amid other output, or whose lines needed cleaning first."""
    text, end = "\n".join(document.lines), 0
    while (start := find_trace(text, end)) is not None:
        reading, rest = _read(text, start, [text], document.source)
        end = len(text) - len(rest)
        reading.taken = [range(text.count("\n", 0, start), text.count("\n", 0, end) + 1)]
        yield reading


def _read(head: str, start: int, blocks: Iterable[str], source: str) -> tuple[Reading, str]:
    """The trace that begins at `start`, and the text that follows it."""
    reading, section = Reading(source), Section("PyTorch trace", source, head.count("\n", 0, start) + 1, "trace")
    on_gpu, calls, steps = _Spans("name", "kind", "device"), _Spans("name", "thread"), set[str]()
    decoder, halves = TraceDecoder(_Chunk, source), list[_Event]()
    try:
        for chunk in decoder.chunks(blocks, head, start):
            _sort_events(chunk.trace_events, on_gpu, calls, steps)
            halves += [event for event in chunk.trace_events if event.ph in ("B", "E")]
            section.gpus |= {str(device.id): device.name for device in chunk.device_properties or []}
            if chunk.distributed_info:
                section.rank, section.world_size = chunk.distributed_info.rank, chunk.distributed_info.world_size
        _sort_events(list(_joined(halves)), on_gpu, calls, steps)
    except ValueError:
        raise InputError("an event's `ts` or `dur` is not a number. Export the trace again.", source) from None
    events, skipped = on_gpu.table()
    if skipped:
        reading.note(f"Skipped {skipped:,} GPU events that lack a start or a duration.", doubt=True)
    if events.empty:
        reading.note("This trace has no GPU events. Profile with ProfilerActivity.CUDA as well.", doubt=True)
    else:
        section.events, section.calls, section.steps = events, calls.table()[0], len(steps) or None
        reading.sections.append(section)
    return reading, decoder.rest


def _joined(halves: list[_Event]) -> Iterator[_Event]:
    """Begin and end events as complete ones. An end closes its thread's latest begin; a lone half has no duration."""
    begun = defaultdict[tuple[object, object], list[_Event]](list)
    for event in sorted(halves, key=lambda event: float(event.ts or 0)):
        stack = begun[event.pid, event.tid]
        if event.ph == "B":
            stack.append(event)
        elif stack:
            begin = stack.pop()
            yield replace(begin, ph="X", dur=float(event.ts or 0) - float(begin.ts or 0), args=begin.args or event.args)
        else:
            yield replace(event, ph="X", dur=None)
    yield from (replace(begin, ph="X", dur=None) for stack in begun.values() for begin in stack)


def _unstamped(start: np.ndarray) -> np.ndarray:
    """Which starts are 0 only because the profiler got no timestamp, as all the others are far later."""
    stamped = start[(start != 0) & np.isfinite(start)]
    is_far = len(stamped) > 0 and stamped.min() > max(_LONGEST_SILENCE, np.ptp(stamped))
    return (start == 0) & is_far


def _sort_events(events: list[_Event], on_gpu: _Spans, calls: _Spans, steps: set[str]) -> None:
    for event in events:
        if event.ph != "X":
            continue
        if event.cat in _KINDS:
            on_gpu.add(event, event.name, _KINDS[event.cat], _device(event))
        elif event.cat in _HOST_CALLS:
            calls.add(event, event.name, (event.pid, event.tid))
        elif event.cat in _STEPS and str(event.name).startswith("ProfilerStep#"):
            steps.add(str(event.name))
    on_gpu.pack()
    calls.pack()


def _device(event: _Event) -> int | str | None:
    if event.args and event.args.device is not None:
        return event.args.device
    return event.pid
