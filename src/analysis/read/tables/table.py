"""A user's table as text, before its columns have roles, and what the text of a header or a cell means."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.model import units
from analysis.model.arrays import Floats, Mask
from analysis.model.coded import Coded, first_rows, group_numbers
from analysis.model.vocabulary import first_listed_word, is_one_of, mentions, without_words
from analysis.read.lines.numbers import decimal_mark, is_plain_number, parse_number, split_quantity

CLOCK = "clock"  # the unit of `1:02.5`, whose value is in seconds
MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
RATIO_UNITS = ("x", "X", "×")
STATISTICS = ("mean", "median", "min", "max", "stddev", "percentile")  # lists of the vocabulary
MOST_ROWS = 0.75  # the share of rows that must fit a pattern; a typo or a heavy tail may break it in the rest

_SAMPLED_CELLS, _SEARCHED_CELLS = 400, 50_000  # the first are chosen among the second
_LONGEST_TEXT = 200  # characters of a cell or a header that are looked at
_LARGEST_EXACT = 1e15  # a float holds whole numbers up to here
_PLUS_MINUS = re.compile(r" ?(?:±|\+/-|\+-) ?")
_SPELLED_TIME = re.compile(
    r"(?=\d{1,6} ?[dhm][a-z]{0,6},? ?\d)(?:(\d{1,4}) ?d(?:ays?)?,? ?)?(?:(\d{1,6}) ?h(?:rs?|ours?)?,? ?)?"
    r"(?:(\d{1,6}) ?m(?:ins?|inutes?)?,? ?)?(?:(\d{1,2}(?:[.,]\d{1,9})?) ?s(?:ecs?|econds?)?)?"
)
_CLOCK_TIME = re.compile(r"(?:(\d{1,4}) days?,? )?(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d{1,9})?)")
_CLOCK_SCALES = (86400, 3600, 60, 1)
_AROUND_NUMBER = re.compile(r"^[~≈]| \([^()]{0,40}\)$|(?<=s) [—–-]{1,2} [^\W\d].*|[^\w%×/]{1,9}$")
_BETWEEN_EXTREMES = re.compile(r"^[\d.]{1,20} / ([\d.]{1,20} ?± ?[\d.]{1,20}) / [\d.]{1,20}")  # min / mean ± sd / max
_MULTIPLIED_RATE = re.compile(r"(.{0,40}?\d) ?([kKMG] [A-Za-z]{1,20}/[a-z]{1,6})")
_HAS_TIME = re.compile(r"\d ?(?:[nuµm]?s|sec|min|h)\b")  # as in `timeout (60 s)` or `>1 h`
_WITH_NUMBER = re.compile(r"(?<!\w)\d[\d.,]* ?[\w/]+")  # the unit in `Loaded in 5 s` is only that number's
_MODEL_SIZE = re.compile(r"(.+?[ _.])(?:[ntmblxh]|xs|xl|xxl)", re.IGNORECASE)


class Cell(msgspec.Struct, frozen=True, gc=False):
    """The number in a cell, with its own unit if it has one, its digits as printed, and any spread after a `±`."""

    value: float
    unit: str
    numeral: str
    spread: float | None = None
    spread_unit: str = ""

    @property
    def form(self) -> "Cell":
        """A cell that is equal for all that are written alike: its numbers are 1, and its numeral only its colons."""
        colons = ":" * self.numeral.count(":")
        return Cell(1, self.unit, colons, None if self.spread is None else 1, self.spread_unit)


class ParsedCells(NamedTuple):
    """For each row, the number in its cell and the spread after it, which may be NaN, and the cell's `form`."""

    numbers: Floats
    spreads: Floats
    forms: Coded[Cell | None]


