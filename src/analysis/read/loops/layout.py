"""Decide whether a line belongs to a loop, to which one, and where its fields stand."""

import re
from enum import IntEnum
from typing import NamedTuple

from analysis.read.lines.kinds import BAR
from analysis.read.loops.fields import (
    EVALUATION,
    DigitGroup,
    Field,
    Fields,
    NumberOnLine,
    Role,
    as_lower_case_words,
    find_counters,
    find_timestamp,
    measured_fields,
    numbers_in,
)

_LONGEST_LINE = 8000  # characters; some loops print a hundred metrics
_LONGEST_HEADER = 400
_TITLE_WORDS = 4
_MAY_BE_LOOP = re.compile(
    r"(?i)step|iter|epoch|batch|update|loss|\bit\b|\bep\b|\d ?/ *\d|\d \[|[a-z?] \[\d|throughput|time|elapsed|took|/s"
)
_HEADER = re.compile(r"(?i)[ |]*(?:step|iter|iteration|epoch)[ |\t][^\d,=:]*(?:loss|acc)[^,=:]*")
_ROW = re.compile(r"[ |]*\d+(?:/\d+)?[ |\t]")
_LIST = re.compile(r"(\[[\d.e-]+)(?:,? +[\d.e-]+)+\]")
_PARTS_BEFORE_UNIT = re.compile(r"(?<=\d)(\([^()]{1,40}\))(m?s/[a-z]{1,12})")  # as in `0.5(0.4s r0.1)s/itr`
_BOXED = re.compile(r"\|[^|\d]+\|[^|]+\|\s*")  # a name and its value
_DECIMAL = re.compile(r"\d+(?:\.\d+)?e-\d+|\d+\.\d+")
_TQDM = re.compile(
    r"(?:(?: {0,3}\d{1,3}%\|[^|]{0,400}\| *)(?P<step>\d+)/(?P<steps>\d+)|(?<![\w./])(?P<open>\d+)(?:[a-z]{1,9}|/\?)?)"
    r" \[(?P<elapsed>(?:\d{1,4}:)?\d\d:\d\d)(?:<[\d:?]{1,12})?"
    r"(?:, *(?:(?P<time>\d+\.\d+)s/ ?\w+|(?P<rate>\d+\.\d+) ?[a-z]+/s))?(?P<rest>[^\]]*)",
    re.ASCII,
)
_ULTRALYTICS = re.compile(
    r"\d{1,3}% [━╸─]+ (?P<step>\d+)/(?P<steps>\d+) (?:(?P<time>\d+\.\d+)s/it|(?P<rate>\d+\.\d+)it/s)", re.ASCII
)
_SERVER_RATE = re.compile(r"\bgen(?:eration)? throughput")
_LEARNING = re.compile(r"loss|\b(?:lr|learning rate|epochs?|ep|acc|accuracy|ppl|perplexity|reward|mfu|grad|gnorm)\b")
_TRAINING = re.compile(r"\btrain|(?<!val )(?<!eval )(?<!valid )(?<!test )(?<!validation )\bloss")
_SETUP = re.compile(
    r"\b(?:load|download|upload|fetch|tokeni[sz]|cach|sav|captur|scan|resolv|extract|filter|warm|pars|convert|compil"
    r"|preprocess|pack|writ|checkpoint|ckpt|generating \w+ split)|^map\b"
)
_SAVING = re.compile(r"\b(?:sav|checkpoint|ckpt)")
_NOT_A_TITLE = re.compile(
    r"\S+\.(?:py|cpp|cc)\b|\S*/\S*/\S*|\S*\d\S*[a-z]\S*:\s"
    r"|\b(?i:info|debug|warning|root|rank|default|eta|days?|stdout|absl|tensorflow)\b|\d"
)
_TEXT_LABEL = re.compile(
    r"""\b[A-Za-z_]{1,30}["']?(?:=["']?|: ["'])(?!nan|inf|None|True|False|tensor)([A-Za-z][A-Za-z_-]*)"""
)
_LOSS_VALUE = re.compile(r"(?i)loss[ :=]{1,3}\d+\.\d++(?! ?[mun]?s\b)|\d\.\d+ (?:avg )?loss,")
_OF_ONE_STEP = re.compile(r"\b(?:data|mfu|dt|eta|tflop)\b")
_DIVERGED = re.compile(r"\bloss (?:nan|inf)\b")


class Purpose(IntEnum):
    """What a loop is for, the likeliest main loop first."""

    MAIN = 0
    EVALUATION = 1
    SETUP = 2  # loading, saving and the like, which is never a result


class Kind(NamedTuple):
    """What the lines of one loop have in common. `timed_by` is the name of their most trusted time.

    A line that has a time or a rate but no counter `is_fragment`. Its `counter` is empty unless it says what it times.
    """

    title: str
    counter: str
    purpose: Purpose
    is_bar: bool = False
    timed_by: str = ""
    is_fragment: bool = False


