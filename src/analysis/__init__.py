"""benchbook's Python API: `load` logs, then `summarize` or `compare` them. See docs/api.md."""

from analysis.errors import InputError
from analysis.metrics.comparison import Comparison, Comparisons, compare
from analysis.metrics.summary import Summary, summarize
from analysis.model import Logs
from analysis.readers.loading import load

__all__ = ["Comparison", "Comparisons", "InputError", "Logs", "Summary", "compare", "load", "summarize"]
