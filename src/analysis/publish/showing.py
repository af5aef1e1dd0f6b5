"""From blocks to a cell's outputs, and what IPython shows of our results and errors."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, get_args

import pandas as pd
from IPython.core.interactiveshell import InteractiveShell

from analysis.model.errors import InputError
from analysis.model.logs import Logs
from analysis.model.short_sources import ShortSources
from analysis.present.advice import Keywords, in_python
from analysis.present.blocks import Block
from analysis.present.renderers import plain
from analysis.present.renderers.notebook import Output, output
from analysis.present.rewording import ADVICE_COLUMNS, PATH_COLUMNS, reworded, words_with_options
from analysis.present.views import glance
from analysis.present.views.report import Result
from analysis.publish import environment
from analysis.results.comparison import Comparison
from analysis.results.comparisons import Comparisons


def outputs(blocks: Iterable[Block], about: Iterable[Result | Logs], keywords: Keywords) -> Iterator[Output]:
    """Blocks that a view made `about` some results are reworded for their readers. An author's own stay as they are."""
    for in_notebook, on_page in _worded(blocks, list(about), keywords):
        yield output(in_notebook, on_page if environment.is_for_page() else None)


def as_result(value: object, caller: str) -> Result:
    """A result, or one comparison as a result of its own. Raises on anything else, naming the right form."""
    if isinstance(value, Comparison):
        no_files = pd.DataFrame(columns=["source", "format", "sha256", "path"])
        return Comparisons(comparisons=(value,), gate=None, exclusions=(), notes=(), sources=no_files, readings=())
    if isinstance(value, Result):
        return value
    example = f"{caller}(summarize(logs))"
    raise InputError(f"{caller} takes a result, as in {example}, and not a {type(value).__name__}.")


def teach(shell: InteractiveShell, keywords: Keywords) -> None:
    """From now on a cell that ends in a result shows a short view, and an InputError shows only its message."""
    assert shell.display_formatter
    for kind in (Logs, Comparison, *get_args(Result)):
        shell.display_formatter.mimebundle_formatter.for_type(kind, partial(_short_view, keywords))

    def show_error(_: InteractiveShell, kind: type[InputError], error: InputError, *__: Any, **___: Any) -> None:
        error.message = in_python(error.message, keywords)
        shell.showtraceback((kind, error, None), exception_only=True)

    shell.set_custom_exc((InputError,), show_error)


def _worded(blocks: Iterable[Block], about: list[Result | Logs], keywords: Keywords) -> Iterator[tuple[Block, Block]]:
    """Each block for a notebook, and for a page, whose reader ran the command."""
    short = ShortSources(source for each in about for source in each.sources["source"])
    verbatim = {short.within(words) for each in about for words in words_with_options(each)}
    advise = partial(in_python, keywords=keywords, verbatim=verbatim)
    for block in blocks:
        on_page = reworded(block, short.within, PATH_COLUMNS) if short else block
        yield reworded(on_page, advise, ADVICE_COLUMNS) if about else on_page, on_page


def _short_view(keywords: Keywords, value: Logs | Comparison | Result) -> dict[str, str]:
    about = value if isinstance(value, Logs) else as_result(value, "")
    view = glance.of_logs(about) if isinstance(about, Logs) else glance.of_result(about, value)
    blocks = [block for block, _ in _worded(view, [about], keywords)]
    return {
        "text/html": "".join(output(block).data["text/html"] for block in blocks),
        "text/plain": plain.terminal(blocks),
    }
