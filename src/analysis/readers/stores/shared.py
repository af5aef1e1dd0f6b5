"""What the stores have in common: JSON of a known shape, and values that have a unit but no metric."""

import json
from typing import Any, TypeVar

import msgspec

from analysis.model import units
from analysis.readers.files import LogFile

Shape = TypeVar("Shape")


def parsed(text: str, file: LogFile) -> Any:
    """The first JSON value in a file's text. Whatever follows it is ignored."""
    try:
        return json.JSONDecoder().raw_decode(text, len(text) - len(text.lstrip()))[0]
    except json.JSONDecodeError as error:
        raise file.error(f"the JSON is cut off or damaged ({error.msg}). Copy it again.", error.lineno) from None
    except (RecursionError, ValueError):
        raise file.error("the JSON is past the limit on nesting or number length.") from None


def converted(value: Any, shape: type[Shape], file: LogFile) -> Shape:
    """The value in this shape. Raises if it does not fit."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise file.error(f"the results are not as their tool writes them: {error}.") from None


def metric_for(unit: str) -> str:
    """The metric that a unit implies, or `value` if it implies none."""
    if units.rate_of(unit) or unit.startswith("ops/"):  # JMH counts operations in any unit of time
        return "rate"
    if units.seconds_per(unit):
        return "time"
    if units.bytes_per(unit):
        return "memory"
    return "allocations" if unit == "allocs/op" else "value"
