"""Sketches as rows for a sink."""

import base64
import datetime as dt
import json
import typing
import zoneinfo
from collections import Counter
from decimal import Decimal
from typing import NamedTuple

import apache_beam as beam
import fastavro
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.dataframe.convert import to_dataframe, to_pcollection
from apache_beam.transforms.window import FixedWindows
from apache_beam.typehints.schemas import named_fields_from_element_type
from apache_beam.utils.timestamp import Timestamp

from beam_sketches import CountMin, Kmv, KmvSketch, KmvSum, SketchError, SketchTable, TopItems, from_bytes
from beam_sketches.io import ReadSketches, ReadTables, RollUpSketches
from beam_sketches.transforms import (
    CountDistinct,
    MergeSketches,
    SketchDistinct,
    SketchFrequencies,
    SketchGlobally,
    SketchTopItems,
    ToRows,
)
from tests.fourth_sketch import Buckets, BucketsSketch
from tests.transforms.running import apply, batch_pipeline, panes_of, run, source, streaming_pipeline
from tests.transforms.triggers import ACCUMULATING, in_pairs, six_items


def test_rows_for_a_sink():
    rows = [{"site": "a", "app": 1, "user": user, "time": 86_400} for user in range(3)]
    sketch = SketchDistinct.PerKey(key=("site", "app"), item="user", time="time", window=FixedWindows(86_400))
    data = Kmv().build(range(3)).to_bytes()
    assert run(rows, sketch, ToRows(key=("site", "app"))) == [
        {"site": "a", "app": 1, "period": dt.datetime(1970, 1, 2, tzinfo=dt.UTC), "sketch": data}
        | dict.fromkeys(["estimate", "lower", "upper"], 3)
    ]
    [row] = run(rows, sketch, ToRows(["site", "app"], text=True), beam.Map(json.dumps), beam.Map(json.loads))
    assert (row["period"], base64.b64decode(row["sketch"])) == ("1970-01-02T00:00:00+00:00", data)
    assert run([1], SketchFrequencies.Globally(), ToRows()) == [{"sketch": CountMin().build([1]).to_bytes()}]
    with pytest.raises(Exception, match="has 2 parts"):
        run(rows, sketch, ToRows("site"))


def test_rows_of_accumulating_panes_say_which_is_the_latest():
    with streaming_pipeline() as pipeline:
        rows = panes_of(pipeline | six_items() | in_pairs(ACCUMULATING) | SketchFrequencies.Globally() | ToRows())
    assert [(row.value["pane"], from_bytes(row.value["sketch"]).total) for row in rows][:3] == [(0, 2), (1, 4), (2, 6)]


class Visit(NamedTuple):
    site: str | None
    app: int
    user: int
    time: int


DAY = 86_400
VISITS = [
    Visit(site, 7, user, DAY * day) for site, day, n in [("a", 1, 3), ("a", 2, 1), (None, 1, 2)] for user in range(n)
]
USERS = {("a", 1): 3, ("a", 2): 1, (None, 1): 2}


def midnight(day):
    return dt.datetime(1970, 1, 1 + day, tzinfo=dt.UTC)


def hinted(pipeline, elements, hint):
    return apply(source(pipeline, elements), beam.Map(lambda element: element).with_output_types(hint))


def daily(pipeline, transform=SketchDistinct):
    build = transform.PerKey(key=("site", "app"), item="user", time="time", window=FixedWindows(DAY))
    return hinted(pipeline, VISITS, Visit) | build


def rows_of(make_sketches, to_rows):
    """The schema, and the rows after they have been through its coder."""
    with batch_pipeline() as pipeline:
        rows = make_sketches(pipeline) | to_rows
        panes = panes_of(rows)
    coder = beam.coders.registry.get_coder(rows.element_type)
    assert isinstance(coder, beam.coders.RowCoder)
    schema = {name: typing.get_args(hint)[0] for name, hint in named_fields_from_element_type(rows.element_type)}
    return schema, [coder.decode(coder.encode(pane.value)) for pane in panes]


