"""Turn an executed notebook into a page and its files."""

import base64
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import jinja2
import nbformat
from nbconvert import HTMLExporter
from nbformat import NotebookNode

from analysis.model.manifest import Card
from analysis.present.renderers.figures import svg
from analysis.present.renderers.notebook import FOR_PAGE

_TEMPLATES = Path(__file__).with_name("html")
_EXPORTER = HTMLExporter(
    template_name="basic",
    template_file="page.html.j2",
    extra_template_paths=[str(_TEMPLATES)],
    exclude_anchor_links=True,
)
_EXPORTING = Lock()


@dataclass
class Page:
    """A page's files, and what a site's index shows of it."""

    files: dict[str, bytes]  # by path within the page's folder
    card: Card


def build_page(notebook: NotebookNode, name: str, in_site: bool) -> Page:
    """The page of an executed notebook, with the notebook, its tables and its figures as files."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    drawn = [(output, output.metadata.pop(FOR_PAGE)) for output in outputs if FOR_PAGE in output.metadata]
    files = {f"{name}.ipynb": notebook_bytes(notebook)}
    for number, (output, images) in enumerate(drawn, start=1):
        files |= {f"figures/figure-{number}.{kind}": base64.b64decode(image) for kind, image in images.items()}
        drawing = files[f"figures/figure-{number}.svg"].decode()
        output.data["image/svg+xml"] = svg.for_page(drawing, output.metadata["image/png"]["alt"])
    for output in outputs:
        if table := output.metadata.get("benchbook", {}).get("csv"):
            path = f"tables/{table}.csv"
            if path in files:
                path = f"tables/{table}-{len(files)}.csv"
            files[path], output.metadata["download"] = output.data.pop("text/csv").encode(), path
    card = Card(_title(notebook) or name, _lead(outputs), "")
    if figure := next((output for output in outputs if "image/png" in output.data), None):
        files["figure.png"] = base64.b64decode(figure.data["image/png"])
        card.figure_alt = figure.metadata.get("image/png", {}).get("alt", "The first figure")
    with _EXPORTING:
        html, _ = _EXPORTER.from_notebook_node(notebook, {"title": card.title, "name": name, "in_site": in_site})
    return Page({"index.html": html.encode(), **files}, card)


def index_html(cards: dict[str, Card], figures: dict[str, bytes]) -> bytes:
    """A site's index, with each page's card and first figure, by the page's name."""
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, trim_blocks=True)
    pictures = {name: base64.b64encode(png).decode() for name, png in figures.items()}
    return templates.get_template("site.html.j2").render(cards=dict(sorted(cards.items())), pictures=pictures).encode()


def notebook_bytes(notebook: NotebookNode) -> bytes:
    """The notebook as a file."""
    return f"{nbformat.writes(notebook)}\n".encode()


def _title(notebook: NotebookNode) -> str:
    lines = (line for cell in notebook.cells if cell.cell_type == "markdown" for line in cell.source.splitlines())
    return next((line.removeprefix("# ") for line in lines if line.startswith("# ")), "")


def _lead(outputs: list[NotebookNode]) -> str:
    leads = (output for output in outputs if output.metadata.get("benchbook", {}).get("tone") == "lead")
    return next((output.data["text/plain"] for output in leads), "")