class Layout(NamedTuple):
    """A line's loop and fields, and what its words say. It holds for all lines that differ from it only in digits."""

    kind: Kind
    fields: Fields
    is_learning: bool = False  # it has a word such as `loss`
    has_diverged: bool = False
    is_record: bool = False  # a line of JSON or a row below a header, so it may as well be a table's
    times_one_step: bool = False  # it has what only goes with one step's time, such as the wait for its data
    has_only_readings: bool = False  # it speaks of training, and has no whole number that could be a setting


def is_step_table_header(line: str) -> bool:
    """Say whether a line heads rows of steps: its first column is a counter, and another is a loss or an accuracy."""
    return len(line) < _LONGEST_HEADER and bool(_HEADER.fullmatch(line))


def layout_of(line: str, header: str = "") -> Layout | None:
    """Return the layout of a loop's line, or None for any other line. The `header` is the last one above it."""
    is_row = bool(header and _ROW.match(line))
    if len(line) > _LONGEST_LINE or not (is_row or _MAY_BE_LOOP.search(line)):
        return None
    line = line.replace("|", " ") if _BOXED.fullmatch(line) else line
    bar = (_TQDM.search(line) or _ULTRALYTICS.search(line)) if BAR.search(line) else None
    row = _table_row_layout(line, header) if is_row and not bar else None
    found = _progress_bar_layout(line, bar) if bar else row or _plain_line_layout(line)
    if not found:
        return None
    words = as_lower_case_words(f"{header} {line}" if row else line)
    is_learning, has_diverged, times_one_step = (
        bool(each.search(words)) for each in (_LEARNING, _DIVERGED, _OF_ONE_STEP)
    )
    start = find_timestamp(line[:200])[1]
    rest = _DECIMAL.sub("", line[start:])
    has_only_readings = bool(_TRAINING.search(words)) and not re.search(r"\d", rest)
    is_record = bool(row) or line.startswith('{"')
    return Layout(*found, is_learning, has_diverged, is_record, times_one_step, has_only_readings)


def _table_row_layout(line: str, header: str) -> tuple[Kind, Fields] | None:
    """Return the layout of a row whose numbers are named by the header, or by themselves if the columns do not fit."""
    line = _LIST.sub(lambda found: found[1].ljust(len(found[0])), line)  # a cell with several losses is one cell
    numbers, cells = list(numbers_in(line)), line.replace("|", " ").split()
    splits = ([name for name in re.split(gap, header) if name.strip()] for gap in (r"[|\t]|  +", r"[|\s]"))
    if names := next((names for names in splits if len(names) == len(cells) == len(numbers)), None):
        numbers = [number._replace(name=as_lower_case_words(name)) for number, name in zip(numbers, names, strict=True)]
    elif len(numbers) > 1 and numbers[1].name and measured_fields(numbers[1:2], set()):
        numbers[0] = numbers[0]._replace(name=as_lower_case_words(header).split()[0])
    else:
        return None
    step, epoch = find_counters(numbers)
    counter = step or epoch
    if not counter:
        return None
    fields = measured_fields([each for each in numbers if each not in (step, epoch)], set() if step else {"epoch"})
    fields |= _counter_fields(counter, Role.STEP, Role.STEPS) | _counter_fields(step and epoch, Role.EPOCH, Role.EPOCHS)
    return Kind(counter.name, "step" if step else "epoch", Purpose.MAIN, timed_by=as_lower_case_words(header)), fields


def _counterless_line_layout(line: str, start: int, numbers: list[NumberOnLine]) -> tuple[Kind, Fields] | None:
    """Return the layout of a line without a counter, unless its first words name what may be only a part of a step."""
    fields, words = measured_fields(numbers, set()), as_lower_case_words(line)
    counter = "step" if any(field.role in (Role.STEP_TIME, Role.STEP_RATE) for field in fields) else ""
    if not fields:
        fields, counter = measured_fields(numbers, {"epoch"}), "epoch"
    if not any(field.role.value <= Role.RATE.value for field in fields):
        return None
    title = as_lower_case_words(_title_before_counter(line[start : numbers[0].parts[0].start]))
    is_first = bool(measured_fields(numbers[:1], {"epoch"}))
    if is_first and not set(title.split()) <= set(numbers[0].name.split()):
        return None
    purpose = _guess_loop_purpose("" if is_first else title, words)
    return Kind(title, counter, purpose, timed_by=str(list(fields)), is_fragment=True), fields


def _progress_bar_layout(line: str, bar: re.Match[str]) -> tuple[Kind, Fields]:
    text = line[: bar.end()]
    start = find_timestamp(text[: bar.start()])[1]
    title = _title_before_counter(text[start : bar.start()])
    _, epoch = find_counters(list(numbers_in(text[: bar.start()], start)))
    roles = {"step": Role.STEP, "open": Role.STEP, "steps": Role.STEPS, "time": Role.BAR_TIME, "rate": Role.BAR_RATE}
    fields: Fields = {
        Field(role): (DigitGroup(*bar.span(group)),) for group, role in roles.items() if bar.groupdict().get(group)
    }
    if bar.re is _TQDM:
        fields[Field(Role.CLOCK)] = next(numbers_in(text, bar.start("elapsed"))).parts
        fields |= measured_fields(list(numbers_in(text, bar.start("rest"))), set())
    fields |= _counter_fields(epoch, Role.EPOCH, Role.EPOCHS)
    counts_epochs = title.lower().endswith(("epoch", "epochs")) and not epoch
    return Kind(
        title, "epoch" if counts_epochs else "step", _guess_loop_purpose(as_lower_case_words(title), ""), is_bar=True
    ), fields


