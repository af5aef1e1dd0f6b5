"""Describe findings, doubts, notes and sources, which every kind of result has."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

import pandas as pd

from analysis.model.diagnostic import Diagnostic, Finding
from analysis.model.errors import file_and_line
from analysis.model.sentence import Command, Sentence, fill, join
from analysis.model.wording import USUAL_NOISE, Precision, count, listing
from analysis.report.blocks import Block, Table, Text, Tone
from analysis.report.messages import Note, as_notes, message

KERNEL_EVIDENCE = "Categories and tensor-core use come from kernel names."
_MOST_CAUTIONS = 5  # more would push the answer off the first screen
_MOST_ADVICE = 3
_MOST_PLACES = 5


def doubt_warnings(findings: Iterable[Finding], diagnostics: Iterable[Diagnostic]) -> Iterator[Text]:
    """Yield a warning for each doubt among the findings and diagnostics, to stand beside the headline."""
    for finding, *_ in _group_similar_findings(finding for finding in findings if finding.doubt):
        yield Text(finding.evidence + " " + finding.next_step, "caution", finding.title + ".")
    texts = _note_texts(note for note in diagnostics if note.doubt)
    yield from (block for text in texts[:_MOST_CAUTIONS] for block in _note_and_command_texts(text, "caution"))
    if len(texts) > _MOST_CAUTIONS:
        yield Text(f"The notes have {count(len(texts) - _MOST_CAUTIONS, 'more doubt')}.", "caution")


def advice_texts(findings: Iterable[Finding], name_profile: bool = False) -> list[Text]:
    """Return a line on each of the costliest findings that are no doubts, with what to try."""
    texts: list[Text] = []
    for first, *_ in _group_similar_findings(finding for finding in findings if not finding.doubt)[:_MOST_ADVICE]:
        if texts and (first.gain or math.inf) < 1 + USUAL_NOISE:  # nobody could measure such a gain
            continue
        where = f" ({first.profile})" if name_profile and first.profile else ""
        texts.append(Text(f"{first.title}{where}. " + first.next_step, title="Then:" if texts else "Look here first:"))
    return texts


def finding_texts(findings: Iterable[Finding], top: int, name_profiles: bool = False) -> Iterator[Text]:
    """Yield the `top` findings that are not doubts. One that holds in several profiles is told once, at its worst."""
    groups = _group_similar_findings(finding for finding in findings if not finding.doubt)
    for finding, *others in groups[:top]:
        title, sentences = finding.title, [finding.evidence]
        if name_profiles and finding.profile:
            title += f" ({finding.profile})"
        if others:
            sentences.append(f"The same holds in {count(len(others), 'other profile')}.")
        if finding.gain and Precision().change(finding.gain):
            sentences.append(f"Fixing it could gain at most {Precision().ratio(finding.gain)}.")
        yield Text(join([*sentences, "Next: " + finding.next_step]), title=title + ".")
    if len(groups) > top:
        yield Text(fill("… and {more:,} more; {--format json} lists every finding.", more=len(groups) - top), "aside")


def note_blocks(diagnostics: Iterable[Diagnostic], top: int, on_page: bool = False) -> Iterator[Block]:
    """Yield the `top` notes under a heading. A short report omits the doubts that it has shown; a page lists all."""
    diagnostics = list(dict.fromkeys(diagnostics))
    notes = texts_of_each_note(diagnostics, doubts_shown=0 if on_page else _MOST_CAUTIONS)
    if notes:
        yield Text("Notes", "heading")
    yield from (text for texts in notes[:top] for text in texts)
    if on_page and len(diagnostics) > top:
        yield _note_table(diagnostics)
    elif len(notes) > top:
        yield Text(fill("… and {more:,} more; {--format json} lists every note.", more=len(notes) - top), "aside")


def texts_of_each_note(diagnostics: Sequence[Diagnostic], doubts_shown: int = _MOST_CAUTIONS) -> list[list[Text]]:
    """Return each note with any command that it suggests. The doubts come first, without those in the answer."""
    doubts = _note_texts(note for note in diagnostics if note.doubt)[doubts_shown:]
    others = _note_texts(note for note in diagnostics if not note.doubt)
    return [_note_and_command_texts(text, "aside") for text in (*doubts, *others)]


def _note_and_command_texts(note: Sentence, tone: Tone) -> list[Text]:
    """Return a note as one paragraph. A command on its last line is set apart, so that it is never wrapped."""
    *parts, last = note.parts
    if not (isinstance(last, Command) and str(parts[-1]).endswith("\n")):
        return [Text(note, tone)]
    on_one_line = (re.sub(r"\n *", " ", part) if isinstance(part, str) else part for part in parts)
    return [Text(Sentence(*on_one_line), tone), Text(Sentence(last), "command")]


def source_blocks(sources: pd.DataFrame) -> list[Block]:
    """Return a heading and a table of the files, with the checksums of the bytes that were read."""
    return [Text("Sources", "heading"), Table("sources", sources[["source", "format", "sha256"]], top=8)]


def _group_similar_findings(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group findings of one kind that give the same advice. Doubts on a whole comparison go by their evidence."""
    kinds = defaultdict(list)
    for finding in dict.fromkeys(findings):
        stays_apart = finding.doubt and not finding.profile
        kinds[finding.kind, finding.evidence if stays_apart else finding.next_step].append(finding)
    return list(kinds.values())


def _note_table(diagnostics: Iterable[Diagnostic]) -> Table:
    # With pyarrow, a column of text would flatten each Sentence, so these are held as objects.
    notes = pd.DataFrame(as_notes(diagnostics), columns=list(Note._fields), dtype=object)
    return Table("notes", notes.astype({"line": "Int64", "doubt": bool}), "Every note, with its place.", top=3)


def _note_texts(diagnostics: Iterable[Diagnostic]) -> list[Sentence]:
    """Return a text for each group of notes that say the same. Notes on lines may differ in what they quote."""
    alike = defaultdict(list)
    for note in dict.fromkeys(diagnostics):
        alike[_key_ignoring_file_and_line(note, with_quote=not note.line)].append(note)
    return [_note_text(first, others) for first, *others in alike.values()]


def _key_ignoring_file_and_line(value: object, with_quote: bool) -> Hashable:
    """Return a key for what a diagnostic or one of its fields says, whatever its place."""
    if not isinstance(value, Diagnostic):
        return repr(value)  # a field may be NaN, or have no hash
    unsaid = {"timings"} if with_quote else {"timings", "quote"}  # the timings are only for the gate
    fields = {name: field for name, field in value.fields.items() if name not in unsaid}
    return value.code, frozenset(
        (name, _key_ignoring_file_and_line(field, with_quote)) for name, field in fields.items()
    )


def _note_text(first: Diagnostic, others: list[Diagnostic]) -> Sentence:
    if not first.source:
        return message(first)
    text = Sentence(file_and_line(first.source, first.line), ": ", message(first))
    if not others:
        return text
    places = (
        f"line {note.line}" if note.source == first.source else file_and_line(note.source or "", note.line)
        for note in others
    )
    return text + f" Likewise {listing(dict.fromkeys(places), _MOST_PLACES)}."
