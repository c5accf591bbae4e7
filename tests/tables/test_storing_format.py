"""What is stored comes back, from this version and from the first; what is damaged or newer is refused."""

import datetime
import decimal
import json
import shutil
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches import CountMin, IncompatibleSketches, Kmv, SketchTable, from_bytes
from beam_sketches.errors import InputError
from beam_sketches.tables.format import ORIGIN_KEY
from tests.fourth_sketch import Buckets
from tests.tables.storing import of_rows, visits

GOLDEN = Path(__file__).parent / "golden"
read = SketchTable.read


def rewritten(source, path, table=None, records=None, **changes):
    """A sound Parquet file with other columns, other records or other fields."""
    metadata = pq.read_metadata(source).metadata
    fields = json.loads(metadata[b"beam_sketches"]) | changes
    metadata = {b"beam_sketches": json.dumps(fields)} | ({ORIGIN_KEY: records} if records else {})
    pq.write_table((pq.read_table(source) if table is None else table).replace_schema_metadata(metadata), path)
    return path


@pytest.mark.parametrize("path", sorted(GOLDEN.iterdir()), ids=lambda path: path.name)
def test_every_golden_table_opens_whole(path):
    table, stored = read(path), pq.read_table(path).to_pylist()
    expected = {(tuple(map(row.get, table.key)), row.get("period")): from_bytes(row["sketch"]) for row in stored}
    assert len(expected) == len(stored) > 1
    assert {(key, period): sketch for key, period, sketch in table} == expected
    table.write("again.parquet")
    assert read("again.parquet").to_arrow() == table.to_arrow()


def test_a_released_table_adds_to_new_ones_and_repeats_its_own_roll_up():
    shutil.copy(GOLDEN / "count_min.parquet", "old.parquet")
    rows = pa.table({"site": ["a"], "user": [1], "when": [datetime.date(2024, 3, 1)]})
    options = {"item": "user", "key": "site", "time": "when", "every": "day", "timezone": "Europe/Paris"}
    SketchTable.build(rows, CountMin(16, 2), **options).write("new.parquet")
    read(["old.parquet", "new.parquet"]).rollup(every="month").write("month.parquet")
    assert (read("month.parquet").merged().total, read("month.parquet").time) == (22, "when")
    with pytest.raises(IncompatibleSketches, match="count twice"):
        SketchTable.merge([read("month.parquet"), read("old.parquet").rollup(every="month")])


def test_only_fields_are_added_to_what_the_first_version_reads():
    of_rows(visits(1)).write("t", shards=2)
    ours = json.loads(pq.read_metadata(min(Path("t").iterdir())).metadata[b"beam_sketches"])
    golden = json.loads(pq.read_metadata(min((GOLDEN / "sharded_top_items").iterdir())).metadata[b"beam_sketches"])
    assert ours["version"] == 1
    assert set(ours) - set(golden) == {"time"}
    assert set(ours["shard"]) - set(golden["shard"]) == {"turn", "folder"}


def test_a_new_type_of_sketch_is_stored_by_its_registration_alone():
    rows = visits(1, 2, pages="abcdefgh")
    of_rows(rows, Buckets(32)).write("t", shards=2)
    table = read("t").where("site = 'shop'").rollup()
    assert (table.spec, table.kinds) == (Buckets(32), {"text"})
    assert [(key, sketch.bits) for key, _, sketch in table] == [(("shop",), Buckets(32).build(list("abcdefgh")).bits)]


