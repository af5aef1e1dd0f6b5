"""The events of a PyTorch trace, from JSON to arrays. Each chunk becomes a Part without a look at any other."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw, field
from msgspec.structs import replace

from analysis.traces.arrays import Codes
from analysis.traces.costs import FLOP_COUNTS

KINDS = {"kernel": "kernel", "gpu_memcpy": "copy", "gpu_memset": "copy", "memcpy": "copy", "memset": "copy"}
KINDS |= {category.capitalize(): kind for category, kind in KINDS.items()}  # as written in 2021
_CALLS = ("cuda_runtime", "cuda_driver", "Runtime")
_OPERATORS = ("cpu_op", "Operator")
_OLD_ANNOTATIONS = ("ProfilerStep#", "Optimizer.", "enumerate(DataLoader)#")  # for a while, these were `cpu_op`
_HOST_MEMORY = 0  # a `Device Type`


class _Arguments(msgspec.Struct, gc=False, frozen=True):
    device: int | str | None = None
    correlation: int | str | None = None
    external_id: int | str | None = field(name="External id", default=None)
    shapes: Raw = field(name="Input Dims", default=Raw())
    old_shapes: Raw = field(name="Input dims", default=Raw())
    dtypes: Raw = field(name="Input type", default=Raw())
    values: Raw = field(name="Concrete Inputs", default=Raw())
    allocated: float | None = field(name="Total Allocated", default=None)
    device_type: int | str | None = field(name="Device Type", default=None)
    device_id: int | str | None = field(name="Device Id", default=None)


_NO_ARGUMENTS = _Arguments()


class Event(msgspec.Struct, gc=False):
    """What we need of an event."""

    ph: str = ""
    cat: str | None = None
    name: str | int | None = None
    ts: float | str | None = None
    dur: float | str | None = None
    pid: int | str | None = None
    tid: int | str | None = None
    args: _Arguments | None = None


class Rows(NamedTuple):
    """Events of one sort. What is text in them is kept once, in `keys`, and `code` points there."""

    keys: list[Any]
    code: np.ndarray
    start: np.ndarray
    duration: np.ndarray
    number: np.ndarray  # a correlation, or an operator's id


class Part(NamedTuple):
    """A GPU event's key is its name, kind and device. A host span's is its process, thread, name and inputs."""

    on_gpu: Rows
    calls: Rows
    operators: Rows
    annotations: Rows
    peak_memory: dict[str, float]
    ran_out_of_memory: bool
    halves: list[Event]  # begin and end events, whose other half may be in another part


def part_of(events: list[Event]) -> Part:
    """Raises ValueError if a time is no number."""
    complete, others = defaultdict[str | None, list[Event]](list), []
    for event in events:
        if event.ph == "X":
            complete[event.cat].append(event)
        elif event.ph in "BEiI":
            others.append(event)
    on_gpu, calls, spans = (
        [event for name in names for event in complete[name]] for names in (KINDS, _CALLS, _OPERATORS)
    )
    annotations = complete["user_annotation"]
    if marked := {name for name in {event.name for event in spans} if "#" in str(name)}:
        annotations += [event for event in spans if event.name in marked and _is_annotation(event)]
        spans = [event for event in spans if not (event.name in marked and _is_annotation(event))]
    return Part(
        _rows(on_gpu, map(_on_gpu, on_gpu), _correlations(on_gpu)),
        _rows(calls, _places(calls), _correlations(calls)),
        _rows(spans, _with_inputs(spans), [event.args and event.args.external_id for event in spans]),
        _rows(annotations, _places(annotations), [None] * len(annotations)),
        _peak_memory(others),
        any(event.name == "[OutOfMemory]" for event in others),
        [event for event in others if event.ph in ("B", "E")],
    )


def joined(halves: list[Event]) -> Iterator[Event]:
    """Begin and end events as complete ones. An end closes its thread's latest begin; a lone half has no duration."""
    begun = defaultdict[tuple[object, object], list[Event]](list)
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


def _rows(events: list[Event], keys: Iterable[Hashable], numbers: list[Any]) -> Rows:
    codes = Codes[Hashable]()
    code = codes.of(keys)
    start, duration = [event.ts for event in events], [event.dur for event in events]
    return Rows(codes.keys, code, np.array(start, float), np.array(duration, float), np.array(numbers, float))


def _is_annotation(event: Event) -> bool:
    return event.cat == "Operator" or str(event.name).startswith(_OLD_ANNOTATIONS)


def _correlations(events: list[Event]) -> list[Any]:
    return [event.args and event.args.correlation for event in events]


def _places(events: list[Event]) -> Iterator[Hashable]:
    return ((event.pid, event.tid, event.name, b"") for event in events)


def _with_inputs(events: list[Event]) -> Iterator[Hashable]:
    """Values are kept only where FLOPs depend on them, as others can differ in every call."""
    for event in events:
        inputs = event.args or _NO_ARGUMENTS
        values = inputs.values if event.name in FLOP_COUNTS else b""
        yield event.pid, event.tid, event.name, b"\0".join((inputs.shapes or inputs.old_shapes, inputs.dtypes, values))


def _on_gpu(event: Event) -> Hashable:
    device = (event.args or _NO_ARGUMENTS).device
    return event.name, KINDS[str(event.cat)], event.pid if device is None else device


def _peak_memory(events: list[Event]) -> dict[str, float]:
    peaks: dict[str, float] = {}
    for about in (event.args for event in events if event.name == "[memory]"):
        if about and about.allocated is not None and about.device_type not in (_HOST_MEMORY, None):
            peaks[str(about.device_id)] = max(about.allocated, peaks.get(str(about.device_id), 0))
    return peaks
