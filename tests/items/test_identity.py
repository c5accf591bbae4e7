"""Which values are one item, which are missing, and which are refused."""

import collections
import datetime as dt
import enum
import fractions
import uuid
import zoneinfo
from decimal import Decimal

import apache_beam as beam
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from apache_beam.utils.timestamp import Duration, Timestamp
from hypothesis import given
from hypothesis import strategies as st

from beam_sketches import Columns, CorruptSketch, CountMin, IncompatibleSketches, Kmv, SketchError, TopItems, from_bytes
from beam_sketches.items import literals
from tests.formats.samples import sealed

NOON = dt.datetime(2024, 3, 1, 12)
UTC_NOON = NOON.replace(tzinfo=dt.UTC)


class Level(enum.IntEnum):
    ONE = 1


class Letter(enum.StrEnum):
    A = "a"


# The values in one list are one item, and no two lists are.
ITEMS = [
    [1, 1.0, True, np.int64(1), np.int32(1), np.uint8(1), np.float32(1), np.bool_(True), Decimal("1.00"), Level.ONE],
    [0, -0.0, False, Decimal("-0E+30"), Decimal("0.000"), pa.scalar(0)],
    [-1, Decimal(-1), np.float16(-1)],
    [2**64 - 1, np.uint64(2**64 - 1), Decimal(2**64 - 1)],
    [2**63, 2.0**63, np.uint64(2**63), Decimal(2**63)],
    [-(2**63), -(2.0**63), Decimal(-(2**63))],
    [-(2**63) - 1, Decimal(-(2**63) - 1)],
    [2**53 + 1, Decimal(2**53 + 1)],
    [2**53, 2.0**53],
    [2**200, 2.0**200, Decimal(2**200)],
    [10**400, Decimal("1e400")],
    [0.5, Decimal("0.50"), np.float32(0.5), np.longdouble(0.5)],
    [0.1, Decimal.from_float(0.1)],
    [Decimal("0.1"), Decimal("0.1000")],
    [np.float32(0.1)],
    [float("inf"), Decimal("Infinity")],
    ["a", b"a", np.str_("a"), np.bytes_(b"a"), Letter.A, pa.scalar("a")],
    ["", b""],
    ["\0"],
    ["1"],
    [b"\xff"],
    [b"\xfe"],
    ["\ud800"],
    [dt.date(1970, 1, 2), np.datetime64("1970-01-02"), pa.scalar(1, pa.date32())],
    [NOON.date()],
    [dt.datetime(2024, 3, 1)],
    [NOON, pd.Timestamp(NOON), pd.Timestamp(NOON).as_unit("s"), np.datetime64(NOON, "h"), np.datetime64(NOON, "ns")],
    [pd.Timestamp(NOON) + pd.Timedelta(1), np.datetime64("2024-03-01T12:00:00.000000001")],
    [
        UTC_NOON,
        UTC_NOON.astimezone(zoneinfo.ZoneInfo("Asia/Tokyo")),
        pd.Timestamp(UTC_NOON).tz_convert("US/Eastern"),
        Timestamp.from_utc_datetime(UTC_NOON),
        pa.scalar(UTC_NOON, pa.timestamp("ms", "Europe/Paris")),
    ],
    [dt.datetime(1, 1, 1, 0, 0, 0, 1), np.datetime64("0001-01-01T00:00:00.000001")],
    [dt.time(0, 0, 1), pa.scalar(1, pa.time32("s")), pa.scalar(10**9, pa.time64("ns")), dt.time(0, 0, 1, fold=1)],
    [pa.scalar(10**9 + 1, pa.time64("ns"))],
    [dt.datetime(1970, 1, 1, 0, 0, 1)],
    [
        dt.timedelta(seconds=1),
        np.timedelta64(1, "s"),
        pd.Timedelta("1s"),
        pa.scalar(1000, pa.duration("ms")),
        Duration(1),
    ],
    [dt.timedelta(-7), np.timedelta64(-1, "W"), np.timedelta64(-14, "12h"), pd.Timedelta("-7D").as_unit("s")],
    [pd.Timedelta(-1), np.timedelta64(-1, "ns"), pa.scalar(-1, pa.duration("ns"))],
    [dt.timedelta.max],
    [np.timedelta64(2**62, "s"), pa.scalar(2**62, pa.duration("s"))],
    [uuid.UUID(int=1)],
    [uuid.UUID(int=1).bytes],
    [("ab", "c"), (b"ab", "c")],
    [("a", "bc")],
    [("a",)],
    [()],
    [(1, None), (1.0, float("nan")), (True, pd.NA)],
    [(None, 1)],
    [(None, None)],
    [((1, 2), 3)],
    [(1, (2, 3))],
    [(1, 2, 3)],
]
MISSING = [None, float("nan"), np.float32("nan"), Decimal("NaN"), pd.NaT, pd.NA, np.datetime64("NaT"), pa.scalar(None)]
MISSING += [np.timedelta64("NaT"), np.timedelta64("NaT", "s"), pa.scalar(None, pa.duration("s"))]


