"""Turn an executed notebook into a page and its files."""

import base64
import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import jinja2
import nbformat
from nbformat import NotebookNode

from analysis.model.manifest import Card
from analysis.model.short_sources import ShortSources
from analysis.present.renderers.figures import svg
from analysis.present.renderers.notebook import FOR_PAGE
from analysis.publish import exporting, outputs, parameters
from analysis.publish.downloads import address_of

EXAMPLE = "example-"  # a page whose name starts so is in the gallery of a site's index


@dataclass
class Page:
    """A page's files, and what a site's index shows of it."""

    files: dict[str, bytes]  # by path within the page's folder
    card: Card


def build_page(notebook: NotebookNode, name: str, in_site: bool, generic_titles: Collection[str] = ()) -> Page:
    """The page of an executed notebook, with the notebook, its tables and its figures as files.

    A title among `generic_titles` is preceded by what the notebook's answer is about.
    """
    shown = [output for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    carried = [(output, output.metadata.pop(FOR_PAGE)) for output in shown if FOR_PAGE in output.metadata]
    files, to_send = {f"{name}.ipynb": notebook_bytes(notebook)}, notebook_bytes(_to_send(notebook))
    outputs.place_texts(carried)
    files |= outputs.place_figures(carried)
    files |= outputs.place_tables(carried, taken=sum(map(_size, shown)))

    card = Card(title_of(notebook) or name, _lead(shown), "")
    subject = next((parts["subject"] for _, parts in carried if "subject" in parts), "")
    if subject and card.title in generic_titles:
        card.title = _name_subject(notebook, subject)
    if figure := next((output for output in shown if "image/png" in output.data), None):
        files["figure.png"] = base64.b64decode(figure.data["image/png"])
        card.figure_alt = figure.metadata.get("image/png", {}).get("alt", "The first figure")
    resources = {"title": card.title, "name": name, "in_site": in_site}
    resources["notebook"] = address_of(to_send, "application/x-ipynb+json")
    return Page({"index.html": exporting.to_html(notebook, resources).encode(), **files}, card)


def index_html(pages: Mapping[str, Page]) -> bytes:
    """A site's index, with the card and the first figure of each page, by its name."""
    loader = jinja2.FileSystemLoader(exporting.TEMPLATES)
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    entries = [(name, pages[name].card, _picture(pages[name])) for name in sorted(pages)]
    examples = [entry for entry in entries if entry[0].startswith(EXAMPLE)]
    reports = [entry for entry in entries if entry not in examples]
    return templates.get_template("site.html.j2").render(reports=reports, examples=examples).encode()


def notebook_bytes(notebook: NotebookNode) -> bytes:
    """The notebook as a file."""
    return f"{nbformat.writes(notebook)}\n".encode()


def title_of(notebook: NotebookNode) -> str:
    """Its first main heading, if it has one."""
    lines = (line for cell in notebook.cells if cell.cell_type == "markdown" for line in cell.source.splitlines())
    return next((line.removeprefix("# ") for line in lines if line.startswith("# ")), "")


def _name_subject(notebook: NotebookNode, subject: str) -> str:
    """The subject is users' text, so its punctuation goes into the heading as character references."""
    question = title_of(notebook)
    title = f"{subject}: {question[0].lower()}{question[1:]}"
    cell = next(cell for cell in notebook.cells if cell.cell_type == "markdown" and f"# {question}" in cell.source)
    inert = "".join(letter if letter.isalnum() or letter in " .,:?-" else f"&#{ord(letter)};" for letter in title)
    cell.source = cell.source.replace(f"# {question}", f"<h1>{inert}</h1>\n", 1)
    return title


def _size(output: NotebookNode) -> int:
    return next((len(output.data[form]) for form in exporting.BEST_FIRST if form in output.data), 0)


def _lead(shown: list[NotebookNode]) -> str:
    """The second lead counts too, as it may be the cost of what the first one gains."""
    leads = [output for output in shown if output.metadata.get("benchbook", {}).get("tone") == "lead"]
    return " ".join(output.data["text/plain"] for output in leads[:2])


def _to_send(notebook: NotebookNode) -> NotebookNode:
    """The notebook that the page holds: without the outputs, which the page is, and without its author's folders."""
    light = copy.deepcopy(notebook)
    values = light.metadata.pop("papermill", {}).get("parameters", {})
    for cell in light.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = parameters.with_values(cell.source, _without_folders(values))
    return light


def _without_folders(values: Mapping[str, object]) -> dict[str, object]:
    lists = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    paths = {name: items for name, items in lists.items() if name == "rules" or name.endswith(("log", "logs"))}
    short = ShortSources([item for items in paths.values() for item in items if isinstance(item, str)])
    changed: dict[str, object] = {"folder": None} if "folder" in values else {}
    for name, items in paths.items():
        shortened = [short.within(item) if isinstance(item, str) else item for item in items]
        changed[name] = shortened if isinstance(values[name], list) else shortened[0]
    return changed


def _picture(page: Page) -> str | None:
    if drawing := page.files.get(outputs.figure_path(1, "svg")):
        return address_of(svg.for_page(drawing.decode(), page.card.figure_alt).encode(), "image/svg+xml")
    return address_of(page.files["figure.png"], "image/png") if "figure.png" in page.files else None
