"""Sketch tables and the command, both ways with a real Spark."""

import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cli.conftest import both_ways, command, in_empty_folder, results  # noqa: F401 (fixtures)

pytestmark = pytest.mark.systems

DAY = datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC)
ROWS = [
    {"site": site, "user": user, "at": DAY + datetime.timedelta(days=user % 40)}
    for site, users in {"small": range(500), "large": range(300, 50_300)}.items()
    for user in users
]


@pytest.fixture(autouse=True)
def visits(in_empty_folder):  # noqa: F811
    pq.write_table(pa.Table.from_pylist(ROWS), "visits.parquet")


@pytest.mark.parametrize("shards", [1, 3])
def test_spark_reads_our_table_as_it_is(spark, results, tmp_path, shards):  # noqa: F811
    results(f"distinct visits.parquet --item user --by site --time at --every day --save days --shards {shards}")
    spark.read.parquet(str(tmp_path / "days")).createOrReplaceTempView("days")
    query = "SELECT site, theta_sketch_estimate(theta_union_agg(sketch)), string(min(period)) FROM days GROUP BY site"
    assert sorted(map(tuple, spark.sql(query).collect())) == [
        ("large", pytest.approx(50_000, rel=0.05), "2024-03-01 00:00:00"),
        ("small", 500, "2024-03-01 00:00:00"),
    ]


def test_the_command_merges_sparks_theta_column_as_if_it_had_read_the_data(spark, results, tmp_path):  # noqa: F811
    spark.read.parquet(str(tmp_path / "visits.parquet")).createOrReplaceTempView("visits")
    days = spark.sql("SELECT site, at, theta_sketch_agg(user) AS users FROM visits GROUP BY site, at")
    days.write.parquet(str(tmp_path / "theirs"))
    for question in ("distinct", "overlap"):
        grouping = "--by site --time at --every month"
        theirs = results(f"{question} theirs --sketches users {grouping}")
        assert theirs == results(f"{question} visits.parquet --item user {grouping}")
    assert results("distinct theirs --sketches users --by site")[1] == ("small", 500, 500, 500)


@pytest.mark.parametrize(
    ("summary", "options"),
    [
        ("double(user, user % 8 / 4)", "--decimals 2 --bins 0,0.5,1.25"),
        ("integer(user, int(user % 8))", "--bins 0,2,5"),
    ],
)
def test_the_command_takes_sparks_tuple_column(spark, results, tmp_path, summary, options):  # noqa: F811
    spark.read.parquet(str(tmp_path / "visits.parquet")).createOrReplaceTempView("visits")
    days = spark.sql(f"SELECT site, at, tuple_sketch_agg_{summary} AS sums FROM visits GROUP BY site, at")
    days.write.parquet(str(tmp_path / "theirs"))
    found = [row[-3:] for row in results(f"histogram theirs --sketches sums --by site {options}")]
    assert found[3:] == [(126, 126, 126), (188, 188, 188), (186, 186, 186)]
    assert [row[0] for row in found[:3]] == pytest.approx([12_500, 18_750, 18_750], rel=0.1)
    assert results("distinct theirs --sketches sums --by site") == results(
        "distinct visits.parquet --item user --by site"
    )
