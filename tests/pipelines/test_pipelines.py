"""The example pipelines against exact answers."""

import collections
import datetime as dt
import json
import re

import pyarrow as pa
import pyarrow.parquet
import pytest

from pipelines import reach, retention, trending


def table_of(output):
    return [re.split(r"\s{2,}", line.strip().replace(",", "")) for line in output.splitlines()[1:]]


@pytest.mark.parametrize("from_files", [False, True])
def test_retention_matches_the_sets_of_users(from_files, tmp_path, capsys):
    events = pa.concat_tables(map(retention.made_up_events, range(retention.MADE_UP_DAYS)))
    pyarrow.parquet.write_table(events, tmp_path / "events.parquet")
    retention.main(["--events", str(tmp_path)] if from_files else [])
    frame = events.to_pandas()
    mondays = frame["time"].dt.tz_localize(None).dt.to_period("W").dt.start_time
    users = {str(monday.date()): set(group) for monday, group in frame["user"].groupby(mondays)}
    rows = table_of(capsys.readouterr().out)
    assert [row[:2] for row in rows] == [[a, b] for a in users for b in users if a <= b]
    for week, later, value, _, _ in rows:
        assert int(value) == pytest.approx(len(users[week] & users[later]), rel=0.05)


def test_trending_reports_early_on_time_and_late_and_sets_malformed_events_aside(capsys):
    trending.main([])
    output = capsys.readouterr()
    reports = list(map(json.loads, output.out.splitlines()))
    *minutes, (late, *malformed) = trending.built_in_minutes()
    events = [(time, json.loads(message)) for time, message in [*(e for minute in minutes for e in minute), late]]
    assert {report["pane"] for report in reports} == {"early", "on_time", "late"}
    assert [json.loads(line)["malformed"] for line in output.err.splitlines() if "malformed" in line] == [
        repr(message) for _, message in malformed
    ]
    latest = collections.defaultdict(dict)
    for report in reports:
        latest[dt.datetime.fromisoformat(report["until"]).timestamp()] |= report
    assert sorted(latest) == [trending.START + 60 * minute for minute in range(1, 8)]
    for end, report in latest.items():
        inside = [event for time, event in events if end - 300 <= time < end]
        assert report["visitors"]["value"] == len({event["visitor"] for event in inside})
        assert report["top"] == dict(collections.Counter(event["page"] for event in inside).most_common(3))


def test_reach_prints_each_answer_beside_the_exact_one(capsys):
    reach.main([])
    rows = {
        name: (float(value), float(exact), interval)
        for name, value, exact, interval in table_of(capsys.readouterr().out)
    }
    seen = collections.Counter(
        user for day in range(reach.DAYS) for user in reach.made_up_views(day)["user"].to_pylist()
    )
    orders = [order for day in range(reach.DAYS) for order in reach.made_up_orders(day).to_pylist()]
    assert (rows["reach"][1], rows["seen twice"][1]) == (len(seen), list(seen.values()).count(2))
    assert rows["revenue seen 3+ times"][1] == round(sum(o["price"] for o in orders if seen[o["user"]] >= 3), 2)
    assert rows["revenue"] == (*[round(sum(order["price"] for order in orders), 2)] * 2, "exact")
    assert len(rows) == 11 and all(value == pytest.approx(exact, rel=0.05) for value, exact, _ in rows.values())
