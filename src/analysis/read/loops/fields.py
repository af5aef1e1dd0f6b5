"""Find the numbers on a line of a log, and say what each is: a counter, a time, a rate, a batch size or a timestamp.

A number gets a role only from its name or unit. So a loss, or the time of one part of a step, has none.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from analysis.model import units

DAY = 86400.0
EVALUATION = re.compile(r"\b(?:eval\w*|val|valid\w*|test\w*|dev|sanity|predict\w*|map)\b")


class Role(Enum):
    """What a number is. Times and rates come in their order of trust."""

    STEP_TIME = auto()  # says that it is for one step
    TIME = auto()  # may be for one step, for all since the last line, or for all so far
    STEP_RATE = auto()
    VAGUE_TIME = auto()  # a TIME whose name does not say that it covers the whole step
    RATE = auto()  # of samples or tokens
    BAR_TIME = auto()
    BAR_RATE = auto()
    CLOCK = auto()  # a timestamp, or the time that a bar has run
    STEP = auto()
    STEPS = auto()  # how many are planned
    EPOCH = auto()
    EPOCHS = auto()
    RANK = auto()
    BATCH = auto()
    CONSUMED = auto()  # samples or tokens so far
    REQUESTS = auto()  # that a server is running
    PROMPT_RATE = auto()  # of a server
    WAIT = auto()  # for a step's data


class Field(NamedTuple):
    """A number's role, its name in plain words, and the unit that it states. Times are converted to seconds."""

    role: Role
    name: str = ""
    unit: str = ""


class DigitGroup(NamedTuple):
    """Where some digits stand, and what they are multiplied by. A value is the sum of its parts, as in `1:05`."""

    start: int
    stop: int
    scale: float = 1.0


class NumberOnLine(NamedTuple):
    """A number on a line, with the words before it, its unit, and the `total` after it as in `5/100`."""

    name: str
    parts: tuple[DigitGroup, ...]
    unit: str = ""
    total: DigitGroup | None = None
    is_whole: bool = False
    is_bracketed: bool = False


class TimingOnLine(NamedTuple):
    """A time in seconds or a rate. It `may_cover_step` unless its name means a part of a step or other work."""

    name: str
    value: float
    is_rate: bool
    may_cover_step: bool


