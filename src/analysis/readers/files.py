"""A log file as a stream of text, unpacked and within the limits."""

import gzip
import hashlib
import math
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from multiprocessing import parent_process
from pathlib import Path

import webencodings

from analysis.errors import InputError

BLOCK_BYTES = 4 << 20
HEAD_BYTES = 256 << 10
MAX_FILE_BYTES = 64 << 30
MAX_TEXT_BYTES = 256 << 20  # for formats that are read whole; traces are streamed
MAX_LINES = 12_000_000
MAX_PACKING_RATIO = 200  # real traces pack 15 to 30 times
ANY_RATIO_BYTES = 64 << 20  # may be unpacked whatever the ratio


@dataclass
class LogFile:
    name: str  # as the user gave it
    path: Path

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(message, self.name, line)

    @cached_property
    def first_bytes(self) -> bytes:
        return next(self.byte_blocks(HEAD_BYTES), b"")

    @cached_property
    def head(self) -> str:
        """Enough text to recognise a format by."""
        return webencodings.decode(self.first_bytes, "utf-8")[0]

    @cached_property
    def is_packed(self) -> bool:
        with self.path.open("rb") as stream:
            return stream.read(2) == b"\x1f\x8b"

    def byte_blocks(self, block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
        try:
            if self.path.stat().st_size > MAX_FILE_BYTES:
                raise self.error(f"is over the size limit of {MAX_FILE_BYTES >> 30} GiB. Profile fewer steps.")
            with self.path.open("rb") as stored:
                stream = gzip.GzipFile(fileobj=stored) if self.is_packed else stored
                while block := stream.read(block_bytes):
                    # Checked as it goes, so that a bomb is refused early.
                    if stream.tell() > min(MAX_FILE_BYTES, max(ANY_RATIO_BYTES, stored.tell() * MAX_PACKING_RATIO)):
                        limit = f"{MAX_PACKING_RATIO} times its size, or {MAX_FILE_BYTES >> 30} GiB"
                        raise self.error(f"unpacks to over the limit ({limit}). If it is a real log, unpack it first.")
                    yield block
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise self.error("the gzip data is cut off or damaged. Copy or pack the file again.") from None
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror}.") from None

    def blocks_with_progress(self) -> Iterable[bytes]:
        blocks: Iterable[bytes] = self.byte_blocks()
        if sys.stderr.isatty() and not parent_process():  # with workers, progress is counted in files
            from tqdm import tqdm

            total = None if self.is_packed else math.ceil(self.path.stat().st_size / BLOCK_BYTES)
            blocks = tqdm(
                blocks, self.name[-40:], total, leave=False, delay=1, unit="MiB", unit_scale=BLOCK_BYTES >> 20
            )
        return blocks

    def text_blocks(self) -> Iterator[str]:
        return webencodings.iter_decode(self.blocks_with_progress(), "utf-8")[0]

    def text(self) -> str:
        # Measured first, so that a refusal costs no memory.
        size = lines = 0
        for block in self.byte_blocks():
            size, lines = size + len(block), lines + max(block.count(b"\n"), block.count(b"\r"))
            if size > MAX_TEXT_BYTES or lines > MAX_LINES:
                limit = f"{MAX_TEXT_BYTES >> 20} MiB or {MAX_LINES:,} lines"
                raise self.error(f"is over the size limit for a text log ({limit}). Keep only the part with results.")
        return "".join(self.text_blocks())


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
