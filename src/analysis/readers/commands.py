"""The commands and wall times that surround profiler tables in a terminal log."""

import re

from analysis.readers.document import Document
from analysis.readers.found import Found
from analysis.readers.numbers import DIGITS, parse_number, parse_seconds

_BANNER = re.compile(r"Profiling application: (.+)", re.IGNORECASE)
_RESULTS = re.compile(r"(?<!Memory )(Profiling|NVTX) result:", re.IGNORECASE)
_COMMAND = re.compile(r"(?:\S{0,80}\$ )?((?:nvprof|nsys profile|python[\d.]*|\./\S+) .{1,400})")
_OWN_TIMER = re.compile(rf"[a-z ]{{0,40}}\btime:? ({DIGITS} ?[a-zµμ]+)", re.IGNORECASE)
_SHELL_TIMER = re.compile(rf"real\s+(\d{{1,6}})m({DIGITS})s")


def command_in(line: str) -> str:
    match = _BANNER.search(line) or _COMMAND.fullmatch(line.strip())
    return match[1].strip().removeprefix("nvprof ") if match else ""


def command_above(document: Document, index: int) -> str:
    return next(filter(None, map(command_in, document.above(index))), "")


def banner_at(document: Document, index: int) -> tuple[int | None, str, bool]:
    """The nvprof banner that a line stands under, its command, and whether the line is in the NVTX part."""
    banner = document.nearest_above(index, _RESULTS)
    if banner is None:
        return None, "", False
    command = next(filter(None, map(command_in, reversed(document.lines[max(banner - 3, 0) : banner]))), "")
    return banner, command, "nvtx" in document.lines[banner].lower()


def read_wall_times(document: Document, found: Found) -> None:
    """The shell's `real` follows its run; a program's own timer belongs to the command right next to it."""
    text = [(index, line.strip()) for index, line in enumerate(document.lines) if line.strip()]
    latest = ""
    for position, (index, line) in enumerate(text):
        if document.claimed[index]:
            continue
        latest = command_in(line) or latest
        if timer := _SHELL_TIMER.fullmatch(line):
            seconds = parse_number(timer[2].replace(",", "."))
            command, seconds = latest, seconds and seconds + 60 * int(timer[1])
        elif timer := _OWN_TIMER.fullmatch(line):
            neighbours = {command_in(other) for _, other in text[max(position - 1, 0) : position + 2]} - {""}
            if len(neighbours) > 1:
                found.note("Skipped a wall time that stands between two commands.", document.numbers[index])
            command, seconds = "".join(neighbours), parse_seconds(timer[1]) if len(neighbours) == 1 else None
        else:
            continue
        if seconds is not None:
            found.measure({"command": command}, "wall_time", seconds, "s", "once", document.numbers[index])
