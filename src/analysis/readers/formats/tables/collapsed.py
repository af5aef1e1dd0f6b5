"""A table whose columns are one space apart, as a web page copies it."""

import re
from collections import Counter

from analysis.readers.formats.tables.cells import has_value, is_missing
from analysis.readers.formats.tables.headings import RATIO, names_a_measure
from analysis.readers.grid import Grid, body
from analysis.readers.splitting import COLLAPSED, split


def collapsed_table(grid: Grid) -> Grid | None:
    """Cells and headings may hold spaces too."""
    if not any(map(names_a_measure, grid.header)) or any(word.endswith((":", ".")) for word in grid.header):
        return None
    lines: list[tuple[int, list[str]]] = []
    for index, line in body(grid.document, grid.start):
        words = split(line, COLLAPSED)
        if len(words) < 2 or not has_value(words):
            break
        if lines and not (has_value(words[-2:]) or words[0] == lines[-1][1][0] or is_missing(words[-1])):
            break
        lines.append((index, words))
    if not lines:
        return None
    width = min(len(grid.header), Counter(len(words) for _, words in lines).most_common(1)[0][0])
    if width < len(grid.header):
        grid.header[width - 1 :] = [" ".join(grid.header[width - 1 :])]
        if not RATIO.search(grid.header[-1]):
            return None
    regular = [words for _, words in lines if len(words) == width]
    seen = [set(column) for column in zip(*regular, strict=True)]
    numeric = [has_value([word]) for word in regular[0]] if regular else []
    for index, words in lines:
        if cells := words if len(words) == width else _merge_surplus(words, seen, numeric):
            grid.rows.append((index, cells))
        else:
            grid.misfits.append(index)
    return grid if len(grid.rows) > len(grid.misfits) else None


def _merge_surplus(words: list[str], seen: list[set[str]], numeric: list[bool]) -> list[str] | None:
    """Give the extra words to the one text column that leaves the rest of the row most like the other rows."""
    surplus = len(words) - len(numeric)
    scored = []
    for column in (column for column, is_number in enumerate(numeric[:60]) if surplus > 0 and not is_number):
        cells = [*words[:column], " ".join(words[column : column + surplus + 1]), *words[column + surplus + 1 :]]
        if all(re.match(r"[\d.+-]", cell) for cell, is_number in zip(cells, numeric, strict=True) if is_number):
            scored.append((sum(cell in known for cell, known in zip(cells, seen, strict=True)), cells))
    scored.sort(reverse=True)
    return scored[0][1] if len(scored) == 1 or (scored and scored[0][0] > scored[1][0]) else None
