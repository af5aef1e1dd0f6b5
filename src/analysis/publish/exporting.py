"""A notebook as HTML, through nbconvert and our template."""

from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

if TYPE_CHECKING:
    from nbconvert import TemplateExporter

TEMPLATES = Path(__file__).with_name("html")
BEST_FIRST = ["text/html", "text/markdown", "image/svg+xml", "text/latex", "image/png", "image/jpeg", "text/plain"]
_EXPORTING = Lock()


def to_html(notebook: NotebookNode, resources: dict[str, Any]) -> str:
    """The page's text. `resources` are the template's variables."""
    with _EXPORTING:
        html, _ = _exporter().from_notebook_node(notebook, resources)
    return html


def warm_up() -> None:
    """Load nbconvert and compile the templates, so that this can be done while a kernel starts."""
    to_html(new_notebook(cells=[new_markdown_cell("text")]), {})


@cache
def _exporter() -> "TemplateExporter":
    from nbconvert import TemplateExporter

    from analysis.publish import markdown

    return TemplateExporter(
        template_name="basic",
        template_file="page.html.j2",
        extra_template_paths=[str(TEMPLATES)],
        raw_mimetypes=["text/html", ""],
        filters={"prose": markdown.to_html},
        config={"NbConvertBase": {"display_data_priority": BEST_FIRST}},
    )