def count(items):
    return Kmv().build(items).estimate().value


@pytest.mark.parametrize("spellings", ITEMS, ids=lambda spellings: repr(spellings[0])[:30])
def test_the_spellings_of_a_value_are_one_item(spellings):
    assert {Kmv().build([value]) for value in spellings} == {Kmv().build(spellings)}
    assert count(spellings) == 1


@pytest.mark.parametrize("spellings", ITEMS, ids=lambda spellings: repr(spellings[0])[:30])
def test_a_value_is_the_same_item_when_it_is_handed_back(spellings):
    for values in (map(literals.plain, spellings), literals.loads(literals.dumps(spellings * 9))):
        assert Kmv().build(values) == Kmv().build(spellings)
    sketch = TopItems().build(spellings)
    assert from_bytes(sketch.to_bytes()) == sketch


def test_different_values_stay_different_in_one_mixed_list():
    everything = [value for spellings in [*ITEMS, MISSING] for value in spellings]
    assert count(everything) == count(everything[::-1]) == len(ITEMS)
    assert CountMin().build(everything).query_many([s[0] for s in ITEMS]).tolist() == list(map(len, ITEMS))


@pytest.mark.parametrize("value", MISSING, ids=repr)
def test_a_missing_value_is_skipped(value):
    assert Kmv().build([value]) == Kmv().build([])
    assert count([1, value]) == count(["a", value]) == 1


NUMBERS = st.one_of(
    st.integers(-(2**130), 2**130),
    st.builds(lambda a, b: a * 2**b, st.integers(-9, 9), st.integers(50, 130)),
    st.floats(allow_nan=False),
    st.builds(lambda a, b: a / 2**b, st.integers(-(2**54), 2**54), st.integers(0, 60)),
    st.builds(lambda a, b: Decimal(f"{a}e{b}"), st.integers(-(10**40), 10**40), st.integers(-45, 5)),
)


@given(st.lists(NUMBERS))
def test_numbers_are_one_item_just_when_a_set_says_so(numbers):
    respelled = [*map(Decimal, numbers), *map(float, numbers), *(int(n) for n in numbers if abs(n) < 1e200)]
    values = {n for n in numbers + respelled if not 0 < abs(n) < 1e-300}  # such a float has the bits of a small int
    assert count([n for n in numbers + respelled if n in values]) == len(values)


@pytest.mark.parametrize("seed", [0, 8])
def test_an_item_whose_hash_is_zero_still_counts(seed):
    for items in (["", 0], ["", 0] * 1000):
        assert Kmv(seed=seed).build(items).estimate().value == 2


@pytest.mark.parametrize(
    "value",
    [object(), [1], {1}, 1j, fractions.Fraction(1, 3), bytearray(b"a")],
    ids=lambda value: type(value).__name__,
)
def test_any_other_type_is_refused_by_name(value):
    for items in ([value], [1, value], ["a", value], [(1, value)]):
        with pytest.raises(TypeError, match=f"{type(value).__name__} is not an item"):
            Kmv().build(items)


@pytest.mark.parametrize(
    "row",
    [
        {"a": 1},
        collections.namedtuple("Point", "x y")(1, 2),
        beam.Row(a=1),
        pa.table({"a": [1]}),
        pa.record_batch({"a": [1]}),
        pd.DataFrame({"a": [1]}),
        pl.DataFrame({"a": [1]}),
    ],
    ids=lambda row: type(row).__name__,
)
def test_a_row_is_never_an_item_nor_a_list_of_items(row):
    for call in (Kmv().accumulator().add, Kmv().build, lambda row: Kmv().build([row])):
        with pytest.raises(TypeError, match="item="):
            call(row)


@pytest.mark.parametrize(
    ("items", "complaint"),
    [
        ("abc", "not one str"),
        (b"abc", "not one bytes"),
        (7, "iterable"),
        (np.zeros((2, 2)), "one dimension"),
        (np.array([1j]), "complex"),
        (np.array([1], "m8[M]"), "no fixed length"),
        (np.array([1], "m8[ps]"), "finer"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "interval"),
        (pa.array([[1]]), "list"),
        (pa.array([{"a": 1}]), "struct"),
        ((np.arange(2), np.arange(2)), "Columns"),
    ],
)
def test_what_is_no_batch_of_items_is_refused(items, complaint):
    with pytest.raises(TypeError, match=complaint):
        Kmv().build(items)


