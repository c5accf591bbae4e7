"""The nightly pipeline against exact answers, and the page that goes through the whole job."""

import pathlib
import re
import shlex

import pytest

from beam_sketches import SketchTable
from pipelines import nightly
from tests.cli.conftest import command, in_empty_folder, write  # noqa: F401 (fixtures)

PAGE = (pathlib.Path(__file__).parents[2] / "docs" / "nightly.md").read_text()
HEADER = "site,user,time\n"


def run(day):
    nightly.main(["--events", "events", "--tables", "tables/", "--day", day, "--timezone", "Europe/Paris"])


def users():
    rows = SketchTable.read("tables")
    return {(site, period.date().isoformat()): sketch.value for (site,), period, sketch in rows}


def test_a_day_is_that_of_the_zone_and_running_it_again_replaces_only_that_day(write):  # noqa: F811
    write("events/a.csv", HEADER + "shop,ann,2026-03-28T22:59:59Z\nshop,bob,2026-03-28T23:00:00Z\n")
    write("events/b.csv", HEADER + "shop,cy,2026-03-29T21:59:59Z\nblog,ann,2026-03-29T22:00:00Z\n")
    for day in ("2026-03-29", "2026-03-28", "2026-03-27"):
        run(day)
    assert users() == {("shop", "2026-03-28"): 1, ("shop", "2026-03-29"): 2}
    write("events/late.csv", HEADER + "blog,di,2026-03-29T12:00:00Z\nblog,di,2026-03-28T12:00:00Z\n")
    run("2026-03-29")
    assert users() == {("shop", "2026-03-28"): 1, ("shop", "2026-03-29"): 2, ("blog", "2026-03-29"): 1}


def test_a_day_whose_events_are_gone_keeps_its_table(write):  # noqa: F811
    write("events/a.csv", HEADER + "shop,ann,2026-03-01T12:00:00Z\n")
    run("2026-03-01")
    write("events/a.csv", HEADER + "shop,ann,2026-04-01T12:00:00Z\n")
    with pytest.raises(SystemExit, match=r"^Replacing the sketch table .* would lose its rows from 2026-03-01"):
        run("2026-03-01")
    assert users() == {("shop", "2026-03-01"): 1}


def test_the_page_prints_what_it_shows(command, capsys, tmp_path):  # noqa: F811
    def output_of(line):
        program, *arguments = shlex.split(line.removesuffix(" > /dev/null"))
        if program == "python":
            assert arguments[:2] == ["-m", "pipelines.nightly"]
            nightly.main(arguments[2:])
            return capsys.readouterr().out
        ended = command("", *arguments)
        assert bool(ended.status) == bool(ended.err)
        return ("" if line.endswith("/dev/null") else ended.out) + ended.err.replace(f"{tmp_path}/", "")

    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block, {})
            assert capsys.readouterr().out.splitlines() == re.findall(r"# prints (.*)", block)
        else:
            examples = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE)
            assert examples
            for line, shown in examples:
                assert output_of(line) == shown
