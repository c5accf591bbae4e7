import collections
import datetime
import decimal
import json
import os
import shutil
import uuid
from pathlib import Path

import apache_beam as beam
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.transforms import trigger
from apache_beam.transforms.window import FixedWindows, IntervalWindow, SlidingWindows, TimestampedValue

from beam_sketches import CountMin, Kmv, SketchError, SketchTable, TopItems, from_bytes
from beam_sketches.io import InputError, ReadSketches, RollUpSketches, WriteSketches
from beam_sketches.io.read_sketches import ReadSketchTables
from beam_sketches.tables.stored import StoredTables
from beam_sketches.transforms import BuildSketchTables, CalendarWindows, SketchFrequencies, SketchPerKey
from tests.files.bucket import BUCKET
from tests.fourth_sketch import Buckets
from tests.transforms.running import AS_A_CLUSTER, batch_pipeline, panes_of, run
from tests.transforms.test_sketch_tables import BY_DAY, PARTS, VISITS, assert_same

GOLDEN = Path(__file__).parents[1] / "tables" / "golden"
DAY = 86_400
MARCH = 1_709_251_200  # 2024-03-01T00:00Z
PARIS_DAYS = CalendarWindows("day", "Europe/Paris")
SEEN = []


def keep(pair, window=beam.DoFn.WindowParam, time=beam.DoFn.TimestampParam):
    SEEN.append((pair[0], int(window.start if isinstance(window, IntervalWindow) else time), pair[1]))


def rows_of(transform):
    """`(key, second, sketch)` for each pair: the window's start, or without one the pair's time."""
    SEEN.clear()
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        pipeline | transform | beam.Map(keep)
    return list(SEEN)


def store(path, elements, window=None, second=MARCH, **options):
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        sketches = pipeline | beam.Create(elements, reshuffle=False)
        if window:
            sketches = sketches | beam.Map(lambda x: TimestampedValue(x, second)) | beam.WindowInto(window)
        sketches | WriteSketches(path, **options)
    return path


def restated(source, path, **changes):
    """A table as another run would have written it, with other metadata. It is quicker than a pipeline."""
    table = pq.read_table(source)
    fields = json.loads(table.schema.metadata[b"beam_sketches"])
    fields |= {"shard": fields["shard"] | {"write": uuid.uuid4().hex}} | changes
    pq.write_table(table.replace_schema_metadata({"beam_sketches": json.dumps(fields)}), path)
    return path


@pytest.mark.parametrize("spec", [Kmv(16, seed=2**63 + 1), CountMin.sample(16, 3)], ids=["kmv", "count-min"])
def test_a_roll_up_has_the_bytes_of_sketching_the_data(spec):
    rng = np.random.default_rng(1)
    seconds = MARCH + 26 * DAY + rng.integers(0, 10 * DAY, 3000)  # over a month's end and a change of the clocks
    columns = {"site": rng.choice(["a", "b"], 3000), "os": rng.integers(0, 3, 3000), "user": rng.integers(0, 900, 3000)}
    table = pa.table(columns | {"when": seconds})
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        sketch = SketchPerKey(spec, key=("site", "os"), item="user", time="when", window=PARIS_DAYS)
        pipeline | beam.Create([table]) | sketch | WriteSketches("days", key=("site", "os"), shards=3)
    april, users = MARCH + 31 * DAY - 7200, collections.defaultdict(list)
    for row in table.to_pylist():
        users[row["site"], april if row["when"] >= april else MARCH - 3600].append(row["user"])
    read = RollUpSketches("days", key="site", every="month")
    assert {(key, start): sketch.to_bytes() for key, start, sketch in rows_of(read)} == {
        group: spec.build(items).to_bytes() for group, items in users.items()
    }
    assert (read.contents.spec, read.contents.item, read.contents.kinds) == (spec, ("user",), {"number"})
    query = "select count(distinct (site, os)), typeof(any_value(period)) from 'days/*.parquet'"
    assert duckdb.sql(query).fetchall() == [(6, "TIMESTAMP WITH TIME ZONE")]


