"""Read some columns of a clean CSV file of any size, block by block on several threads."""

import io
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import pandas as pd
from pandas.api.types import union_categoricals

BLOCK_BYTES = 4 << 20  # each has categories of its own to join, so these are larger than other readers' blocks
_THREADS = min(os.cpu_count() or 1, 4)


class LargeCsv:
    """A last row with no line break is kept apart in `unfinished`, as pandas would accept one cut in mid-number."""

    def __init__(self, blocks: Iterable[bytes], skip: int, types: dict[int, Any]) -> None:
        self.unfinished = b""
        self._pieces, self._types = self._whole_lines(blocks, skip), types

    def read(self) -> pd.DataFrame:
        """The whole rows. Raises ValueError if any row does not fit the types."""
        parts: list[pd.DataFrame] = []
        with ThreadPoolExecutor(_THREADS) as pool:
            while batch := list(islice(self._pieces, 4 * _THREADS)):
                parts += pool.map(self.parse, batch)
        return join(parts)

    def parse(self, lines: bytes) -> pd.DataFrame:
        """Some lines as a table of the chosen columns."""
        options = {"header": None, "na_filter": False, "skip_blank_lines": False, "encoding_errors": "replace"}
        return pd.read_csv(io.BytesIO(lines), usecols=list(self._types), dtype=self._types, **options)

    def _whole_lines(self, blocks: Iterable[bytes], skip: int) -> Iterator[bytes]:
        rest = b""
        for block in blocks:
            if len(rest) > BLOCK_BYTES:
                raise ValueError("a line is too long")
            if skip:
                block, skip = block.split(b"\n", skip)[-1], 0
            end = block.rfind(b"\n") + 1
            if not end:
                rest += block
                continue
            lines, rest = rest + memoryview(block)[:end], block[end:]
            ends_in_blank_lines = lines[-3:].isspace() or lines.endswith(b"\n\n")
            yield lines.rstrip() if ends_in_blank_lines else lines
        self.unfinished = rest.strip()


def join(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """The parts as one table, whose categories stay categories."""

    def column(name: Any) -> Any:
        pieces = [part[name] for part in parts]
        if pieces[0].dtype != "category":
            return pd.concat(pieces, ignore_index=True)
        return union_categoricals([piece.cat.rename_categories(str) for piece in pieces])

    return pd.DataFrame({name: column(name) for name in parts[0]}, copy=False)
