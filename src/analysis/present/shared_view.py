"""The parts that summaries and comparisons have in common: findings, notes and sources."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from analysis import units
from analysis.errors import place
from analysis.model import Finding, Note
from analysis.present.blocks import Block, Table, Text
from analysis.readers.files import checksum

KERNEL_EVIDENCE = "Categories and tensor-core use are evidence from kernel names, not from hardware counters."
_MOST_CAUTIONS = 5


def cautions(findings: Iterable[Finding], notes: Iterable[Note]) -> Iterator[Text]:
    """Every doubt, for the place beside the headline."""
    for finding, _ in _by_kind(finding for finding in findings if finding.doubt):
        yield Text(f"{finding.evidence} {finding.next_step}", "caution", f"{finding.title}.")
    texts = list(_note_texts(note for note in notes if note.doubt))
    yield from (Text(text, "caution") for text in texts[:_MOST_CAUTIONS])
    if len(texts) > _MOST_CAUTIONS:
        yield Text(f"{len(texts) - _MOST_CAUTIONS:,} more doubts are in the notes.", "caution")


def finding_texts(findings: Iterable[Finding], top: int, name_profiles: bool = False) -> Iterator[Text]:
    """The findings that are not doubts. A kind that holds in several profiles is told once, at its worst."""
    for finding, others in _by_kind(finding for finding in findings if not finding.doubt)[:top]:
        where = f" ({finding.profile})" if name_profiles and finding.profile else ""
        also = f" The same holds in {units.count(others, 'other profile')}." if others else ""
        gain = f" Fixing it could gain at most {units.ratio(finding.gain)}." if finding.gain else ""
        yield Text(f"{finding.evidence}{also}{gain} Next: {finding.next_step}", title=f"{finding.title}{where}.")


def note_blocks(notes: Iterable[Note], top: int, on_page: bool = False) -> Iterator[Block]:
    """A short report leaves out the doubts that it has already shown; a page lists everything."""
    notes = list(dict.fromkeys(notes))
    doubts = list(_note_texts(note for note in notes if note.doubt))
    texts = [*doubts[0 if on_page else _MOST_CAUTIONS :], *_note_texts(note for note in notes if not note.doubt)]
    if texts:
        yield Text("Notes", "heading")
    yield from (Text(text, "aside") for text in texts[:top])
    if on_page and len(notes) > top:
        yield Table("notes", pd.DataFrame(notes).astype({"line": "Int64"}), "Every note, with its place.", top=3)
    elif len(texts) > top:
        yield Text(f"… and {len(texts) - top:,} more; --format json lists every note.", "aside")


def source_table(sources: pd.DataFrame) -> Table:
    sums = [checksum(Path(path)) for path in sources["path"]]
    return Table("sources", sources[["source", "format"]].assign(sha256=sums), top=8)


def _by_kind(findings: Iterable[Finding]) -> list[tuple[Finding, int]]:
    kinds = defaultdict(list)
    for finding in dict.fromkeys(findings):
        kinds[finding.kind, finding.doubt and not finding.profile and finding.evidence].append(finding)
    return [(same[0], len(same) - 1) for same in kinds.values()]


def _note_texts(notes: Iterable[Note]) -> Iterator[str]:
    """Notes that say the same are told once, with their places."""
    alike = defaultdict(list)
    for note in dict.fromkeys(notes):
        alike[re.sub("“.*”", "", note.message) if note.line else note.message].append(note)
    for first, *others in alike.values():
        if not first.source:
            yield first.message
            continue
        places = [
            f"line {note.line}" if note.source == first.source else place(note.source or "", note.line)
            for note in others[:5]
        ]
        more = f" and {len(others) - 5:,} more" if len(others) > 5 else ""
        yield f"{place(first.source, first.line)}: {first.message}" + (
            f" Likewise {', '.join(places)}{more}." if others else ""
        )
