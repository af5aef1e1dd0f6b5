"""Pick the view for a result, and lay out the short report that a terminal or a pull request gets."""

from collections.abc import Iterator
from types import ModuleType

from analysis.metrics.comparison import Comparisons
from analysis.metrics.summary import Summary
from analysis.model import Note
from analysis.present import comparison_view, summary_view
from analysis.present.blocks import Block
from analysis.present.shared_view import note_blocks

Result = Summary | Comparisons


def view_of(result: Result) -> ModuleType:
    """A module with `answer`, `findings` and `evidence`."""
    return summary_view if isinstance(result, Summary) else comparison_view


def notes_of(result: Result) -> list[Note]:
    own = [note for comparison in result for note in comparison.notes] if isinstance(result, Comparisons) else []
    return [*own, *result.notes]


def short_report(result: Result, top: int) -> Iterator[Block]:
    view = view_of(result)
    yield from view.answer(result)
    yield from view.findings(result, 3)
    yield from view.evidence(result, top, brief=True)
    yield from note_blocks(notes_of(result), top)
