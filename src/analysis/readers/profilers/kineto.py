"""PyTorch (Kineto) traces."""

from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor
from itertools import zip_longest
from typing import NamedTuple

import msgspec

from analysis.model.errors import InputError
from analysis.model.links import NO_GPU_EVENTS, UNTIMED_EVENTS
from analysis.readers import cores
from analysis.readers.files import LogFile
from analysis.readers.profilers.shared.trace_chunks import MAX_EVENT_LENGTH, TraceDecoder, find_trace
from analysis.readers.profilers.shared.trace_events import Event, Part, part_of
from analysis.readers.profilers.shared.trace_stretches import Stretch, stretches_of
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


class _Piece(NamedTuple):
    """What is kept of a chunk."""

    part: Part
    devices: list[_Device]
    distributed: _Distributed | None


def read_stream(file: LogFile) -> list[Reading]:
    """A file that is one trace, of any size. One that holds other output too is left to `read`, unless it is large."""
    start = find_trace(file.head)
    if start is None or "\x1b" in file.head:
        return []
    if not file.head[:start].strip() and (reading := _read_on_all_cores(file, start)):
        return [reading]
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


def _read_on_all_cores(file: LogFile, start: int) -> Reading | None:
    """None if that does not pay, or does not work. Reading the file in order then finds out why, and at which line."""
    if file.is_packed or cores.free_cores() < 2 or file.path.stat().st_size < cores.WORTH_PROCESSES:
        return None
    stretches = stretches_of(file)
    if any(stretch.stop - stretch.start > MAX_EVENT_LENGTH for stretch in stretches):
        return None
    # Reading along with the workers gives the checksum and the progress bar.
    in_step = zip_longest(cores.on_all_cores(_piece_in, stretches), file.blocks_with_progress())
    try:
        return _joined((piece for piece, _ in in_step if piece), file.name, _line_at(start, file.head))
    except (InputError, msgspec.DecodeError, RecursionError, BrokenExecutor, OSError):
        return None


def _read(head: str, start: int, blocks: Iterable[str], source: str) -> tuple[Reading, str]:
    """The trace that begins at `start`, and the text that follows it."""
    decoder = TraceDecoder(_Chunk, source)
    reading = _joined(map(_piece_of, decoder.chunks(blocks, head, start)), source, _line_at(start, head))
    return reading, decoder.rest


def _line_at(position: int, text: str) -> int:
    return text.count("\n", 0, position) + 1


def _piece_in(stretch: Stretch) -> _Piece:
    return _piece_of(TraceDecoder(_Chunk, "").decode(stretch.text()))


def _piece_of(chunk: _Chunk) -> _Piece:
    return _Piece(part_of(chunk.trace_events), chunk.device_properties or [], chunk.distributed_info)


def _joined(pieces: Iterable[_Piece], source: str, line: int) -> Reading:
    reading, section, tables = Reading(source), Section("PyTorch trace", source, line, "trace"), TraceTables()
    try:
        for part, devices, distributed in pieces:
            tables.add(part)
            section.gpus |= {str(device.id): device.name for device in devices}
            if distributed:
                section.rank, section.world_size = distributed.rank, distributed.world_size
        events, host, skipped = tables.finish()
    except ValueError:
        raise InputError("an event's `ts`, `dur` or id is not a number. Export the trace again.", source) from None
    if skipped:
        reading.note(f"Skipped {skipped:,} {UNTIMED_EVENTS} a start or a duration.", doubt=True)
    if tables.ran_out_of_memory:
        reading.note("The trace records an allocation that failed: the program ran out of memory.", doubt=True)
    if events.empty:
        reading.note(f"{NO_GPU_EVENTS} Profile with ProfilerActivity.CUDA as well.", doubt=True)
    else:
        section.events, section.host, section.steps = events, host, host.steps["name"].nunique() or None
        reading.sections.append(section)
    return reading
