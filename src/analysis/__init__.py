"""benchbook's Python API: `load` logs, then `summarize` them, `compare` them or trace their `history`."""

import sys
from importlib import import_module

from analysis.api import Comparisons, History, Summary, compare, history, summarize
from analysis.model.errors import InputError
from analysis.model.logs import Logs
from analysis.readers.load import load
from analysis.results.comparison import Comparison

__all__ = [
    "Comparison", "Comparisons", "History", "InputError", "Logs", "Summary", "compare", "history", "load", "summarize",
]  # fmt: skip

if "ipykernel" in sys.modules:  # in a notebook, results show as short views and advice is worded in keywords
    import_module("analysis.notebook")
