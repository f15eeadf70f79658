"""The manual's `sh` and `python` examples and the notebooks run as they are written."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib
import nbformat
import pytest
from click.testing import CliRunner
from nbclient import NotebookClient

from dwsc.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples_in(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples_in, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    variables = {}
    for language, code in examples_in(page):
        if language == "python":
            exec(code, variables)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *words = shlex.split(line, comments=True)
            done = CliRunner().invoke(main, words, catch_exceptions=False)
            assert (program, done.exit_code) == ("dwsc", 0), done.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_reference_is_current():
    written = runpy.run_path(ROOT / "docs/write_reference.py")["reference"]()
    assert (ROOT / "docs/reference.md").read_text() == written, (
        "Run: python docs/write_reference.py"
    )


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_notebooks_run_and_draw(path, tmp_path):
    notebook = NotebookClient(
        nbformat.read(path, 4), timeout=300, resources={"metadata": {"path": tmp_path}}
    ).execute()
    assert any(
        "image/png" in output.get("data", {})
        for cell in notebook.cells
        for output in cell.get("outputs", [])
    )