def test_rows_with_a_schema():
    schema, rows = rows_of(daily, ToRows(("site", "app"), schema=True))
    labels = {"site": str, "app": np.int64, "period": Timestamp, "period_end": Timestamp, "sketch": bytes}
    assert schema == labels | dict.fromkeys(["estimate", "lower", "upper"], np.float64)
    assert set(map(tuple, rows)) == {
        (site, 7, Timestamp(DAY * day), Timestamp(DAY * (day + 1)), Kmv().build(range(n)).to_bytes(), n, n, n)
        for (site, day), n in USERS.items()
    }


def read_avro(path):
    with open(path, "rb") as file:
        return list(fastavro.reader(file))


SINKS = {
    "csv": (beam.io.WriteToCsv, lambda path: pd.read_csv(path).replace({np.nan: None}).to_dict("records")),
    "json": (beam.io.WriteToJson, lambda path: list(map(json.loads, path.read_text().splitlines()))),
    "parquet": (beam.io.WriteToParquet, lambda path: pq.read_table(path).to_pylist()),
    "avro": (beam.io.WriteToAvro, read_avro),
}


@pytest.mark.parametrize("top", [None, 5])
@pytest.mark.parametrize("sink", SINKS)
def test_beams_file_sinks_need_no_schema_by_hand(sink, top, tmp_path):
    write, read = SINKS[sink]
    with batch_pipeline() as pipeline:
        sketches = daily(pipeline, SketchTopItems if top else SketchDistinct)
        _ = sketches | ToRows(("site", "app"), schema=True, text=True, top=top) | write(str(tmp_path / "out"))
    expected = []
    for (site, day), n in USERS.items():
        labels = {
            "site": site,
            "app": 7,
            "period": midnight(day).isoformat(),
            "period_end": midnight(day + 1).isoformat(),
        }
        sketch = base64.b64encode(Kmv().build(range(n)).to_bytes()).decode()
        answers = [({"item": user}, 1) for user in range(n)] if top else [({"sketch": sketch}, n)]
        expected += [labels | fields | dict.fromkeys(["estimate", "lower", "upper"], x) for fields, x in answers]
    assert_same_rows([row for path in tmp_path.glob("out*") for row in read(path)], expected)


def assert_same_rows(found, expected):
    assert Counter(tuple(row.items()) for row in found) == Counter(tuple(row.items()) for row in expected)


def test_parquet_holds_the_bytes_themselves_where_there_is_no_period(tmp_path):
    with batch_pipeline() as pipeline:
        sketches = hinted(pipeline, VISITS, Visit) | SketchDistinct.PerKey(key="app", item="user")
        _ = sketches | ToRows("app", schema=True) | beam.io.WriteToParquet(str(tmp_path / "out"))
    [row] = pq.read_table(tmp_path).to_pylist()
    assert (row["app"], from_bytes(row["sketch"]), row["estimate"]) == (7, Kmv().build(range(3)), 3)


def test_a_data_frame_keeps_bytes_that_end_in_zeros():
    sketch = next(s for i in range(5000) if (s := Kmv().build([i])).to_bytes().endswith(b"\0"))
    with batch_pipeline() as pipeline:
        sketches = pipeline | beam.Create([("a", sketch), ("b", Kmv().build([]))])
        frame = to_dataframe(sketches | ToRows("site", schema=True))
        panes = panes_of(to_pcollection(frame[frame.estimate > 0][["site", "sketch"]]))
    assert [tuple(pane.value) for pane in panes] == [("a", sketch.to_bytes())]


def test_top_gives_a_row_for_each_of_the_heaviest():
    sketch = TopItems().build([("a", dt.date(2026, 1, 2)), ("b", None), ("c", None)], [5, 3, 1])
    figures = [dict.fromkeys(["estimate", "lower", "upper"], n) for n in (5, 3)]
    for to_rows, items in [
        (ToRows(top=2), [("a", dt.date(2026, 1, 2)), ("b", None)]),
        (ToRows(top=2, text=True), [["a", "2026-01-02"], ["b", None]]),
        (ToRows(top=2, schema=True), ['["a", "2026-01-02"]', '["b", null]']),
    ]:
        rows = [row if type(row) is dict else row.as_dict() for row in run([sketch, TopItems().build([])], to_rows)]
        assert rows == [{"item": item} | counts for item, counts in zip(items, figures, strict=True)]


