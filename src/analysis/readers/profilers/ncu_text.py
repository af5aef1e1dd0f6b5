"""Nsight Compute's text output: under each launch's heading, or each kernel's in a summary, tables of metrics."""

import re
from collections.abc import Iterator

from analysis.readers.profilers.shared.ncu_metrics import COLUMN_OF, Launch, Value, add_section
from analysis.readers.reading import MAY_BE_CUT, Reading
from analysis.readers.text.cells import key
from analysis.readers.text.document import Document
from analysis.readers.text.numbers import decimal_mark

_UNNAMED = "(unnamed kernel)"
_HEADING = re.compile(r", (?:Context \d{1,20}, Stream \d|Invocations (?=\d)|(?=\d{1,20} invocations))", re.IGNORECASE)
_AFTER_NAME = re.compile(
    r" ?\(\d{1,12}, \d{1,12}, \d{1,12}\)x\("
    r"|, (?:\d{4}-\w{3}-\d\d |Context \d|Block Size |Device \d|Invocations \d|\d{1,20} invoc)",
    re.IGNORECASE,
)
_CALLS = re.compile(r"Invocations (\d[\d,]{0,20})|(\d{1,20}) invocations", re.IGNORECASE)
_CAPABILITY = re.compile(r"\bCC (\d{1,2}\.\d)\b")
_FIRST_SECTION = re.compile(r"section: (gpu speed of light|command line profiler metrics)", re.IGNORECASE)
_OPENS_A_TABLE = re.compile(r"(Section:|Table Name ?:|Metric Name +Metric Unit)", re.IGNORECASE)
_RULE = re.compile(r"-{3}[- ]*")
_ADVICE = re.compile(r"(OPT|INF|WRN|ERR) ")
_ROW = re.compile(r"(?P<name>.+?) +(?P<unit>%|[nuµμm]?s(?:econd)?|register/thread)(?P<cells>(?: +\S+){0,3})")
_ANY_ROW = re.compile(r"[A-Za-z#].*(?: [-+]?\d[\d.,'’]*| n/a|  \S+)")
_LONGEST_ROW = 400


def read(document: Document) -> Iterator[Reading]:
    """All the launches of a document, as one reading."""
    if not (", stream " in document.words or "section:" in document.words):
        return
    parser = _Parser(document)
    for index, line in document.visible():
        if line.strip() and parser.takes(index, line):
            parser.reading.take(index)
    if parser.has_rows:
        yield parser.finish()


class _Parser:
    """A paste may start at a section, lack its rules, or have lost its alignment."""

    def __init__(self, document: Document) -> None:
        self.reading, self.has_rows = Reading(document.source), False
        self._document = document
        self._launches: list[Launch] = []
        self._values: list[Value] = []
        self._sections: set[str] = set()  # of the current launch
        self._rows: int | None = None  # of the open table
        self._advice_indent: int | None = None
        self._is_summary = False

    def takes(self, index: int, line: str) -> bool:
        text = line.strip()
        if _HEADING.search(text) and (name_end := _AFTER_NAME.search(text)):
            calls = _CALLS.search(text, name_end.start())
            self._begin(
                index, text[: name_end.start()], int((calls[1] or calls[2]).replace(",", "")) if calls else None
            )
            return True
        if _FIRST_SECTION.match(text) and (not self._launches or text in self._sections):
            self._begin(index, _UNNAMED, None)
        return bool(self._launches) and (self._takes_advice(line) or self._takes_table(index, text))

    def finish(self) -> Reading:
        document, reading = self._document, self.reading
        first, last = reading.taken[0].start, reading.taken[-1].start
        capability = _CAPABILITY.search(" ".join(document.lines[max(first - 2, 0) : first + 1]))
        decimal = decimal_mark(value.text for value in self._values) or "."
        add_section(
            reading,
            document,
            self._values,
            decimal,
            document.numbers[first],
            f"compute capability {capability[1]}" if capability else "",
        )
        if sum(launch.name == _UNNAMED for launch in self._launches) > 1:
            message = "Several results have no kernel heading, and are summed. To compare them, put each in a file."
            reading.note(message, document.numbers[first], doubt=True)
        if self._is_summary and self._launches[0].name == _UNNAMED:
            message = "The heading with the number of launches is missing, so one is counted."
            reading.note(message, document.numbers[first], doubt=True)
        if self._values and (lost := set(self._launches) - {value.launch for value in self._values}):
            message = f"{min(lost).name} has no duration or counters. The output may be cut off."
            reading.note(message, document.numbers[last], doubt=True)
        if document.is_cut_at(last) and self._rows is not None:
            reading.note(MAY_BE_CUT, document.numbers[last])
        return reading

    def _begin(self, index: int, name: str, calls: int | None) -> None:
        self._launches.append(Launch((self._document.numbers[index],), name, calls or 1))
        self._sections, self._rows, self._advice_indent, self._is_summary = set(), 0, None, calls is not None

    def _takes_advice(self, line: str) -> bool:
        indent = len(line) - len(line.lstrip())
        if _ADVICE.match(line, indent):
            self._advice_indent = indent
        elif self._advice_indent is not None and indent <= self._advice_indent:
            self._advice_indent = None
        return self._advice_indent is not None

    def _takes_table(self, index: int, text: str) -> bool:
        if _OPENS_A_TABLE.match(text):
            self._sections.add(text)
            self._rows = 0
            self._is_summary |= text.lower().endswith("average")
            return True
        if self._rows is None:
            return False
        if _RULE.fullmatch(text):
            self._rows = None if self._rows else 0
            return True
        is_row = len(text) < _LONGEST_ROW and self._takes_row(index, text)
        self._rows += is_row
        self.has_rows |= is_row
        return is_row

    def _takes_row(self, index: int, text: str) -> bool:
        row = _ROW.fullmatch(text)
        if row and (column := COLUMN_OF.get(key(row["name"]))):
            cells = row["cells"].split()
            is_whole = len(cells) == (3 if self._is_summary else 1)  # a summary has minimum, maximum and average
            self._values.append(Value(self._launches[-1], column, cells[-1] if is_whole else "", row["unit"], index))
            return True
        return bool(_ANY_ROW.fullmatch(text))
