"""The demo and the command on real flights, against DuckDB's exact answers."""

import os
import pathlib
import re
import subprocess
import sys
import zipfile

import duckdb
import pytest

from pipelines import flights
from tests.cli.conftest import command, in_empty_folder  # noqa: F401 (fixtures)


@pytest.fixture(scope="module")
def sql(tmp_path_factory):
    with zipfile.ZipFile(flights.FILE) as archive:
        csv = archive.extract("flights.csv", tmp_path_factory.mktemp("flights"))
    with duckdb.connect() as database:
        database.execute("CREATE TABLE flights AS FROM read_csv(?, nullstr = 'NA')", [csv])
        yield lambda query: database.execute(query).fetchall()


def test_the_demo_prints_only_answers_and_each_interval_holds_the_exact_one(sql):
    # In a process of its own, since Beam warns while it is imported.
    environment = os.environ | {"PYTHONPATH": str(pathlib.Path(flights.__file__).parents[1])}
    ended = subprocess.run([sys.executable, "-m", "pipelines.flights"], env=environment, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert ended.stdout.startswith("336,776 flights")
    assert "Stored 251,411 sketches" in ended.stdout

    exact = dict(
        sql("""
        WITH known AS (FROM flights WHERE tailnum IS NOT NULL),
             days AS (SELECT count(*) AS flown FROM known GROUP BY tailnum, month, day)
        SELECT 'aircraft', count(DISTINCT tailnum) FROM known
        UNION ALL SELECT 'aircraft-days at ' || origin, count(DISTINCT (tailnum, month, day)) FROM known GROUP BY 1
        UNION ALL SELECT 'aircraft-days of ' || n || '+ flights', count(*) FROM days, range(4) t(n)
                  WHERE flown >= n GROUP BY 1
        UNION ALL SELECT 'flights of ' || tailnum || ' to ' || dest, count(*) FROM known GROUP BY 1
        UNION ALL SELECT 'destinations of ' || tailnum, count(DISTINCT dest) FROM known WHERE month = 7 GROUP BY 1
        """)
    )
    rows = re.findall(r"^(.+?) +(\d+) +(\d+)   (?:exact|(\d+) to (\d+))$", ended.stdout.replace(",", ""), re.MULTILINE)
    assert (len(rows), sum(bool(lower) for *_, lower, _ in rows)) == (13, 9)
    for question, value, shown, lower, upper in rows:
        assert int(lower or value) <= int(shown) == exact[question] <= int(upper or value)
    most = sorted(count for question, count in exact.items() if question.startswith("destinations"))[::-1]
    assert [int(value) for _, value, *_ in rows[-3:]] == most[:3]


def test_the_command_by_aircraft_and_day_agrees_with_duckdb(command, sql):  # noqa: F811
    by_day = "--time time_hour --every day --timezone America/New_York"
    ended = command(f"distinct --item dest --by tailnum --null NA {by_day} --format csv", flights.FILE)
    assert ended.status == 0, ended.err
    rows = [line.split(",") for line in ended.out.splitlines()[1:]]
    found = [(aircraft or None, period[:10], *map(int, figures)) for aircraft, period, *figures in rows]
    exact = sql(
        "SELECT tailnum, make_date(year, month, day)::text, count(DISTINCT dest) FROM flights GROUP BY ALL ORDER BY ALL"
    )
    assert len(exact) > 251_411  # The flights without a tail number are one more group.
    assert found == [(aircraft, day, count, count, count) for aircraft, day, count in exact]
