"""Keys of every flat type, from every kind of frame, make the groups that their values say."""

import collections
import datetime as dt
import uuid
import zoneinfo
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from beam_sketches import CountMin, Kmv, SketchError, SketchTable, TopItems

PARIS = zoneinfo.ZoneInfo("Europe/Paris")
TEXTS = ["", "a", "b" * 30]
RISING = [
    *((kind, [-128, -1, 0, 127]) for kind in (pa.int8(), pa.int32(), pa.int64())),
    (pa.int64(), [-(2**63), 0, 2**63 - 1]),
    (pa.uint64(), [0, 2**63, 2**64 - 1]),
    (pa.bool_(), [False, True]),
    *((kind, [-np.inf, 0.0, 0.5]) for kind in (pa.float32(), pa.float64())),
    *((kind(5, 2), [Decimal("-1.50"), Decimal("0.10")]) for kind in (pa.decimal32, pa.decimal64, pa.decimal128)),
    (pa.decimal256(60), [Decimal(1), Decimal(10**50)]),
    *((kind, TEXTS) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    (pa.string(), ["0", "007", "7", "10", "-1", "a"]),
    *((kind, [b"\0\0", b"a\xff"]) for kind in (pa.binary(), pa.binary(2), pa.binary_view())),
    *((kind, [dt.date(1969, 12, 31), dt.date(2024, 2, 29)]) for kind in (pa.date32(), pa.date64())),
    (pa.timestamp("s"), [dt.datetime(1960, 1, 1), dt.datetime(2024, 1, 1)]),
    (pa.timestamp("us", "Europe/Paris"), [dt.datetime(2024, 10, 27, hour, tzinfo=dt.UTC) for hour in (0, 1)]),
    *((kind, [dt.time(0), dt.time(23, 59)]) for kind in (pa.time32("s"), pa.time64("us"))),
    (pa.duration("ms"), [dt.timedelta(-1), dt.timedelta(1)]),
    (pa.uuid(), [uuid.UUID(int=1), uuid.UUID(int=2**127)]),
    (pa.null(), []),
]


def totals(data, key="key"):
    table = SketchTable.build(data, CountMin(), item="item", key=key)
    return [(*key, sketch.total) for key, _, sketch in table]


def keyed(column):
    return pa.table({"key": column, "item": np.arange(len(column))})


@pytest.mark.parametrize(("kind", "values"), RISING, ids=lambda value: str(value)[:24])
def test_keys_come_back_in_order_from_every_layout(kind, values):
    cells = [value.bytes if kind == pa.uuid() else value for value in values]
    plain = pa.array([*cells[::-1], None, *cells], kind)
    layouts = [
        plain[:0],
        plain,
        pa.chunked_array([plain[:1], plain[1:1], plain[1:]]),
        pa.chunked_array([plain[i : i + 1] for i in range(len(plain))] + [plain[:0]] * 5),
        pa.DictionaryArray.from_arrays(
            pa.array([None if i == len(cells) else i for i in range(len(plain))], "i1"), plain
        ),
    ]
    assert totals(map(keyed, layouts)) == totals([keyed(layout) for layout in layouts[::-1]])
    assert totals(map(keyed, layouts)) == [*((value, 8) for value in values), (None, 4)]
    for layout in layouts[1:]:
        assert totals(keyed(layout)) == [*((value, 2) for value in values), (None, 1)]


def test_an_unused_entry_of_a_dictionary_is_no_group():
    assert totals(keyed(pa.DictionaryArray.from_arrays([1, 1, 2, 1], ["a", "b", "b"]))) == [("b", 4)]


def test_zeros_are_one_key_and_nan_is_missing():
    assert totals(keyed(pa.array([0.0, -0.0, np.nan, None]))) == [(0, 2), (None, 2)]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([pa.array([1, None, -2], "i1"), pa.nulls(1), pa.array([1, 2**40])], [(-2, 1), (1, 2), (2**40, 1), (None, 2)]),
        ([pa.array([-1, 1]), pa.array([1, 2**64 - 1], "u8")], [(-1, 1), (1, 2), (2**64 - 1, 1)]),
        ([pa.array([Decimal(".5"), Decimal(1)]), pa.array([0.5]), pa.array([1])], [(0.5, 2), (1, 2)]),
        ([pa.array([Decimal(".5")]), pa.array([Decimal("0.500"), Decimal(70)])], [(0.5, 2), (70, 1)]),
        ([pa.array([True]), pa.array([1, 2])], [(1, 2), (2, 1)]),
        ([pa.array(["a", None]), pa.array([b"a"])], [(b"a", 2), (None, 1)]),
        (
            [pa.array([1], pa.timestamp("s", "Asia/Tokyo")), pa.array([1000], pa.timestamp("ms", "UTC"))],
            [(dt.datetime.fromtimestamp(1, dt.UTC), 2)],
        ),
    ],
)
def test_a_key_goes_by_value_when_its_type_changes_from_table_to_table(columns, expected):
    assert totals(map(keyed, columns)) == totals(map(keyed, columns[::-1])) == expected


