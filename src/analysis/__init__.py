"""benchbook's Python API: `load` logs, then `summarize` or `compare` them. See docs/api.md."""

import sys
from importlib import import_module

from analysis.api import Comparisons, Summary, compare, summarize
from analysis.model.errors import InputError
from analysis.model.logs import Logs
from analysis.readers.load import load
from analysis.results.comparison import Comparison

__all__ = ["Comparison", "Comparisons", "InputError", "Logs", "Summary", "compare", "load", "summarize"]

if "ipykernel" in sys.modules:  # in a notebook, results show as short views and advice is worded in keywords
    import_module("analysis.notebook")
