"""The published site, served alone, in real Chromium."""

import functools
import http.server
import shutil
import threading
from urllib.parse import urlparse

import pytest
from conftest import ROOT

PAGES = sorted(str(path.relative_to(ROOT / "reports")) for path in (ROOT / "reports").rglob("*.html"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    shutil.copytree(ROOT / "reports", folder / "project")  # under a subpath, as on GitHub Pages
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/project/"
        server.shutdown()


def test_there_is_a_page_for_each_study():
    assert len(PAGES) == 1 + len(list((ROOT / "notebooks").glob("*.ipynb")))
    assert max((ROOT / "reports" / name).stat().st_size for name in PAGES) < 1.5e6


@pytest.mark.parametrize("name", PAGES)
def test_page(name, site, browser):
    page, requests, errors = browser.new_page(viewport={"width": 360, "height": 740}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.goto(site + name)
    assert (requests, errors) == ([site + name], [])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("img, svg").count() > 0
    assert page.evaluate("[...document.images].every(image => image.alt && image.naturalWidth)")
    assert page.locator("svg:not([role=img][aria-label])").count() == 0
    links = page.eval_on_selector_all("a", "links => links.map(link => link.href)")
    own = {link for link in links if urlparse(link).hostname == "127.0.0.1"}
    assert own
    assert [link for link in own if not (link.startswith(site) and page.request.head(link).ok)] == []


@pytest.mark.parametrize("name", [name for name in PAGES if name != "index.html"])
def test_tables_sort_and_unfold(name, site, browser):
    page = browser.new_page()
    page.goto(site + name)
    output = page.locator(".output:has(.tools button)").first
    heading = output.locator("th.n").first
    column = output.locator(f"td:nth-child({heading.evaluate('cell => cell.cellIndex') + 1})")
    for descending in (False, True):
        heading.click()
        values = column.evaluate_all("cells => cells.filter(cell => cell.dataset.v).map(cell => +cell.dataset.v)")
        assert values == sorted(values, reverse=descending)
    assert output.locator("tr[hidden]").count() > 0
    output.locator(".tools button").click()
    assert output.locator("tr[hidden]").count() == 0
