"""The commands and wall times that surround profiler tables in a terminal log."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from analysis.readers.reading import Reading
from analysis.readers.text.document import Document
from analysis.readers.text.numbers import DIGITS, parse_number, parse_seconds

_BANNER = re.compile(r"Profiling application: (.+)", re.IGNORECASE)
_RESULTS = re.compile(r"(?<!Memory )(Profiling|NVTX) result:", re.IGNORECASE)
_COMMAND = re.compile(r"(?:\S{0,80}\$ )?((?:nvprof|nsys profile|python[\d.]*|\./\S+) .{1,400})")
_OWN_TIMER = re.compile(rf"[a-z ]{{0,40}}\btime:? ({DIGITS} ?[a-zµμ]+)", re.IGNORECASE)
_SHELL_TIMER = re.compile(rf"real\s+(\d{{1,6}})m({DIGITS})s")
_TIMER_WORDS = re.compile(r"time:? |real\s", re.IGNORECASE)
_BANNER_LINES = 3  # nvprof names the application just above its results


class Banner(NamedTuple):
    """The line with which nvprof announces its results."""

    at: int | None = None
    command: str = ""
    is_nvtx: bool = False


def first_command(lines: Iterable[str]) -> str:
    """The first command in these lines, or nothing."""
    return next(filter(None, map(_command_in, lines)), "")


def banner_above(document: Document, index: int) -> Banner:
    """The banner that a line stands under; an empty one if there is none."""
    at = document.nearest_above(index, _RESULTS, "result:")
    if at is None:
        return Banner()
    command = first_command(reversed(document.lines[max(at - _BANNER_LINES, 0) : at]))
    return Banner(at, command, "nvtx" in document.lines[at].lower())


def read_wall_times(document: Document) -> Reading:
    """The shell's `real` follows its run; a program's own timer belongs to the command right next to it."""
    reading, latest = Reading(document.source), ""
    if not document.search_words(_TIMER_WORDS):
        return reading
    indexes = [index for index, line in enumerate(document.lines) if line.strip()]
    texts = [document.lines[index].strip() for index in indexes]
    for position, (index, text) in enumerate(zip(indexes, texts, strict=True)):
        if document.hidden[index]:
            continue
        latest, line = _command_in(text) or latest, document.numbers[index]
        if timer := _SHELL_TIMER.fullmatch(text):
            if (seconds := parse_number(timer[2].replace(",", "."))) is not None:
                reading.measure({"command": latest}, "wall_time", 60 * int(timer[1]) + seconds, "s", "once", line)
                reading.take(index)
        elif (timer := _OWN_TIMER.fullmatch(text)) and (seconds := parse_seconds(timer[1])) is not None:
            _add_own_time(reading, seconds, texts[max(position - 1, 0) : position + 2], line)
            reading.take(index)
    return reading


def _add_own_time(reading: Reading, seconds: float, neighbours: list[str], line: int) -> None:
    commands = set(map(_command_in, neighbours)) - {""}
    if len(commands) > 1:
        reading.note("Skipped a wall time that stands between two commands.", line)
    elif commands:
        reading.measure({"command": commands.pop()}, "wall_time", seconds, "s", "once", line)


def _command_in(line: str) -> str:
    match = _BANNER.search(line) or _COMMAND.fullmatch(line.strip())
    return match[1].strip().removeprefix("nvprof ") if match else ""