@pytest.mark.parametrize(
    ("name", "spec"),
    [("kmv", Kmv(8, seed=7)), ("count_min", CountMin(16, 2)), ("top_items", TopItems(32, CountMin(256, 2)))],
)
def test_tables_of_format_version_1_still_open(name, spec):
    read = ReadSketches(GOLDEN / f"{name}.parquet")
    assert (read.contents.spec, read.contents.item, read.contents.period.timezone) == (spec, ("user",), "Europe/Paris")
    assert {key: (start, sketch, sketch.kinds) for key, start, sketch in rows_of(read)} == {
        "a": (MARCH - 3600, spec.build(range(20)), {"number"}),
        None: (MARCH - 3600, spec.build([1]), {"number"}),
    }


def test_what_is_written_today_is_format_version_1():
    spec = Kmv(8, seed=7)
    store("t.parquet", [("a", spec.build(range(20))), (None, spec.build([1]))], PARIS_DAYS, key="site", item="user")
    ours, golden = pq.read_table("t.parquet"), pq.read_table(GOLDEN / "kmv.parquet")
    fields = [json.loads(table.schema.metadata[b"beam_sketches"]) for table in (ours, golden)]
    fields[0]["shard"]["write"] = fields[1]["shard"]["write"]
    assert fields[0] == fields[1]
    assert ours.sort_by("site").equals(golden.sort_by("site"))


def test_keys_of_every_column_type_come_back_and_merge():
    when = datetime.datetime(2024, 3, 1, 1, 2, 3, 4)
    key = (1.5, 2**64 - 1, decimal.Decimal("0.10"), when.date(), when, when.replace(tzinfo=datetime.UTC), b"\xff", True)
    keys = [(*key, uuid.UUID(int=5)), (1, -1, *[None] * 7)]
    store("t.parquet", [(key, Kmv().build([i])) for key in keys for i in (1, 2)], key=list("abcdefghi"))
    assert {key: sketch.value for key, _, sketch in rows_of(RollUpSketches("t.parquet"))} == dict.fromkeys(keys, 2)


@pytest.mark.parametrize(
    ("elements", "problem"),
    [
        ([(1, Kmv().build([1])), ("1", Kmv().build([1]))], "holds int64 and string"),
        ([(datetime.date.min, Kmv().build([1])), (datetime.datetime.min, Kmv().build([1]))], "Convert it to one type"),
        ([(1, Kmv().build([1])), (2, Kmv(8).build([1]))], "has one spec"),
        ([(1, from_bytes(Kmv().build([1]).to_bytes()))], "Pass spec="),
        ([], "Pass spec="),
    ],
)
def test_a_failed_run_leaves_the_old_table(elements, problem):
    shutil.copy(GOLDEN / "kmv.parquet", "t.parquet")
    with pytest.raises(Exception, match=problem):
        store("t.parquet", elements, key="site")
    assert os.listdir() == ["t.parquet"]
    assert Path("t.parquet").read_bytes() == (GOLDEN / "kmv.parquet").read_bytes()


def test_a_folder_holds_the_old_table_or_the_new_wherever_the_run_is_killed(monkeypatch):
    store("t", [(i, CountMin().build([1])) for i in range(4)], key="site", shards=2)
    moments = []

    def noting(step):
        def noted(*arguments):
            moments.append(shutil.copytree("t", f"moment-{len(moments)}"))
            return step(*arguments)

        return noted

    monkeypatch.setattr(os, "replace", noting(os.replace))
    monkeypatch.setattr(os, "remove", noting(os.remove))
    store("t", [(i, CountMin().build([1], [10])) for i in range(4)], key="site", shards=3)
    totals = [[row[2].total for row in rows_of(ReadSketches(folder))] for folder in [*moments, "t"]]
    assert totals == [[1] * 4] * 3 + [[10] * 4] * 4
    assert len(os.listdir("t")) == 3


@pytest.mark.parametrize("shards", [1, 2])
def test_a_table_is_replaced_on_any_beam_file_system(shards):
    path = f"bucket://tables-{shards}/t.parquet"
    for item in (1, 2):
        store(path, [Kmv().build([item])], shards=shards)
    assert [sketch for _, _, sketch in rows_of(ReadSketches(path))] == [Kmv().build([2])]
    assert sum(name.startswith(f"bucket://tables-{shards}/") for name in BUCKET) == shards


