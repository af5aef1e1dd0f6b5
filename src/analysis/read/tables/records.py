"""Read JSON as a table: one record a line, or a list of records, alone or under a key."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from analysis.model import units
from analysis.model.codes import Code
from analysis.model.errors import InputError
from analysis.model.sample import UnreadTiming
from analysis.model.vocabulary import is_one_of, mentions
from analysis.read.lines.document import Document
from analysis.read.lines.json_objects import OBJECT_START
from analysis.read.lines.numbers import is_plain_number
from analysis.read.parse_result import ParseResult
from analysis.read.tables.outcomes import StatusKind, status_kind_of
from analysis.read.tables.table import STATISTICS, TextTable, columns_from_records, is_timing_name

_MAY_START_JSON = re.compile(r'^(?=.*")(?=.*\{)|^\s*[{\[]\s*$')
_END_OF_LINE = re.compile(r"\n")
_STRING_BRACE_OR_BREAK = re.compile(r'"(?:[^"\\]++|\\.)*+"|([{\n])')
_KEY = re.compile(r'"([^"]{1,80})"\s{0,9}:')
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)  # numbers keep their spelling
_DEEPEST = 8  # levels of nested objects that become columns
_SEARCHED_CHARACTERS = 10_000  # of damaged JSON, for keys that name timings
_KEYED = ""  # the key of the list that such records are put in
_NAMED_VALUE = ["key", "value"]  # the columns for numbers under the names of cases
_LISTED_ITEMS = 20  # of a list that becomes one cell

_Record = dict[str, str]
_Row = tuple[_Record, int]  # with its line


def read_records(document: Document) -> list[ParseResult]:
    """Read the JSON records that hold timings into one result, with a table for each set of similar keys.

    The lines of other records are taken too, so that they are not read as a table of text.
    """
    if not document.indexes_matching_words(_MAY_START_JSON):
        return []
    text = "\n".join("" if hidden else line for line, hidden in zip(document.lines, document.hidden, strict=True))
    parsed, rows = ParseResult(document.source), list[_Row]()
    values = list(_json_values(text, document, parsed))
    for value, value_text, index in values:
        records = _records_with_line_offsets(value, value_text, is_one_of_many=len(values) > 1)
        if own := [(record, document.numbers[index + offset]) for record, offset in records]:
            rows += own
            parsed.taken.append(range(index, index + value_text.count("\n") + 1))
        if len(values) == 1 and (unread := _timings_outside_lists(value)):
            keys = [timing.name for timing in unread]
            parsed.add_note(Code.TIMINGS_BESIDE_RECORDS, document.numbers[index], keys=keys, timings=unread)
    used = tuple(range(document.numbers[lines[0]], document.numbers[lines[-1]] + 1) for lines in parsed.taken)
    for group in _group_by_keys(rows):
        columns, lines = columns_from_records([record for record, _ in group]), [line for _, line in group]
        table = TextTable(document.source, lines[0], columns, lines, used_lines=used)
        if table.suggests_timings or [column.header for column in columns] == _NAMED_VALUE:
            parsed.tables.append(table)
    return [parsed]


def _json_values(text: str, document: Document, parsed: ParseResult) -> Iterator[tuple[Any, str, int]]:
    """Yield each JSON value that starts a line, with its text and the index of that line."""
    position = index = 0
    while opening := OBJECT_START.search(text, position):
        start = opening.end()
        index += text.count("\n", position, start)
        try:
            value, position = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            position = _skip_and_report_damage(text, start, error, document, parsed)
        except RecursionError:
            raise InputError("the JSON is past the limit on nesting.", document.source) from None
        else:
            yield value, text[start:position], index
        index += text.count("\n", start, position)


def _skip_and_report_damage(
    text: str, start: int, error: json.JSONDecodeError, document: Document, parsed: ParseResult
) -> int:
    """Return the position after damaged JSON. If its keys name timings, one line is a doubt, and more is an error."""
    line_end = _next_match_position(_END_OF_LINE, text, start)
    is_one_line = text[start] == "{" and line_end - start > 1
    end = line_end if is_one_line else max(error.pos, start + 1)
    if any(map(is_timing_name, _KEY.findall(text, start, min(end, start + _SEARCHED_CHARACTERS)))):
        if not is_one_line:
            message = f"the JSON is cut off or damaged ({error.msg}). Run the benchmark again, to its end."
            raise InputError(message, document.source, document.numbers[error.lineno - 1])
        index = text.count("\n", 0, start)
        parsed.note_unreadable_text(text[start:end], document.numbers[index], cut=document.is_cut_at(index))
    return end


def _next_match_position(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Return the position of the next match, or else the end of the text."""
    found = pattern.search(text, start)
    return found.start() if found else len(text)


