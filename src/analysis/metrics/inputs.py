"""What `summarize` and `compare` accept in place of loaded logs."""

from os import PathLike

from analysis.model import Logs
from analysis.readers.loading import load

Source = Logs | str | PathLike[str]


def as_logs(source: Source) -> Logs:
    return source if isinstance(source, Logs) else load(source)