def test_items_past_the_limits_are_refused_by_the_call_that_adds_them():
    nested = 1
    for _ in range(8):
        nested = (nested,)
    assert count([nested]) == 1
    for value in (Decimal("1e999999999"), (nested,), tuple(range(1000))):
        for call in (Kmv().accumulator().add, lambda value: Kmv().build([value])):
            with pytest.raises(SketchError, match=r"limit|no more"):
                call(value)
    with pytest.raises(SketchError, match="one length"):
        Columns([1], [1, 2])


@pytest.mark.parametrize("depth", [9, 2000])
def test_any_depth_past_the_limit_is_refused_by_name(depth):
    def nested(wrap, value, depth):
        for _ in range(depth):
            value = wrap(value)
        return value

    deep = nested(lambda part: (None, part), 1, depth)
    for call in (
        lambda: Kmv().build([1, deep, None]),
        lambda: Kmv().build(Columns([deep[1]])),
        lambda: Kmv().accumulator().add(deep),
        lambda: CountMin().build([1]).query(deep),
        lambda: literals.plain(deep),
        lambda: literals.dumps([deep]),
        lambda: nested(Columns, [1], depth),
    ):
        with pytest.raises(SketchError, match="nested 8 deep"):
            call()
    with pytest.raises(SketchError, match="a weight must be"):
        CountMin().build([1], [deep])
    with pytest.raises(ValueError, match="nested more than 8 deep"):
        literals.loads(b"[" * 2000 + b"]" * 2000)
    assert Kmv().build(nested(Columns, [1], 8)) == Kmv().build([nested(lambda part: (part,), 1, 8)])


@pytest.mark.parametrize(
    ("value", "error", "complaint"),
    [(dt.time(1, tzinfo=dt.UTC), SketchError, "has a zone"), (np.timedelta64(1), TypeError, "no fixed length")],
)
def test_a_time_that_has_no_one_value_is_refused_by_the_call_that_adds_it(value, error, complaint):
    for call in (Kmv().accumulator().add, lambda value: Kmv().build([1, value]), literals.plain):
        with pytest.raises(error, match=complaint):
            call(value)


@pytest.mark.parametrize("item", [dt.timedelta(1), ("a", dt.timedelta(1))])
def test_a_kind_of_a_later_version_asks_for_an_upgrade(item):
    counts = CountMin().build([item]).to_bytes()
    later = sealed(counts.replace(b"duration", b"geometry"))
    top = TopItems().build([item]).to_bytes().replace(counts, later).replace(b"duration", b"geometry")
    for data in (later, sealed(top)):
        with pytest.raises(CorruptSketch, match=r"^newer.*geometry.*Upgrade beam-sketches"):
            from_bytes(data)


def test_a_sketch_knows_its_kinds():
    assert Kmv().build([dt.time(1), dt.timedelta(1)]).kinds == {"time", "duration"}
    assert Kmv().build([1, "a", NOON, UTC_NOON, NOON.date(), uuid.UUID(int=1), None]).kinds == {
        *("number", "text", "datetime", "instant", "date", "uuid")
    }
    assert Kmv().build([("a", None), (None, 1)]).kinds == {"(text, number)"}
    assert Kmv().build(pa.array([None], pa.string())).kinds == set()
    assert CountMin().build([1, "a"], weights=[1, 0]).kinds == {"number"}


@pytest.mark.parametrize(
    ("ours", "theirs", "names"),
    [
        (1, "1", "number.*text"),
        (NOON, UTC_NOON, "datetime.*instant"),
        (("a", 1), ("a", "1"), r"\(text, number\).*\(text, .*text\)"),
        (("a", 1), "a", r"\(text, number\).*text"),
    ],
)
def test_kinds_that_cannot_match_are_an_error_and_not_zero(ours, theirs, names):
    a, b, counts = Kmv().build([ours]), Kmv().build([theirs]), CountMin().build([ours])
    for call in (
        lambda: a & b,
        lambda: a | b,
        lambda: a - b,
        lambda: a.jaccard(b),
        lambda: Kmv().merge([a, b]),
        lambda: Kmv().merge([a, Kmv().build([ours, theirs]), b]),
        lambda: counts.query(theirs),
        lambda: counts.query_many([ours, theirs]),
        lambda: counts + CountMin().build([theirs]),
        lambda: counts.join_size(CountMin().build([theirs])),
    ):
        with pytest.raises(IncompatibleSketches, match=names):
            call()


def test_a_missing_part_matches_any_kind():
    assert (Kmv().build([("a", None)]) | Kmv().build([("a", 1)])).estimate().value == 2
    assert CountMin().build([("a", 1)]).query(("a", None)) == 0
