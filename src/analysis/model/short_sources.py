"""Absolute paths, cut down to what tells their files apart. A report is sent to people who have other folders."""

import re
from collections.abc import Iterable
from pathlib import PurePath


class ShortSources:
    """Takes the folders of some files out of any text. Relative paths stay as they were given."""

    def __init__(self, sources: Iterable[str]) -> None:
        folders = {path.parent for path in map(PurePath, sources) if path.is_absolute()}
        depth = 0
        while len({folder.parts[max(len(folder.parts) - depth, 0) :] for folder in folders}) < len(folders):
            depth += 1
        cut = {str(PurePath(*folder.parts[:-depth] if depth else folder.parts)) for folder in folders} - {"/", "."}
        starts = "|".join(map(re.escape, sorted(cut, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![\w./-])(?:{starts})/") if cut else None

    def __bool__(self) -> bool:
        return self._pattern is not None

    def within(self, text: str) -> str:
        """The text with short paths."""
        return self._pattern.sub("", text) if self._pattern else text