@pytest.mark.parametrize(
    "columns", [[[1], ["1"]], [[2**53 + 1], [0.5]], [[Decimal("0.1")], [0.1]], [[dt.date.min], [dt.datetime.min]]]
)
def test_keys_that_no_one_type_holds_are_refused(columns):
    for order in (columns, columns[::-1]):
        with pytest.raises(SketchError, match=r"key column 'key'.*Convert it to one type"):
            totals(keyed(pa.array(values)) for values in order)


def test_several_keys_with_missing_parts_agree_with_a_counter():
    random = np.random.default_rng(1)
    columns = {name: [choices[i] for i in random.integers(0, 3, 500)] for name, choices in (
        ("a", ["x", "y", None]), ("b", [2**62, -1, None]), ("c", [0.5, 1.5, None])
    )}  # fmt: skip
    counts = collections.Counter(zip(*columns.values(), strict=True))
    rising = sorted(counts, key=lambda key: [(part is None, part) for part in key])
    assert totals(pa.table(columns | {"item": range(500)}), list("abc")) == [(*key, counts[key]) for key in rising]


VISITS = pa.table(
    {
        "site": ["shop", None, "shop", "shop"],
        "page": [1, 2, None, 1],
        "bytes": [5, 6, 7, None],
        "when": [dt.datetime(2024, 10, 27, hour) for hour in (0, 1, 23, 23)],
    }
)
FRAMES = {
    "batches": lambda: VISITS.to_batches(1),
    "reader": lambda: VISITS.to_reader(),
    "pandas": lambda: VISITS.to_pandas(),
    "pandas categories": lambda: VISITS.to_pandas(strings_to_categorical=True),
    "pandas on Arrow": lambda: VISITS.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda: pl.from_arrow(VISITS),
    "lazy polars": lambda: pl.from_arrow(VISITS).lazy(),
    "relation": lambda: duckdb.connect().from_arrow(VISITS),
    "cursor": lambda: duckdb.connect().execute("select * from VISITS"),
    "a mix": lambda: iter([VISITS[:1], VISITS[1:3].to_pandas(), pl.from_arrow(VISITS[3:])]),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_every_kind_of_frame_gives_the_same_table(frame):
    options = {"item": "page", "key": "site", "weight": "bytes", "time": "when", "every": "day"}
    day = dt.datetime(2024, 10, 27, tzinfo=PARIS)
    assert list(SketchTable.build(frame(), CountMin(), timezone="Europe/Paris", **options)) == [
        (("shop",), day, CountMin().build([1], [5])),
        ((None,), day, CountMin().build([2], [6])),
    ]


@pytest.mark.parametrize("size", [3, 70_000])
def test_a_buffer_that_the_caller_refills_is_read_before_the_next_is_asked_for(size):
    buffer = np.empty(size, np.int64)

    def frames():
        for value in (1, 2, 3):
            buffer[:] = value
            yield pa.table({"key": buffer, "item": buffer, "weight": buffer})

    table = SketchTable.build(frames(), TopItems(), item="item", key="key", weight="weight")
    assert [(key, sketch.top(1)[0][0], sketch.total) for (key,), _, sketch in table] == [
        (n, n, n * size) for n in (1, 2, 3)
    ]


def test_without_rows_there_is_a_group_only_if_there_is_no_key():
    assert list(SketchTable.build([], Kmv(), item="item")) == [((), None, Kmv().build([]))]
    assert list(SketchTable.build(VISITS[:0], Kmv(), item="page", key="site", time="when", every="day")) == []


@pytest.mark.parametrize(
    ("data", "options", "error", "complaint"),
    [
        (VISITS, {"item": "user"}, SketchError, "no column 'user'.*'site'"),
        (VISITS.to_pandas(), {"item": "page", "key": "Site"}, SketchError, "no column 'Site'"),
        (VISITS, {"item": "page", "weight": "bytes"}, TypeError, "no weights"),
        (VISITS, {"item": "page", "time": "when"}, SketchError, "both or neither"),
        (VISITS, {"item": "page", "time": "when", "every": "decade"}, SketchError, "quarter, year, not 'decade'"),
        (VISITS, {"item": "page", "key": ["site", "site"]}, SketchError, "must differ"),
        (VISITS, {"item": len}, TypeError, "item= takes the name"),
        (keyed(pa.array([[1]])), {"item": "item", "key": "key"}, TypeError, "cannot be a key"),
        (pd.DataFrame({"a": [1, "1"]}), {"item": "a", "key": "a"}, SketchError, "one group could be two"),
        ({"page": [1]}, {"item": "page"}, TypeError, "not from the dict"),
        ([1, 2], {"item": "page"}, TypeError, "not from the int"),
    ],
)
def test_what_cannot_be_built_is_refused_with_the_cause(data, options, error, complaint):
    with pytest.raises(error, match=complaint):
        SketchTable.build(data, Kmv(), **options)
