"""Links that carry their files, so that they work from a page that was sent alone, and without scripts."""

import base64
import gzip
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

_PACKED_FROM = 250_000  # bytes; a larger table would take the room of the others
_BEST_PACKING = 30  # times; tables shrink less than this, so a larger one is not worth trying


class Link(NamedTuple):
    """A download."""

    text: str
    file_name: str
    address: str


def links(tables: Mapping[str, bytes], characters: int) -> list[Link]:
    """A link for each CSV file, by its path. The largest are packed or, for lack of room, stay beside the page."""
    found, room = {}, characters * 3 // 4  # in bytes, before base64
    for path, content in sorted(tables.items(), key=lambda item: len(item[1])):
        name = PurePosixPath(path).name
        if len(content) <= min(room, _PACKED_FROM):
            found[path] = Link("Download CSV", name, address_of(content, "text/csv"))
            room -= len(content)
        elif len(content) <= room * _BEST_PACKING and len(packed := gzip.compress(content, 6, mtime=0)) <= room:
            found[path] = Link("Download CSV (gzip)", f"{name}.gz", address_of(packed, "application/gzip"))
            room -= len(packed)
        else:
            found[path] = Link(f"The CSV is too large for this page: it is {path} in its folder", name, quote(path))
    return [found[path] for path in tables]


def address_of(content: bytes, media_type: str) -> str:
    """An address that holds the content."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
