"""Tuple bytes both ways with a real Spark, through the SQL of docs/interop.md."""

import re

import numpy as np
import pytest

from beam_sketches import CorruptSketch, IncompatibleSketches, KmvSum, from_bytes
from tests.interop.test_spark import PAGE, table, users  # noqa: F401 (fixtures)

pytestmark = pytest.mark.systems

MERGE, BUILD = re.findall(r"```sql\n(.*?)```", PAGE.read_text(), re.DOTALL)[3:]
MONEY = KmvSum(decimals=2)
SIZES = (1, 2, 3000, 30_000)


def visits_of(items):
    """Each item three times, with prices of which some are negative and some missing."""
    return items * 3, [None if i % 11 == 5 else (i * 37 % 9000 - 500) / 100 for i in range(3 * len(items))]


def entries(sketch):
    return sketch.distinct, sketch.sums.tolist()


def test_spark_merges_our_sketches_of_every_form_and_adds_their_sums(spark, table, users):  # noqa: F811
    parts = [
        (size, MONEY.build(*visits_of(users(*part))))
        for size in (0, *SIZES)
        for part in ((0, size * 2 // 3), (size // 3, size))
    ]
    table("sketches", site=[size for size, _ in parts], sketch=[sketch.to_tuple_bytes() for _, sketch in parts])
    rows = spark.sql(MERGE).collect()
    assert len(rows) == 5
    for size, data, count in rows:
        expected = MONEY.merge(sketch for site, sketch in parts if site == size)
        assert entries(MONEY.merge([data])) == entries(expected)
        assert count == pytest.approx(expected.estimate().value)


def test_sparks_double_sketches_load_and_merge_as_if_we_had_read_the_rows(spark, table, users):  # noqa: F811
    rows = {size: visits_of(users(0, size)) for size in SIZES}
    items, prices = ([value for own in rows.values() for value in own[i]] for i in range(2))
    table("visits", site=np.repeat(SIZES, 3 * np.array(SIZES)), user_id=items, revenue=prices)
    built = dict(spark.sql(BUILD).collect())
    for size in SIZES:
        assert entries(MONEY.merge([built[size]])) == entries(MONEY.build(*rows[size]))
    assert from_bytes(built[3000]).sum() == MONEY.build(*rows[3000]).sum()
    merged, ours = MONEY.merge(built.values()), MONEY.build(items, prices)
    assert entries(merged) == entries(ours) and merged.sum().lower < ours.sum().value < merged.sum().upper
    with pytest.raises(IncompatibleSketches, match="Set decimals= to 2"):
        KmvSum(decimals=1).merge([built[3000]])


@pytest.mark.parametrize("size", [0, 1, 30, 30_000])
def test_sparks_integer_sketches_load_and_merge(spark, size):
    query = f"SELECT tuple_sketch_agg_integer(id DIV 3, int(id % 7 - 2)) FROM range({3 * size})"
    rows, theirs = np.arange(3 * size), spark.sql(query).first()[0]
    for spec in KmvSum(), MONEY:
        assert entries(spec.merge([theirs])) == entries(spec.build(rows // 3, rows % 7 - 2))


@pytest.mark.parametrize("mode", ["min", "max", "alwaysone"])
@pytest.mark.parametrize(("summary", "value"), [("double", "2D"), ("integer", "2")])
def test_sparks_other_modes_are_refused(spark, summary, value, mode):
    with pytest.raises(CorruptSketch, match="not sums"):
        from_bytes(spark.sql(f"SELECT tuple_sketch_agg_{summary}(id, {value}, 12, '{mode}') FROM range(3)").first()[0])
