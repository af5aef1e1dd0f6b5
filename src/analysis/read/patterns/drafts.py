"""Write the pattern for some lines that are alike.

What they share stays literal, what names a case becomes a label, and other results become `{}`. No number stays
literal, because the pattern must also fit the logs of other runs.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from os.path import commonprefix
from string import ascii_letters
from typing import NamedTuple, Self

from analysis.model import units
from analysis.model.vocabulary import REPEAT_COUNTERS, is_one_of, mentions, without_words
from analysis.read.patterns.lines import without_digits
from analysis.read.patterns.syntax import Field
from analysis.read.patterns.timings import TimingInLine
from analysis.read.tables.table import STATISTICS, is_timing_name, statistic_in
from analysis.read.tables.templates import is_repeat_numbering

_TOKEN = re.compile(r" ?(?:\w+(?:[.:/+^*-]\w+|,\d{3}\b)*|([^\w ])\1*)")
_NUMBER = re.compile(r"\d[\d.,]*(?:[eE][+-]?\d+)?[a-zA-Z]{0,3}|[\d.]+(?:[:/x^*-][\d.]+)+")
_RESULT = re.compile(r"(?<![\w.])\d+\.\d{2,}[1-9]|\d\d:\d\d")
_CONNECTOR = re.compile(r"(?:[ .]{0,80}(?:[:=|,(\[]|->|=>)| (?:took|takes|in|is|x|-+)){0,4}[ (]{0,2}$")
_WORD_AFTER = re.compile(r"^ (?:per )?(p[\d.]*\d|(?:total )?[A-Za-z]\w*)(?: latency| time)?(?: ?[,;)|]| per |\.?$)")
_FILLERS = ("a", "an", "and", "at", "by", "for", "in", "is", "of", "on", "per", "the", "to", "took", "with", "x")
_FIELD_NAMES = {"time": "time", "rate": "throughput"}

_Namer = Callable[[set[str], list[str], list[str]], str]  # names a field, given its values and the words around it


class LineWithTimings(NamedTuple):
    """A line's index, its timings, their texts, and the texts before, between and after them."""

    at: int
    timings: list[TimingInLine]
    values: list[str]
    texts: list[str]

    @classmethod
    def split(cls, at: int, text: str, timings: list[TimingInLine]) -> Self:
        """Split a line's text at its timings."""
        edges = [0, *(edge for timing in timings for edge in (timing.start, timing.end)), len(text)]
        pieces = [text[start:end] for start, end in pairwise(edges)]
        return cls(at, timings, pieces[1::2], pieces[::2])

    @property
    def form(self) -> Hashable:
        """What lines must share to have one pattern."""
        kinds = tuple(timing.kind for timing in self.timings)
        return (
            kinds,
            *map(with_numbers_as_zero, self.texts[1:-1]),
            _split_name_and_separator(self.texts[0])[1].strip(" ."),
        )

    def with_literal_unit(self) -> Self:
        """Return the line with the unit of its last timing moved to the text after it."""
        number = self.values[-1].rstrip(ascii_letters + "µμ/ ")
        texts = [*self.texts[:-1], self.values[-1].removeprefix(number) + self.texts[-1]]
        return self._replace(values=[*self.values[:-1], number], texts=texts)


def pattern_for_timings(lines: Sequence[LineWithTimings], *, has_name: bool, is_alone: bool) -> str:
    """Return the pattern for lines of one form, or an empty string if they start too differently.

    With `has_name`, their first words may become a field. Unless it `is_alone`, its rows must differ from those of
    other patterns.
    """
    names, timings = set[str](), lines[0].timings
    slots = list(zip(*(line.texts for line in lines), strict=True))
    are_named_alike = len(set(map(str.strip, slots[0]))) == 1 and (len(timings) > 1 or bool(timings[0].unit))
    head = _pattern_before_timings(slots[0], names, has_name and not (is_alone and are_named_alike), len(timings) > 1)
    if head is None:
        return ""
    needs_labels = len(set(slots[0])) < len(lines) or not names
    parts, first_words = [head], list[str]()
    for position, timing in enumerate(timings):
        before = slots[position] if position else [head.rpartition("}")[2]]
        words = (
            _words_naming_timing(before, slots[position + 1])
            if len(timings) > 1 or not (is_alone or "name" in names)
            else []
        )
        if len(timings) == 2 and {text.strip() for text in slots[1]} <= {"->", "=>", "→"}:
            words = [("before", "after")[position]]
        elif timing.metric == "time" and len(timings) > 1:  # as in `1.5 ms/step`
            words = re.findall(r"s/(\w+)$", lines[0].values[position].lower()) or words
        first_words = first_words if position else words
        if not (words or is_alone or "name" in names):  # or the patterns of other lines would have the same field
            words = first_words
        name = _reserve_unique_name("_".join([*words, _FIELD_NAMES[timing.metric]]), names)
        parts.append(f"{{{name} ({timing.unit})}}" if timing.unit else f"{{{name}}}")
        if position + 1 < len(timings):
            between = _pattern_for_like_texts(
                slots[position + 1], names, _label_name_after_timing if needs_labels else lambda *_: ""
            )
            parts.append("{}" if between is None else between)
    return "".join([*parts, _pattern_after_timings(slots[-1], names, needs_labels)])


