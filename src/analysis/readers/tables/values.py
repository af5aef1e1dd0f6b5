"""A cell of a published table."""

import re
from typing import NamedTuple

from analysis.readers.text.numbers import parse_number, split_quantity

_MISSING = re.compile(r"|[-–—?]+|n/?a|nan|none|null|oom|skip(ped)?|fail(ed)?|error|timeout|unsupported", re.IGNORECASE)
SPREAD = re.compile(r" ?(?:±|\+/-|\+-) ?")
_CLOCK_TIME = re.compile(r"(?:(\d{1,6})h ?)?(\d{1,6})m(?:in)? ?(?:(\d{1,2}(?:\.\d{1,9})?)s)")
_ORNAMENT = re.compile(r"^~| \([^()]{0,40}\)$|[^\w%×/]{1,9}$")


class Cell(NamedTuple):
    value: float
    unit: str
    numeral: str
    spread: float | None = None
    spread_unit: str = ""


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def has_value(cells: list[str]) -> bool:
    return any(cell[:1] in "0123456789.+-~" and (read_cell(cell) or read_cell(cell, ",")) for cell in cells)


def read_cell(cell: str, decimal: str = ".") -> Cell | None:
    """A number with what people put around it: `1532.8 ± 13.5`, `12 ms (1.2x)`, `1.46× 🚀`."""
    if clock := _CLOCK_TIME.fullmatch(cell):
        return Cell(int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3]), "s", clock[3])
    parts = [split_quantity(part) for part in SPREAD.split(_ORNAMENT.sub("", cell[:200]), maxsplit=1)]
    if not parts[0] or (value := parse_number(parts[0][0], decimal)) is None:
        return None
    if len(parts) == 1 or not parts[1] or parts[1][1] == "%":
        return Cell(value, parts[0][1], parts[0][0])
    return Cell(value, parts[0][1] or parts[1][1], parts[0][0], parse_number(parts[1][0], decimal), parts[1][1])
