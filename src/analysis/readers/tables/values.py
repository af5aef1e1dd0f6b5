"""What a cell of a published table holds."""

import re
from functools import lru_cache
from itertools import repeat

import msgspec

from analysis.model import units
from analysis.model.vocabulary import is_one_of, mentions
from analysis.readers.text.numbers import is_plain, parse_number, split_quantity

SPREAD = re.compile(r" ?(?:±|\+/-|\+-) ?")
CLOCK = "clock"  # the unit of `1:02.5`, whose value is in seconds
_SPELLED_TIME = re.compile(
    r"(?=\d{1,6} ?[dhm][a-z]{0,6},? ?\d)(?:(\d{1,4}) ?d(?:ays?)?,? ?)?(?:(\d{1,6}) ?h(?:rs?|ours?)?,? ?)?"
    r"(?:(\d{1,6}) ?m(?:ins?|inutes?)?,? ?)?(?:(\d{1,2}(?:[.,]\d{1,9})?) ?s(?:ecs?|econds?)?)?"
)
_CLOCK_TIME = re.compile(r"(?:(\d{1,4}) days?,? )?(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d{1,9})?)")
_CLOCK_SCALES = (86400, 3600, 60, 1)
_ORNAMENT = re.compile(r"^[~≈]| \([^()]{0,40}\)$|[^\w%×/]{1,9}$")
_MULTIPLIED_RATE = re.compile(r"(.{0,40}?\d) ?([kKMG] [A-Za-z]{1,20}/[a-z]{1,6})")
_WITH_A_TIME = re.compile(r"\d ?(?:[nuµm]?s|sec|min|h)\b")  # as in `timeout (60 s)` or `>1 h`
_LONGEST_CELL = 200


class Cell(msgspec.Struct, frozen=True, gc=False):
    """A value, its own unit if it has one, its digits as printed, and any spread after a `±`."""

    value: float
    unit: str
    numeral: str
    spread: float | None = None
    spread_unit: str = ""

    @property
    def is_bare(self) -> bool:
        """Whether it has no unit, spread or minus sign."""
        return not self.unit and self.spread is None and self.value >= 0


def read_cell(text: str, decimal: str = ".") -> Cell | None:
    """A number with what people put around it: `1532.8 ± 13.5`, `12 ms (1.2x)`, `1.46× 🚀`, `1:02.5`."""
    if decimal == "." and is_plain(text):
        return Cell(float(text), "", text)
    if clock := _CLOCK_TIME.fullmatch(text):
        return Cell(_seconds(clock), CLOCK, text)
    if spelled := _SPELLED_TIME.fullmatch(text):
        return Cell(_seconds(spelled), "s", spelled[4] or "0")
    if not text[-1:].isalnum() and mentions(text, "broke"):  # as in `0.1 ms (FAILED)`
        return None
    first, *rest = map(_quantity, SPREAD.split(_ORNAMENT.sub("", text[:_LONGEST_CELL]), maxsplit=1))
    if not first or (value := parse_number(first[0], decimal)) is None:
        return None
    spread = rest[0] if rest else None
    if not spread or spread[1] == "%":
        return Cell(value, first[1], first[0])
    return Cell(value, first[1] or spread[1], first[0], parse_number(spread[0], decimal), spread[1])


def read_cells(texts: list[str], decimal: str) -> list[Cell | None]:
    """`read_cell` for a whole column."""
    if decimal == "." and all(map(is_plain, texts)):
        return list(map(Cell, map(float, texts), repeat(""), texts))
    return [read_cell(text, decimal) for text in texts]


def has_value(cells: list[str]) -> bool:
    """Whether any of these cells is a number."""
    if any(map(is_plain, reversed(cells))):
        return True
    return any(cell[:1] in "0123456789.+-~≈" and (read_cell(cell) or read_cell(cell, ",")) for cell in cells)


def is_missing(text: str) -> bool:
    """Whether the cell says that there is no result, without saying that anything broke."""
    return is_one_of(text, "missing")


def is_broken(text: str) -> bool:
    """Whether the cell says that the run broke."""
    return is_one_of(text, "not_a_number") or mentions(text, "broke")


def stands_for_a_result(text: str) -> bool:
    """Whether the cell is a word that people put in place of a number."""
    is_time_limit = _WITH_A_TIME.search(text) and (text[0] in "<>≤≥" or mentions(text, "broke"))
    return is_one_of(text, "missing", "not_a_number", "broke") or bool(is_time_limit)


@lru_cache(maxsize=16_384)  # every word of a log is asked, and most come again
def names_a_measure(header: str) -> bool:
    """Whether a header suggests timings, which is how a table shows amid other text."""
    name, unit = units.split_header(header)
    return bool(units.metric_of(unit)) or mentions(name, "time", "rate", "mean", "median", "min", "max", "percentile")


def _quantity(text: str) -> tuple[str, str] | None:
    multiplied = _MULTIPLIED_RATE.fullmatch(text)
    return (multiplied[1], multiplied[2]) if multiplied else split_quantity(text)


def _seconds(parts: re.Match[str]) -> float:
    numbers = (float(part.replace(",", ".")) for part in parts.groups("0"))
    return sum(number * scale for number, scale in zip(numbers, _CLOCK_SCALES, strict=True))
