"""A key from `key=` has one identity on every route, whether it comes in a row or in a column."""

import dataclasses
import datetime as dt
import enum
import zoneinfo
from decimal import Decimal
from typing import NamedTuple

import apache_beam as beam
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from apache_beam.transforms.window import FixedWindows, Sessions, TimestampedValue

from beam_sketches import CountMin
from beam_sketches.transforms import MergeSketches, SketchFrequencies
from tests.transforms.running import apply, batch_pipeline, panes_of, source

SUMMER = dt.datetime(2024, 10, 27, 2, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))
WINTER = SUMMER.replace(fold=1)


class Colour(enum.StrEnum):
    RED = "crimson"


class Place(NamedTuple):
    city: str
    floor: int


@dataclasses.dataclass(frozen=True)
class Shop:
    number: int


# The key that comes out, and the ways to spell it.
SAME_KEYS = [
    (1, [1, 1.0, Decimal("1.00"), np.int8(1)]),
    (True, [True, np.True_]),
    (0, [0, -0.0]),
    (False, [False]),
    (0.5, [0.5, Decimal(".50"), np.float32(0.5)]),
    (0.1, [0.1]),
    (Decimal("0.1"), [Decimal("0.1"), Decimal("0.100")]),
    (2**70, [float(2**70), Decimal(2**70)]),
    (None, [None, float("nan"), float("nan")]),
    ("1", ["1"]),
    ('"\n', ['"\n']),
    (b"1", [b"1"]),
    (SUMMER.astimezone(dt.UTC), [SUMMER, SUMMER.astimezone(dt.UTC)]),
    (WINTER.astimezone(dt.UTC), [WINTER, pd.Timestamp("2024-10-27T01:00Z")]),
    (dt.date(2024, 10, 27), [dt.date(2024, 10, 27)]),
    (dt.time(2), [dt.time(2)]),
    (dt.timedelta(1), [dt.timedelta(1)]),
]
SPELLINGS = [spelling for _, spellings in SAME_KEYS for spelling in spellings]
ROUTES = {
    "columns": {},
    "columns by period": {"window": FixedWindows(10)},
    "panes": {"window": beam.WindowInto(FixedWindows(10), allowed_lateness=1)},
    "elements": {"window": Sessions(10)},
}


def totals(elements, **options):
    """For each route, the `repr` of each key with its number of rows."""
    with batch_pipeline() as pipeline:
        stamped = source(pipeline, [TimestampedValue(element, 1) for element in elements])
        found = [panes_of(apply(stamped, SketchFrequencies.PerKey(**options, **more))) for more in ROUTES.values()]
    return [sorted((repr(pane.value[0]), pane.value[1].total) for pane in panes) for panes in found]


@pytest.mark.parametrize("key", ["key", ("key", "item")])
def test_rows_and_columns_agree_on_which_keys_are_the_same(key):
    rows = [{"key": spelling, "item": 7} for spelling in SPELLINGS]
    tables = [pa.table({"key": [spelling], "item": [7]}) for spelling in SPELLINGS]
    expected = sorted((repr(value if key == "key" else (value, 7)), 2 * len(each)) for value, each in SAME_KEYS)
    assert totals(rows + tables, key=key, item="item") == [expected] * len(ROUTES)


def test_a_bundle_of_few_keys_tells_them_apart_too():
    rows = [{"key": key, "item": 7} for key in (1, True, 1.0, SUMMER, WINTER)]
    for found in totals(rows, key="key", item="item"):
        assert sorted(total for _, total in found) == [1, 1, 1, 2]


def test_keys_that_are_no_items_come_out_as_they_went_in():
    keys = [Colour.RED, Shop(1), Shop(2), (Shop(1), 1.0), (Shop(1), 1), Place("Oslo", 1), "text", ()]
    expected = {Colour.RED: 1, Shop(1): 1, Shop(2): 1, (Shop(1), 1): 2, Place("Oslo", 1): 1, "text": 1, (): 1}
    found = totals([{"key": key, "item": 7} for key in keys], key="key", item="item")
    assert found == [sorted((repr(key), count) for key, count in expected.items())] * len(ROUTES)


def test_merging_goes_by_the_same_identity():
    with batch_pipeline() as pipeline:
        pairs = source(pipeline, [(spelling, CountMin().build([7])) for spelling in SPELLINGS])
        panes = panes_of(pairs | MergeSketches.PerKey(CountMin()))
    assert {repr(pane.value[0]): pane.value[1].total for pane in panes} == {repr(k): len(each) for k, each in SAME_KEYS}
