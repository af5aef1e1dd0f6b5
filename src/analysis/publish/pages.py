"""Turn an executed notebook into a page and its files."""

import base64
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import jinja2
import nbformat
from nbconvert import HTMLExporter
from nbformat import NotebookNode

from analysis.manifest import Card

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
    files: dict[str, bytes]  # by path within the page's folder
    card: Card


def build_page(notebook: NotebookNode, name: str, in_site: bool) -> Page:
    files = {f"{name}.ipynb": notebook_bytes(notebook)}
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    for output in outputs:
        if table := output.metadata.get("benchbook", {}).get("csv"):
            path = f"tables/{table}.csv" if f"tables/{table}.csv" not in files else f"tables/{table}-{len(files)}.csv"
            files[path], output.metadata["download"] = output.data.pop("text/csv").encode(), path
    figure = next((output for output in outputs if "image/png" in output.data), None)
    if figure:
        files["figure.png"] = base64.b64decode(figure.data["image/png"])
    leads = (out.data["text/plain"] for out in outputs if out.metadata.get("benchbook", {}).get("tone") == "lead")
    lines = (line for cell in notebook.cells if cell.cell_type == "markdown" for line in cell.source.splitlines())
    card = Card(
        title=next((line[2:] for line in lines if line.startswith("# ")), name),
        finding=next(leads, ""),
        figure_alt=figure.metadata.get("image/png", {}).get("alt", "The first figure") if figure else "",
    )
    with _EXPORTING:
        html, _ = _EXPORTER.from_notebook_node(notebook, {"title": card.title, "name": name, "in_site": in_site})
    return Page({"index.html": html.encode(), **files}, card)


def index_html(cards: dict[str, Card], figures: dict[str, bytes]) -> bytes:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, trim_blocks=True)
    pictures = {name: base64.b64encode(png).decode() for name, png in figures.items()}
    return templates.get_template("site.html.j2").render(cards=dict(sorted(cards.items())), pictures=pictures).encode()


def notebook_bytes(notebook: NotebookNode) -> bytes:
    return f"{nbformat.writes(notebook)}\n".encode()
