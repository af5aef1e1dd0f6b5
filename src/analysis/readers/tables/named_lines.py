"""Lines such as `matmul: 12.5 ms`, as a table of names and values."""

import re
from collections import defaultdict

from analysis.model import units
from analysis.model.vocabulary import is_one_of, word_in
from analysis.readers.reading import Reading
from analysis.readers.tables.sheet import Column, Sheet
from analysis.readers.tables.values import read_cell
from analysis.readers.text.document import Document, is_decoration

_LINE = re.compile(r"(?:[-*] )?(\S.{0,200}?)(?:\s{0,80}(?::|->|=>)|\s{1,80}(?:=|took))\s{1,80}(\S.{0,200})")
_NUMBER_IN_NAME = re.compile(
    r"^(run|trial|rep|repeat|iter|iteration|epoch|step|round)[ _#]{0,2}\d+(/\d+)?\W*", re.IGNORECASE
)
_LONGEST_HEADING = 80


def read_named_lines(document: Document) -> list[Reading]:
    """One reading, if any line gives a name a time or a rate. A name that comes again is a repeat."""
    reading, rows, heading = Reading(document.source), [], ""
    for index, line in document.visible():
        text = line.strip()
        named = _LINE.fullmatch(text)
        if named and (_is_timing(named[1], named[2]) or _is_failure(named[1], named[2])):
            rows.append((heading, _NUMBER_IN_NAME.sub("", named[1]), named[2], index))
        elif named and rows and document.is_cut_at(index):
            reading.unreadable(text, document.numbers[index], cut=True)
        elif len(text) <= _LONGEST_HEADING and not is_decoration(text):
            heading = text.strip("#*=-:[] ")
    if not any(_is_timing(name, value) for _, name, value, _ in rows):
        return []
    headings, names, values, indexes = map(list, zip(*rows, strict=True))
    columns = [Column("name", names), Column("value", values)]
    if _headings_tell_apart(headings, names):
        columns.insert(0, Column("section", headings))
    lines = [document.numbers[index] for index in indexes]
    reading.taken = [range(index, index + 1) for index in indexes]
    used = tuple(range(line, line + 1) for line in lines)
    reading.sheets.append(Sheet(document.source, lines[0], columns, lines, used=used))
    return [reading]


def _is_timing(name: str, value: str) -> bool:
    """The unit may stand in the name, as in `Latency (ms): 12.5`."""
    cell = read_cell(value) or read_cell(value, ",")
    unit = cell and (cell.unit or units.split_header(name)[1])
    return bool(unit and units.metric_of(unit)) and not is_one_of(name, "limit")


def _is_failure(name: str, value: str) -> bool:
    word = word_in(value, "broke")
    return bool(word and value.startswith(word)) or is_one_of(value, "not_a_number")


def _headings_tell_apart(headings: list[str], names: list[str]) -> bool:
    """Whether most names come under several."""
    under = defaultdict(set)
    for heading, name in zip(headings, names, strict=True):
        under[name].add(heading)
    return sum(len(found) > 1 for found in under.values()) > len(under) / 2