NOON = dt.datetime(2026, 3, 1, 12, tzinfo=dt.UTC)
COLUMNS = [  # A key, its field's type and value, and its value as text.
    ("fr", str, "fr", "fr"),
    (2**62 + 1, np.int64, 2**62 + 1, 2**62 + 1),
    (2.0, np.float64, 2.0, 2.0),
    (True, bool, True, True),
    (b"\xff", bytes, b"\xff", "/w=="),
    (Decimal("1.5"), Decimal, Decimal("1.5"), "1.5"),
    (NOON.date(), dt.date, NOON.date(), "2026-03-01"),
    (NOON, Timestamp, Timestamp.from_utc_datetime(NOON), "2026-03-01T12:00:00+00:00"),
    (dt.time(9, 30), str, "09:30:00", "09:30:00"),
]


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("stored", [False, True], ids=["ReadTables", "ReadSketches"])
def test_key_types_come_from_files(stored, text, tmp_path):
    names = [f"k{i}" for i in range(len(COLUMNS))]
    table = pa.table({name: [column[0], None] for name, column in zip(names, COLUMNS, strict=True)} | {"user": [1, 2]})
    pq.write_table(table, tmp_path / "data.parquet")
    SketchTable.build(table, Kmv(), key=names, item="user").write(tmp_path / "sketches.parquet")

    def sketches(pipeline):
        if stored:
            return pipeline | ReadSketches(tmp_path / "sketches.parquet") | MergeSketches.PerKey(Kmv())
        tables = pipeline | ReadTables(tmp_path / "data.parquet", table.column_names) | beam.Reshuffle()
        return tables | SketchDistinct.PerKey(key=names, item="user") | beam.Filter(lambda pair: pair[1].value)

    schema, rows = rows_of(sketches, ToRows(names, schema=True, text=text))
    if not text:
        assert [schema[name] for name in names] == [column[1] for column in COLUMNS]
    expected = tuple(column[3 if text else 2] for column in COLUMNS)
    assert {row[: len(names)] for row in rows} == {expected, (None,) * len(names)}


def test_key_types_come_from_the_hints_of_pairs_or_from_key():
    def pairs(hint):
        return lambda pipeline: hinted(pipeline, [(("a", 1), "x")], hint) | SketchTopItems.PerKey()

    for hint, key, types, values in [
        (tuple[tuple[str, int | None], str], ("p", "q"), [str, np.int64], ("a", 1)),
        (tuple[tuple[str, int], str], {"p": str, "q": str}, [str, str], ("a", "1")),
        (typing.Any, {"p": "string", "q": float}, [str, np.float64], ("a", 1.0)),
    ]:
        schema, [row] = rows_of(pairs(hint), ToRows(key, schema=True, top=1))
        assert (list(schema.values()), tuple(row)) == ([*types, str, *[np.int64] * 3], (*values, "x", 1, 1, 1))


@pytest.mark.parametrize("key", [1.5, "1", 2**63])
def test_a_key_is_never_changed_to_fit_its_type(key):
    with pytest.raises(Exception, match="'id' has the type int"):
        run([(key, "x")], SketchDistinct.PerKey(), ToRows({"id": int}, schema=True))


