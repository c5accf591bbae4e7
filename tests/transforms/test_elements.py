"""Every shape of element that the transforms take, and the errors for all others."""

import collections
import dataclasses
import datetime as dt
import uuid
from decimal import Decimal
from typing import NamedTuple

import apache_beam as beam
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from apache_beam.transforms.display import DisplayData
from apache_beam.transforms.window import FixedWindows, Sessions, TimestampCombiner, TimestampedValue

from beam_sketches import CountMin, Kmv, SketchError, TopItems
from beam_sketches.transforms import (
    CalendarWindows,
    CountDistinct,
    CountMinCombineFn,
    KmvCombineFn,
    SketchDistinct,
    SketchFrequencies,
    SketchTopItems,
)
from tests.top_items.guarantee import assert_guarantee
from tests.transforms.running import apply, batch_pipeline, counters_of, panes_of, run, source


class Visit(NamedTuple):
    country: str | None
    page: str | None
    size: int | None


@dataclasses.dataclass
class VisitRecord:
    country: str | None
    page: str | None
    size: int | None


VISITS = [
    Visit("fr", "/a", 3),
    Visit("fr", "/b", None),
    Visit(None, "/a", 1),
    Visit("fr", "/a", 4),
    Visit("de", None, 9),
]
TABLE = pa.Table.from_pylist([visit._asdict() for visit in VISITS])
SHAPES = {
    "named tuples": VISITS,
    "dicts": [visit._asdict() for visit in VISITS],
    "rows": [beam.Row(**visit._asdict()) for visit in VISITS],
    "dataclasses": [VisitRecord(*visit) for visit in VISITS],
    "tables": [TABLE[:2], TABLE[:0], pa.concat_tables([TABLE[2:3], TABLE[3:]])],
    "record batches": TABLE.to_batches(2),
    "data frames": [TABLE[:3].to_pandas(), pl.from_arrow(TABLE[3:])],
    "a mix": [VISITS[0], TABLE[1:4], VISITS[4]._asdict()],
}


@pytest.mark.parametrize("elements", SHAPES.values(), ids=SHAPES)
def test_rows_and_tables_by_field_name(elements):
    by_country = dict(run(elements, SketchTopItems.PerKey(key="country", item="page", weight="size")))
    assert by_country == {
        "fr": TopItems().build(["/a"], [7]),
        None: TopItems().build(["/a"]),
        "de": TopItems().build([]),
    }
    pairs = [(visit.country, visit.page) for visit in VISITS]
    assert run(elements, SketchFrequencies.Globally(item=("country", "page"))) == [CountMin().build(pairs)]
    assert dict(run(elements, CountDistinct.PerKey(key=("country", "page"), item=("size",)))) == {
        ("fr", "/a"): 2,
        **dict.fromkeys([("fr", "/b"), (None, "/a"), ("de", None)], 1),
    }


def test_items_and_arrays_mix_in_one_stream():
    elements = [1, np.array([1, 2, 2]), "a", None, pa.array(["a", None]), (1, "a"), pd.Series([3]), 0.5]
    expected = CountMin().build([1, 1, 2, 2, "a", "a", (1, "a"), 3, 0.5])
    assert (
        run(elements, SketchFrequencies.Globally())
        == run(elements, beam.CombineGlobally(CountMinCombineFn()))
        == [expected]
    )
    assert run([("k", element) for element in elements], SketchFrequencies.PerKey()) == [("k", expected)]
    assert run([("k", np.array([1, 2, 2]))], CountDistinct.PerKey()) == [("k", 2)]


def test_weighted_pairs():
    elements = [("a", 2), ("b", None), (np.array(["a", "c"]), np.array([3, 4])), (("a", 1), 5.0)]
    expected = CountMin().build(["a", "c", ("a", 1)], [5, 4, 5])
    assert run(elements, SketchFrequencies.Globally(weighted=True)) == [expected]
    assert run(elements, beam.CombineGlobally(CountMinCombineFn(weighted=True))) == [expected]
    assert run([(7, e) for e in elements], SketchFrequencies.PerKey(weighted=True)) == [(7, expected)]


