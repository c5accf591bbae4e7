"""The nightly pipeline against exact answers."""

import pytest

from beam_sketches import SketchTable
from pipelines import nightly
from tests.cli.conftest import in_empty_folder, write  # noqa: F401 (fixtures)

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
