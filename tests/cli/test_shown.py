"""What people see: users' text, charts and the examples in --help."""

import csv
import io
import re
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from beam_sketches.cli.commands import COMMANDS

PAGE = (Path(__file__).parents[2] / "docs" / "command.md").read_text()
ODD = ["$a$", "-1", "=1+1", "[red]x", "_x", "a\x1b[31m", "é\nb"]


@pytest.fixture
def odd_items():
    with open("a.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "t"), *((item, "2024-01-01") for item in ODD)])


@pytest.fixture
def example_files():
    subprocess.run(["sh", "-ec", re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1]], check=True)


def texts_in(image):
    return {text.text for text in ElementTree.parse(image).iter("{http://www.w3.org/2000/svg}text")}


def test_users_text_stays_text(odd_items, command, results):
    escaped = ["$a$", "-1", "=1+1", "[red]x", "_x", r"a\x1b[31m", r"é\nb"]
    assert [item for item, *_ in results("top a.csv --item id --plot bars.svg")] == ODD
    table = command("top a.csv --item id --time t --every day --plot lines.svg").out
    assert [line.split()[1] for line in table.splitlines()[2:]] == escaped
    assert texts_in("bars.svg") & texts_in("lines.svg") >= set(escaped)
    rows = csv.DictReader(io.StringIO(command("top a.csv --item id --format csv").out))
    assert [row["item"] for row in rows] == ["$a$", "-1", "'=1+1", "[red]x", "_x", r"a\x1b[31m", "é\nb"]


def test_the_matrix_shows_what_each_pair_shares(example_files, command):
    command("overlap visits.csv --item page --by user --plot a.svg")
    assert texts_in("a.svg") >= {"ann", "bob", "cy", "1", "0", "Jaccard", "all exact"}


@pytest.mark.parametrize(
    ("line", "texts"),
    [
        (
            "distinct visits.csv --item user --time when --every week",
            ["weeks in UTC; all exact; hollow: partial period"],
        ),
        ("distinct visits.csv --item user --by site --subtotals", ["blog", "shop", "(all)", "3"]),
        ("retention visits.csv --item user --time when --every day", ["2024-03-30", "100%", "0%", "days later"]),
        ("top visits.csv --item page --time when --every day --change", ["/home", "-2", "/post", "1"]),
        ("histogram visits.csv --item user --by site", ["blog", "2", "3 to 4", "10 or more"]),
        ("overlap visits.csv buyers.csv --item user --expr visits&buyers", ["user in visits&buyers", "1"]),
    ],
)
def test_each_question_has_its_chart(example_files, command, line, texts):
    assert command(line, "--plot=a.svg").status == 0
    assert texts_in("a.svg") >= set(texts)


def test_a_chart_says_what_it_leaves_out(command, write):
    write("a.txt", "".join(f"item{i}\n" * i for i in range(1, 51)))
    assert command("top a.txt -n 50 --plot a.svg").err == "The chart shows the 40 largest of 50.\n"
    assert {text for text in texts_in("a.svg") if text.startswith("item")} == {f"item{i}" for i in range(11, 51)}


@pytest.mark.parametrize("name", [command.name for command in COMMANDS])
def test_the_examples_in_help_run(example_files, command, name):
    examples = re.findall(r"^ +beam-sketches (.*)", command(f"{name} --help").out, re.MULTILINE)
    assert len(examples) >= 2
    for line in examples:
        ended = command("", *shlex.split(line))
        assert (ended.status, ended.err) == (0, "")
        assert ended.out.count("\n") >= 2
