"""PyTorch (Kineto) traces. msgspec does not stream, so the event array is cut into chunks that it decodes in turn."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import msgspec
import numpy as np
import pandas as pd

from analysis.readers.document import Document
from analysis.readers.files import LogFile
from analysis.readers.found import Entry, Found, Section

MAX_EVENT_LENGTH = 32 << 20

_KINDS = {"kernel": "kernel", "gpu_memcpy": "copy", "gpu_memset": "copy", "memcpy": "copy", "memset": "copy"}
_KINDS |= {category.capitalize(): kind for category, kind in _KINDS.items()}  # as written in 2021
_HOST_CALLS = {"cuda_runtime", "cuda_driver", "Runtime"}
_STEPS = {"user_annotation", "Operator", "cpu_op"}
_START = re.compile(r'^[ \t]{0,80}(?:\{\s{0,200}"|\[\s{0,200}\{)', re.MULTILINE)
_SIGNATURE = re.compile(r'"traceEvents"|"ph"\s{0,9}:\s{0,9}"')
_BOUNDARY = re.compile(r"\}\s{0,200},\s{0,200}(?=\{)")
_NOT_A_NUMBER = re.compile(r": ?-?(?:nan|NaN|inf|Infinity)(?=[,\s}])")  # Kineto prints some ratios so
_TAIL = 1 << 20  # never cut this close to the end, where the trace's other keys may hold arrays of their own


class _Arguments(msgspec.Struct, gc=False):
    device: int | str | None = None


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str | int | None = None
    ts: float | str | None = None
    dur: float | str | None = None
    pid: int | str | None = None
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


_DECODER = msgspec.json.Decoder(_Chunk, strict=False)


def read_stream(file: LogFile, found: Found) -> bool:
    return _read(file.head, file.text_blocks(), found)


def read(document: Document, found: Found) -> None:
    """A trace whose lines needed cleaning first."""
    if document.mentions('"ph"'):
        text = "\n".join(document.lines)
        if _read(text, [text], found):
            document.claim(0, len(document.lines))


def _read(head: str, blocks: Iterable[str], found: Found) -> bool:
    start = _START.search(head)
    if not start or not _SIGNATURE.search(head, start.start()) or "\x1b" in head:
        return False
    section = Section("PyTorch trace", found.source, head.count("\n", 0, start.start()) + 1, "trace")
    codes: dict[tuple[str, str, str], int] = {}  # for each name, kind and device
    arrays, steps, host = [], set(), defaultdict[str, list[float]](lambda: [0, 0.0])
    for chunk in _chunks(head, blocks, start.start(), found):
        rows = []
        for event in chunk.trace_events:
            if event.ph != "X":
                continue
            if event.cat in _KINDS:
                device = event.args.device if event.args and event.args.device is not None else event.pid
                code = codes.setdefault((str(event.name), _KINDS[event.cat], str(device)), len(codes))
                rows.append((code, event.ts, event.dur))
            elif event.cat in _HOST_CALLS and isinstance(event.dur, float):
                sums = host[str(event.name)]
                sums[0] += 1
                sums[1] += event.dur
            elif event.cat in _STEPS and isinstance(event.name, str) and event.name.startswith("ProfilerStep#"):
                steps.add(event.name)
        try:
            arrays.append(np.array(rows, dtype=float).reshape(-1, 3))
        except ValueError:
            raise found.error("a GPU event's `ts` or `dur` is not a number. Export the trace again.") from None
        section.gpus |= {str(device.id): device.name for device in chunk.device_properties or []}
        if chunk.distributed_info:
            section.rank, section.world_size = chunk.distributed_info.rank, chunk.distributed_info.world_size
    section.steps = len(steps) or None
    section.entries = [Entry(name, "host", calls, time * 1e-6, None) for name, (calls, time) in host.items()]
    section.events = _events(np.concatenate(arrays), list(codes), found)
    if section.events is None:
        found.note("This trace has no GPU events. Profile with ProfilerActivity.CUDA as well.")
    else:
        found.sections.append(section)
    return True


def _events(numbers: np.ndarray, keys: list[tuple[str, str, str]], found: Found) -> pd.DataFrame | None:
    possible = (np.abs(numbers) < 1e30).all(axis=1) & (numbers[:, 2] >= 0)
    if not possible.all():
        found.note(f"Skipped {(~possible).sum():,} GPU events that lack a start or a duration.", doubt=True)
    code, start, duration = numbers[possible].T
    if not len(code):
        return None
    events = pd.DataFrame(keys, columns=["name", "kind", "device"], dtype="category").take(code.astype(int))
    # Times are microseconds whatever displayTimeUnit says.
    return events.reset_index(drop=True).assign(
        start_s=(start - start.min()) * 1e-6, time_s=duration * 1e-6, line=np.nan
    )


def _chunks(head: str, blocks: Iterable[str], start: int, found: Found) -> Iterator[_Chunk]:
    """Each chunk is closed so that it is a small trace by itself. A wrong cut fails to decode."""
    reopening = '{"traceEvents":['
    is_bare_array = head[start:].lstrip()[0] == "["
    text, skip, lines_before = ('{"traceEvents":' if is_bare_array else ""), start, head.count("\n", 0, start)
    for block in blocks:
        text, skip = text + block[skip:], max(skip - len(block), 0)
        for cut in _cuts(text):
            try:
                chunk = _parse(text[: cut.start() + 1] + "]}")
            except (msgspec.DecodeError, RecursionError):
                continue
            yield chunk
            lines_before += text.count("\n", 0, cut.end())
            text = reopening + text[cut.end() :]
            break
        if len(text) > MAX_EVENT_LENGTH:
            too_long = f"an event is over the length limit of {MAX_EVENT_LENGTH >> 20} MiB"
            _decode(text, found, lines_before, too_long)
            raise found.error(f"{too_long}.", lines_before + 1)
    end = text.rfind("]" if is_bare_array else "}") + 1 or len(text)  # other output may follow
    yield _decode(text[:end] + ("}" if is_bare_array else ""), found, lines_before, "the trace is cut off")


def _cuts(text: str) -> Iterator[re.Match[str]]:
    """A few likely boundaries between events, from ever earlier in the text."""
    end = len(text) - _TAIL
    windows = (_BOUNDARY.finditer(text, max(end - back, 0), end) for back in (1 << 14, 1 << 17, 1 << 20, 1 << 22))
    return chain.from_iterable(islice(window, 3) for window in windows) if end > 0 else iter(())


def _parse(text: str) -> _Chunk:
    try:
        return _DECODER.decode(text)
    except msgspec.DecodeError:
        return _DECODER.decode(_NOT_A_NUMBER.sub(": null", text))


def _decode(text: str, found: Found, lines_before: int, if_unfinished: str) -> _Chunk:
    try:
        return _parse(text)
    except RecursionError:
        raise found.error("the JSON is past the limit on nesting.") from None
    except msgspec.DecodeError as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        position = int(byte[1]) if byte else len(text)
        unfinished = position >= len(text) - 2 and not isinstance(error, msgspec.ValidationError)
        cause = if_unfinished if unfinished else f"the trace is damaged ({str(error).partition(' (byte')[0]})"
        line = lines_before + 1 + text.count("\n", 0, position) if byte or unfinished else None
        raise found.error(f"{cause}. Export it again, and let the profiler finish.", line) from None