def _plain_line_layout(line: str) -> tuple[Kind, Fields] | None:
    line = _PARTS_BEFORE_UNIT.sub(lambda found: found[2].ljust(len(found[0])), line)
    stamp, start = find_timestamp(line[:200])
    numbers = list(numbers_in(line, start))
    step, epoch = find_counters(numbers)
    if not (step or epoch) and _LOSS_VALUE.search(line):
        step = _find_unnamed_counter(numbers)
    if stamp and not (step or epoch) and any(counters := find_counters(whole := list(numbers_in(line)))):
        start, numbers, (step, epoch) = 0, whole, counters  # the timestamp comes last
    words = as_lower_case_words(line)
    if _SERVER_RATE.search(words) or ("train runtime" in words and "train steps per second" in words):
        return _server_or_trainer_line_layout(numbers)
    counter = step or epoch
    if not counter:
        return _counterless_line_layout(line, start, numbers)
    is_keras = bool(step and step.total and not epoch and not step.name and BAR.search(line))
    counted = {"sample"} if is_keras else set() if step else {"epoch"}
    fields = measured_fields([each for each in numbers if each not in (step, epoch)], counted)
    if not (counter.name and not counter.is_bracketed) and not is_keras and not _LEARNING.search(words):
        return _counterless_line_layout(line, start, numbers)  # `[3/20]` alone may count files or tests
    timed_by = min(fields, key=lambda field: field.role.value, default=Field(Role.CLOCK))
    fields |= _counter_fields(counter, Role.STEP, Role.STEPS) | _counter_fields(step and epoch, Role.EPOCH, Role.EPOCHS)
    fields |= _rank_field(line, counter) | ({Field(Role.CLOCK): stamp} if stamp and not is_keras else {})
    title = " ".join(
        [_title_before_counter(line[start : counter.parts[0].start]), *_TEXT_LABEL.findall(line)[:3]]
    ).strip()
    name = "" if is_keras else timed_by.name or timed_by.role.name
    return Kind(
        title, "step" if step else "epoch", _guess_loop_purpose(as_lower_case_words(title), words), is_keras, name
    ), fields


def _find_unnamed_counter(numbers: list[NumberOnLine]) -> NumberOnLine | None:
    """Return the counter of a line such as `120 | loss 2.5`, or `[120] loss=2.5` after a logger's own numbers."""
    bracketed = [each for each in numbers[:3] if each.is_bracketed]
    unnamed = [each for each in numbers[:1] if not each.name]
    return next((each for each in (*bracketed, *unnamed) if each.is_whole and not each.unit), None)


def _server_or_trainer_line_layout(numbers: list[NumberOnLine]) -> tuple[Kind, Fields]:
    """Return the layout of a server's periodic report, or of the closing line of a Trainer. Neither has a counter."""
    fields = measured_fields(numbers, set())
    roles = Role.RATE, Role.STEP_RATE, Role.REQUESTS, Role.PROMPT_RATE
    kept = {field: parts for field, parts in fields.items() if field.role in roles}
    is_server = any(_SERVER_RATE.search(field.name) for field in kept)
    return Kind("generation" if is_server else "train", "report", Purpose.MAIN), kept


def _counter_fields(counter: NumberOnLine | None, role: Role, planned: Role) -> Fields:
    if not counter:
        return {}
    return {Field(role): counter.parts} | ({Field(planned): (counter.total,)} if counter.total else {})


def _rank_field(line: str, counter: NumberOnLine) -> Fields:
    """Return the rank that a launcher or a logger put before the counter."""
    before = line[: counter.parts[0].start]
    rank = re.search(
        r"(?i)\b(?:rank|default|gpu|worker)[ :=_]{0,2}([0-9]+)|^ *([0-9]{1,4}): |^\[[0-9]+,([0-9]+)\]<", before
    )
    return {Field(Role.RANK): (DigitGroup(*rank.span(rank.lastindex or 0)),)} if rank else {}


def _title_before_counter(text: str) -> str:
    """Return the last words before a counter, without those that differ between ranks or machines."""
    return " ".join(re.findall(r"[^\W\d]{2,}", _NOT_A_TITLE.sub(" ", text[-200:]))[-_TITLE_WORDS:])


def _guess_loop_purpose(title: str, words: str) -> Purpose:
    """Judge a loop by its title, or else by the other words of its line."""
    if _SETUP.search(title) and "loss" not in words:
        return Purpose.SETUP
    if EVALUATION.search(title):
        return Purpose.EVALUATION
    if _TRAINING.search(words):
        return Purpose.MAIN
    if _SAVING.search(words):
        return Purpose.SETUP
    return Purpose.EVALUATION if EVALUATION.search(words) else Purpose.MAIN
