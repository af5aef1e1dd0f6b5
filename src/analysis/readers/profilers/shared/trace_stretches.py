"""Cut a plain trace file into stretches that can be decoded apart from each other.

Each cut is a guess, made from the few bytes around it. A wrong one leaves a stretch that is no JSON, so it shows.
"""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import webencodings

from analysis.readers import files
from analysis.readers.profilers.shared.trace_chunks import BOUNDARY, REOPENING, without_non_numbers

_SEARCHED_BYTES = 1 << 14  # at each place; where events are longer than this, stretches grow instead
_TRIES = 20  # of what looks like a boundary there


class Stretch(NamedTuple):
    """Some whole events of a file, and the text that makes them a trace by themselves."""

    path: Path
    start: int
    stop: int
    opening: str
    closing: str

    def text(self) -> str:
        """Read from the file."""
        with self.path.open("rb") as stream:
            stream.seek(self.start)
            events, _ = webencodings.decode(stream.read(self.stop - self.start), "utf-8")
        return "".join([self.opening, events, self.closing])


def stretches_of(file: files.LogFile) -> list[Stretch]:
    """All of a file that is one trace, about a block at a time."""
    is_bare_array = file.head.lstrip().startswith("[")
    opening, last_closing = (REOPENING.removesuffix("["), "}") if is_bare_array else ("", "")
    stretches, start = [], 0
    for event_end, next_event in _cuts(file.path):
        stretches.append(Stretch(file.path, start, event_end, opening, "]}"))
        start, opening = next_event, REOPENING
    return [*stretches, Stretch(file.path, start, file.path.stat().st_size, opening, last_closing)]


def _cuts(path: Path) -> Iterator[tuple[int, int]]:
    with path.open("rb") as stream:
        for place in range(files.BLOCK_BYTES, path.stat().st_size, files.BLOCK_BYTES):
            stream.seek(place)
            text = without_non_numbers(stream.read(_SEARCHED_BYTES).decode("latin-1"))  # a character for each byte
            boundaries = islice(BOUNDARY.finditer(text), _TRIES)
            if cut := next((each for each in boundaries if _is_event(text, each.end())), None):
                yield place + cut.start() + 1, place + cut.end()


def _is_event(text: str, start: int) -> bool:
    try:
        return "ph" in json.JSONDecoder().raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        return False