def test_functions_and_keyed_rows():
    assert dict(run(["a", "bb", "cc", "a"], CountDistinct.PerKey(key=len))) == {1: 1, 2: 2}
    assert run(["a", "A"], SketchFrequencies.Globally(item=str.upper, weight=len)) == [CountMin().build(["A"], [2])]
    assert dict(run([("x", TABLE), ("y", VISITS[0])], CountDistinct.PerKey(item="page"))) == {"x": 2, "y": 1}


@pytest.mark.parametrize(
    "keys",
    [
        [1, None, -3],
        [2**62, None, -(2**62)],
        [1.0, 0.5, None],
        [True, None, False],
        [b"\xff", b"", None],
        [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
        [dt.datetime(2024, 1, 1, tzinfo=dt.UTC), None],
        [Decimal("1.50"), Decimal("2.00")],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        [None],
    ],
    ids=lambda keys: repr(keys[0]),
)
def test_keys_from_columns_are_plain_values_that_meet_the_same_keys_from_rows(keys):
    column = pa.array(keys * 3)
    tables = [
        pa.table({"key": c, "item": range(len(c))}) for c in (column, pa.DictionaryArray.from_arrays([0], column))
    ]
    found = run([*tables, *({"key": key, "item": -1} for key in keys)], CountDistinct.PerKey(key="key", item="item"))
    assert collections.Counter(found) == collections.Counter((key, 4) for key in keys)


def test_keys_from_fields_go_by_value():
    rows = [{"key": key, "item": item} for item, key in enumerate([np.int64(1), 1.0, 1, float("nan"), None, pd.NA])]
    assert dict(run(rows, CountDistinct.PerKey(key="key", item="item"))) == {1: 3, None: 3}


@pytest.mark.parametrize("key_count", [3, 5000])
def test_large_tables_give_each_key_its_own_rows(key_count):
    random = np.random.default_rng(key_count)
    frame = pd.DataFrame({"key": random.zipf(1.5, 300_000) % key_count, "item": random.zipf(1.1, 300_000)})
    frame["name"], frame["weight"] = frame["key"].astype(str), random.integers(0, 9, len(frame))
    table = pa.Table.from_pandas(frame)
    with batch_pipeline() as pipeline:
        tables = source(pipeline, [table[:100_000], table[100_000:]])
        counts = panes_of(tables | SketchFrequencies.PerKey(key="name", item="item", weight="weight"))
        top = panes_of(tables | SketchTopItems.PerKey(TopItems(20), key="key", item="item"))
    counts, top = dict(pane.value for pane in counts), dict(pane.value for pane in top)
    assert len(counts) == len(top) == frame["key"].nunique()
    for key, rows in list(frame.groupby("key"))[:200]:
        assert counts[str(key)] == CountMin().build(rows["item"], rows["weight"])
        assert_guarantee(top[key], collections.Counter(rows["item"]))


def test_many_single_elements_give_the_bytes_of_plain_python():
    items = np.random.default_rng(1).zipf(1.1, 40_000).tolist()
    assert run(items, SketchFrequencies.Globally()) == [CountMin().build(items)]
    assert dict(run([(item % 3, item) for item in items], SketchDistinct.PerKey())) == {
        key: Kmv().build([item for item in items if item % 3 == key]) for key in range(3)
    }


def test_empty_input_gives_one_empty_sketch_globally_and_nothing_in_windows():
    assert run([], SketchDistinct.Globally()) == [Kmv().build([])]
    assert run([], CountDistinct.Globally()) == [0]
    assert run([], CountDistinct.PerKey()) == run([], CountDistinct.Globally(window=FixedWindows(10))) == []
    assert run([], beam.WindowInto(FixedWindows(10)), CountDistinct.Globally()) == []


@pytest.mark.parametrize("windows", [FixedWindows(86_400), Sessions(86_400)], ids=["by period", "by row"])
@pytest.mark.parametrize(
    "times",
    [
        [86_400, 3 * 86_400],
        [86_400.0, 3 * 86_400.0],
        [dt.date(1970, 1, 2), dt.date(1970, 1, 4)],
        [dt.datetime(1970, 1, 2), dt.datetime(1970, 1, 4)],
        [pd.Timestamp("1970-01-02T01:00:00.000000001+01:00"), pd.Timestamp("1970-01-04T01:00:00+01:00")],
    ],
    ids=lambda times: type(times[0]).__name__,
)
def test_times_of_any_type_in_rows_and_in_columns(times, windows):
    rows = [{"time": time, "item": 1} for time in times]
    with batch_pipeline() as pipeline:
        elements = source(pipeline, [*rows, pa.Table.from_pandas(pd.DataFrame(rows)), pd.DataFrame(rows)])
        panes = panes_of(elements | SketchFrequencies.Globally(item="item", time="time", window=windows))
    assert sorted((int(pane.window.start), pane.value.total) for pane in panes) == [(86_400, 3), (3 * 86_400, 3)]


@pytest.mark.parametrize("combiner", [None, TimestampCombiner.OUTPUT_AT_LATEST], ids=["by period", "by row"])
@pytest.mark.parametrize(("time", "month"), [(dt.date(2026, 3, 1), 3), (dt.datetime(2026, 3, 1, 1), 2)])
def test_a_date_is_on_the_calendar_of_the_windows_and_a_time_without_a_zone_is_utc(time, month, combiner):
    row = {"time": time, "item": 1}
    months = beam.WindowInto(CalendarWindows("month", "America/New_York"), timestamp_combiner=combiner)
    with batch_pipeline() as pipeline:
        elements = source(pipeline, [row, pa.Table.from_pylist([row])])
        panes = panes_of(elements | SketchFrequencies.PerKey(key="item", item="item", time="time", window=months))
    assert [(pane.window.start.to_utc_datetime().month, pane.value[1].total) for pane in panes] == [(month, 2)]


def test_window_replaces_the_windows_that_the_elements_had():
    elements = [TimestampedValue(item, item) for item in range(30)]
    assert run(elements, beam.WindowInto(FixedWindows(7)), CountDistinct.Globally(window=FixedWindows(10))) == [10] * 3


BAD_ELEMENTS = [
    (SketchDistinct.Globally(), 1, object(), "object is not an item"),
    (SketchDistinct.Globally(), 1, {"a": 1}, "item="),
    (SketchDistinct.Globally(), 1, TABLE, "item="),
    (SketchDistinct.Globally(), 1, Kmv().build([5]), "KmvSketch is not an item"),
    (SketchDistinct.Globally(), 1, np.array([1, object()]), "object is not an item"),
    (SketchDistinct.PerKey(), ("k", 1), "ab", "expected a pair"),
    (SketchDistinct.PerKey(), ("k", 1), {"a": 1, "b": 2}, "expected a pair"),
    (SketchDistinct.PerKey(), ("k", 1), (object(), 1), "deterministically"),
    (SketchDistinct.Globally(item="page"), VISITS[0], {"pages": 1}, "no field 'page'.*'pages'"),
    (SketchDistinct.Globally(item="page"), {"page": 1}, {"pages": 1}, "no field 'page'.*'pages'"),
    (SketchDistinct.Globally(item="page"), TABLE, pa.table({"pages": [1]}), "no field 'page'.*'pages'"),
    (SketchDistinct.Globally(item="page"), TABLE, TABLE.to_pandas()[["size"]], "no field 'page'.*'size'"),
    (SketchDistinct.Globally(item="page"), TABLE, np.arange(3), "pyarrow.table"),
    (SketchDistinct.Globally(item=len), "a", TABLE, "names of columns"),
    (SketchFrequencies.Globally(weighted=True), ("a", 1), ("a", -1), "weight must be"),
    (SketchFrequencies.Globally(weighted=True), ("a", 1), "ab", "expected a pair"),
    (
        SketchFrequencies.Globally(item="page", weight="size"),
        TABLE,
        pa.table({"page": [1], "size": [0.5]}),
        "weight must",
    ),
    *(
        (SketchDistinct.Globally(item="i", time="t", window=FixedWindows(5)), {"i": 1, "t": 1}, bad, complaint)
        for time, complaint in [(None, "no time"), ("noon", "seconds since 1970"), (1_700_000_000_000, "milliseconds")]
        for bad in ({"i": 1, "t": time}, pa.table({"i": [1], "t": [time]}))
    ),
]


@pytest.mark.parametrize(("transform", "good", "bad", "complaint"), BAD_ELEMENTS)
def test_a_bad_element_fails_the_job_or_goes_to_the_second_output_alone(transform, good, bad, complaint):
    with pytest.raises(Exception, match=complaint):
        run([good, bad, good], transform)
    with batch_pipeline() as pipeline:
        sketches, dead = map(panes_of, source(pipeline, [good, bad, good]) | transform.with_exception_handling())
    assert [pane.value for pane in sketches] == run([good, good], transform)
    [(element, (_, message, _))] = [pane.value for pane in dead]
    assert element is bad
    assert complaint.split("'")[0] in message


@pytest.mark.parametrize(
    ("make", "error", "complaint"),
    [
        (lambda: SketchDistinct.Globally(CountMin()), TypeError, "Kmv"),
        (lambda: KmvCombineFn(4096), TypeError, "Kmv"),
        (lambda: SketchDistinct.Globally(item="a", weight="b"), TypeError, "no weights"),
        (lambda: SketchDistinct.Globally(item=3), TypeError, "item="),
        (lambda: SketchDistinct.PerKey(key="a"), SketchError, "item="),
        (lambda: SketchFrequencies.Globally(item="a", weighted=True), SketchError, "weight="),
        (lambda: SketchDistinct.Globally(item="a", time="t"), SketchError, "window="),
        (lambda: SketchDistinct.Globally(window=60), TypeError, "WindowFn"),
        (lambda: SketchDistinct.Globally(fanout=0), SketchError, "fanout"),
        (lambda: batch_pipeline() | beam.Create(VISITS) | SketchDistinct.Globally(item="pag"), SketchError, "'page'"),
    ],
)
def test_what_can_be_known_is_refused_before_the_pipeline_runs(make, error, complaint):
    with pytest.raises(error, match=complaint):
        make()


@pytest.mark.parametrize(
    "transform",
    [
        SketchFrequencies.Globally(),
        SketchFrequencies.Globally(window=Sessions(5)),
        SketchFrequencies.PerKey(key=lambda _: "k", fanout=2),
        SketchFrequencies.PerKey(key=lambda element: str(type(element)), window=FixedWindows(5)),
        SketchFrequencies.Globally().with_exception_handling(),
        beam.CombineGlobally(CountMinCombineFn()),
    ],
)
def test_metrics_count_each_item_and_each_missing_value_once(transform):
    pipeline = batch_pipeline()
    apply(source(pipeline, [TimestampedValue(e, 1) for e in (1, None, np.array([1, np.nan, 2]), "a")]), transform)
    assert counters_of(pipeline) == {"items": 4, "missing": 2}


@pytest.mark.parametrize("flag", ["--runtime_type_check", "--performance_runtime_type_check"])
def test_type_hints_hold_when_beam_checks_them(flag):
    with batch_pipeline(flag) as pipeline:
        pairs = pipeline | beam.Create([("k", 1), ("k", 2)]) | beam.Map(lambda pair: TimestampedValue(pair, 1))
        pairs.element_type = beam.typehints.KV[str, int]
        counts = [
            apply(pairs, CountDistinct.PerKey(**options))
            for options in ({}, {"fanout": 2}, {"window": FixedWindows(5)}, {"window": Sessions(5)})
        ]
        counts.append(apply(pairs | beam.WindowInto(FixedWindows(5)), CountDistinct.PerKey()))
        sketch = pairs | beam.Values() | SketchDistinct.Globally()
        found = list(map(panes_of, [*counts, sketch]))
    assert [pcoll.element_type for pcoll in counts] == [beam.typehints.KV[str, int]] * 5
    assert sketch.element_type is type(Kmv().build([]))
    assert [[pane.value for pane in panes] for panes in found] == [[("k", 2)]] * 5 + [[Kmv().build([1, 2])]]


def test_specs_show_in_display_data():
    for shown in (KmvCombineFn(Kmv(77)), SketchDistinct.PerKey(Kmv(77), key="a", item="b")):
        assert any("k=77" in str(item.value) for item in DisplayData.create_from(shown).items)
