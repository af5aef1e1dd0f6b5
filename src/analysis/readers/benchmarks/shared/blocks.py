"""Find a tool's headers, and the lines that each one governs."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from analysis.readers.text.document import Document
from analysis.readers.text.scanner import body

_LONGEST_ROW = 2000  # characters; no benchmark prints a longer row, and patterns need not cope with one


class Block(NamedTuple):
    """A header, and each line down to the next header with its index. Other output may be among them."""

    start: int
    header: re.Match[str]
    lines: list[tuple[int, str]]


def blocks(document: Document, header: re.Pattern[str]) -> Iterator[Block]:
    """A block for each line in which the pattern is found."""
    for start, match in document.search(header):
        below = takewhile(lambda line: not header.search(line[1]), body(document, start))
        yield Block(start, match, [(index, line) for index, line in below if len(line) <= _LONGEST_ROW])


def short_lines(document: Document) -> Iterator[tuple[int, str]]:
    """Each visible line that could be a row, stripped, with its index."""
    return ((index, text) for index, line in document.visible() if 0 < len(text := line.strip()) <= _LONGEST_ROW)
