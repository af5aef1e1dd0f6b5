"""A table whose columns are one space apart, as a web page copies it. Cells and headings may hold spaces too."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from analysis.model.vocabulary import mentions
from analysis.readers.tables.values import has_value, names_a_measure, stands_for_a_result
from analysis.readers.text.cells import COLLAPSED, split, split_words
from analysis.readers.text.document import Document
from analysis.readers.text.grid import SAMPLED_ROWS, Grid
from analysis.readers.text.scanner import body, is_foreign

_WIDEST = 60  # columns; it bounds the search for the cell that holds a space


def collapsed_header(document: Document, index: int) -> Grid | None:
    """A grid for the scanner to fill, if this line names a measure and the lines below it are mostly alike."""
    header = split_words(document.lines[index])
    if not any(map(names_a_measure, header)) or any(word.endswith((":", ".")) for word in header):
        return None
    widths = Counter(map(len, _first_rows(document, index)))
    if not widths:
        return None
    width = min(len(header), widths.most_common(1)[0][0])
    if width < len(header):  # only a ratio's heading is likely to have several words
        header[width - 1 :] = [" ".join(header[width - 1 :])]
        if not mentions(header[-1], "ratio"):
            return None
    grid = Grid(document, index, header, COLLAPSED)
    layout = CollapsedLayout(grid, lambda _: False)
    fitting = sum(layout.fit(words) is not None for words in _first_rows(document, index))
    return grid if fitting > widths.total() / 2 else None


class CollapsedLayout:
    """The rows right below the header show what a row looks like. `is_header` tells where another table begins."""

    def __init__(self, grid: Grid, is_header: Callable[[int], bool]) -> None:
        regular = [words for words in _first_rows(grid.document, grid.start) if len(words) == len(grid.header)]
        regular = regular[:SAMPLED_ROWS]
        self._seen = [set(column) for column in zip(*regular, strict=True)]
        self._numeric = [has_value([word]) for word in max(regular, key=_count_values, default=[])]
        self._is_header = is_header

    def cells(self, line: str) -> list[str] | None:
        """The line's cells, if it has numbers where the first row has them."""
        words = split(line, COLLAPSED)
        return self.fit(words) if _has_result(words) else None

    def ends_at(self, index: int, line: str, after_gap: bool) -> bool:
        """Whether another table begins here."""
        return self._is_header(index)

    def fit(self, words: list[str]) -> list[str] | None:
        """Give any extra words to the one text column that leaves the rest of the row most like the other rows."""
        surplus = len(words) - len(self._numeric)
        if surplus <= 0:
            return words if surplus == 0 and self._has_numbers_in_place(words) else None
        text_columns = [column for column, is_number in enumerate(self._numeric[:_WIDEST]) if not is_number]
        options = [_joined(words, column, surplus + 1) for column in text_columns]
        ranked = sorted(filter(self._has_numbers_in_place, options), key=self._likeness, reverse=True)
        is_tie = len(ranked) > 1 and self._likeness(ranked[0]) == self._likeness(ranked[1])
        return ranked[0] if ranked and not is_tie else None

    def _has_numbers_in_place(self, cells: list[str]) -> bool:
        numbers = (cell for cell, is_number in zip(cells, self._numeric, strict=True) if is_number)
        return all(re.match(r"[\d.+~-]", cell) or stands_for_a_result(cell) for cell in numbers)

    def _likeness(self, cells: list[str]) -> int:
        return sum(cell in known for cell, known in zip(cells, self._seen, strict=True))


def _first_rows(document: Document, start: int) -> Iterator[list[str]]:
    """The words of the unbroken run of lines with numbers below a header."""
    first_word, above = None, None
    for index, line in body(document, start):
        words = split(line, COLLAPSED)
        if len(words) < 2 or not _has_result(words) or (above and is_foreign(document, index, above, COLLAPSED)):
            return
        if first_word and not (has_value(words[-2:]) or words[0] == first_word or stands_for_a_result(words[-1])):
            return
        first_word, above = words[0], index
        yield words


def _has_result(words: list[str]) -> bool:
    return has_value(words) or (len(words) > 1 and stands_for_a_result(words[-1]))


def _count_values(words: list[str]) -> int:
    return sum(has_value([word]) for word in words)


def _joined(words: list[str], start: int, count: int) -> list[str]:
    return [*words[:start], " ".join(words[start : start + count]), *words[start + count :]]
