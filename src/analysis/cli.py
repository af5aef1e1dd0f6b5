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

from analysis import Comparisons, InputError, Logs, compare, load, summarize
from analysis.arguments import build_parser
from analysis.present import plain, views

_SHARED_OPTIONS = ("metric", "filters", "exclude", "group_by")
_COMPARE_OPTIONS = ("baseline", "candidates", "names", "higher_is_better", "fail_if_slower")


def main(argv: Sequence[str] | None = None) -> int:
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
    options = {name: getattr(arguments, name) for name in _SHARED_OPTIONS + (() if is_summary else _COMPARE_OPTIONS)}
    together = is_summary or arguments.baseline is not None
    groups = [tuple(arguments.logs)] if together else [(path,) for path in arguments.logs]
    parsed = {paths: _load(paths, arguments) for paths in dict.fromkeys(groups)}
    sides = [parsed[paths] for paths in groups]
    result = summarize(*sides, **options) if is_summary else compare(*sides, **options)
    if arguments.output:
        with _status("Writing the report"):
            from analysis.publish.site import publish_report

            values = options | {name: getattr(arguments, name) for name in ("logs", "unit", "rules", "top_n")}
            publish_report(_template_for(result), values | {"folder": str(Path.cwd())}, parsed, arguments.output)
    _print(_rendered(result, arguments))
    if arguments.output:
        print(f"Wrote {arguments.output / 'index.html'}", file=sys.stderr)
    return int(isinstance(result, Comparisons) and result.gate_failed)


def _load(paths: Sequence[str], arguments: argparse.Namespace) -> Logs:
    with _status(f"Reading {paths[0]}"):
        logs = load(*paths, rules=arguments.rules, scheduler=arguments.scheduler)
    return logs.assume_unit(arguments.unit) if arguments.unit else logs


def _template_for(result: views.Result) -> str:
    if not isinstance(result, Comparisons):
        return "summary"
    return "profile_diff" if result[0].metric.of_profiles else "speedup"


def _rendered(result: views.Result, arguments: argparse.Namespace) -> str:
    if arguments.format == "json":
        return json.dumps(result.to_dict(), indent=1, allow_nan=False)
    blocks = views.short_report(result, arguments.top_n)
    if arguments.format == "markdown":
        return plain.markdown(blocks)
    return plain.terminal(blocks, min(shutil.get_terminal_size().columns, 120) if sys.stdout.isatty() else None)


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as after `| head`; the gate's exit status must survive it
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _status(text: str) -> Iterator[None]:
    """On a terminal, say what is going on for as long as it lasts."""
    shown = sys.stderr.isatty()
    print((f"{text[:70]}…\r" if shown else ""), end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print(("\x1b[K" if shown else ""), end="", file=sys.stderr, flush=True)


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
