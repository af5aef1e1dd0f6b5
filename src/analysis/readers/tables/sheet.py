"""A table as it was written, before its columns have roles."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from analysis.model import units
from analysis.model.vocabulary import is_one_of
from analysis.readers.tables.values import (
    CLOCK,
    SPREAD,
    Cell,
    is_broken,
    is_missing,
    names_a_measure,
    read_cell,
    read_cells,
)
from analysis.readers.text.numbers import decimal_mark, parse_number

MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
TIMES_SIGNS = ("x", "X", "×")
MOST_ROWS = 0.75  # must fit a pattern; a typo or a heavy tail may break it in the rest
_SAMPLED_CELLS = 400
_LARGEST_EXACT = 1e15  # a float holds whole numbers up to here
_MODEL_SIZE = re.compile(r"(.+?[ _.])(?:[ntmblxh]|xs|xl|xxl)", re.IGNORECASE)


@dataclass(eq=False)
class Column:
    """A header, perhaps below an `upper` one that spans several, and the texts of its cells."""

    header: str
    texts: list[str]
    upper: str = ""
    usual_decimal: str = "."
    name: str = field(init=False)  # the header without its unit
    header_unit: str = field(init=False)

    def __post_init__(self) -> None:
        self.name, self.header_unit = units.split_header(self.header)
        self.header_unit = self.header_unit or units.split_header(self.upper)[1]

    @cached_property
    def sample(self) -> list[str]:
        """Enough of the cells that hold something to tell what kind of column it is."""
        distinct = list(dict.fromkeys(self.texts))
        texts = self.texts if len(self.texts) < _SAMPLED_CELLS else distinct[:: len(distinct) // _SAMPLED_CELLS + 1]
        return [text for text in texts if text[:1].isdigit() or not is_missing(text)]

    @cached_property
    def decimal(self) -> str:
        """The decimal mark that its cells prove, or else the table's."""
        return decimal_mark(SPREAD.split(text)[0] for text in self.sample) or self.usual_decimal

    @cached_property
    def sampled_cells(self) -> list[Cell]:
        """Those of the sample that are numbers."""
        return [cell for text in self.sample if (cell := read_cell(text, self.decimal))]

    @cached_property
    def cells(self) -> list[Cell | None]:
        """Each cell as a number, where it is one."""
        return read_cells(self.texts, self.decimal)

    @cached_property
    def cell_unit(self) -> str:
        """The unit that most cells carry."""
        carried = Counter(cell.unit for cell in self.sampled_cells)
        return max(carried, key=carried.__getitem__, default="")

    @property
    def unit(self) -> str:
        """That of its header, or else of its cells."""
        return self.header_unit or self.cell_unit

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether its cells are quantities, but for those that say that a run broke."""
        is_measure, cells = names_a_measure(self.header), self.sampled_cells
        others = sum(not is_broken(text) for text in self.sample) - len(cells)
        if not cells:
            return is_measure and not others
        is_plain = self.cell_unit in ("", "%", CLOCK, *TIMES_SIGNS) or units.is_unit(self.cell_unit)
        is_multiplied = is_measure and self.cell_unit in MULTIPLIERS
        return (is_plain or is_multiplied) and (is_measure or len(cells) > others)

    @cached_property
    def labels(self) -> list[str]:
        """Each cell as a label's value."""
        spellings = {text: self._label(text) for text in set(self.texts)}
        return [spellings[text] for text in self.texts]

    def _label(self, text: str) -> str:
        """`256.000000` is `256` and `0,5` is `0.5`. `1.10` may be a version and `12e0003` a hash, so they stay."""
        if not text[:1].isdigit() or text.isalnum():
            return text
        value = parse_number(text, self.decimal)
        if value is None or value > _LARGEST_EXACT:
            return text
        if value.is_integer():
            return str(int(value))
        return text.replace(",", ".") if self.decimal == "," else text


@dataclass(eq=False)
class Sheet:
    """Columns of equal length, and the line of each row."""

    source: str
    line: int
    columns: list[Column]
    lines: list[int]
    title: str = ""
    part: dict[str, str] = field(default_factory=dict)  # names its place in a file that joins several
    used: tuple[range, ...] = ()  # line numbers
    is_beside_other_data: bool = False

    def __post_init__(self) -> None:
        # `yolo_s` beside `yolo_m` is a model's size, not seconds.
        stems = {size[1] for column in self.columns if (size := _MODEL_SIZE.fullmatch(column.header[:200]))}
        for column in self.columns:
            if column.header[:-1] in stems and column.header_unit.lower() == "s":
                column.name, column.header_unit = column.header, ""

    @property
    def title_unit(self) -> str:
        """The unit in a title such as `Latency (ms)` or `Times in seconds`."""
        return units.split_header(self.title)[1] if re.search(r"[(\[]| in ", self.title) else ""

    @property
    def suggests_timings(self) -> bool:
        """Whether a header or a unit speaks of times or rates."""
        describing = (column for column in self.columns if is_one_of(column.header, "unit", "metric"))
        in_rows = (text for column in describing for text in column.sample)
        return any(map(_suggests_timings, self.columns)) or any(map(names_a_measure, in_rows))

    def fingerprint(self) -> Hashable:
        """Equal for equal tables in one part of a file, whatever the order of their rows."""
        headers = (column.header.lower() for column in self.columns)
        rows = sorted(zip(*(column.texts for column in self.columns), strict=True))
        return (*self.part.values(), *headers, *rows)

    def values(self) -> Iterator[float]:
        """The numbers that may be timings."""
        columns = list(filter(_suggests_timings, self.columns)) or self.columns[1:]
        return (cell.value for column in columns for cell in column.sampled_cells)


def have_one_magnitude(first: Column, second: Column, factor: float) -> bool:
    """Whether two columns are within this factor of each other in most rows."""
    pairs = [sorted((a.value, b.value)) for a, b in zip(first.cells, second.cells, strict=True) if a and b]
    return sum(large <= factor * small for small, large in pairs) >= MOST_ROWS * len(pairs)


def _suggests_timings(column: Column) -> bool:
    return column.holds_numbers and (names_a_measure(column.header) or bool(units.metric_of(column.unit)))