def test_a_folder_that_lacks_a_shard_is_refused():
    store("t", [Kmv().build([1])], shards=3)
    assert [(key, sketch.value) for key, _, sketch in rows_of(ReadSketches("t"))] == [((), 1)]
    min(Path("t").iterdir()).unlink()
    with pytest.raises(InputError, match="one of the 3 files of a sketch table, but 1 of them cannot be found"):
        ReadSketches("t")


def test_a_table_that_is_matched_twice_or_copied_is_read_once():
    shutil.copy(GOLDEN / "count_min.parquet", "a.parquet")
    shutil.copy("a.parquet", "copy.parquet")
    restated("a.parquet", "other.parquet")
    [(_, _, sketch)] = rows_of(RollUpSketches(["a.parquet", "*.parquet"], key=()))
    assert sketch.total == 2 * 21


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"spec": {"type": "kmv", "k": 8, "seed": "8", "pairwise": False}}, "differ in spec.*seed=7.*seed=8"),
        ({"item": ["page"]}, "differ in what they count.*'user'.*'page'"),
        ({"weight": "bytes"}, "differ in what they count.*weighted by 'bytes'"),
        ({"kinds": ["text"]}, "differ in the kind of item.*number.*text.*integers="),
        ({"period": {"every": "day", "timezone": "UTC"}}, "differ in time zone.*Europe/Paris.*UTC"),
        ({"period": {"every": "week", "timezone": "Europe/Paris"}}, "holds weeks in .* cannot give months"),
        ({"period": None}, "holds no periods"),
        ({"key": []}, "no column 'site'"),
        ({"version": 2, "spec": "changed"}, "format version 2.*Upgrade"),
        ({"spec": {}}, "damaged metadata"),
    ],
)
def test_tables_that_cannot_be_merged_are_refused(changes, problem):
    other = restated(GOLDEN / "kmv.parquet", "other.parquet", **changes)
    with pytest.raises(InputError, match=problem) as refusal:
        RollUpSketches([GOLDEN / "kmv.parquet", other], every="month")
    assert "other.parquet" in str(refusal.value)


def test_a_key_that_is_text_in_one_table_and_a_number_in_another_is_refused():
    store("t.parquet", [(1, Kmv(8, seed=7).build([1]))], PARIS_DAYS, key="site")
    with pytest.raises(InputError, match="one group could be two"):
        ReadSketches([GOLDEN / "kmv.parquet", "t.parquet"])


def test_hours_add_up_to_the_days_of_another_zone_only_where_they_fit():
    store("t.parquet", [Kmv().build([1])], FixedWindows(3600), second=MARCH + 18 * 3600)
    [(_, start, _)] = rows_of(RollUpSketches("t.parquet", every="day", timezone="Asia/Tokyo"))
    assert start == MARCH + 15 * 3600
    with pytest.raises(Exception, match="lies in two days in Asia/Kolkata"):
        rows_of(RollUpSketches("t.parquet", every="day", timezone="Asia/Kolkata"))
    with pytest.raises(InputError, match="cannot give months in UTC"):
        RollUpSketches(GOLDEN / "kmv.parquet", every="month", timezone="UTC")


