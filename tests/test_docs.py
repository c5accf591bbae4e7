"""The examples in the docs run, and print what the docs say that they print.

A page's blocks run in their order, in one empty folder:

- `python` blocks share their names. Each comment `# prints TEXT` must be a line that its block printed.
- An `output` block holds all that the block before it printed.
- In a `console` block, each command after `$` must print exactly the lines below it.
- `sh` blocks make the files for the `console` blocks, and so run only on pages that have those.
"""

import importlib
import pathlib
import re
import shlex
import subprocess

import pytest

from tests.cli.conftest import command, in_empty_folder  # noqa: F401 (fixtures)

ROOT = pathlib.Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if re.search("^```(python|console)$", page.read_text(), re.MULTILINE)]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [block for found, block in BLOCK.findall(page.read_text()) if found == language]


@pytest.fixture
def output_of(command, capsys, tmp_path):  # noqa: F811
    """Runs a line of a console block in this process, and gives what a terminal would show."""

    def output_of(line):
        program, *arguments = shlex.split(line.removesuffix(" > /dev/null"))
        if program == "beam-sketches":
            status, out, err = command("", *arguments)
            assert bool(status) == err.startswith("Error: "), err
        else:
            assert (program, arguments[0]) == ("python", "-m")
            importlib.import_module(arguments[1]).main(arguments[2:])
            out, err = capsys.readouterr()
        return (("" if line.endswith(" > /dev/null") else out) + err).replace(f"{tmp_path}/", "")

    return output_of


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_of_a_page_print_what_it_shows(page, output_of, capsys):
    names, printed = {"__name__": "example"}, []
    for language, block in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(block, names)
            printed = capsys.readouterr().out.splitlines()
            assert [line for line in re.findall(r"# prints (.*)", block) if line not in printed] == []
        elif language == "output":
            assert sorted(printed) == sorted(block.splitlines())  # A pipeline prints its elements in any order.
        elif language == "console":
            assert block.startswith("$ ")
            for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                line, shown = example.split("\n", 1)
                assert output_of(line) == shown
        elif language == "sh" and blocks(page, "console"):
            subprocess.run(["sh", "-ec", block], check=True)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists()
        assert not anchor or anchor in anchors(path)
