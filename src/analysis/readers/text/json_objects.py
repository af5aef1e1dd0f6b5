"""Find a tool's JSON amid other output, and check it against the shape that its reader declares."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from analysis.model.errors import InputError
from analysis.readers.reading import Reading
from analysis.readers.text.document import Document

Shape = TypeVar("Shape")
_START = re.compile(r'^[ \t]{0,80}\{\s{0,200}"', re.MULTILINE)
_NAME_REACH = 1 << 20  # characters from one name to the next; it bounds the cost of a name that is not found


@dataclass
class JsonResult(Generic[Shape]):
    """A tool's results, and a reading that has taken their lines, for the reader to fill."""

    content: Shape
    reading: Reading
    _text: str
    _line: int
    _position: int = 0

    def line_of(self, name: str) -> int:
        """The line of a string. Ask in the file's order: each search starts where the last one ended."""
        start = self._text.find(json.dumps(name), self._position, self._position + _NAME_REACH)
        if start >= 0:
            self._line += self._text.count("\n", self._position, start)
            self._position = start + 1
        return self._line


def results_in(document: Document, shape: type[Shape], key: str, *inner_keys: str) -> Iterator[JsonResult[Shape]]:
    """Each JSON object that has `key` at its top level and mentions all `inner_keys`. Raises if one is damaged."""
    if f'"{key}"' not in document.lowered:
        return
    for value, text, lines in _objects(document, key):
        if key not in value or not all(f'"{inner}"' in text for inner in inner_keys):
            continue
        line = document.numbers[lines.start]
        try:
            content = msgspec.convert(value, shape, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            message = f"the benchmark results are not as their tool writes them: {error}. Export them again."
            raise InputError(message, document.source, line) from None
        yield JsonResult(content, Reading(document.source, [lines]), text, line)


def _objects(document: Document, key: str) -> Iterator[tuple[Any, str, range]]:
    """Each object that starts a line, with its text and lines. A damaged one matters only if it mentions `key`."""
    text, position, index = "\n".join(document.lines), 0, 0
    while start := _START.search(text, position):
        index += text.count("\n", position, start.start())
        try:
            value, position = json.JSONDecoder().raw_decode(text, text.index("{", start.start()))
        except json.JSONDecodeError as error:
            if f'"{key}"' in text[start.start() : error.pos + 1]:
                message = f"the JSON is cut off or damaged ({error.msg}). Run the benchmark again, to its end."
                raise InputError(message, document.source, document.numbers[error.lineno - 1]) from None
            value, position = {}, max(error.pos, start.end())
        except (RecursionError, ValueError):
            raise InputError("the JSON is past the limit on nesting or number length.", document.source) from None
        first, index = index, index + text.count("\n", start.start(), position)
        yield value, text[start.start() : position], range(first, index + 1)