_TIMESTAMP = re.compile(
    r"(?<![\d:])(?:(?:\d{2,4}[-/.])?\d\d[-/.](\d\d)(?:[-/.]\d{2,4})?[T _-]{1,3})?"
    r"(\d\d):(\d\d):(\d\d(?:[.,]\d{1,9})?)",
    re.ASCII,
)
_BEFORE_DURATION = re.compile(r"(?i)(?:eta|time|elapsed|remaining|left|duration|took)\W{0,4}(?:\d+ days?, )?$|[<]$")
_HALF_OF_DAY = re.compile(r" ?[AaPp]\.?[Mm]\b")
_AFTER_DURATION = (" left", " remaining", " elapsed", "<")
_NUMBER = re.compile(
    r"""(?:(?<![\w.@])|(?<=step)|(?<=iter)|(?<=epoch)|(?<=rank)|(?<=default))
    (?: (?:(?P<days>\d{1,4})[ ]days?,[ ])? (?:(?P<hours>\d{1,4}):)? (?P<minutes>\d{1,2}):(?P<seconds>\d\d(?:\.\d{1,9})?)
      | (?:(?P<h>\d{1,4})h[ ]?)? (?P<m>\d{1,4})m(?:in)?[ ]?(?P<s>\d{1,2}(?:\.\d{1,9})?)s\b
      | (?P<digits>(?:[1-9]\d{0,2}(?:,\d{3}){1,5}(?!\d)|\d{1,20})(?:\.\d{1,20})?(?:e[-+]?\d{1,2})?)(?!\d)
        (?P<times>(?-i:[kKMB])\b)?
        (?:(?:[ ]{0,9}/[ ]{0,9}|[ ]of[ ])(?P<total>\d{1,3}(?:,\d{3}){1,5}|\d{1,12})(?![\d.]\d))?
    )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_CLOCK_PARTS = {"days": DAY, "hours": 3600.0, "h": 3600.0, "minutes": 60.0, "m": 60.0, "seconds": 1.0, "s": 1.0}
_MULTIPLIERS = {None: 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
_UNIT = re.compile(r"( ?)(%|[a-zµμ]{0,12}(?:(?: ?/ ?| per )[a-z]{1,12}){0,2})(?!\w)", re.IGNORECASE)
_VALUE_FOLLOWS = re.compile(r"""['"]? {0,9}([:=])['" ]{0,9}\d| {1,9}\d""")
_NAME = re.compile(r"(?:.*(?:[|,;\t\]{]|\s-\s|:\s|\S\s\s))?(.*)", re.DOTALL)
_NAME_AFTER = re.compile(r" ([A-Za-z_]{1,20}(?: [A-Za-z_]{1,20})?) {0,9}(?:[|,;)\]]|$)")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")

_STEP_WORDS = {"step", "steps", "it", "iter", "iters", "iteration", "iterations", "b", "batch", "batches"}
_STEP_WORDS |= {"update", "updates", "updt", "itr", "tick"}
_STEP = re.compile(
    r"(?:.* )?(?:steps?|timesteps|it|iters?|iterations?|itr|tick|updates?|batch(?: idx?)?)(?: train| val| test)?|up"
)
_NO_COUNTER = re.compile(r"\b(?:max|skipped|nan|number|warmup|warm|accum\w*|per|micro|every|save|log|logging)\b")
_GLOBAL_STEP = re.compile(r"(?:global steps?|num updates)$")
_EPOCH = re.compile(r"(?:.* )?(?:epochs?|ep)(?: train| val| test)?|train")
_TIME_WORDS = {"time", "times", "timing", "elapsed", "elapse", "duration", "cost", "wall", "dt", "latency", "took"}
_TIME_WORDS |= {"runtime", "walltime", "timestamp", "spent", "taken", "total", "clock"}
_NEUTRAL_WORDS = {"avg", "average", "mean", "cur", "curr", "current", "train", "training", "per", "in", "the", "this"}
_NEUTRAL_WORDS |= {"done", "finished", "completed", "perf", "for", "last", "one", "used", "e2e", "speed", "at"}
_THINGS = {
    "tokens": "tokens?|toks?|words?", "samples": "samples?|examples?|seqs?|sequences|sentences|instances|frames",
    "images": "images?|imgs?|ims?", "steps": "steps?|its?|iters?|iterations?|batch|batches|updates?",
}  # fmt: skip
_SHORT_RATES = {"tps": "tokens", "wps": "tokens", "ips": "images", "sps": "samples", "fps": "samples", "ups": "steps"}
_WORKER = re.compile(r"\b(?:gpu|device|chip|rank|node)\b")
_RATE = re.compile(
    rf"\b(k ?)?(?:{'|'.join(f'(?P<{thing}>{words})' for thing, words in _THINGS.items())})"
    r"(?: per (?:gpu|device|chip))?( per)? (?:s|secs?|seconds?)\b"
)
_NOT_THE_LOOPS = re.compile(r"\b(?:prompt|input|prefill|data|loader|reader|eval|val|peak|max|min|best)\b")
_WAIT = re.compile(r"(?:avg |load )?(?:data|dataloader|reader)(?: load(?:ing|er)?| wait)?\b")
_NO_TIMING = re.compile(r"\b(?:eta|remain\w*|left|estimated|timeout|limit|loss is|learning rate|\d+)\b")
_PER_SECOND = re.compile(r"\bper (?:s|secs?|seconds?)\b")
_WORK = [
    (Role.BATCH, "tokens", re.compile(r"wpb|tokens per (?:step|batch|iter|iteration)")),
    (Role.BATCH, "samples", re.compile(r"(?:global |total )?(?:batch size|bsz|bs)|gbs")),
    (Role.CONSUMED, "tokens", re.compile(r"(?:consumed|total|trained) tokens|tokens (?:seen|consumed)")),
    (Role.CONSUMED, "samples", re.compile(r"(?:consumed|total) samples|samples (?:seen|consumed)")),
    (Role.REQUESTS, "", re.compile(r"(?:.* )?running(?: req)?")),
]

Fields = dict[Field, tuple[DigitGroup, ...]]


def as_lower_case_words(text: str) -> str:
    """Return a name as lower-case words, so that `CurrSamplesPerSec` and `curr_samples/sec` are equal."""
    return " ".join(_WORD_BREAK.sub(" ", text.replace("/", " per ")).lower().split())


def find_timestamp(line: str) -> tuple[tuple[DigitGroup, ...], int]:
    """Return the parts of a line's timestamp and where it ends, or nothing and 0. `eta: 10:15:00` is no timestamp."""
    for found in _TIMESTAMP.finditer(line):
        is_duration = _BEFORE_DURATION.search(line[: found.start()]) or line.startswith(_AFTER_DURATION, found.end())
        if found[1] or not is_duration:
            scales = {1: DAY if re.match(r"\d{4}", found[0]) else 0, 2: 3600, 3: 60, 4: 1}
            return tuple(DigitGroup(*found.span(at), scale) for at, scale in scales.items() if scale), found.end()
    return (), 0


def timestamp_seconds(line: str) -> float | None:
    """Return a line's timestamp in seconds, counted from midnight or from the start of its month, or None."""
    parts, _ = find_timestamp(line[:200])
    return _value_of_parts(line, parts, comma=".") if parts else None


def _value_of_parts(line: str, parts: tuple[DigitGroup, ...], comma: str) -> float:
    """Return the number that these parts of a line make, with `comma` in place of any comma."""
    return sum(float(line[part.start : part.stop].replace(",", comma)) * part.scale for part in parts)


def numbers_in(line: str, start: int = 0) -> Iterator[NumberOnLine]:
    """Yield the numbers of a line from this place on."""
    while found := _NUMBER.search(line, start):
        before = line[start : found.start()]
        name, start = _name_from_last_words(before), found.end()
        if _HALF_OF_DAY.match(line, start):
            continue
        if not found["digits"]:
            parts = (DigitGroup(*found.span(group), scale) for group, scale in _CLOCK_PARTS.items() if found[group])
            name, start = (name, start) if name else _name_after_number_and_its_end(line, start, before)
            yield NumberOnLine(name, tuple(parts), "s")
            continue
        unit, start = _unit_after_number_and_its_end(line, start, name)
        if not name and units.seconds_per(unit) and "/" not in unit:
            name, start = _name_after_number_and_its_end(line, start, before)
        if unit in ("epoch", "batch"):  # as in `3epoch`
            name, unit = unit, ""
        part = DigitGroup(*found.span("digits"), _MULTIPLIERS[found["times"]])
        total = DigitGroup(*found.span("total")) if found["total"] else None
        is_whole = found["digits"].replace(",", "").isdigit()
        if not (line[start : start + 1] == "," and line[start + 1 : start + 2].isdigit() and not is_whole):
            yield NumberOnLine(name, (part,), unit, total, is_whole, before.rstrip().endswith(("[", "(")))


def find_counters(numbers: list[NumberOnLine]) -> tuple[NumberOnLine | None, NumberOnLine | None]:
    """Return the number that counts steps and the one that counts epochs, if the line has them."""
    whole = [
        each
        for each in numbers
        if each.is_whole and not _NO_COUNTER.search(each.name) and not _has_unit_or_known_name(each)
    ]
    epochs = (each for each in whole if _EPOCH.fullmatch(each.name))
    epoch = min(epochs, key=lambda each: each.name == "train", default=None)  # `train:342` may be a logger's place
    named = [each for each in whole if _STEP.fullmatch(each.name) and not each.name.endswith(("global batch", "mini"))]
    bare = [each for each in whole[:4] if each.total and each is not epoch and (each.is_bracketed or not each.name)]
    if epoch and epoch.name == "train" and epoch.total and not named and not bare:
        return epoch, None
    if named:
        return next((each for each in named if each.total or _GLOBAL_STEP.search(each.name)), named[0]), epoch
    if len(bare) > 1 and not epoch and numbers.index(bare[1]) == numbers.index(bare[0]) + 1:  # as in `[1/25][50/900]`
        return bare[1], bare[0]
    return next(iter(bare), None), epoch


def measured_fields(numbers: list[NumberOnLine], counted: set[str]) -> Fields:
    """Return the times, rates and amounts of work among a line's numbers. `counted` has other words for a step."""
    fields: Fields = {}
    unnamed = [each for each in numbers if not each.name and "/" not in each.unit and units.seconds_per(each.unit)]
    for number in (each for each in numbers if len(unnamed) < 2 or each not in unnamed):  # any could be only a part
        if found := _field_and_scale(number.name, number.unit, frozenset(counted)):
            fields.setdefault(found[0], tuple(part._replace(scale=part.scale * found[1]) for part in number.parts))
    return fields


def timings_on_line(line: str) -> Iterator[TimingOnLine]:
    """Yield a line's named times and rates, whatever they are of. A time without a unit is taken to be in seconds."""
    for number in numbers_in(line, find_timestamp(line[:200])[1]):
        words = as_lower_case_words(f"{number.name} {number.unit}")
        seconds = _seconds_per_last_unit(words.split())
        field, _ = _field_and_scale(number.name, number.unit, frozenset({"epoch"})) or (None, 1)
        is_wait = field is not None and field.role == Role.WAIT
        is_rate = bool(_rate_unit_and_scale(words) or _PER_SECOND.search(words))
        may_cover_step = field is not None and field.role not in (Role.WAIT, Role.PROMPT_RATE)
        is_timing = seconds or is_rate or is_wait or "time" in words.split()
        name = number.name or (as_lower_case_words(number.unit) if is_rate else "")
        if name and is_timing and not _NO_TIMING.search(number.name):
            value = _value_of_parts(line, number.parts, comma="")
            scale = seconds if seconds and not is_rate else 1
            yield TimingOnLine(name, value * scale, is_rate, may_cover_step)


@lru_cache(maxsize=4096)
def _name_from_last_words(before: str) -> str:
    """Return the last words of the text between two numbers."""
    last = _NAME.fullmatch(before[-100:].rstrip(" \t:='\"[(~"))
    return as_lower_case_words(last[1].lstrip("/") if last else "").removesuffix(" per max steps")


def _name_after_number_and_its_end(line: str, start: int, before: str) -> tuple[str, int]:
    """Return the name of a time that has none before it, as in `12 ms data |` or `[01:00<09:00]`, and its end."""
    found = _NAME_AFTER.match(line, start)
    if before.endswith("<"):
        return "remaining", start
    return (as_lower_case_words(found[1]), found.end(1)) if found else ("", start)


def _unit_after_number_and_its_end(line: str, start: int, name: str) -> tuple[str, int]:
    """Return the unit after a number and where it ends. In `lr 0.1 ms/step 15` it is the next number's name instead."""
    found = _UNIT.match(line, start)
    if not found or not found[2]:
        return "", start
    unit, follows = found[2], _VALUE_FOLLOWS.match(line, found.end())
    if not found[1]:
        return "minute" if unit == "m" and not _TIME_WORDS.isdisjoint(name.split()) else unit, found.end()
    words = as_lower_case_words(unit)
    is_rate = bool(_rate_unit_and_scale(words))
    if not (is_rate or units.seconds_per(words.partition(" ")[0])):
        return (unit, found.end()) if units.bytes_per(unit) or unit == "%" else ("", start)
    expected = _TIME_WORDS | _STEP_WORDS if not is_rate and "/" not in unit else {"speed", "throughput", "rate"}
    if unit in _SHORT_RATES and unit in name.split():  # as in `fps step: 900 fps total: 700`
        return "", start
    if follows and (follows[1] or (name and expected.isdisjoint(name.split()))):
        return "", start
    return unit, found.end()


def _has_unit_or_known_name(number: NumberOnLine) -> bool:
    return bool(number.unit) or bool(_field_and_scale(number.name, "", frozenset()))


@lru_cache(maxsize=4096)
def _field_and_scale(name: str, unit: str, counted: frozenset[str]) -> tuple[Field, float] | None:
    """Return the field that a name and a unit make, and the factor that gives its values in base units."""
    unit = as_lower_case_words(unit) if unit != "%" else "percent"
    if rate := _rate_unit_and_scale(unit) or _rate_unit_and_scale(name if not unit else ""):
        thing, scale = rate
        if _NOT_THE_LOOPS.search(name):
            return (Field(Role.PROMPT_RATE, name, f"{thing}/s"), scale) if "prompt throughput" in name else None
        if thing == "steps":
            return Field(Role.STEP_RATE, name, "steps/s"), scale
        return Field(Role.RATE, name, f"{thing}/s" + "/GPU" * bool(_WORKER.search(f"{name} {unit}"))), scale
    for role, thing, pattern in _WORK:
        if pattern.fullmatch(name):
            return Field(role, name, thing), 1.0
    if _WAIT.match(name) and (wait := _time_field_and_scale(_WAIT.sub("time", name), unit, counted)):
        return wait[0]._replace(role=Role.WAIT), wait[1]
    return _time_field_and_scale(name, unit, counted)


def _rate_unit_and_scale(words: str) -> tuple[str, float] | None:
    """Return what these words count each second, and by what multiple."""
    if words == "per s":
        return "items", 1.0
    if found := _RATE.search(words):
        thing = next(thing for thing in _THINGS if found[thing])
        is_time = thing == "steps" and " per " not in found[0]  # as `step_s` is
        return None if is_time else (thing, 1e3 if found[1] else 1.0)
    return next(((_SHORT_RATES[word], 1.0) for word in words.split() if word in _SHORT_RATES), None)


def _time_field_and_scale(name: str, unit: str, counted: frozenset[str]) -> tuple[Field, float] | None:
    """Return the field that one name and unit make if they mean a time, or None if a word may mean part of a step."""
    words = f"{name} {unit}".split()
    seconds = _seconds_per_last_unit(words)
    rest = {word for word in words if not units.seconds_per(word)} - _NEUTRAL_WORDS
    of_step, of_time = rest & (_STEP_WORDS | counted), rest & _TIME_WORDS
    is_least = "min" in name.split()
    if rest - of_step - of_time or is_least or not (seconds or of_time - {"total", "cost"} or (of_step and of_time)):
        return None
    if of_step and (of_time or "per" in words or any(map(units.seconds_per, name.split()))):
        role = Role.STEP_TIME
    else:
        role = Role.TIME if of_time or units.seconds_per(name) else Role.VAGUE_TIME
    return (Field(role, name, "ms" if seconds < 1 else "s"), seconds) if seconds else (Field(role, name), 1.0)


def _seconds_per_last_unit(words: list[str]) -> float | None:
    return next(filter(None, map(units.seconds_per, reversed(words))), None)