@pytest.mark.parametrize(
    "changes",
    [
        {"spec": {"type": "quantiles", "k": 200}},
        {"kinds": ["interval"]},
        {"period": {"every": "decade", "timezone": "UTC"}},
        {"version": 2, "shard": None},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_table_of_a_later_version_asks_for_an_upgrade(changes):
    with pytest.raises(InputError, match="Upgrade beam-sketches") as refusal:
        read(rewritten(GOLDEN / "kmv.parquet", "t.parquet", **changes))
    assert "damaged" not in str(refusal.value).lower()


@pytest.mark.parametrize(
    "changes",
    [
        {"key": ["other"]},
        {"key": [1]},
        {"item": None},
        {"weight": 5},
        {"kinds": 5},
        {"spec": []},
        {"period": "day"},
        {"period": {"every": "fixed"}},
        {"period": {"every": "day", "timezone": "Nowhere"}},
        {"shard": {"write": "a", "number": 1, "of": 1, "replaces": []}},
        {"shard": {"write": "a", "number": 0, "of": 10**15, "replaces": []}},
        {"shard": {"write": "a", "number": 0, "of": 1, "replaces": ["a"]}},
        {"records": b"not base64"},
        {"records": b"bm90IHpsaWI="},
    ],
    ids=str,
)
def test_damaged_metadata_is_refused_with_the_files_name(changes):
    with pytest.raises(InputError, match=r"t\.parquet"):
        read(rewritten(GOLDEN / "kmv.parquet", "t.parquet", **changes))


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("sketch", pa.array([1, 2])),
        ("sketch", pa.nulls(2, pa.binary())),
        ("sketch", pa.array([b"", b""])),
        ("sketch", pa.array([Kmv(8, seed=8).build([1]).to_bytes()] * 2)),
        ("sketch", pa.array([CountMin(16, 2).build([1]).to_bytes()] * 2)),
        ("period", pa.array(["a", "b"])),
        ("period", pa.nulls(2, pa.timestamp("us", "UTC"))),
        ("period", pa.array([2**62] * 2, pa.timestamp("us", "UTC"))),
    ],
)
def test_a_column_that_does_not_fit_the_metadata_is_refused(name, column):
    table = pq.read_table(GOLDEN / "kmv.parquet")
    rewritten(GOLDEN / "kmv.parquet", "t.parquet", table.set_column(table.schema.names.index(name), name, column))
    with pytest.raises(InputError, match=r"t\.parquet"):
        read("t.parquet").rollup(every="month").estimates()


_MOMENT = datetime.datetime(2026, 3, 1, 1, 2, 3)
KEYS = {
    **{name: [1, 100] for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")},
    **{name: [0.5, 2.0] for name in ("float16", "float32", "float64")},
    **{name: ["a", "é"] for name in ("string", "large_string", "string_view")},
    **{name: [b"a", b"\xff"] for name in ("binary", "large_binary", "binary_view")},
    **{name: [datetime.date(1960, 1, 1), _MOMENT.date()] for name in ("date32", "date64")},
    "uint64": [1, 2**64 - 1],
    "bool_": [False, True],
    "uuid": [uuid.UUID(int=1).bytes, uuid.UUID(int=2**127).bytes],
}
KEY_COLUMNS = [
    *(pa.array([*values, None], getattr(pa, name)()) for name, values in KEYS.items()),
    *(
        pa.array([decimal.Decimal("-0.25"), decimal.Decimal("1.5"), None], make(9, 2))
        for make in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)
    ),
    *(
        pa.array([1, 2000, None], arrow_type)
        for unit in ("s", "ms", "us", "ns")
        for arrow_type in (
            pa.timestamp(unit),
            pa.timestamp(unit, "Europe/Paris"),
            pa.duration(unit),
            (pa.time32 if unit in ("s", "ms") else pa.time64)(unit),
        )
    ),
    pa.array([b"ab", b"cd", None], pa.binary(2)),
    pa.array(["a", "b", None]).dictionary_encode(),
    pa.nulls(3),
]


@pytest.mark.parametrize("keys", KEY_COLUMNS, ids=lambda keys: str(keys.type))
def test_keys_of_every_flat_type_come_back_as_the_same_groups(keys):
    table = SketchTable.build(pa.table({"k": keys, "user": [1, 2, 3]}), Kmv(), item="user", key="k")
    table.write("t.parquet")
    both = SketchTable.merge([read("t.parquet"), table])
    assert len(table) == (1 if keys.type == pa.null() else 3)
    for other in (read("t.parquet"), both):  # Parquet has milliseconds in the place of seconds.
        assert other.estimates().cast(table.estimates().schema) == table.estimates()
    assert len(read("t.parquet").where("k is null")) == 1