def pattern_for_labels(lines: Sequence[str], taken_names: set[str]) -> str:
    """Return the pattern for lines that differ in the values of some labels, or an empty string if there is none."""
    names = set(taken_names)
    return _pattern_for_like_texts(lines, names, lambda *field: re.sub("^name$", "section", _label_name(*field))) or ""


def pattern_for_heading(line: str) -> str:
    """Return the pattern that takes all the words of a line as one label, or an empty string if it holds a result."""
    return "" if _RESULT.search(line) else re.sub(r"\w(?:.*[\w)])?", "{section}", _escape_braces(line), count=1)


def has_clock_time_or_long_number(text: str) -> bool:
    """Say whether a text has a time of day, or a number with more digits than anyone would choose."""
    return _RESULT.search(text) is not None


def with_numbers_as_zero(text: str) -> str:
    """Return a text's words and marks, with a 0 for each number."""
    tokens = (token[0].strip() for token in _TOKEN.finditer(text))
    return " ".join("0" if _NUMBER.fullmatch(token) else token for token in tokens)


def punctuation_of(text: str) -> str:
    """Return a text's marks, with a w for each word or number."""
    return " ".join(token[1] or "w" for token in _TOKEN.finditer(text))


def _pattern_before_timings(heads: Sequence[str], names: set[str], may_be_name: bool, has_others: bool) -> str | None:
    """Return the pattern for the text before the first timing: its settings if it has any, or else a `{name}`.

    A last word that all lines share stays out of the name, if it names a statistic or the line `has_others` timings.
    """
    texts, connectors = zip(*map(_split_name_and_separator, heads), strict=True)
    has_settings = any("0" in with_numbers_as_zero(text).split() or "=" in text for text in texts)
    may_be_name = may_be_name and all(re.search(r"\w", text) for text in texts)
    if (has_settings or not may_be_name) and (
        aligned := _pattern_for_like_texts(heads, names, _label_name)
    ) is not None:
        return aligned
    if any(map(_RESULT.search, texts)) or not all(texts):
        return None
    keys = {found[0] if (found := re.search(r"[:|,]? \w+$", text)) else "" for text in texts}
    key = keys.pop() if len(keys) == 1 else ""
    if not has_others and len(set(texts)) > 1 and all(is_one_of(text.removesuffix(key), *STATISTICS) for text in texts):
        return f"{{{_reserve_unique_name('statistic', names)}}}{_escape_braces(key + min(connectors, key=len))}"
    is_own_word = has_others and len(set(texts)) > 1 and not is_timing_name(key)
    key = key if is_own_word or (statistic_in(key) and (has_others or key[0] != " ")) else ""
    return f"{{{_reserve_unique_name('name', names)}}}{_escape_braces(key + min(connectors, key=len).lstrip('.'))}"


def _pattern_after_timings(tails: Sequence[str], names: set[str], needs_labels: bool) -> str:
    """Return the pattern for the text after the last timing. It gives labels only where they may be needed."""
    if needs_labels:
        count, aligned = len(names), _pattern_for_like_texts(tails, names, _label_name_after_timing)
        if aligned and len(names) > count:
            return aligned
        if (
            not aligned
            and all(tails)
            and len(set(map(without_digits, tails))) > 1
            and not any(map(_RESULT.search, tails))
        ):
            return " " * all(tail[0] == " " for tail in tails) + f"{{{_reserve_unique_name('name', names)}}}"
    shared = re.split(r" ?\d", commonprefix(list(tails)))[0]  # noqa: RUF071 (these are no paths)
    if set(tails) == {shared}:
        return _escape_braces(shared)
    return (_escape_braces(shared) if Field("time", shared).unit_after else "") + "{}"


