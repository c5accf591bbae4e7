"""Asking for counts from the sketches of a window."""

import dataclasses
import datetime as dt
import random
import zoneinfo
from collections import Counter
from decimal import Decimal
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from apache_beam.testing.test_stream import TestStream
from apache_beam.transforms.window import FixedWindows, GlobalWindows, Sessions, SlidingWindows, TimestampedValue
from apache_beam.typehints.schemas import named_fields_from_element_type

from beam_sketches import CountMin, SketchError, TopItems
from beam_sketches.transforms import (
    MergeSketches,
    QueryFrequencies,
    SketchFrequencies,
)
from tests.transforms.running import apply, batch_pipeline, panes_of, run, source, streaming_pipeline
from tests.transforms.test_panes import Uneven
from tests.transforms.triggers import ACCUMULATING, DISCARDING, in_pairs, six_items


def test_queries_go_to_the_sketch_of_their_own_window():
    for windows in (FixedWindows(10), SlidingWindows(20, 10), Uneven()):
        with batch_pipeline() as pipeline:
            seen = apply(
                source(pipeline, [TimestampedValue("a", t) for t in range(1, 50, 3)]), beam.WindowInto(windows)
            )
            asked = [TimestampedValue(item, t) for item in ("a", "b", None) for t in (5, 22, 47, 99)]
            asked = apply(source(pipeline, asked), beam.WindowInto(windows))
            truth, questions = panes_of(seen), panes_of(asked)
            answers = panes_of(asked | QueryFrequencies(seen | SketchFrequencies.Globally()))
        expected = [
            ((q.value, sum(q.value == t.value and q.window == t.window for t in truth)), q.window, q.timestamp)
            for q in questions
        ]
        assert sorted((a[:3] for a in answers), key=repr) == sorted(expected, key=repr)


@pytest.mark.parametrize("flags", [[], ["--runtime_type_check"]])
def test_queries_of_many_items_and_of_arrays(flags):
    with batch_pipeline(*flags) as pipeline:
        sketches = source(pipeline, [TopItems().build([1, 1]), CountMin().build([1, 2]).to_bytes()])
        answers = panes_of(source(pipeline, [*range(9000), np.array([1, 2])]) | QueryFrequencies(sketches))
    assert sorted(pane.value for pane in answers) == sorted((i, {1: 3, 2: 1}.get(i, 0)) for i in [*range(9000), 1, 2])


@pytest.mark.parametrize("mode", [ACCUMULATING, DISCARDING])
@pytest.mark.parametrize("windows", [FixedWindows(10), SlidingWindows(10, 5)], ids=["fixed", "sliding"])
def test_a_query_sees_six_items_whether_the_panes_accumulate_or_not(mode, windows):
    with streaming_pipeline() as pipeline:
        items = pipeline | six_items() | in_pairs(mode, windows)
        sketches = items | SketchFrequencies.Globally()
        panes, answers = panes_of(sketches), panes_of(items | QueryFrequencies(sketches))
    assert len(panes) > 2
    assert {pane.value for pane in answers} == {("a", 6)}


def test_queries_refuse_windows_that_do_not_match_and_panes_that_cannot_be_told_apart():
    items = source(batch_pipeline(), [])
    tens = apply(items, beam.WindowInto(FixedWindows(10)))
    sessions = apply(items, beam.WindowInto(Sessions(5)))
    accumulating = apply(apply(items, in_pairs(ACCUMULATING)), SketchFrequencies.Globally())
    for asked, sketches, complaint in [
        (items, apply(tens, SketchFrequencies.Globally()), "same windows"),
        (tens, apply(items, SketchFrequencies.Globally(window=FixedWindows(20))), "same windows"),
        (sessions, apply(sessions, SketchFrequencies.Globally()), "sessions"),
        (items, apply(accumulating, beam.WindowInto(GlobalWindows())), "more than once"),
        (tens, (accumulating, accumulating) | beam.Flatten(), "more than once"),
        (
            tens,
            apply(apply(apply(items, in_pairs(ACCUMULATING)), SketchFrequencies.PerKey()), beam.Values()),
            "than once",
        ),
    ]:
        with pytest.raises(SketchError, match=complaint):
            apply(asked, QueryFrequencies(sketches))


class View(NamedTuple):
    site: str | None
    page: str | None


@dataclasses.dataclass
class Viewed:
    site: str | None
    page: str | None


def some_views(size=500):
    pick = random.Random(1).choice
    return [{"site": pick(["a", "b", "c", None]), "page": pick([*"pqrstu", None])} for _ in range(size)]


def exact_counts(views, key):
    counts = Counter((key and view[key], view["page"]) for view in views if view["page"] is not None)
    return [view | {"count": counts[key and view[key], view["page"]]} for view in views]


def asked(elements, sketches, **options):
    with batch_pipeline() as pipeline:
        panes = panes_of(source(pipeline, elements) | QueryFrequencies(source(pipeline, sketches), **options))
    return [pane.value for pane in panes]


