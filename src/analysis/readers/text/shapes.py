"""Lines that differ only in their digits have one shape. A long log has few, so a test of its words is cheap."""

from collections.abc import Callable

import numpy as np

from analysis.traces.arrays import Codes


class Shapes:
    """`texts` are the distinct lines of a text without their digits, and `codes` has each line's place there."""

    def __init__(self, text: str) -> None:
        # As bytes, since str.translate is twenty times slower once a text holds one progress bar.
        distinct = Codes[bytes]()
        self.codes = distinct.of(text.encode(errors="replace").translate(None, b"0123456789").split(b"\n"))
        self.texts = [shape.decode() for shape in distinct.keys]

    def lines_where(self, test: Callable[[str], object]) -> list[int]:
        """The indexes of the lines whose shape passes."""
        passes = np.fromiter((bool(test(shape)) for shape in self.texts), bool)
        return np.flatnonzero(passes[self.codes]).tolist()
