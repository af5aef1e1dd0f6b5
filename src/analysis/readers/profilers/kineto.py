"""PyTorch (Kineto) traces."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from analysis.model.errors import InputError
from analysis.readers.files import LogFile
from analysis.readers.profilers.shared.trace_chunks import TraceDecoder
from analysis.readers.reading import Reading, Section
from analysis.readers.text.document import Document

_KINDS = {"kernel": "kernel", "gpu_memcpy": "copy", "gpu_memset": "copy", "memcpy": "copy", "memset": "copy"}
_KINDS |= {category.capitalize(): kind for category, kind in _KINDS.items()}  # as written in 2021
_HOST_CALLS = {"cuda_runtime", "cuda_driver", "Runtime"}
_STEPS = {"user_annotation", "Operator", "cpu_op"}
_START = re.compile(r'^[ \t]{0,80}(?:\{\s{0,200}"|\[\s{0,200}\{)', re.MULTILINE)
_SIGNATURE = re.compile(r'"traceEvents"|"ph"\s{0,9}:\s{0,9}"')
_MICROSECOND = 1e-6  # times are in these, whatever displayTimeUnit says
_LARGEST_TIME = 1e30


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
        texts = pd.DataFrame([list(map(str, key)) for key in self._codes], columns=self._text_columns, dtype="category")
        table = texts.take(code[possible].astype(int)).reset_index(drop=True)
        start = start[possible] - start[possible].min(initial=np.inf)
        times = {"start_s": start * _MICROSECOND, "time_s": duration[possible] * _MICROSECOND}
        return table.assign(**times, correlation=correlation[possible], line=np.nan), int((~possible).sum())


def read_stream(file: LogFile) -> list[Reading]:
    """A file that is one trace, of any size."""
    return _read(file.head, file.text_blocks(), file.name)


def read(document: Document) -> list[Reading]:
    """A trace whose lines needed cleaning first."""
    text = "\n".join(document.lines)
    readings = _read(text, [text], document.source)
    for reading in readings:
        reading.taken = [range(len(document.lines))]
    return readings


def _read(head: str, blocks: Iterable[str], source: str) -> list[Reading]:
    start = _START.search(head)
    if not start or not _SIGNATURE.search(head, start.start()) or "\x1b" in head:
        return []
    reading, section = (
        Reading(source),
        Section("PyTorch trace", source, head.count("\n", 0, start.start()) + 1, "trace"),
    )
    on_gpu, calls, steps = _Spans("name", "kind", "device"), _Spans("name", "thread"), set[str]()
    for chunk in TraceDecoder(_Chunk, source).chunks(blocks, head, start.start()):
        try:
            _sort_events(chunk.trace_events, on_gpu, calls, steps)
        except ValueError:
            raise InputError("an event's `ts` or `dur` is not a number. Export the trace again.", source) from None
        section.gpus |= {str(device.id): device.name for device in chunk.device_properties or []}
        if chunk.distributed_info:
            section.rank, section.world_size = chunk.distributed_info.rank, chunk.distributed_info.world_size
    events, skipped = on_gpu.table()
    if skipped:
        reading.note(f"Skipped {skipped:,} GPU events that lack a start or a duration.", doubt=True)
    if events.empty:
        reading.note("This trace has no GPU events. Profile with ProfilerActivity.CUDA as well.")
        return [reading]
    section.events, section.calls, section.steps = events, calls.table()[0], len(steps) or None
    reading.sections.append(section)
    return [reading]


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