def _records_with_line_offsets(value: Any, text: str, is_one_of_many: bool) -> Iterator[tuple[_Record, int]]:
    """Yield each record in a JSON value, with the number of lines from the value's start to its own.

    What stands beside the lists of a lone object describes the whole run. Among many objects, it names their cases.
    """
    offsets = (
        dict(zip(map(id, _nested_objects(value)), _object_line_offsets(text), strict=False)) if "\n" in text else {}
    )
    if isinstance(value, list):
        found = [each for item in value if isinstance(item, dict) for each in _own_or_nested_records(item, {})]
    elif is_one_of_many:
        found = list(_records_in_lists(value, _non_list_fields_as_text(value))) or [(value, {})]
    else:
        _turn_keyed_objects_to_lists(value, _DEEPEST)
        found = list(_records_in_lists(value, _failure_counts(value))) or [
            (record, {}) for record in _records_from_named_numbers(value) or [value]
        ]
    for item, inherited in found:
        yield from ((inherited | record, offsets.get(id(item), 0)) for record in _flat_records(item))


def _records_from_named_numbers(item: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a record for each number in an object such as `"queries": {"join": 2.5, "scan": 1.5}`."""
    named = [value for key, value in item.items() if isinstance(value, dict) and is_one_of(key, "cases")]
    if len(named) != 1 or any(_is_timing_field(*field) for field in _flat_fields(item) if "." not in field[0]):
        return []
    texts = list(map(_as_text, named[0].values()))
    are_readings = all(map(is_plain_number, texts)) and not all(map(str.isdecimal, texts))
    if not are_readings or any(units.split_name_and_unit(key)[1] or is_one_of(key, *STATISTICS) for key in named[0]):
        return []
    return [dict(zip(_NAMED_VALUE, pair, strict=True)) for pair in named[0].items()]


def _timings_outside_lists(value: Any) -> list[UnreadTiming]:
    """Return the timings that are not read, because they stand outside an object's lists of records."""
    if not isinstance(value, dict) or not any(_records_in_lists(value, {})):
        return []
    timings = ((key, float(field)) for key, field in _flat_fields(value) if _is_timing_field(key, field))
    return [UnreadTiming(key, 1 / number if number and _names_rate(key) else number) for key, number in timings]


def _failure_counts(item: dict[str, Any]) -> _Record:
    """Return the fields that count the failures of a whole run. They hold for each of its records."""
    fields = ((key.rpartition(".")[2], _as_text(value)) for key, value in _flat_fields(item))
    counts = {key: text for key, text in fields if is_plain_number(text)}
    return {key: text for key, text in counts.items() if status_kind_of(key, [text]) == StatusKind.FAILURE_COUNT}


def _names_rate(key: str) -> bool:
    name, unit = units.split_name_and_unit(key)
    return units.time_or_rate_of_unit(unit) == "rate" or (not unit and mentions(name, "rate"))


def _is_timing_field(key: str, value: Any) -> bool:
    name, unit = units.split_name_and_unit(key)
    is_timing = units.time_or_rate_of_unit(unit) or mentions(name, "time", "rate")
    return bool(is_timing) and is_plain_number(_as_text(value)) and not mentions(name, "limit", "moment")


def _turn_keyed_objects_to_lists(item: dict[str, Any], depth: int) -> None:
    """Turn like objects under their names, as in `{"old": {"ms": 2}, "new": {"ms": 1}}`, into a list of records."""
    children = {key: value for key, value in item.items() if isinstance(value, dict) and not is_timing_name(key)}
    for child in children.values() if depth else ():
        _turn_keyed_objects_to_lists(child, depth - 1)
    timed = [child for child in children.values() if _holds_timings([child])]
    shared = set(timed[0]).intersection(*timed) if len(timed) > 1 else set()
    if not shared or any(map(is_timing_name, item)):
        return
    label = "key" if _KEYED not in shared else f"key {_DEEPEST - depth + 1}"
    keyed = {key: child for key, child in children.items() if not child.keys().isdisjoint(timed[0])}
    for key, child in keyed.items():
        fields = {label: key} | child
        child.clear()  # the object itself must stay, as its line is known by it
        child.update(fields)
        del item[key]
    item[_KEYED] = list(keyed.values())


def _records_in_lists(item: dict[str, Any], inherited: _Record) -> Iterator[tuple[dict[str, Any], _Record]]:
    """Yield the records in an object's lists of timings, at any depth. Several lists are told apart by their keys."""
    lists = {key: value for key, value in _flat_fields(item) if _is_record_list(value) and _holds_timings(value)}
    for key, records in lists.items():
        for record in records:
            yield from _own_or_nested_records(record, inherited | ({"list": key.rstrip(".")} if len(lists) > 1 else {}))


def _own_or_nested_records(item: dict[str, Any], inherited: _Record) -> list[tuple[dict[str, Any], _Record]]:
    """Return the records in an item's lists, and the item itself if it has a timing of its own or no such lists.

    Beside its own timing, only lists of other cases count. Its runs or samples would say the same again.
    """
    measured = (key for key, value in _flat_fields(item) if not (_is_record_list(value) or mentions(key, "configured")))
    has_timing = any(map(is_timing_name, measured))
    lists = {key: value for key, value in item.items() if not has_timing or mentions(key, "cases", "sweep")}
    nested = list(_records_in_lists(lists, inherited | _non_list_fields_as_text(item))) if lists else []
    return [(item, inherited), *nested] if has_timing or not nested else nested


def _non_list_fields_as_text(item: dict[str, Any]) -> _Record:
    fields = ((key, value) for key, value in _flat_fields(item) if not is_timing_name(key))
    return {key: _as_text(value) for key, value in fields if not _is_record_list(value)}


def _holds_timings(records: list[dict[str, Any]]) -> bool:
    keys = {key for item in _nested_objects(records) for key in item}
    flat = columns_from_records([record for item in records[:_LISTED_ITEMS] for record in _flat_records(item)[:1]])
    return any(map(is_timing_name, keys)) or TextTable("", 0, flat, []).suggests_timings


def _nested_objects(value: Any) -> Iterator[dict[str, Any]]:
    """Yield the objects in a JSON value, in the order in which they open."""
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), dict):
            yield item
            waiting += reversed(item.values())
        elif isinstance(item, list):
            waiting += reversed(item)