class Column:
    """A column's header and the texts of its cells. An `upper_header` stands above several columns and spans them."""

    def __init__(self, header: str, texts: Sequence[str], upper_header: str = "", default_decimal: str = ".") -> None:
        self.header, self.upper_header, self.default_decimal = header, upper_header, default_decimal
        self.texts = Coded.of(texts)
        self.name, own_unit = units.split_name_and_unit(header)  # the name is the header without its unit
        self.header_unit = own_unit or units.split_name_and_unit(upper_header)[1]

    @cached_property
    def sampled_texts(self) -> list[str]:
        """A selection of the cells that are not blank, large enough to tell what kind of column this is."""
        texts: Sequence[str] = self.texts
        if len(texts) >= _SAMPLED_CELLS:
            distinct = self.texts[:: len(self.texts.values) // _SEARCHED_CELLS + 1].distinct.values.tolist()
            texts = distinct[:: len(distinct) // _SAMPLED_CELLS + 1]
        return [text for text in texts if text[:1].isdigit() or not is_missing(text)]

    @cached_property
    def decimal(self) -> str:
        """The decimal mark that the column's cells prove, or else the table's."""
        return decimal_mark(_PLUS_MINUS.split(text)[0] for text in self.sampled_texts) or self.default_decimal

    @cached_property
    def sampled_cells(self) -> list[Cell]:
        """The numbers among `sampled_texts`."""
        return [cell for text in self.sampled_texts if (cell := parse_cell(text, self.decimal))]

    @cached_property
    def cells(self) -> Coded[Cell | None]:
        """The cell of each row, or None for a row that has no number. For a long column, `parsed` is far quicker."""
        return self.texts.map(lambda text: parse_cell(text, self.decimal))

    @cached_property
    def parsed(self) -> ParsedCells:
        """The numbers in all rows."""
        texts, rows = self.texts.values, self.texts.codes
        numbers = _numbers_before_unit(texts, self.cell_unit, self.decimal)
        others = np.flatnonzero(np.isnan(numbers))
        cells = [parse_cell(text, self.decimal) for text in texts[others].tolist()]
        forms = Coded.of([Cell(1, self.cell_unit, ""), *(cell and cell.form for cell in cells)])
        form_of_text = np.zeros(len(texts), np.int32)
        form_of_text[others], numbers[others] = forms.codes[1:], [cell.value if cell else None for cell in cells]
        spreads = np.broadcast_to(np.nan, len(rows))
        if any(form and form.spread for form in forms.values):
            spreads = np.full(len(texts), np.nan)
            spreads[others] = [cell and cell.spread for cell in cells]
            spreads = spreads[rows]
        return ParsedCells(numbers[rows], spreads, Coded(forms.values, form_of_text[rows]))

    @property
    def numbers(self) -> Floats:
        """The number in each row as it is printed, or NaN for a row that has none."""
        return self.parsed.numbers

    @property
    def non_missing_numbers(self) -> Floats:
        """The numbers of the rows that have one."""
        filled: Floats = self.numbers[~np.isnan(self.numbers)]
        return filled

    @cached_property
    def cell_unit(self) -> str:
        """The unit that most of the column's cells carry."""
        counts = Counter(cell.unit for cell in self.sampled_cells)
        return max(counts, key=counts.__getitem__, default="")

    @property
    def unit(self) -> str:
        """The unit in the column's header, or else the one in its cells."""
        return self.header_unit or self.cell_unit

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the column holds quantities, apart from any cells that report a failure."""
        is_timing, cells = is_timing_name(self.header), self.sampled_cells
        is_timing = is_timing or bool(cells and is_one_of(self.name, "stddev"))
        words = sum(not is_failure(text) for text in self.sampled_texts) - len(cells)
        if not cells:
            return is_timing and not words
        has_known_unit = self.cell_unit in ("", "%", CLOCK, *RATIO_UNITS) or units.is_unit(self.cell_unit)
        has_known_unit |= not words and self.mixes_timings_with_other_units
        is_multiplied = is_timing and self.cell_unit in MULTIPLIERS
        return (has_known_unit or is_multiplied) and (is_timing or len(cells) > words)

    @property
    def mixes_timings_with_other_units(self) -> bool:
        """Whether some cells are times or rates and others are not, as in a table whose rows are metrics."""
        cell_units = {cell.unit for cell in self.sampled_cells} - {""}
        return len({bool(units.time_or_rate_of_unit(unit)) for unit in cell_units}) > 1

    @property
    def suggests_timings(self) -> bool:
        """Whether the column holds numbers whose header or unit suggests times or rates."""
        return self.is_numeric and (is_timing_name(self.header) or bool(units.time_or_rate_of_unit(self.unit)))

    @cached_property
    def labels(self) -> Coded[str]:
        """The text of each row, spelled as the value of a label. Equal labels have equal codes."""
        return self.texts.map(lambda text: _normalise_label_text(text, self.decimal))


@dataclass(eq=False)
class TextTable:
    """A table as it was written: columns of equal length, the line on which it starts, and the line of each row."""

    source: str
    line: int
    columns: list[Column]
    row_lines: Sequence[int]
    title: str = ""
    caption: str = ""  # the line right above it, which may be its title too
    file_label: dict[str, str] = field(default_factory=dict)  # the file that it came from, in a log that joins several
    used_lines: tuple[range, ...] = ()
    is_beside_other_data: bool = False  # a tool's reader took other lines of the file
    has_all_labels: bool = False  # a blank label does not repeat the one above
    # Counters that were part of the rows' names, as in `Run 2: 1.5 s`. Each has its word as its header.
    counters: list[Column] = field(default_factory=list)

    def __post_init__(self) -> None:
        # `yolo_s` beside `yolo_m` is a model's size, not seconds.
        models = {size[1] for column in self.columns if (size := _MODEL_SIZE.fullmatch(column.header[:_LONGEST_TEXT]))}
        for column in self.columns:
            is_model = column.header[:-1] in models and column.header_unit.lower() == "s"
            if is_model or self._is_operation_count(column) or _is_seconds_per_second(column):
                column.name, column.header_unit = column.header, ""

    def _is_operation_count(self, column: Column) -> bool:
        """Say whether a column `ops` is a count: it holds whole numbers, and another column has their rate."""
        if column.header.lower() != "ops" or not all(map(str.isdigit, column.sampled_texts)):
            return False
        return any("ops/" in other.header_unit.lower() for other in self.columns)

    @property
    def title_unit(self) -> str:
        """The unit in a caption or a title such as `Latency (ms)` or `Times in seconds`."""
        texts = (text for text in (self.caption, self.title) if re.search(r"[(\[]| in ", text))
        stated = (units.split_name_and_unit(_WITH_NUMBER.sub("", text))[1] for text in texts)
        return next(filter(units.time_or_rate_of_unit, stated), "")

    @property
    def suggests_timings(self) -> bool:
        """Whether a header, a unit or a row's metric suggests that the table holds times or rates."""
        describing = (column for column in self.columns if is_one_of(column.header, "unit", "metric"))
        in_rows = (text for column in describing for text in column.sampled_texts)
        if self.title_unit and any(column.is_numeric for column in self.columns[1:]):
            return True
        return any(column.suggests_timings for column in self.columns) or any(map(is_timing_name, in_rows))

    def fingerprint(self) -> Hashable:
        """Return a value that is equal, within one process, for tables with the same data and `file_label`.

        The order of rows and columns, the letter case of headers and the spelling of numbers make no difference.
        """
        columns = sorted(self.columns, key=_upper_and_lower_header)
        rows = np.zeros(len(self.row_lines), np.uint64)
        for column in columns:
            rows = pd.util.hash_array(rows + _cell_hashes(column))
        return (*self.file_label.values(), *map(_upper_and_lower_header, columns), len(rows), int(rows.sum()))

    def values(self) -> Iterator[float]:
        """Return a selection of the table's numbers that may be timings."""
        columns = [column for column in self.columns if column.suggests_timings] or self.columns[1:]
        return (cell.value for column in columns for cell in column.sampled_cells)


def parse_cell(text: str, decimal: str = ".") -> Cell | None:
    """Return the number in a cell such as `1532.8 ± 13.5`, `12 ms (1.2x)`, `1.46× 🚀` or `1:02.5`, or else None."""
    if decimal == "." and is_plain_number(text):
        return Cell(float(text), "", text)
    if clock := _CLOCK_TIME.fullmatch(text):
        return Cell(_clock_parts_to_seconds(clock), CLOCK, text)
    if spelled := _SPELLED_TIME.fullmatch(text):
        return Cell(_clock_parts_to_seconds(spelled), "s", spelled[4] or "0")
    if (" " in text or not text[-1:].isalnum()) and mentions(text, "failure"):  # as in `0.1 ms (FAILED)`
        return None
    text = _BETWEEN_EXTREMES.sub(r"\1", text)
    first, *rest = map(_numeral_and_unit, _PLUS_MINUS.split(_AROUND_NUMBER.sub("", text[:_LONGEST_TEXT]), maxsplit=1))
    if not first or (value := parse_number(first[0], decimal)) is None:
        return None
    (numeral, unit), spread = first, rest[0] if rest else None
    if not spread or spread[1] == "%":
        return Cell(value, unit, numeral)
    return Cell(value, unit or spread[1], numeral, parse_number(spread[0], decimal), spread[1])


def has_number(texts: list[str]) -> bool:
    """Say whether any of these cells holds a number."""
    if any(map(is_plain_number, reversed(texts))):
        return True
    return any(text[:1] in "0123456789.+-~≈" and (parse_cell(text) or parse_cell(text, ",")) for text in texts)


def is_missing(text: str) -> bool:
    """Say whether a cell reports that there is no result, without reporting a failure."""
    return is_one_of(text, "missing")


def is_failure(text: str) -> bool:
    """Say whether a cell reports that its run failed."""
    return is_one_of(text, "not_a_number") or mentions(text, "failure")


def is_placeholder(text: str) -> bool:
    """Say whether a cell is what people put in place of a number, such as `n/a`, `OOM` or `>1 h`."""
    is_time_limit = _HAS_TIME.search(text) and (text[0] in "<>≤≥" or mentions(text, "failure"))
    return is_one_of(text, "missing", "not_a_number", "failure") or bool(is_time_limit)


@lru_cache(maxsize=16_384)  # every word of a log is asked, and most come again
def is_timing_name(header: str) -> bool:
    """Say whether a header suggests times or rates. Such a header is how a table stands out from other text."""
    name, unit = units.split_name_and_unit(header)
    return bool(units.time_or_rate_of_unit(unit)) or mentions(
        name, "time", "rate", "mean", "median", "min", "max", "percentile"
    )


def name_without_timing_words(name: str) -> str:
    """Return a column's name without its words for a time, rate, value or statistic: `fwd_time_mean` gives `fwd`."""
    return without_words(name, "time", "rate", "value", *STATISTICS)


def statistic_in(name: str) -> str:
    """Return the statistic that a name mentions, such as `mean`, `stddev` or `p99`, or else an empty string."""
    named = (statistic for statistic in ("stddev", "mean", "median", "min", "max") if mentions(name, statistic))
    return first_listed_word(name, "percentile").lower() or next(named, "")


def are_within_factor(first: Column, second: Column, factor: float) -> bool:
    """Say whether the numbers of two columns are within this factor of each other in most rows."""
    small, large = np.minimum(first.numbers, second.numbers), np.maximum(first.numbers, second.numbers)
    return is_true_of_most_rows(large <= factor * small, first, second)


def is_true_of_most_rows(is_true: Mask, first: Column, second: Column) -> bool:
    """Say whether a mask holds for most of the rows in which both columns have a number."""
    has_both = ~np.isnan(first.numbers + second.numbers)
    return bool(is_true[has_both].sum() >= MOST_ROWS * has_both.sum())


def columns_from_records(records: list[dict[str, str]]) -> list[Column]:
    """Return a column for each key that any record has, with a blank cell for each record that lacks it."""
    keys = dict.fromkeys(key for record in records for key in record)
    return [Column(key, [record.get(key, "") for record in records]) for key in keys]


def names_recur_under_headings(names: Sequence[str], headings: Sequence[str]) -> bool:
    """Say whether most rows' names stand under more than one heading, given the name and heading of each row."""
    of_names, of_headings = (Coded.of(texts).distinct.codes for texts in (names, headings))
    headings_per_name = np.bincount(of_names[first_rows(group_numbers(of_names, of_headings))])
    return bool((headings_per_name > 1).sum() > len(headings_per_name) / 2)


def _is_seconds_per_second(column: Column) -> bool:
    """Say whether a header is like `throughput (s/s)`, which gives the seconds of input that pass in a second."""
    amount, _, period = column.header_unit.partition("/")
    is_time_over_time = period and all(map(units.seconds_per, (column.header_unit, amount, period)))
    return bool(is_time_over_time) and mentions(column.name, "rate")


def _numbers_before_unit(texts: NDArray[Any], unit: str, decimal: str) -> Floats:
    """Return all at once the values of the texts that are just a numeral and this unit, and NaN for the others."""
    numbers = np.full(len(texts), np.nan)
    with suppress(ValueError), np.errstate(over="ignore"):  # a text such as `1-2` leaves them all to `parse_cell`
        texts = texts.astype("T", copy=False)
        numerals = np.strings.rstrip(np.strings.replace(texts, unit, "", 1), " ") if unit else texts
        if decimal == ",":  # a point only groups digits, which `float` must not take for a decimal mark
            numerals = np.strings.replace(np.strings.replace(numerals, ".", "'"), ",", ".")
        is_simple = np.strings.isdigit(np.strings.lstrip(numerals.astype("U2"), "-").astype("U1"))
        is_simple &= np.strings.endswith(texts, unit) if unit else np.strings.find(texts, "_") < 0
        try:
            numbers[is_simple] = (numerals if is_simple.all() else numerals[is_simple]).astype(float)
        except ValueError:  # this test takes longer than the rest
            is_simple &= np.strings.lstrip(numerals, "0123456789.eE+-") == ""
            numbers[is_simple] = numerals[is_simple].astype(float)
    return np.where(np.abs(numbers) < _LARGEST_EXACT, numbers, np.nan)


def _numeral_and_unit(text: str) -> tuple[str, str] | None:
    multiplied = _MULTIPLIED_RATE.fullmatch(text)
    return (multiplied[1], multiplied[2]) if multiplied else split_quantity(text)


def _clock_parts_to_seconds(parts: re.Match[str]) -> float:
    numbers = (float(part.replace(",", ".")) for part in parts.groups("0"))
    return sum(number * scale for number, scale in zip(numbers, _CLOCK_SCALES, strict=True))


def _normalise_label_text(text: str, decimal: str) -> str:
    """Spell `256.000000` as `256` and `0,5` as `0.5`. `1.10` may be a version and `12e0003` a hash, so they stay."""
    if not text[:1].isdigit() or text.isalnum():
        return text
    value = parse_number(text, decimal)
    if value is None or value > _LARGEST_EXACT:
        return text
    if value.is_integer():
        return str(int(value))
    return text.replace(",", ".") if decimal == "," else text


def _upper_and_lower_header(column: Column) -> tuple[str, str]:
    return column.upper_header.lower(), column.header.lower()


def _cell_hashes(column: Column) -> NDArray[np.uint64]:
    """Return a hash of each cell. It is equal for all spellings of a number, unless they are versions like `1.10`."""
    if not column.is_numeric or mentions(column.header, "identifier"):
        return column.texts.array(hash, np.int64).view(np.uint64)
    numbers, spreads, forms = column.parsed
    hashes: NDArray[np.int64] = forms.array(hash, np.int64) + numbers.view(np.int64) + 3 * spreads.view(np.int64)
    hashes[np.isnan(numbers)] = list(map(hash, column.texts.take(np.isnan(numbers))))
    return hashes.view(np.uint64)
