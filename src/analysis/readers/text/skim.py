"""Leave a long log's chatter behind as it streams past, so that time and memory follow the data and not the size.

Lines that differ only in their digits have one shape. A frequent shape that does not look like data is chatter. Of each
run of chatter, the ends are kept, and the last line of each shape: whatever titles or follows a result is still there.
If a reader then uses a line of chatter, the log is skimmed again with that shape spared, so no answer depends on this.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.readers import files
from analysis.readers.text.cells import delimiter_of
from analysis.readers.text.document import TITLE_REACH, WITHOUT_DIGITS, Document, is_decoration, plain_text
from analysis.readers.text.prefixes import SAMPLED_LINES, strip_prefixes
from analysis.readers.text.scanner import looks_like_data, names_its_numbers

_FREQUENT = 50  # lines of one shape in a block
_LONGEST_CHATTER = 2000  # characters


@dataclass
class Excerpt:
    """What is kept of a text, a block at a time."""

    texts: list[str] = field(default_factory=list)
    numbers: list[NDArray[np.int64]] = field(default_factory=list)
    thinned: dict[int, str] = field(default_factory=dict)  # by line number, each kept line of a shape that lost some
    lines_seen: int = 0

    def document(self, source: str) -> Document:
        """The kept lines, under the numbers that they have in the file."""
        numbers = np.concatenate(self.numbers).tolist() if self.thinned else None
        return Document("\n".join(self.texts), source, numbers)

    def thinned_shapes(self, numbers: Iterable[int | None]) -> set[str]:
        """The shapes of these lines, where others like them were left out."""
        return {self.thinned[number] for number in numbers if number in self.thinned} if self.thinned else set()

    def add(self, text: str, spared: Collection[str]) -> None:
        """Keep what matters of the next whole lines."""
        first = self.lines_seen + 1
        self.lines_seen += text.count("\n") + 1
        numbers = np.arange(first, self.lines_seen + 1)
        if self.lines_seen > SAMPLED_LINES:
            lines = text.split("\n")
            codes, shapes = pd.factorize(np.array(text.translate(WITHOUT_DIGITS).split("\n"), dtype=object))
            is_chatter = _chatter(lines, codes, shapes, spared)[codes] & (numbers > SAMPLED_LINES)
            kept = _kept(is_chatter, codes)
            thinned = kept & np.isin(codes, codes[~kept])
            self.thinned.update(zip(numbers[thinned].tolist(), shapes[codes[thinned]], strict=True))
            text, numbers = "\n".join(compress(lines, kept.tolist())), numbers[kept]
        self.texts.append(text)
        self.numbers.append(numbers)


def skim(file: files.LogFile, spared: Collection[str] = ()) -> Excerpt:
    """All of a text but its chatter. Raises if too much is left."""
    excerpt, size, lines = Excerpt(), 0, 0
    for text in _whole_lines(file):
        excerpt.add(text, spared)
        size += len(excerpt.texts[-1])
        lines += max(len(excerpt.numbers[-1]), excerpt.texts[-1].count("\r"))
        file.check_kept(size, lines)
    return excerpt


def _whole_lines(file: files.LogFile) -> Iterator[str]:
    """The text again, cut only at line breaks, which the cuts take out."""
    rest: list[str] = []
    for block in file.log_blocks():
        head, line_break, tail = block.rpartition("\n")
        if line_break and sum(map(len, rest)) + len(head) > files.HEAD_BYTES:  # a small file stays in one piece
            yield "".join([*rest, head])
            rest = [tail]
        else:
            rest.append(block)
            file.check_kept(sum(map(len, rest)), 0)
    yield "".join(rest)


def _chatter(
    lines: list[str], codes: NDArray[np.intp], shapes: NDArray[np.object_], spared: Collection[str]
) -> NDArray[np.bool_]:
    """For each shape, whether it is chatter."""
    examples = np.zeros(len(shapes), dtype=int)
    examples[codes] = np.arange(len(codes))
    verdicts = np.bincount(codes) >= _FREQUENT
    for code in np.flatnonzero(verdicts):
        line = lines[examples[code]]
        verdicts[code] = shapes[code] not in spared and _is_chatter(line.rstrip("\r").rpartition("\r")[2])
    return verdicts


def _is_chatter(example: str) -> bool:
    if len(example) > _LONGEST_CHATTER:
        return False
    (line,), _ = strip_prefixes([plain_text(example)])
    text = line.strip()
    if not text:
        return True
    is_part_of_json = text[-1] in ",{[" or text[0] == "," or not text.strip("]} ")
    if is_part_of_json or is_decoration(text):
        return False
    return names_its_numbers(text) or not looks_like_data(text, delimiter_of(text))


def _kept(is_chatter: NDArray[np.bool_], codes: NDArray[np.intp]) -> NDArray[np.bool_]:
    matters = ~is_chatter
    matters[[0, -1]] = True
    nearby = np.convolve(matters, np.ones(2 * TITLE_REACH + 1))[TITLE_REACH:-TITLE_REACH] > 0
    shape_in_run = pd.Index(np.cumsum(matters) * len(codes) + codes)
    return nearby | ~shape_in_run.duplicated(keep="last")
