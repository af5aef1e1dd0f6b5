"""Give a notebook's outputs the form that they have on a page, and take out the files that they carry."""

import base64
from collections.abc import Sequence
from typing import Any

from nbformat import NotebookNode

from analysis.present.renderers.figures import svg
from analysis.present.renderers.html import PageTable
from analysis.publish import downloads

# An output, and what its kernel sent along for the page.
Carried = tuple[NotebookNode, dict[str, Any]]

# In characters. Tables get what prose and figures leave of a page, which then stays under 3 MB.
_PAGE_ROOM = 2_800_000
_LEAST_TABLE_ROOM, _MOST_TABLE_ROOM = 300_000, 2_000_000
_SHARE_OF_ROWS = 0.55  # of that room; downloads get the rest


def place_texts(carried: Sequence[Carried]) -> None:
    """Put in each paragraph as the page words it."""
    for output, parts in carried:
        if "html" in parts:
            output.data["text/html"] = parts["html"]


def place_figures(carried: Sequence[Carried]) -> dict[str, bytes]:
    """Put in each figure as SVG, and give the figures' files."""
    files: dict[str, bytes] = {}
    figures = [(output, parts["images"]) for output, parts in carried if "images" in parts]
    for number, (output, images) in enumerate(figures, start=1):
        files |= {figure_path(number, kind): base64.b64decode(image) for kind, image in images.items()}
        drawing = files[figure_path(number, "svg")].decode()
        output.data["image/svg+xml"] = svg.for_page(drawing, output.metadata["image/png"]["alt"])
    return files


def figure_path(number: int, kind: str) -> str:
    """Where a page's folder has its figure of this number, counted from 1."""
    return f"figures/figure-{number}.{kind}"


def place_tables(carried: Sequence[Carried], taken: int) -> dict[str, bytes]:
    """Put in each table with the rows that there is room for and its download, and give the tables' files.

    `taken` is the size of the page's other outputs.
    """
    room = min(max(_PAGE_ROOM - taken, _LEAST_TABLE_ROOM), _MOST_TABLE_ROOM)
    found = [(output, parts) for output, parts in carried if "table" in parts]
    files: dict[str, bytes] = {}
    for _, parts in found:
        path = f"tables/{parts['name']}.csv"
        while path in files:
            path = f"{path.removesuffix('.csv')}-{len(files) + 1}.csv"
        files[path] = parts["csv"].encode()
    tables = [PageTable(**parts["table"]) for _, parts in found]
    for_rows = int(room * _SHARE_OF_ROWS)
    counts, links = _rows_kept(tables, for_rows), downloads.links(files, room - for_rows)
    for (output, _), table, kept, link in zip(found, tables, counts, links, strict=True):
        output.data["text/html"], output.metadata["download"] = table.html(kept), link._asdict()
    return files


def _rows_kept(tables: Sequence[PageTable], room: int) -> list[int]:
    """Small tables take what they need, and large ones share the rest evenly."""
    sizes = [[len(row) for _, row in table.rows] for table in tables]
    kept = [0] * len(tables)
    for done, index in enumerate(sorted(range(len(tables)), key=lambda index: sum(sizes[index]))):
        share, used = room // (len(tables) - done), 0
        for size in sizes[index]:
            if used + size > share:
                break
            kept[index], used = kept[index] + 1, used + size
        room -= used
    return kept
