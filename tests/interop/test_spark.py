"""Theta bytes both ways with a real Spark, through the SQL of docs/interop.md."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches import Kmv, from_bytes

pytestmark = pytest.mark.systems

PAGE = Path(__file__).parents[2] / "docs" / "interop.md"
BY_SITE, WITH_RAW_ROWS, BUILD = re.findall(r"```sql\n(.*?)```", PAGE.read_text(), re.DOTALL)[:3]


@pytest.fixture
def table(spark, tmp_path):
    def register(name, **columns):
        pq.write_table(pa.table(columns), tmp_path / name)
        spark.read.parquet(str(tmp_path / name)).createOrReplaceTempView(name)

    return register


@pytest.fixture(params=["integers", "strings"])
def users(request):
    return lambda start, stop: [i - 7 if request.param == "integers" else f"usér 😀 {i}" for i in range(start, stop)]


@pytest.mark.parametrize("compress", [False, True])
def test_spark_merges_and_counts_our_sketches_of_every_form(spark, table, users, compress):
    sizes = (0, 1, 2, 3000, 60_000)
    halves = [(size, users(*part)) for size in sizes for part in ((0, size * 2 // 3), (size // 3, size))]
    table("sketches", site=[size for size, _ in halves], sketch=[Kmv().build(u).to_bytes(compress) for _, u in halves])
    counted = dict(spark.sql(BY_SITE).collect())
    assert counted == {size: round(Kmv().build(users(0, size)).value) for size in sizes}
    assert counted[3000] == 3000
    assert counted[60_000] == pytest.approx(60_000, rel=0.05)


@pytest.mark.parametrize(("size", "tolerance"), [(3000, 0), (60_000, 0.1)])
def test_overlapping_halves_give_the_right_count_on_either_side(spark, table, users, size, tolerance):
    ours, raw = Kmv().build(users(0, size * 2 // 3)), users(size // 3, size)
    table("sketches", sketch=[ours.to_bytes()])
    table("visits", site=["a"] * len(raw), user_id=raw)
    assert tuple(spark.sql(WITH_RAW_ROWS).first()) == pytest.approx((size, size // 3), rel=tolerance)

    merged = Kmv().merge([ours, spark.sql(BUILD).first().sketch])
    assert merged.to_bytes() == Kmv().build(users(0, size)).to_bytes()


def test_sparks_sketches_are_ours_byte_for_byte(spark, table, users):
    sizes = (1, 2, 255, 256, 4096, 60_000)
    table("visits", site=np.repeat(sizes, sizes), user_id=[user for size in sizes for user in users(0, size)])
    built = {size: bytes(data) for size, data in spark.sql(BUILD).collect()}
    assert from_bytes(built[1]) == Kmv().build(users(0, 1))  # Java sets one more flag on a single item
    for size in sizes[1:]:
        assert Kmv().merge([built[size]]) == Kmv().build(users(0, size))
        assert from_bytes(built[size]).to_bytes(compress=True) == built[size]


@pytest.mark.parametrize(
    ("literal", "item"),
    [("1", 1), ("-1L", -1), ("1.5D", 1.5), ("1.5F", 1.5), ("X'00ff'", b"\0\xff"), ("''", None), ("int(NULL)", None)],
)
def test_spark_hashes_each_type_as_we_do(spark, literal, item):
    assert from_bytes(spark.sql(f"SELECT theta_sketch_agg({literal})").first()[0]) == Kmv().build([item])


@pytest.mark.parametrize("spec", [Kmv(seed=7), Kmv(pairwise=True)])
def test_spark_refuses_another_seed(spark, table, spec):
    table("sketches", site=["a"], sketch=[spec.build(range(10)).to_bytes()])
    with pytest.raises(Exception, match=r"(?i)seed ?hash|THETA_INVALID_INPUT_SKETCH_BUFFER"):
        spark.sql(BY_SITE).collect()
