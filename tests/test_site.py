"""Building the site: parameters, failures, and make's bookkeeping."""

import os
import shutil
import subprocess

import pytest
from conftest import ROOT

from analysis import InputError
from analysis.publish.parameters import Typed, convert, with_values


@pytest.mark.parametrize(
    ("text", "default", "value"),
    [
        ("1.10", "a", "1.10"),
        ("1.10", 2.0, 1.1),
        ("1e3", 5, 1000),
        ("true", False, True),
        ("a b", [], ["a b"]),
        ('["a", "b"]', [], ["a", "b"]),
    ],
)
def test_a_value_takes_the_type_of_its_default(text, default, value):
    assert convert("x", Typed(text), default) == value


def test_a_value_of_the_wrong_type():
    with pytest.raises(InputError, match="takes a value like 5"):
        convert("top_n", Typed("many"), 5)


def test_values_are_written_back_as_plain_data():
    source = 'é = "ü"  # kept\nlogs = [\n  "a",\n]\nn = 1'
    assert with_values(source, {"é": "'; x()", "logs": ["{b}"]}) == "é = \"'; x()\"  # kept\nlogs = ['{b}']\nn = 1"


def test_a_misspelt_parameter(benchbook, tmp_path):
    run = benchbook("report", ROOT / "notebooks/02-alexnet.ipynb", "-p", "topn", "3", "-o", tmp_path / "site")
    assert (run.status, "Did you mean top_n?" in run.err, (tmp_path / "site").exists()) == (2, True, False)


def test_a_failed_build_names_the_cause_and_changes_nothing(project, benchbook):
    site, notebooks = project / "site", [project / f"notebooks/{name}.ipynb" for name in ("02-alexnet", "05-convnet")]
    assert benchbook("report", notebooks[0], "-o", site).status == 0
    before = {path: path.read_bytes() for path in site.rglob("*.*")}
    (project / "data/raw/05-convnet/output_raw.log").write_text("")
    run = benchbook("report", *notebooks, "-y", "top_n: 2", "-o", site)
    assert (run.status, "05-convnet.ipynb" in run.err, "output_raw.log: is empty" in run.err) == (2, True, True)
    assert {path: path.read_bytes() for path in site.rglob("*.*")} == before


def test_make_rebuilds_only_what_is_stale(project):
    for name in ("reports", "src"):
        shutil.copytree(ROOT / name, project / name)

    def built():
        """`echo` stands in for the command."""
        command = ["make", "-sf", ROOT / "Makefile", "report", "BIN=echo ", "NEEDS_BASE="]
        words = subprocess.check_output(command, cwd=project, text=True, env={"PATH": os.environ["PATH"]}).split()
        return [word.removeprefix("notebooks/")[:2] for word in words if word.endswith(".ipynb")]

    assert built() == ["01", "02", "03", "04", "05"]
    assert built() == []
    for path in (project / ".build").iterdir():  # file clocks are too coarse for a change made at once
        os.utime(path, (path.stat().st_mtime - 0.05,) * 2)
    (project / "data/raw/04-miopen/tables.txt").touch()
    assert built() == ["04"]
