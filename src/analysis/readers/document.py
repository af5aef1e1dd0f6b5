"""A text log as clean lines, free of what terminals, job runners and web pages add."""

import json
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any
from unicodedata import normalize

from analysis.errors import InputError
from analysis.readers.prefixes import rank_in, strip_prefixes

MAX_LINE_LENGTH = 4 << 20

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_LOOKALIKE = re.compile("[\xa0\u2009\u202f\u3000０-９．（）％]+")
_FILE_HEADING = re.compile(r"(?:==> )?([\w./-]{1,200}\.(?:log|txt|out|csv|tsv|md))(?: <==)?")
_JSON_START = re.compile(r'^[ \t]{0,80}\{\s{0,200}"', re.MULTILINE)


class Document:
    """Readers claim the lines that they understand, so that no line is read twice."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        text = plain_text(text)
        self.raw = text.split("\n" if "\n" in text else "\r")
        self.ends_in_mid_line = not text.endswith(("\n", "\r"))
        if "\r" in text:  # a progress bar overwrites its line
            self.raw = [line.rstrip("\r").rpartition("\r")[2] for line in self.raw]
        self.last_number = len(self.raw)
        self.numbers: Sequence[int] = range(1, len(self.raw) + 1)
        self.lines, ranks = strip_prefixes(self.raw)
        self.ranks: dict[int, int] = {}  # by line number, where several ranks wrote
        if len(set(ranks.values())) > 1:
            self._untangle(ranks)
        self.claimed = bytearray(len(self.lines))
        self._lowered = text.lower()
        self._matches: dict[re.Pattern[str], list[int]] = {}

    def mentions(self, *words: str) -> bool:
        """A quick test, in lower case, that spares a reader the search through every line."""
        return any(word in self._lowered for word in words)

    def search(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        for index, line in enumerate(self.lines):
            if not self.claimed[index] and (match := pattern.search(line)):
                yield index, match

    def claim(self, start: int, stop: int) -> None:
        self.claimed[start:stop] = b"\1" * (stop - start)

    def above(self, index: int, reach: int = 12) -> Iterator[str]:
        """The unclaimed text that leads up to a line, nearest first."""
        for earlier in range(index - 1, max(index - 1 - reach, -1), -1):
            if self.claimed[earlier]:
                return
            if (text := self.lines[earlier].strip()) and not is_decoration(text):
                yield text

    def is_cut_at(self, index: int) -> bool:
        """Whether the file ends inside this line."""
        return self.ends_in_mid_line and self.numbers[index] == self.last_number

    def file_label(self, index: int) -> dict[str, str]:
        """Names the part of a text that joins several files, as a gist or `tail *.log` does."""
        starts, names = self._file_headings
        position = bisect(starts, index)
        return {"file": names[position - 1]} if len(set(names[:9])) > 1 and position else {}

    def nearest_above(self, index: int, pattern: re.Pattern[str]) -> int | None:
        """The last line before `index` that matches, however far above."""
        if pattern not in self._matches:
            self._matches[pattern] = [at for at, line in enumerate(self.lines) if pattern.search(line)]
        position = bisect(self._matches[pattern], index)
        return self._matches[pattern][position - 1] if position else None

    def check_line_lengths(self) -> None:
        if max(map(len, self.lines)) > MAX_LINE_LENGTH:
            index = next(index for index, line in enumerate(self.lines) if len(line) > MAX_LINE_LENGTH)
            message = f"the line is over the length limit of {MAX_LINE_LENGTH >> 20} MiB. Restore its line breaks."
            raise InputError(message, self.source, self.numbers[index])

    def json_objects(self, *keys: str) -> Iterator[tuple[Any, str, int]]:
        """Each JSON object that mentions all of `keys` and has the first, with its text and line."""
        if not all(self.mentions(f'"{key}"') for key in keys):
            return
        text, position, index = "\n".join(self.lines), 0, 0
        while start := _JSON_START.search(text, position):
            index += text.count("\n", position, start.start())
            try:
                value, position = json.JSONDecoder().raw_decode(text, text.index("{", start.start()))
            except json.JSONDecodeError as error:
                if f'"{keys[0]}"' not in text[start.start() : error.pos + 1]:  # some other output
                    position = max(error.pos, start.end())
                    index += text.count("\n", start.start(), position)
                    continue
                message = f"the JSON is cut off or damaged ({error.msg}). Run the benchmark again, to its end."
                raise InputError(message, self.source, self.numbers[error.lineno - 1]) from None
            except (RecursionError, ValueError):
                raise InputError("the JSON is past the limit on nesting or number length.", self.source) from None
            first, index = index, index + text.count("\n", start.start(), position)
            own_text = text[start.start() : position]
            if keys[0] in value and all(f'"{key}"' in own_text for key in keys) and not self.claimed[first]:
                self.claim(first, index + 1)
                yield value, own_text, self.numbers[first]

    @cached_property
    def _file_headings(self) -> tuple[list[int], list[str]]:
        headings = {
            index: match[1]
            for index, line in enumerate(self.lines)
            if "." in line[-9:] and (match := _FILE_HEADING.fullmatch(line))
        }
        return list(headings), list(headings.values())

    def _untangle(self, ranks: dict[int, str]) -> None:
        """Bring each rank's lines together, since ranks interleave."""
        order = sorted(range(len(self.lines)), key=lambda index: ranks.get(index, "").zfill(24))
        self.raw, self.lines = [self.raw[index] for index in order], [self.lines[index] for index in order]
        self.numbers = [index + 1 for index in order]
        tags = enumerate(dict.fromkeys(ranks[index] for index in order if index in ranks))
        numbers = {tag: rank_in(tag, otherwise=position) for position, tag in tags}
        self.ranks = {index + 1: numbers[tag] for index, tag in ranks.items()}


def plain_text(text: str) -> str:
    """Without colour codes, and with plain spaces and digits for the no-break and full-width ones."""
    text = _COLOUR.sub("", text)
    return text if text.isascii() else _LOOKALIKE.sub(lambda match: normalize("NFKC", match[0]), text)


def is_decoration(text: str) -> bool:
    """A rule, a Markdown fence or an empty row."""
    return text.startswith(("```", "~~~")) or not text.strip('-=+|:_*─━│┼├┤┌┐└┘┬┴,;" \t\xa0')
