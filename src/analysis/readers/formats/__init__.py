"""One reader a format. A reader adds what it recognises to `found`, and leaves the rest alone.

A reader that meets its own format in a broken state raises InputError, or adds a note.
"""

from collections.abc import Callable

from analysis.readers.document import Document
from analysis.readers.files import LogFile
from analysis.readers.formats import (
    convnet,
    go,
    google_benchmark,
    hyperfine,
    julia,
    kineto,
    launches,
    ncu,
    nsys,
    nsys_sqlite,
    nvbench,
    nvprof,
    pytest_benchmark,
    rocprof,
    tables,
    torch_table,
)
from analysis.readers.found import Found

# These take a whole file, of any size, and say whether it was theirs.
STREAM_READERS: dict[str, Callable[[LogFile, Found], bool]] = {
    "Nsight Systems SQLite": nsys_sqlite.read,
    "PyTorch trace": kineto.read_stream,
    "launch trace": launches.read_stream,
}
# These claim blocks of a text, in this order.
JSON_READERS: dict[str, Callable[[Document, Found], None]] = {
    "Google Benchmark": google_benchmark.read,
    "pytest-benchmark": pytest_benchmark.read,
    "nvbench": nvbench.read,
    "hyperfine": hyperfine.read,
    "PyTorch trace": kineto.read,
}
TEXT_READERS: dict[str, Callable[[Document, Found], None]] = {
    "launch trace": launches.read,
    "nvprof": nvprof.read,
    "Nsight Systems": nsys.read,
    "Nsight Compute": ncu.read,
    "rocprof": rocprof.read,
    "PyTorch table": torch_table.read,
    "Google Benchmark": google_benchmark.read_text,
    "Go benchmark": go.read,
    "convnet-benchmarks": convnet.read,
    "Julia": julia.read,
    "table": tables.read,  # last, since it takes any table
}
