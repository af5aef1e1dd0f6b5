"""Tell a second copy of some data from a repeat that happened to give the same values."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple


class Match(NamedTuple):
    original: int  # the position of the first item with these values
    is_copy: bool


def is_precise(values: Iterable[float]) -> bool:
    """Whether these values have too many digits to come out the same twice. Noise spares the first two."""
    digits = (len(f"{abs(value):.8e}"[:10].replace(".", "").rstrip("0")) for value in islice(values, 100))
    return sum(max(count - 2, 0) for count in digits) >= 5


def find_matches(contents: Sequence[tuple[Hashable, bool]]) -> dict[int, Match]:
    """The items that equal an earlier one, by position. An item is a fingerprint, and whether its values are precise.

    A coarse timer repeats itself, and dropping those runs would move the median, unless all are the same.
    """
    all_same, originals = len({fingerprint for fingerprint, _ in contents}) == 1, dict[Hashable, int]()
    return {
        position: Match(original, precise or all_same)
        for position, (fingerprint, precise) in enumerate(contents)
        if (original := originals.setdefault(fingerprint, position)) != position
    }