def _object_line_offsets(text: str) -> Iterator[int]:
    """Yield the number of lines before each object of a JSON text."""
    offset = 0
    for token in _STRING_BRACE_OR_BREAK.findall(text):
        if token == "{":
            yield offset
        offset += token == "\n"


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _flat_records(item: dict[str, Any]) -> list[_Record]:
    """Return an object as a record of texts. A list under a timing's name gives one for each of its values.

    Other lists of its length are columns beside it, as in `{"size": [1, 2], "time": [3, 4]}`.
    """
    fields = {key: value for key, value in _flat_fields(item) if not _is_record_list(value)}
    lists = {key: value for key, value in fields.items() if isinstance(value, list) and not key.endswith("shape")}
    lengths = dict.fromkeys(len(value) for key, value in lists.items() if is_timing_name(key))
    shared = {key: _as_text(value) for key, value in fields.items() if not (key in lists and is_timing_name(key))}
    if not lengths:
        return [shared]
    return [
        shared | {key: _as_text(value[at]) or "nan" for key, value in lists.items() if len(value) == length}
        for length in lengths
        for at in range(length)
    ]


def _flat_fields(item: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    """Yield each key and value, with the keys of nested objects joined by points."""
    for key, value in item.items():
        if isinstance(value, dict) and (duration := _duration_object_as_text(value)):
            yield f"{prefix}{key}", duration
        elif isinstance(value, dict) and depth < _DEEPEST:
            yield from _flat_fields(value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", value


def _duration_object_as_text(value: dict[str, Any]) -> str:
    """Return `1.5 s` for an object of seconds and nanoseconds, as Rust and protobuf write, or else an empty string."""
    seconds, nanos = str(value.get("secs", value.get("seconds"))), str(value.get("nanos"))
    return f"{seconds}.{nanos:0>9} s" if len(value) == 2 and seconds.isdecimal() and nanos.isdecimal() else ""


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(str(item) for item in value[:_LISTED_ITEMS])}]"
    # JSON can escape half of a surrogate pair, which could not be printed.
    return "" if value is None else str(value).encode(errors="replace").decode()


def _group_by_keys(rows: list[_Row]) -> list[list[_Row]]:
    """Group records that share at least half of their keys. That of a failed run lacks its results, but still joins."""
    group_of: dict[frozenset[str], frozenset[str]] = {}  # a group is known by the keys of its first record
    for keys in dict.fromkeys(frozenset(record) for record, _ in rows):
        fitting = (group for group in set(group_of.values()) if len(group & keys) >= min(len(group), len(keys)) / 2)
        group_of[keys] = min(fitting, key=sorted, default=keys)
    groups = defaultdict(list)
    for record, line in rows:
        groups[group_of[frozenset(record)]].append((record, line))
    return list(groups.values())
