"""Publish notebooks as a site, or one result as a report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import cpu_count
from tqdm import tqdm

from analysis.model import manifest
from analysis.model.errors import InputError
from analysis.model.logs import Logs
from analysis.publish import environment, parameters
from analysis.publish.pages import Page, build_page, index_html
from analysis.publish.running import defaults_of, execute, open_notebook
from analysis.publish.writing import Update

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the templates; an editable install finds them in the repository.
TEMPLATES = (
    _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent.parent / "notebooks/templates"
)
# profile_diff is a link to speedup, and differs only in the example that it shows when it is given no logs.
_EXAMPLES = {TEMPLATES / "profile_diff.ipynb": {"logs": ["data/examples/before.txt", "data/examples/after.txt"]}}


def publish_site(notebooks: Sequence[Path], folder: Path, overrides: Mapping[str, Any]) -> None:
    """Add or replace these notebooks' pages. If one fails, nothing is written."""
    notebooks = [_named_template(path) for path in notebooks]
    name, uses = Counter(path.stem for path in notebooks).most_common(1)[0]
    if uses > 1:
        raise InputError(f"Two notebooks are called {name}, and their pages would collide. Rename one.")
    parameters.check_names(overrides, (name for path in notebooks for name in defaults_of(open_notebook(path))))

    def run(path: Path) -> Page:
        notebook = execute(path, {**_EXAMPLES.get(path, {}), **overrides}, environment.FOR_PAGE)
        return build_page(notebook, path.stem, in_site=True)

    # Each kernel is a process of its own, so threads suffice, and Jupyter is imported only once.
    with ThreadPoolExecutor(cpu_count() + 1) as pool:
        running = tqdm(pool.map(run, notebooks), "Running", len(notebooks), leave=False, unit="notebook", disable=None)
        pages = {path.stem: page for path, page in zip(notebooks, running, strict=True)}
    cards = {path.name: card for path in folder.glob("*/") if (card := manifest.read(path).card)}
    cards |= {name: page.card for name, page in pages.items()}
    figures = {
        path.parent.name: path.read_bytes() for path in folder.glob("*/figure.png") if path.parent.name not in pages
    }
    figures |= {name: page.files["figure.png"] for name, page in pages.items() if "figure.png" in page.files}
    updates = [Update(folder / name, page.files, page.card) for name, page in pages.items()]
    for update in [*updates, Update(folder, {"index.html": index_html(cards, figures)})]:
        update.apply()


def publish_report(template: str, values: Mapping[str, Any], parsed: dict[tuple[str, ...], Logs], folder: Path) -> None:
    """Run a template on logs that are already parsed; the notebook reads the files itself when it is run again."""
    with TemporaryDirectory() as scratch:
        variables = environment.FOR_PAGE | environment.hand_over(parsed, Path(scratch))
        notebook = execute(TEMPLATES / f"{template}.ipynb", values, variables)
    inputs = [path for logs in parsed.values() for path in logs.sources["path"]]
    Update(folder, build_page(notebook, "report", in_site=False).files, inputs=inputs).apply()


def _named_template(path: Path) -> Path:
    """`summary`, `speedup` and `profile_diff` name the templates."""
    template = TEMPLATES / f"{path}.ipynb"
    return template if not path.is_file() and template.is_file() else path
