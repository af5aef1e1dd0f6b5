"""What a log records of its own run, by which a history puts runs in order."""

from datetime import UTC, datetime
from typing import NamedTuple

_LAST_MILLISECOND = 253_402_300_799_000  # of the year 9999


class Stamp(NamedTuple):
    """Each part is empty where the log does not say. The date is as the log spells it."""

    commit: str = ""
    date: str = ""
    host: str = ""


def date_from_milliseconds(milliseconds: float | None) -> str:
    """A JavaScript time in ISO form, or nothing if it is none."""
    if milliseconds is None or not 0 <= milliseconds <= _LAST_MILLISECOND:
        return ""
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="seconds")
