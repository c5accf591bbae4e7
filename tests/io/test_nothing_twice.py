"""The transforms record what a table was made from, and refuse the same repeats and losses as `SketchTable`."""

import apache_beam as beam
import pytest

from beam_sketches import SketchTable
from beam_sketches.io import InputError, ReadSketches, ReadTables, RollUpSketches, WriteSketches
from beam_sketches.io.read_sketches import ReadSketchTables
from beam_sketches.tables.stored import StoredTables
from beam_sketches.transforms import BuildSketchTables, CalendarWindows, MergeSketches, SketchTopItems
from tests.io.test_sketch_tables import rows_of
from tests.tables.storing import TOP, counts, day, exact, of_files, of_rows, save_data, visits

read = SketchTable.read
TWICE = "would count twice"
DAYS = CalendarWindows("day")


def run(build):
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        build(pipeline)


def days_of(pipeline, file, as_tables=False, time="when", **options):
    rows = pipeline | ReadTables(file, ["site", "page"], time=time, **options)
    if as_tables:
        return rows | BuildSketchTables(TOP, key="site", item="page", time=time, every="day")
    return rows | SketchTopItems.PerKey(TOP, key="site", item="page", time=time, window=DAYS)


@pytest.mark.parametrize("as_tables", [False, True])
def test_the_files_and_the_condition_that_were_read_are_recorded(as_tables):
    save_data("data.parquet", visits(1))
    run(
        lambda p: (
            days_of(p, "data.parquet", as_tables, where="site = 'shop'") | WriteSketches("t", key="site", shards=2)
        )
    )
    assert counts(SketchTable.merge([read("t"), of_files("data.parquet", where="site = 'blog'")])) == exact(visits(1))
    of_files("data.parquet").write("all.parquet")
    with pytest.raises(InputError, match=TWICE):
        ReadSketches(["t", "all.parquet"])
    [(_, _, sketch)] = rows_of(RollUpSketches(["t", "all.parquet"], key=(), allow_repeats=True))
    assert sketch.total == 6


def test_the_next_day_does_not_replace_the_last_unless_asked_to():
    of_rows(visits(1)).write("t.parquet")
    save_data("2.parquet", visits(2))
    with pytest.raises(Exception, match=r"would lose its rows from 2026-03-01.*overwrite=True"):
        run(lambda p: days_of(p, "2.parquet") | WriteSketches("t.parquet", key="site"))
    assert counts(read("t.parquet")) == exact(visits(1))
    run(lambda p: days_of(p, "2.parquet") | WriteSketches("t.parquet", key="site", overwrite=True))
    assert counts(read("t.parquet")) == exact(visits(2))


@pytest.mark.parametrize("as_tables", [False, True])
def test_a_roll_up_carries_on_what_its_rows_were_made_from(as_tables):
    of_rows(visits(1, 2, 3)).write("days.parquet")
    options = {"every": "month", "rename": {"site": "shop"}, "where": "shop = 'blog'", "until": day(3)}
    stored = StoredTables("days.parquet", roll_up=True, **options)
    reader = ReadSketchTables(stored) if as_tables else RollUpSketches("days.parquet", **options)
    run(lambda p: p | reader | WriteSketches("month.parquet", key="shop"))
    month, days = read("month.parquet", rename={"shop": "site"}), read("days.parquet")
    assert (counts(month), month.item, month.time) == (exact(visits(1, 2, sites=["blog"])), ("page",), "when")
    SketchTable.merge([month, days.where(since=day(3)).rollup(every="month")])
    with pytest.raises(InputError, match=TWICE):
        RollUpSketches(["month.parquet", "days.parquet"], key=())


def add_to_history(pipeline, **options):
    history = pipeline | ReadSketches("history.parquet") | beam.WindowInto(DAYS)
    both = (history, days_of(pipeline, "today.parquet")) | beam.Flatten() | MergeSketches.PerKey(TOP)
    both | WriteSketches("history.parquet", key="site", **options)


def test_a_pipeline_adds_each_night_to_the_history_once():
    of_files(save_data("today.parquet", visits(1))).write("history.parquet")
    for night in (2, 3):
        save_data("today.parquet", visits(night))
        run(add_to_history)
    with pytest.raises(Exception, match=f"{TWICE}: 'history.parquet' and the new data"):
        run(add_to_history)
    assert counts(read("history.parquet")) == exact(visits(1, 2, 3))
    run(lambda p: add_to_history(p, allow_repeats=True))
    assert counts(read("history.parquet")) == exact(visits(1, 2, 3, 3))


def test_new_data_by_another_time_column_does_not_join_the_history():
    of_rows(visits(1)).write("old.parquet")
    read("old.parquet", rename={"when": "signup"}).write("history.parquet")
    save_data("today.parquet", visits(2))
    with pytest.raises(Exception, match="differ in their time column"):
        run(add_to_history)


def test_tables_among_the_elements_bring_their_own_records(monkeypatch):
    monkeypatch.setattr("beam_sketches.io.chunks.ROW_GROUP_BYTES", 1)
    first, second = of_rows(visits(1)), of_rows(visits(2))
    run(lambda p: p | beam.Create([first, second]) | WriteSketches("t.parquet"))
    with pytest.raises(Exception, match=TWICE):
        SketchTable.merge([read("t.parquet"), second])
    with pytest.raises(Exception, match=TWICE):
        run(lambda p: p | beam.Create([first, second, first]) | WriteSketches("t.parquet"))
    assert counts(read("t.parquet")) == exact(visits(1, 2))
