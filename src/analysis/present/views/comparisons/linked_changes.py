"""A change between two linked traces, by operator, shape, range and cause of idle time."""

from collections.abc import Iterator

from analysis.metrics.profiles.changes import Explanation
from analysis.metrics.profiles.linked_changes import swapped_kernels, without_variants
from analysis.metrics.profiles.operators import is_reason
from analysis.model.shapes import shape_text
from analysis.model.wording import duration
from analysis.present.blocks import Block, Table

_TIMES = ["delta_s", "baseline_s", "candidate_s"]
_HEADINGS = {"baseline_kernels": "in the baseline", "candidate_kernels": "in the candidate"}
_KERNELS = list(_HEADINGS.values())
_BRIEF_ROWS = 5


def about_operators(explanation: Explanation) -> Iterator[str]:
    """A sentence on the one that moved most, and on its kernel if that was replaced."""
    if explanation.operators.empty:
        return
    first = explanation.operators.iloc[0]
    if not first["delta_s"] or is_reason(first["name"]):
        return
    sentence = (
        f"The operator {first['name']} went from {duration(first['baseline_s'])} to {duration(first['candidate_s'])}"
    )
    if swap := swapped_kernels(explanation.replacements, first["name"]):
        sentence += f", with {swap}"
    yield f"{sentence}."


def tables(explanation: Explanation, top: int, brief: bool, suffix: str) -> Iterator[Block]:
    """Those that both sides can support."""
    few = min(top, _BRIEF_ROWS)
    if len(explanation.operators):
        caption = "By operator. The parts sum to the change."
        yield Table(f"operators{suffix}", explanation.operators, caption, top, ["name", *_TIMES])
    if len(replaced := without_variants(explanation.replacements).rename(columns=_HEADINGS)):
        caption = "Replaced kernels, which only one side ran under an operator."
        yield Table(f"replacements{suffix}", replaced, caption, few, ["operator", "delta_s", *_KERNELS])
    if len(explanation.shapes) and not brief:
        shapes = explanation.shapes.assign(shapes=explanation.shapes["shapes"].map(shape_text))
        caption = "By operator and shape. The CSV has the kernels that each side ran."
        yield Table(f"shapes{suffix}", shapes, caption, top, ["operator", *_TIMES, "shapes"])
    if len(explanation.ranges):
        caption = "By range. Work counts in its innermost range alone, so the parts sum to the change."
        yield Table(f"ranges{suffix}", explanation.ranges, caption, few, ["name", *_TIMES])


def idle_table(explanation: Explanation, suffix: str) -> Iterator[Block]:
    """Why the GPU waits for longer, or less long."""
    if len(explanation.idle):
        yield Table(
            f"idle{suffix}", explanation.idle, "Idle time by its cause, summed over GPUs.", columns=["name", *_TIMES]
        )