def test_mistakes_that_are_found_when_the_pipeline_is_built():
    pipeline = batch_pipeline()
    by_two, unknown = daily(pipeline), source(pipeline, [])
    renamed = by_two | beam.MapTuple(lambda key, sketch: (hash(key), sketch)).with_output_types(
        tuple[typing.Any, KmvSketch]
    )
    for sketches, options, complaint in [
        (by_two, {}, r"such as key=\['site', 'app'\]"),
        (unknown | "Pairs" >> SketchDistinct.PerKey(), {}, "with key="),
        (unknown | SketchDistinct.Globally(), {"key": "site"}, "without keys"),
        (unknown | CountDistinct.PerKey(), {"key": "site"}, "use SketchDistinct"),
        (by_two, {"key": ("app", "site")}, "in that order"),
        (by_two, {"key": ("site", "app"), "top": 3}, "SketchTopItems"),
        (by_two, {"key": ("site", "app.id"), "schema": True}, "cannot be named 'app.id'"),
        (by_two, {"key": ("site", "period_end"), "schema": True}, "must differ"),
        (by_two, {"key": {"site": str, "app": list}, "schema": True}, "Choose from"),
        (by_two, {"key": {"site": str, "app": int}}, "Pass schema=True"),
        (renamed, {"key": "site", "schema": True}, r'as in key=\{"site": str\}'),
        (unknown, {"schema": True}, "type of the sketches"),
    ]:
        with pytest.raises((SketchError, TypeError), match=complaint):
            apply(sketches, ToRows(**options))


@pytest.mark.parametrize("key", [(), ("site",)])
def test_stored_rows_have_their_period(key, tmp_path):
    paris = zoneinfo.ZoneInfo("Europe/Paris")
    days = [dt.datetime(2024, 3, 31, tzinfo=paris), dt.datetime(2024, 4, 1, tzinfo=paris)]  # The first has 23 hours.
    data = pa.table({"site": ["a"], "user": [1], "time": [days[0] + dt.timedelta(hours=12)]})
    path, options = tmp_path / "days.parquet", {"time": "time", "every": "day", "timezone": "Europe/Paris"}
    SketchTable.build(data, Kmv(), key=key, item="user", **options).write(path)

    _, [row] = rows_of(lambda pipeline: pipeline | ReadSketches(path), ToRows(key, schema=True))
    assert (row.period, row.period_end) == tuple(Timestamp(day.timestamp()) for day in days)
    with batch_pipeline() as pipeline:
        stored = pipeline | ReadSketches(path)
        mapped = panes_of(apply(stored | beam.Map(lambda pair: pair if key else pair[1]), ToRows(key)))
        merged = panes_of(apply(stored | MergeSketches.PerKey(Kmv()), ToRows(key)))
        months = panes_of(apply(pipeline | RollUpSketches(path, every="month"), ToRows(key)))
        with pytest.raises(SketchError, match="days in Europe/Paris and no periods"):
            apply((stored, pipeline | "All" >> RollUpSketches(path)) | beam.Flatten(), ToRows(key))
    periods = [pane.value.get("period") for pane in mapped + merged + months]
    assert periods == [days[0], None, dt.datetime(2024, 3, 1, tzinfo=paris)]


def test_a_sketch_of_another_type_gives_its_own_figures(monkeypatch):
    monkeypatch.setattr(BucketsSketch, "figure_names", ("filled",))
    monkeypatch.setattr(BucketsSketch, "figures", lambda sketch: (sketch.bits.bit_count(),))
    schema, [row] = rows_of(lambda p: source(p, ["x"]) | SketchGlobally(Buckets()), ToRows(schema=True))
    assert (schema, row.filled) == ({"sketch": bytes, "filled": np.float64}, 1)


def test_money_keeps_its_fractions():
    def sketch(spec):
        sales = [beam.Row(user="ann", price=22.96), beam.Row(user="ann", price=0.5)]
        return lambda pipeline: pipeline | beam.Create(sales) | SketchGlobally(spec, item="user", weight="price")

    _, [sums] = rows_of(sketch(KmvSum(decimals=2)), ToRows(schema=True))
    _, [top] = rows_of(sketch(TopItems(counts=CountMin(decimals=2))), ToRows(schema=True, top=1))
    assert (sums.estimate, sums.sum, tuple(top)) == (1, 23.46, ("ann", 23.46, 23.46, 23.46))
    with pytest.raises(Exception, match="through MergeSketches"):
        run([TopItems(counts=CountMin(decimals=2)).build(["ann"], [0.5])], ToRows(schema=True, top=1))
