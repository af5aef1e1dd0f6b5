"""Find users' own tables in a text. Their columns get roles later, with all sides in view."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from analysis.model.codes import Code
from analysis.model.columns import HEADINGS
from analysis.read.duplicates import find_duplicates
from analysis.read.lines.cells import ALIGNED, COLLAPSED, delimiter_of, split_cells
from analysis.read.lines.document import Document
from analysis.read.lines.scanner import SAMPLED_ROWS, Grid, Row, lines_below
from analysis.read.parse_result import ParseResult
from analysis.read.tables.context import result_contexts_at_lines, settings_that_name_cases
from analysis.read.tables.grids import find_grids, read_grid
from analysis.read.tables.html_tables import read_html_tables
from analysis.read.tables.records import read_records
from analysis.read.tables.table import Column, TextTable, has_number, is_timing_name

_PROFILER_HEADER = re.compile(
    r"time%.*(totaltime|calls)|(processid|sectionname).*metricunit|^metricname metricunit|selfcpu|totaldurationns"
)
_CODE = re.compile(
    r"^(?:import|from|def|class|return|for|if) [\w.]+[ (.,]|\w\([^()]*$|^[^()]*\w\)|^[\w. ]+ = \D"
)  # as a header


def read_quoted_csv(document: Document) -> list[ParseResult]:
    """Read a text that is one well-formed CSV whose quoted cells span lines. No other reader may look inside those."""
    delimiter = delimiter_of(document.raw[0])
    if delimiter not in ",;\t" or not any(line.count('"') % 2 for line in document.raw):
        return []
    reader = csv.reader((f"{line}\n" for line in document.raw), delimiter=delimiter, strict=True)
    records, start = list[Row](), 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                if records and len(cells) != len(records[0].cells):
                    return []
                records.append(Row(start, [" ".join(cell.split()) for cell in cells]))
            start = reader.line_num
    except csv.Error:
        return []
    if len(records) < 2 or has_number(records[0].cells):
        return []
    parsed = read_grid(Grid(document, 0, records[0].cells, delimiter, records[1:]), 0)
    parsed.taken = [range(len(document.raw))]
    return [parsed] if parsed.tables[0].suggests_timings else []


def read_tables(document: Document) -> list[ParseResult]:
    """Read JSON records and HTML tables, and then the tables in the other lines."""
    results = read_records(document)
    if tables := [table for parsed in results for table in parsed.tables]:
        between_records = _hide_taken_lines(document, results)
        for table in tables:
            _add_settings_between_records(table, between_records)
    results += read_html_tables(document)
    return results + read_grids(_hide_taken_lines(document, results))


def _hide_taken_lines(document: Document, results: list[ParseResult]) -> Document:
    return document.without(lines for parsed in results for lines in parsed.taken)


def read_grids(document: Document) -> list[ParseResult]:
    """Read each delimited or aligned table that holds numbers, but no second copy of one."""
    results, grids, previous_end = [], [], 0
    for grid in find_grids(document):
        if _PROFILER_HEADER.search(" ".join(grid.keys)):
            results.append(ParseResult(document.source))
            results[-1].add_note(Code.ALTERED_PROFILER_TABLE, grid.line, doubt=True)
            continue
        parsed = read_grid(grid, previous_end)
        if _is_table_of_results(grid, parsed.tables[0]):
            results.append(parsed)
            grids.append(grid)
            previous_end = grid.end
    rest = _hide_taken_lines(document, results)
    for grid, parsed in zip(grids, (each for each in results if each.tables), strict=True):
        grid.note_unreadable(parsed, _rows_with_another_delimiter(grid, rest))
    if grids:
        _add_setting_columns(
            grids, [parsed.tables[0] for parsed in results if parsed.tables], _hide_taken_lines(document, results)
        )
    _drop_duplicate_tables([parsed for parsed in results if parsed.tables])
    return results


def _is_table_of_results(grid: Grid, table: TextTable) -> bool:
    """Say whether a grid is surely a table. One that names no timing must show that by its form alone."""
    if _CODE.search(grid.document.lines[grid.start].strip()):
        return False
    is_named_line = len(grid.rows) == 1 and grid.rows[0].cells[0].endswith(":") and grid.delimiter == ALIGNED
    if is_named_line and not any(map(is_timing_name, grid.header)):
        return False
    if table.suggests_timings:
        return True
    is_regular = len(grid.damaged) + len(grid.interruptions) < len(grid.rows)
    has_title_at_most = len(list(islice(grid.document.above(grid.start), 2))) < 2
    stands_out = len(grid.rows) > 1 or grid.delimiter == "|" or has_title_at_most
    has_numbers = any(column.is_numeric for column in table.columns[1:])
    return has_numbers and is_regular and stands_out and grid.delimiter != COLLAPSED


def _rows_with_another_delimiter(grid: Grid, rest: Document) -> Iterator[int]:
    """Yield the index of each line below a table that would be one of its rows, but for its delimiter."""
    names = {cell for row in grid.rows[:SAMPLED_ROWS] for cell in row.cells if not has_number([cell])}
    numeric = [has_number([cell]) for cell in grid.rows[-1].cells]
    for index, line in islice(lines_below(rest, grid.start, grid.end), SAMPLED_ROWS):
        for cells in (split_cells(line, other) for other in (*",;\t", COLLAPSED) if other != grid.delimiter):
            if [has_number([cell]) for cell in cells] == numeric and (all(numeric) or names.intersection(cells)):
                yield index
                break


def _add_setting_columns(grids: list[Grid], tables: list[TextTable], rest: Document) -> None:
    """Add the settings that are stated above tables of timings as columns, where they name cases."""
    contexts = result_contexts_at_lines(rest, [grid.start for grid in grids])
    stated = [{key: value for key, value in own.settings.items() if key not in HEADINGS} for own in contexts]
    chosen = settings_that_name_cases(
        [
            (*table.file_label.values(), *grid.header, grid.rows[0].cells[0])
            for grid, table in zip(grids, tables, strict=True)
        ],
        stated,
    )
    for table, own in zip(tables, stated, strict=True):
        taken = {column.name.lower() for column in table.columns}
        if table.suggests_timings:
            table.columns += [
                Column(key, [own.get(key, "")] * len(table.row_lines)) for key in chosen if key not in taken
            ]


def _add_settings_between_records(table: TextTable, rest: Document) -> None:
    """Add the settings that are stated above JSON records as columns, where they tell records apart."""
    if rest.has_only_blanks_left() or rest.ranks:
        return
    starts = np.searchsorted(np.asarray(rest.numbers), table.row_lines).tolist()
    stated = [own.settings for own in result_contexts_at_lines(rest, starts)]
    labels = [column.texts for column in table.columns if not column.suggests_timings]
    unwanted = {*HEADINGS, *(column.name.lower() for column in table.columns)}
    chosen = settings_that_name_cases(list(zip(*labels, strict=True)) or [()] * len(starts), stated, unwanted)
    table.columns += [Column(key, [own.get(key, "") for own in stated]) for key in chosen]


def _drop_duplicate_tables(results: list[ParseResult]) -> None:
    for position, duplicate in find_duplicates([parsed.tables[0] for parsed in results]).items():
        if duplicate.is_copy:
            copy = results[position]
            copy.diagnostics = []
            copy.add_note(Code.DUPLICATE_TABLE, copy.tables.pop().line)
