"""Benchmark tools' JSON results, checked against the shape that a reader declares."""

import json
from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec

from analysis.errors import InputError
from analysis.readers.document import Document

Shape = TypeVar("Shape")
LineFinder = Callable[[str], int]


def results_in(document: Document, shape: type[Shape], *keys: str) -> Iterator[tuple[Shape, LineFinder]]:
    """Each result whose text has all of `keys`, the first at its top level, and a way to find the line of a name."""
    for value, text, first_line in document.json_objects(*keys):
        try:
            yield msgspec.convert(value, shape, strict=False), _line_finder(text, first_line)
        except (msgspec.ValidationError, UnicodeError) as error:
            message = f"the benchmark results are not as their tool writes them: {error}. Export them again."
            raise InputError(message, document.source, first_line) from None


def _line_finder(text: str, line: int) -> LineFinder:
    """Names are asked for in order, so each search starts where the last one ended."""
    position = 0

    def line_of(name: str) -> int:
        nonlocal position, line
        start = text.find(json.dumps(name), position, position + (1 << 20))
        if start >= 0:
            line, position = line + text.count("\n", position, start), start + 1
        return line

    return line_of