def with_own_counts(elements, key, hint=Any):
    """The type and the elements that come out, after a shuffle, when the elements ask their own sketches."""
    with batch_pipeline() as pipeline:
        rows = source(pipeline, elements) | beam.Map(lambda row: row).with_output_types(hint)
        build = SketchFrequencies.PerKey(key=key, item="page") if key else SketchFrequencies.Globally(item="page")
        counted = rows | QueryFrequencies(rows | build, item="page", key=key)
        panes = panes_of(counted | beam.Reshuffle())
    return counted.element_type, [pane.value for pane in panes]


@pytest.mark.parametrize("key", [None, "site"])
@pytest.mark.parametrize(
    ("make", "made"), [(dict, dict), (View, tuple), (beam.Row, beam.Row), (Viewed, beam.Row)], ids=lambda c: c.__name__
)
def test_rows_get_their_count(make, made, key):
    views = some_views()
    _, rows = with_own_counts([make(**view) for view in views], key)
    assert all(isinstance(row, made) for row in rows)
    found = [row if made is dict else row._asdict() for row in rows]
    assert sorted(found, key=repr) == sorted(exact_counts(views, key), key=repr)


@pytest.mark.parametrize("make", [View, beam.Row])
def test_rows_keep_their_schema(make):
    views = some_views()
    hint, rows = with_own_counts([make(**view) for view in views], "site", View)
    assert named_fields_from_element_type(hint) == [*named_fields_from_element_type(View), ("count", np.int64)]
    assert sorted((row._asdict() for row in rows), key=repr) == sorted(exact_counts(views, "site"), key=repr)


@pytest.mark.parametrize("key", [None, "site"])
@pytest.mark.parametrize(
    "make",
    [pa.Table.from_pylist, pa.RecordBatch.from_pylist, pd.DataFrame, pl.DataFrame],
    ids=["table", "batch", "pandas", "polars"],
)
def test_tables_and_frames_get_a_column(make, key):
    views = some_views()
    frame, sites = make(views), {view["site"] for view in views}
    sketches = [(site, CountMin().build(view["page"] for view in views if view["site"] == site)) for site in sites]
    whole, empty = asked([frame, frame[:0]], sketches if key else [s for _, s in sketches], item="page", key=key)
    assert type(whole) is type(frame)
    assert pa.table(whole).to_pylist() == exact_counts(views, key)
    assert (pa.table(empty).column_names, pa.table(frame).column_names) == (["site", "page", "count"], ["site", "page"])


def test_a_long_column_asks_each_keys_own_counters():
    random_numbers = np.random.default_rng(1)
    keys, items = random_numbers.integers(0, 9, 70_000), random_numbers.zipf(1.3, 70_000)
    sketches = {key: CountMin(64, 3).build(items[keys == key][: 5 ** (key + 1)]) for key in range(7)}
    assert {sketch.is_exact for sketch in sketches.values()} == {True, False}
    [table] = asked([pa.table({"key": keys, "item": items})], list(sketches.items()), item="item", key="key", into="n")
    expected = np.zeros(len(keys))
    for key, sketch in sketches.items():
        expected[keys == key] = sketch.query_many(items[keys == key])
    assert (table["n"].to_numpy() == expected).all()


def test_keys_go_by_value_in_rows_and_in_columns():
    paris = zoneinfo.ZoneInfo("Europe/Paris")
    summer, winter = (dt.datetime(2024, 10, 27, 2, tzinfo=paris, fold=fold) for fold in (0, 1))
    for stored, keys in [
        ([1, Decimal(".5"), None], [1.0, 0.5, float("nan")]),
        ([summer, winter], [summer.astimezone(dt.UTC), winter.astimezone(dt.UTC)]),
        ([("a",), ("b",)], ["a", "b"]),
    ]:
        sketches = [(key, CountMin().build(["x"], [weight])) for weight, key in enumerate(stored, 1)]
        rows = [{"key": key, "item": "x"} for key in keys]
        table, *counted = asked([pa.Table.from_pylist(rows), *rows], sketches, item="item", key="key")
        assert table["count"].to_pylist() == [row["count"] for row in counted] == [1, 2, 3][: len(keys)]


def test_composite_keys_and_items_and_functions():
    rows = [{"a": 1, "b": b, "x": "p", "y": y} for b, y in [("k", 1), ("k", 1), ("k", 2), (None, 1)]]
    sketches = run(rows, SketchFrequencies.PerKey(key=("a", "b"), item=("x", "y")))
    table, *counted = asked([pa.Table.from_pylist(rows), *rows], sketches, key=["a", "b"], item=["x", "y"])
    by_functions = asked(rows, sketches, key=lambda r: (r["a"], r["b"]), item=lambda r: (r["x"], r["y"]))
    assert (
        table.to_pylist()
        == counted
        == by_functions
        == [r | {"count": n} for r, n in zip(rows, [2, 2, 1, 1], strict=True)]
    )


