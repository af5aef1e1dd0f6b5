"""Headers of two rows, as spreadsheets with merged cells export them."""

from typing import NamedTuple

from analysis.model import units
from analysis.readers.tables.values import has_value
from analysis.readers.text.cells import ALIGNED, COLLAPSED, split
from analysis.readers.text.document import Document, is_decoration

_REACH = 3  # lines above; a rule or a blank row may stand between


class UpperRow(NamedTuple):
    """Its index, the header that the two rows make together, and what spans each column from above."""

    at: int
    header: list[str]
    spans: list[str]


def upper_row(document: Document, index: int, delimiter: str, width: int) -> UpperRow | None:
    """The row above this header, if it is part of the header."""
    above = range(index - 1, max(index - 1 - _REACH, -1), -1)
    at = next((at for at in above if not is_decoration(document.lines[at].strip())), None)
    if at is None or document.hidden[at] or delimiter in (ALIGNED, COLLAPSED) or delimiter not in document.lines[at]:
        return None
    upper, lower = ((split(document.lines[row], delimiter) + [""] * width)[:width] for row in (at, index))
    if not any(upper[1:]) or (has_value(upper) and upper[0]):  # a title, or another table's row
        return None
    if all(units.is_unit(cell.strip("()[]")) for cell in lower if cell):
        merged = [f"{name} ({unit.strip('()[]')})" if unit else name for name, unit in zip(upper, lower, strict=True)]
        return UpperRow(at, merged, [""] * width)
    header = [own or name for name, own in zip(upper, lower, strict=True)]
    heads = [name if own else "" for name, own in zip(upper, lower, strict=True)]
    spans = [""]
    for head in heads[1:]:  # a merged cell is exported as its text and then blanks
        spans.append(head or spans[-1])
    is_ambiguous_alone = len(set(lower)) < width or not all(lower[1:])
    spans_several = len(set(spans[1:]) - {""}) > 1 and "" in upper[1:]
    return UpperRow(at, header, spans) if is_ambiguous_alone or (spans_several and not upper[0]) else None
