"""What keeps work on millions of events small and exact."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indexes = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Key = TypeVar("Key", bound=Hashable)

NONE = -1  # an index or a code that points at nothing
NANOSECOND = 1e-9
BATCH = 1 << 15  # events worked on at once, which bounds the memory for intermediate results


class Codes(Generic[Key]):
    """Numbers for distinct values, in the order in which they are first seen."""

    def __init__(self) -> None:
        self._codes = defaultdict[Key, int](count().__next__)

    def of(self, keys: Iterable[Key]) -> NDArray[np.int32]:
        """The code of each key."""
        return np.fromiter(map(self._codes.__getitem__, keys), np.int32)

    @property
    def keys(self) -> list[Key]:
        """The values, each at the position of its code."""
        return list(self._codes)


def batches(rows: Indexes) -> Iterator[Indexes]:
    """The rows in their order, a batch at a time."""
    return (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))


def nanoseconds(seconds: Any) -> Floats:
    """Whole numbers, so that times which tie in the file tie here. Unknown times stay NaN."""
    return np.rint(np.asarray(seconds) / NANOSECOND)


def pick(values: Any, indexes: Indexes, otherwise: float = NONE) -> Any:
    """The values at these indexes, and `otherwise` where the index is NONE."""
    values = np.asarray(values)
    if not len(values):
        return np.full(len(indexes), otherwise)
    return np.where(indexes == NONE, otherwise, values[indexes])
