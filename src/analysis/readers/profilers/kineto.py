"""PyTorch (Kineto) traces."""

from collections.abc import Iterable, Iterator

import msgspec

from analysis.model.errors import InputError
from analysis.model.links import NO_GPU_EVENTS
from analysis.readers.files import LogFile
from analysis.readers.profilers.shared.trace_chunks import TraceDecoder, find_trace
from analysis.readers.profilers.shared.trace_events import Event, part_of
from analysis.readers.profilers.shared.trace_tables import TraceTables
from analysis.readers.reading import Reading, Section
from analysis.readers.text.document import Document

_LARGEST_MIXED_LOG = 64 << 20  # bytes; reading one as lines takes several times its size in memory


class _Device(msgspec.Struct):
    id: int | None = None
    name: str = ""


class _Distributed(msgspec.Struct):
    rank: int | None = None
    world_size: int | None = None


class _Chunk(msgspec.Struct, rename="camel"):
    trace_events: list[Event] = []
    device_properties: list[_Device] | None = None
    distributed_info: _Distributed | None = None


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
        for section in reading.sections:
            section.line = document.numbers[section.line - 1]
        yield reading


def _read(head: str, start: int, blocks: Iterable[str], source: str) -> tuple[Reading, str]:
    """The trace that begins at `start`, and the text that follows it."""
    reading, section = Reading(source), Section("PyTorch trace", source, head.count("\n", 0, start) + 1, "trace")
    decoder, tables = TraceDecoder(_Chunk, source), TraceTables()
    try:
        for chunk in decoder.chunks(blocks, head, start):
            tables.add(part_of(chunk.trace_events))
            section.gpus |= {str(device.id): device.name for device in chunk.device_properties or []}
            if chunk.distributed_info:
                section.rank, section.world_size = chunk.distributed_info.rank, chunk.distributed_info.world_size
        events, host, skipped = tables.finish()
    except ValueError:
        raise InputError("an event's `ts`, `dur` or id is not a number. Export the trace again.", source) from None
    if skipped:
        reading.note(f"Skipped {skipped:,} GPU events that lack a start or a duration.", doubt=True)
    if events.empty:
        reading.note(f"{NO_GPU_EVENTS} Profile with ProfilerActivity.CUDA as well.", doubt=True)
    else:
        section.events, section.host, section.steps = events, host, host.steps["name"].nunique() or None
        reading.sections.append(section)
    return reading, decoder.rest
