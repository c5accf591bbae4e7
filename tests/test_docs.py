"""The examples in the docs run, and print what the docs say that they print."""

import pathlib
import re
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


# The Python on the page of the nightly job needs the commands between, so tests/pipelines/test_nightly.py runs it.
WITH_PYTHON = [page for page in PAGES if blocks(page, "python") and page.name != "nightly.md"]


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_the_python_examples_of_a_page(page, tmp_path):
    code = "\n".join(blocks(page, "python"))
    (tmp_path / "example.py").write_text(code)
    printed = subprocess.check_output([sys.executable, "example.py"], cwd=tmp_path, text=True).splitlines()
    assert [line for line in re.findall(r"# prints (.*)", code) if line not in printed] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
