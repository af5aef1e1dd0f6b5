"""Blocks as terminal text or Markdown."""

import re
import textwrap
from collections.abc import Callable, Iterable

from tabulate import tabulate

from analysis.present.blocks import Block, Table, Text, printable, shorten

_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )")


def terminal(blocks: Iterable[Block], width: int | None = None) -> str:
    """`width` wraps sentences."""
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append(_table(block, "simple", str))
        elif isinstance(block, Text):
            text = printable(f"{block.title} {block.text}".strip())
            text = {"caution": "! ", "aside": "- "}.get(block.tone, "") + text
            indent = "  " if block.tone in ("caution", "aside") else ""
            text = textwrap.fill(text, width, subsequent_indent=indent, break_long_words=False) if width else text
            parts.append(f"{text}\n{'=' * min(len(text), 80)}" if block.tone == "heading" else text)
    return _joined(parts)


def markdown(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append(_table(block, "pipe", escape_markdown))
        elif isinstance(block, Text):
            text = (f"**{escape_markdown(block.title)}** " if block.title else "") + escape_markdown(block.text)
            forms = {"heading": "#### {}", "lead": "**{}**", "caution": "> ⚠️ {}", "aside": "- {}", "plain": "{}"}
            parts.append(forms[block.tone].format(text.strip()))
    return _joined(parts)


def escape_markdown(text: str) -> str:
    text = _MARKDOWN_MARKS.sub(r"\\\g<0>", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _table(table: Table, style: str, escape: Callable[[str], str]) -> str:
    cells = table.cells(table.top)
    text = tabulate(
        [[escape(shorten(cell, 56)) for cell in row] for row in cells.to_numpy()],
        headers=[escape(shorten(table.heading(column), 40)) for column in cells],
        colalign=["right" if table.is_numeric(column) else "left" for column in cells] if len(cells) else None,
        tablefmt=style,
        disable_numparse=True,
    )
    more = f"… and {len(table.frame) - len(cells):,} more rows" if len(table.frame) > len(cells) else ""
    return ("\n\n" if style == "pipe" else "\n").join(filter(None, [escape(printable(table.caption)), text, more]))


def _joined(parts: list[str]) -> str:
    """Blank lines between parts, but not between the items of a list."""
    return re.sub(r"(?m)^(- .*(?:\n  .*)*\n)\n(?=- )", r"\1", "\n\n".join(parts))