def test_the_sketches_of_a_window_are_added_once_for_a_bundle(monkeypatch):
    sketches, merges, merge = [("k", CountMin().build([1])), ("k", CountMin().build([1, 2]))], [], CountMin.merge
    monkeypatch.setattr(CountMin, "merge", lambda spec, parts: merges.append(parts) or merge(spec, parts))
    row = {"key": "k", "item": 1}
    answers = asked([pa.Table.from_pylist([row])] * 5 + [row] * 9000, sketches, item="item", key="key")
    assert (len(answers), answers[-1]["count"], len(merges)) == (9005, 2, 1)


@pytest.mark.parametrize("mode", [ACCUMULATING, DISCARDING])
@pytest.mark.parametrize("early", [True, False])
def test_each_key_has_its_whole_count_whatever_the_panes(mode, early):
    stream = TestStream()
    for sites in ("aab", "ab", "ac"):
        stream.add_elements([TimestampedValue({"site": site, "page": "p"}, 1) for site in sites])
    late = beam.WindowInto(FixedWindows(10), accumulation_mode=mode, allowed_lateness=100)
    with streaming_pipeline() as pipeline:
        rows = pipeline | stream.advance_watermark_to_infinity() | (in_pairs(mode) if early else late)
        sketches = rows | SketchFrequencies.PerKey(key="site", item="page")
        answers = panes_of(rows | QueryFrequencies(sketches, item="page", key="site"))
    assert Counter((pane.value["site"], pane.value["count"]) for pane in answers) == {
        ("a", 4): 4,
        ("b", 2): 2,
        ("c", 1): 1,
    }


def test_mistakes_that_are_found_when_the_pipeline_is_built():
    rows = source(batch_pipeline(), []) | beam.Map(lambda row: row).with_output_types(View)
    whole, by_site = (
        rows | SketchFrequencies.Globally(item="page"),
        rows | SketchFrequencies.PerKey(key="site", item="page"),
    )
    panes = (
        rows | in_pairs(ACCUMULATING, GlobalWindows()) | "Panes" >> SketchFrequencies.PerKey(key="site", item="page")
    )
    for sketches, options, complaint in [
        (by_site, {"item": "page"}, "with key="),
        (whole, {"item": "page", "key": "site"}, "without keys"),
        (by_site, {"item": "page", "key": ("site", "page")}, "has 1 parts"),
        (by_site, {"key": "site"}, "item= too"),
        (whole, {"item": "pgae"}, "no field 'pgae'"),
        (whole, {"item": "page", "into": "site"}, "another name with into="),
        (whole, {"item": "page", "into": "a count"}, "cannot be named"),
        (panes | beam.MapTuple(lambda k, s: (k[0], s)), {"item": "page", "key": "site"}, "more than once"),
    ]:
        with pytest.raises(SketchError, match=complaint):
            apply(rows, QueryFrequencies(sketches, **options))


@pytest.mark.parametrize("make", [lambda row: row, lambda row: pa.Table.from_pylist([row])], ids=["row", "table"])
@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ({"key": 7, "item": "x"}, "keys of kind text, but key= gives keys of kind number"),
        ({"key": "7", "item": 1}, "asked about kind number"),
        ({"key": "7", "item": "x", "count": 1}, "another name with into="),
        ({"key": "7"}, "no field 'item'"),
    ],
)
def test_a_question_that_could_only_mislead_is_refused(make, row, complaint):
    with pytest.raises(Exception, match=complaint):
        asked([make(row)], [("7", CountMin().build(["x"]))], item="item", key="key")


@pytest.mark.parametrize("key", [None, "site"])
def test_counts_with_decimals_keep_their_fractions(key):
    money = CountMin(decimals=2)
    sketch = money.build(["p", "p"], [22.96, 0.5])
    with batch_pipeline() as pipeline:
        stored = source(pipeline, [("a", sketch) if key else sketch])
        known = stored | (MergeSketches.PerKey if key else MergeSketches.Globally)(money)
        rows = pipeline | beam.Create([beam.Row(site="a", page="p"), beam.Row(site="b", page="q")])
        panes = panes_of(rows | QueryFrequencies(known, item="page", key=key, into="spent") | beam.Reshuffle())
        items = pipeline | "Item" >> beam.Create(["p"]) | "Ask" >> QueryFrequencies(source(pipeline, [sketch]))
        pairs = panes_of(apply(items, beam.Reshuffle()))
    assert sorted(tuple(pane.value) for pane in panes + pairs) == [("a", "p", 23.46), ("b", "q", 0), ("p", 23.46)]
    with pytest.raises(Exception, match="through MergeSketches"), batch_pipeline() as pipeline:
        _ = pipeline | beam.Create([beam.Row(page="p")]) | QueryFrequencies(source(pipeline, [sketch]), item="page")