def _words_naming_timing(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """Return the words that all lines put just after a timing, or else just before it, to name its field."""
    last = {
        tuple(
            re.findall(
                r"[^\W\d]\w*|(?<=p\()\d+", re.split(r"[,;|]|: (?=\w)| [\d.]+ ?\w*", text.replace("), ", ")"))[-1]
            )
        )
        for text in before
    }
    following = {tuple(_WORD_AFTER.findall(re.sub(r"^ ([\d.]+)th\b", r" p\1", text))) for text in after}
    found = next((list(own.pop()) for own in (following, last) if len(own) == 1 and all(own)), [])
    words = [word for word in found[-3:] if word.lower() not in _FILLERS and (word == "min" or not units.is_unit(word))]
    return without_words(re.sub(r"\bp (?=\d)", "p", " ".join(words)), "time", "rate").lower().split()


def _pattern_for_like_texts(texts: Sequence[str], names: set[str], label: _Namer) -> str | None:
    """Return a pattern for texts that have the same marks in the same places, or None if they have not."""
    if len(set(map(punctuation_of, texts))) > 1:
        return None
    tokens = [[token[0] for token in _TOKEN.finditer(text)] for text in texts]
    parts, words = list[str](), [token.strip() for token in tokens[0]]
    for position, column in enumerate(zip(*tokens, strict=True)):
        values, word = {token.strip() for token in column}, words[position]
        space = " " if all(token.startswith(" ") for token in column) else ""
        is_percentile = words[max(position - 2, 0) : position] == ["p", "("]
        is_unit_of_size = position and parts[-1] == " {}" and units.bytes_per(word.replace("Bytes", "B"))
        if is_unit_of_size:  # another run may print another unit
            parts.append(space + "{}")
        elif len(values) == 1 and (
            is_percentile or not (_NUMBER.fullmatch(word) or has_clock_time_or_long_number(word))
        ):
            parts.append(_escape_braces(column[0]) if len(set(column)) == 1 else "{}" + _escape_braces(word))
        elif word[0].isalnum() and (name := label(values, words[:position], words[position + 1 :])):
            parts.append(f"{space}{{{_reserve_unique_name(name, names)}}}")
        else:
            parts.append(space + "{}")
    text = re.sub(r"(?<=\})\{\}|(?<=\{\}) \{\}", "", "".join(parts))
    return text + " " * all(text.endswith(" ") for text in texts)


def _label_name(values: set[str], before: list[str], after: list[str]) -> str:
    """Return a name for the field that has these values, from the words around it; or "" if it is no label."""
    before = before[:-1] if before[-2:] in ([":", "("], ["=", "("]) else before
    has_key = before[-1:] in ([":"], ["="])
    if is_repeat_numbering("".join(before[-1 - has_key :][:1]), values):
        return "iteration"
    near = before[-2:-1] if has_key else [*after[:1], *before[-1:]]
    words = [word.lower() for word in near if re.fullmatch(r"[^\W\d][\w-]*", word) and word.lower() not in _FILLERS]
    known = [word for word in reversed(words) if len(word) > 1 and mentions(word, "setting", *REPEAT_COUNTERS)]
    known += [
        word.lower()
        for word in after[1:2]
        if after[0].isalpha() and not has_key and len(word) > 1 and mentions(word, "setting")
    ]
    name = next((word for word in [*known, *words] if not (is_timing_name(word) or Field(word, "").is_measured)), "")
    if any(map(_RESULT.search, values)) and not (has_key and mentions(name, "setting")):
        return ""
    if not all(map(_NUMBER.fullmatch, values)):
        is_bullet = all(len(value) == 1 for value in values) and after[:1] == [")"]
        return "" if is_bullet else name if has_key and name else "name"
    if (has_key and words and not name) or before[-1:] == ["±"]:  # a result, or its spread
        return ""
    is_whole = all(re.fullmatch(r"\d[\d,x]*[a-zA-Z]*", value) for value in values)
    is_size = bool(after and units.bytes_per(after[0]))
    is_bare = not words and all(re.fullmatch(r"[\d.]+", value) for value in values)
    is_chosen = is_whole or is_bare or (known and (has_key or not is_size))
    return (name or "n") if is_chosen else ""


def _label_name_after_timing(values: set[str], before: list[str], after: list[str]) -> str:
    """As `_label_name`, but a number after a timing is more often a result, so it must look like a setting."""
    name = _label_name(values, before, after)
    is_assigned = before[-1:] == ["="] and len(values) > 1 and all(map(str.isdecimal, values))
    return (
        name
        if is_assigned or (name != "n" and mentions(name, "setting")) or not all(map(_NUMBER.fullmatch, values))
        else ""
    )


def _reserve_unique_name(name: str, names: set[str]) -> str:
    """Return a name that is not among these yet, and add it to them."""
    numbered = (f"{name}_{number}" for number in range(2, len(names) + 3))
    new = name if name not in names else next(own for own in numbered if own not in names)
    names.add(new)
    return new


def _split_name_and_separator(head: str) -> tuple[str, str]:
    """Split the text before a timing into a name and what joins it to the timing, such as `: ` or ` took `."""
    start = found.start() if (found := _CONNECTOR.search(head)) else len(head)
    return head[:start], head[start:]


def _escape_braces(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