def test_a_damaged_table_is_refused(write):
    data = (GOLDEN / "kmv.parquet").read_bytes()
    at = data.index(Kmv(8, seed=7).build(range(20)).to_bytes()[-8:])
    write("t.parquet", data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    with pytest.raises(Exception, match=r"'t\.parquet', row group 1: the file is cut off, damaged"):
        rows_of(ReadSketches("t.parquet"))


def test_a_callers_hash_family_must_be_given_again():
    spec = CountMin.sample(4, 2, family=lambda seed, hashes, width: (hashes ^ np.uint64(seed)) % np.uint64(width))
    store("t.parquet", [spec.build(range(9))])
    with pytest.raises(InputError, match="family="):
        ReadSketches("t.parquet")
    assert rows_of(ReadSketches("t.parquet", family=spec.family))[0][2] == spec.build(range(9))


def test_only_a_sketch_table_is_ever_replaced(write):
    pq.write_table(pa.table({"id": [1]}), "data.parquet")
    write("logs/a.csv", "id\n1\n")
    os.mkdir("tables")
    shutil.copy(GOLDEN / "kmv.parquet", "tables")
    for path, problem in [("data.parquet", "not replaced"), ("logs", "not replaced"), ("tables", "other tables")]:
        with pytest.raises(InputError, match=problem):
            WriteSketches(path)


@pytest.mark.parametrize(
    ("window", "problem"),
    [
        (beam.WindowInto(SlidingWindows(60, 10)), "without overlap"),
        (
            beam.WindowInto(
                FixedWindows(60),
                trigger=trigger.Repeatedly(trigger.AfterCount(1)),
                accumulation_mode=trigger.AccumulationMode.ACCUMULATING,
            ),
            "more than once",
        ),
    ],
)
def test_rows_that_would_repeat_each_other_are_not_stored(window, problem):
    sketches = beam.Pipeline(runner="FnApiRunner") | beam.Create([1]) | window | SketchFrequencies.Globally()
    with pytest.raises(SketchError, match=problem):
        sketches | WriteSketches("t.parquet")


@pytest.mark.parametrize(("spec", "shards"), [(CountMin(16, 2), 1), (Buckets(), 3)], ids=["count-min", "fourth"])
@pytest.mark.parametrize("arguments", [(), AS_A_CLUSTER], ids=["alone", "cluster"])
def test_built_tables_are_stored_with_their_contents_and_rolled_up(spec, shards, arguments):
    expected = SketchTable.build(VISITS, spec, **BY_DAY)
    run(PARTS, BuildSketchTables(spec, **BY_DAY), WriteSketches("t/", shards=shards), arguments=arguments)
    assert (SketchTable.read("t").contents, list(SketchTable.read("t"))) == (expected.contents, list(expected))
    sizes = [pq.read_metadata(path).num_rows for path in Path("t").iterdir()]
    assert len(sizes) == shards
    assert max(sizes) - min(sizes) <= 1

    months = expected.rollup(key="site", every="month")
    with batch_pipeline(*arguments) as pipeline:
        tables = panes_of(pipeline | ReadSketchTables(StoredTables("t", key="site", roll_up=True, every="month")))
        pairs = pipeline | RollUpSketches("t", key="site", every="month")
        panes, grouped = panes_of(pairs), panes_of(pairs | beam.GroupByKey())
        pairs | WriteSketches("months.parquet", key="site")
    assert_same([pane.value for pane in tables], months)
    assert list(SketchTable.read("months.parquet")) == list(months)
    places = [{(p.value[0], p.window, p.timestamp, p.info.index, p.info.timing) for p in ps} for ps in (panes, grouped)]
    assert places[0] == places[1]


def test_a_table_without_rows_is_stored():
    run([], BuildSketchTables(Kmv(), **BY_DAY), WriteSketches("t.parquet"))
    table = SketchTable.read("t.parquet")
    assert (len(table), table.key, table.every) == (0, ("site", "os"), "day")


@pytest.mark.parametrize(
    ("options", "given", "problem"),
    [({"item": "bytes"}, {}, "what they count"), ({"key": "site"}, {}, "Roll both up"), ({}, {"key": "os"}, "key=")],
)
def test_tables_that_differ_are_not_stored_as_one(options, given, problem):
    tables = [SketchTable.build(VISITS, Kmv(), **BY_DAY | changes) for changes in ({}, options)]
    with pytest.raises(Exception, match=problem):
        run(tables, WriteSketches("t.parquet", **given))
    assert os.listdir() == []


@pytest.mark.parametrize("chunk_bytes", [1, 10**6], ids=["in two chunks", "in one chunk"])
def test_the_keys_of_a_decimal_column_are_stored_as_decimals(chunk_bytes, monkeypatch):
    monkeypatch.setattr("beam_sketches.io.chunks.ROW_GROUP_BYTES", chunk_bytes)
    prices = [decimal.Decimal(text) for text in ("0.10", "0.25", "3.00")]
    sketch = SketchPerKey(Kmv(), key="price", item="price")
    run([pa.table({"price": prices})], sketch, WriteSketches("t.parquet", key="price"))
    assert [(type(key), key) for (key,), _, _ in SketchTable.read("t.parquet")] == [(type(p), p) for p in prices]


def test_a_rolling_table_is_not_stored():
    with pytest.raises(Exception, match="cannot be stored"):
        run([SketchTable.build(VISITS, Kmv(), **BY_DAY).rolling(2)], WriteSketches("t.parquet"))
