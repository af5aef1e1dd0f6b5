"""A table cut out of a text: its header, and its rows as cells."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from analysis.readers.reading import Reading
from analysis.readers.text.cells import key
from analysis.readers.text.document import Document
from analysis.readers.text.numbers import decimal_mark

SAMPLED_ROWS = 500  # enough to tell how a table writes its numbers


class Row(msgspec.Struct, frozen=True, gc=False):
    """A row's index in the document, and as many cells as the header has."""

    at: int
    cells: list[str]


@dataclass
class Grid:
    """`scanner.scan` fills in the rows, and the indexes of the lines among them that are none."""

    document: Document
    start: int
    header: list[str]
    delimiter: str
    rows: list[Row] = field(default_factory=list)
    damaged: list[int] = field(default_factory=list)  # these look like rows, but do not fit the header
    interruptions: list[int] = field(default_factory=list)  # other output between the rows
    units: list[str] = field(default_factory=list)  # the time unit of each column, where it has one

    @cached_property
    def keys(self) -> list[str]:
        """The headers without units, letter case and punctuation."""
        return [key(header) for header in self.header]

    @cached_property
    def decimal(self) -> str:
        """The decimal mark that the cells prove, or else the one that goes with the delimiter."""
        usual = "," if self.delimiter == ";" else "."
        return decimal_mark(cell for row in self.rows[:SAMPLED_ROWS] for cell in row.cells) or usual

    @property
    def line(self) -> int:
        """The header's line in the file."""
        return self.document.numbers[self.start]

    @property
    def end(self) -> int:
        """The index after its last line."""
        return max([self.start, *self.damaged[-1:], *(row.at for row in self.rows[-1:])]) + 1

    def column(self, *keys: str) -> int | None:
        """The position of the first of these keys that the header has."""
        return next((self.keys.index(wanted) for wanted in keys if wanted in self.keys), None)

    def reading(self) -> Reading:
        """A new reading that has taken the table's lines."""
        return Reading(self.document.source, [range(self.start, self.end)])

    def report(self, reading: Reading, indexes: Iterable[int]) -> None:
        """Add a doubt for each of these lines, which could not be read."""
        for index in indexes:
            line = self.document.numbers[index]
            reading.unreadable(self.document.lines[index], line, cut=self.document.is_cut_at(index))
