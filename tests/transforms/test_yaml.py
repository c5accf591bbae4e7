"""Whole jobs in Beam YAML, with no Python in them."""

import base64
import json
import re

import pytest
from apache_beam.transforms.window import FixedWindows, SlidingWindows
from apache_beam.yaml.yaml_transform import expand_pipeline

from beam_sketches import Kmv, SketchError, SketchTable
from beam_sketches.transforms import CalendarWindows, SketchDistinct
from beam_sketches.transforms.calendar import as_window
from tests.test_docs import ROOT, blocks
from tests.transforms.running import batch_pipeline
from tests.transforms.test_to_rows import SINKS

DAILY, COMBINE = blocks(ROOT / "docs" / "sinks.md", "yaml")
# The last visit is on 1 March in UTC, and on 2 March in Paris.
VISITS = """site,user,when
shop,ann,2026-03-01T10:00:00Z
shop,bob,2026-03-01T11:00:00Z
shop,ann,2026-03-01T12:00:00Z
blog,ann,2026-03-01T12:00:00Z
shop,cy,2026-03-01T23:30:00Z
"""
FIRST, SECOND = "2026-02-28T23:00:00+00:00", "2026-03-01T23:00:00+00:00"


@pytest.fixture(autouse=True)
def _in_a_folder_with_visits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "visits.csv").write_text(VISITS)


def run_yaml(text):
    with batch_pipeline() as pipeline:
        expand_pipeline(pipeline, text)


def rows_in(folder, sink="csv"):
    return [row for path in folder.glob("daily*") for row in SINKS[sink][1](path)]


@pytest.mark.parametrize("sink", SINKS)
def test_the_daily_job_of_the_docs_with_each_writer(sink, tmp_path):
    run_yaml(DAILY.replace("WriteToCsv", f"WriteTo{sink.title()}"))
    found = [(r["site"], r["period"], r["estimate"], base64.b64decode(r["sketch"])) for r in rows_in(tmp_path, sink)]
    users = [("blog", FIRST, ["ann"]), ("shop", FIRST, ["ann", "bob"]), ("shop", SECOND, ["cy"])]
    assert sorted(found) == [(site, day, len(seen), Kmv(8192).build(seen).to_bytes()) for site, day, seen in users]


def test_top_items_with_a_declared_key_go_on_to_yamls_own_transforms(tmp_path):
    job = DAILY.replace("transforms.SketchDistinct", "transforms.SketchTopItems").replace("spec: {k: 8192}", "")
    job = job.replace("{key: site, schema", "{key: {place: string}, top: 1, schema")
    keep = "    - {type: Filter, config: {language: python, keep: estimate > 1}}\n"
    run_yaml(job.replace("    - type: WriteToCsv", keep + "    - type: WriteToCsv"))
    assert [(r["place"], r["period"], r["item"], r["estimate"]) for r in rows_in(tmp_path)] == [
        ("shop", FIRST, "ann", 2)
    ]


def test_days_are_stored_and_rolled_up(tmp_path):
    def chain(*steps):
        names = {"ReadTables": "io", "WriteSketches": "io", "ToRows": "transforms"}
        found = {name: f"beam_sketches.{package}.{name}" for name, package in names.items()}
        found["ReadRollUp"] = "beam_sketches.io.RollUpSketches"
        found["Sketch"] = "beam_sketches.transforms.SketchDistinct.PerKey"
        pipeline = {"type": "chain", "transforms": [{"type": name, "config": config} for name, config in steps]}
        run_yaml(
            json.dumps({"pipeline": pipeline, "providers": [{"type": "python", "config": {}, "transforms": found}]})
        )

    chain(
        ("ReadTables", {"patterns": "visits.csv", "columns": ["site", "user"], "time": "when"}),
        ("Sketch", {"key": "site", "item": "user", "time": "when", "window": {"every": "day"}}),
        ("WriteSketches", {"path": "days.parquet", "key": "site"}),
    )
    assert SketchTable.read("days.parquet").every == "day"
    chain(
        ("ReadRollUp", {"patterns": "days.parquet", "every": "month"}),
        ("ToRows", {"key": "site", "schema": True, "text": True}),
        ("WriteToCsv", {"path": "daily.csv"}),
    )
    found = sorted((row["site"], row["period_end"][:10], row["estimate"]) for row in rows_in(tmp_path))
    assert found == [("blog", "2026-04-01", 1), ("shop", "2026-04-01", 3)]


def test_the_example_with_a_combine_fn():
    run_yaml(COMBINE)  # It ends in AssertEqual.
    with pytest.raises(Exception, match="Failed assert"):
        run_yaml(COMBINE.replace("visitors: 2", "visitors: 3"))


def test_windows_as_mappings():
    assert as_window({"every": "week", "timezone": "Asia/Tokyo"}) == CalendarWindows("week", "Asia/Tokyo")
    assert as_window({"size": 600, "offset": 60}) == FixedWindows(600, 60)
    assert as_window({"size": 600, "period": 60}) == SlidingWindows(600, 60)
    for wrong in ({"size": "1d"}, {"type": "fixed", "size": 60}, {"every": "day", "size": 60}, {"period": 60}):
        with pytest.raises(SketchError, match=re.escape("{every: day}")):
            SketchDistinct.Globally(window=wrong)
