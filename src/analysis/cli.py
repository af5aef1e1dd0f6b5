"""The `benchbook` command. Jupyter and the plotting libraries are imported only when a page is asked for."""

import argparse
import gc
import io
import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from analysis.api import Comparisons, Summary, compare, summarize
from analysis.arguments import build_parser
from analysis.model.errors import InputError
from analysis.model.logs import Logs
from analysis.present.renderers import plain
from analysis.present.views.report import short_report
from analysis.readers.load import load

_SHARED_OPTIONS = ("metric", "filters", "exclude", "group_by")
_COMPARE_OPTIONS = ("baseline", "candidates", "names", "higher_is_better", "fail_if_slower")
_WIDEST_TEXT = 120  # longer lines are hard to read


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status."""
    gc.freeze()  # sweeping what the imports made, again and at exit, would take a tenth of a short run
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        return _report(arguments) if arguments.command == "report" else _analyse(arguments)
    except InputError as error:
        print(f"benchbook: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _analyse(arguments: argparse.Namespace) -> int:
    is_summary = arguments.command == "summary"
    names = _SHARED_OPTIONS if is_summary else _SHARED_OPTIONS + _COMPARE_OPTIONS
    options = {name: getattr(arguments, name) for name in names}
    together = is_summary or arguments.baseline is not None
    groups = [tuple(arguments.logs)] if together else [(path,) for path in arguments.logs]
    parsed = {paths: _load(paths, arguments) for paths in dict.fromkeys(groups)}
    sides = [parsed[paths] for paths in groups]
    result = summarize(*sides, **options) if is_summary else compare(*sides, **options)
    if arguments.output:
        with _status("Writing the report"):
            from analysis.publish.site import publish_report

            values = options | {name: getattr(arguments, name) for name in ("logs", "unit", "rules", "top_n")}
            template = "summary" if is_summary else "speedup"
            publish_report(template, values | {"folder": str(Path.cwd())}, parsed, arguments.output)
    _print(_rendered(result, arguments))
    if arguments.output:
        print(f"Wrote {arguments.output / 'index.html'}", file=sys.stderr)
    return int(isinstance(result, Comparisons) and result.gate_failed)


def _load(paths: Sequence[str], arguments: argparse.Namespace) -> Logs:
    with _status(f"Reading {paths[0]}"):
        logs = load(*paths, rules=arguments.rules, scheduler=arguments.scheduler)
    return logs.assume_unit(arguments.unit) if arguments.unit else logs


def _rendered(result: Summary | Comparisons, arguments: argparse.Namespace) -> str:
    if arguments.format == "json":
        return json.dumps(result.to_dict(), indent=1, allow_nan=False)
    blocks = short_report(result, arguments.top_n)
    if arguments.format == "markdown":
        return plain.markdown(blocks)
    if not sys.stdout.isatty():
        return plain.terminal(blocks)
    return plain.terminal(blocks, min(shutil.get_terminal_size().columns, _WIDEST_TEXT))


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as after `| head`; the gate's exit status must survive it
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _status(text: str) -> Iterator[None]:
    """On a terminal, say what is going on for as long as it lasts."""
    if not sys.stderr.isatty():
        yield
        return
    print(f"{text[:70]}…\r", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print("\x1b[K", end="", file=sys.stderr, flush=True)


def _report(arguments: argparse.Namespace) -> int:
    from analysis.publish.parameters import Typed, from_yaml, from_yaml_file
    from analysis.publish.site import publish_site

    overrides: dict[str, Any] = {}
    for values in [*map(from_yaml_file, arguments.parameters_file), *map(from_yaml, arguments.parameters_yaml)]:
        overrides |= values
    overrides |= {name: Typed(value) for name, value in arguments.parameters} | dict(arguments.parameters_raw)
    publish_site(arguments.notebooks, arguments.output, overrides)
    print(f"Wrote {arguments.output / 'index.html'}")
    return 0
