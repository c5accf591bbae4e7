"""Saving, replacing and rolling up sketch tables, by each of the three ways, on disk and on both stores."""

import datetime
import io
import json

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches import Kmv, SketchTable
from beam_sketches.files import storage
from beam_sketches.io import InputError, ReadTables, RollUpSketches, WriteSketches
from beam_sketches.tables.target import Target
from beam_sketches.transforms import BuildSketchTables
from pipelines.running import results_of
from tests.cli.conftest import ON_BEAM

COLUMNS = {"item": "user", "key": "site", "time": "when", "every": "day"}
ODD = "été [1] +x"  # As a glob, this names PLAIN.
PLAIN = "été 1 +x"


def visits(users):
    """The shop has `users` other users on each of two days, and the blog the same ones."""
    rows = [
        {"site": site, "when": datetime.datetime(2026, 3, day), "user": f"{number} {day * (site == 'shop')}"}
        for site in ("blog", "shop")
        for day in (1, 2)
        for number in range(users)
    ]
    return pa.Table.from_pylist(rows)


def save_table(data, path, shards=1):
    SketchTable.build(data, Kmv(), **COLUMNS).write(path, shards=shards)


def counts(path):
    rows = SketchTable.read(path).rollup().estimates().to_pylist()
    return {row["site"]: row["estimate"] for row in rows}


class ByTable:
    def __init__(self, place, command):
        self.place, self.command = place, command

    def save(self, data, path, shards):
        save_table(data, path, shards)

    def roll_up(self, path):
        return counts(path)


class ByTransforms(ByTable):
    def save(self, data, path, shards):
        read = ReadTables(self.place.put_table("data.parquet", data), ["user", "site"], time="when")
        write = WriteSketches(path, shards=shards)
        try:
            with beam.Pipeline(runner="FnApiRunner") as pipeline:
                pipeline | read | BuildSketchTables(Kmv(), **COLUMNS) | write
        except Exception as error:
            raise InputError.within(error) or error from None

    def roll_up(self, path):
        estimates = beam.MapTuple(lambda site, sketch: (site, sketch.estimate().value))
        found = results_of(lambda pipeline: pipeline | RollUpSketches(path) | estimates, [])
        return dict(found)


class ByCommand(ByTable):
    options = ()

    def save(self, data, path, shards):
        saving = ["--save", path, "--shards", shards, self.place.put_table("data.parquet", data)]
        self.run("distinct --item user --by site --time when --every day", *saving)

    def roll_up(self, path):
        rows = map(json.loads, self.run("distinct --by site --format json", path).splitlines())
        return {row["site"]: row["estimate"] for row in rows}

    def run(self, line, *more):
        ended = self.command(line, *more, *self.options)
        if ended.status:
            raise InputError(" ".join(ended.err.split()))
        return ended.out


class ByCommandOnBeam(ByCommand):
    options = ON_BEAM


@pytest.fixture(params=[ByTable, ByTransforms, ByCommand, ByCommandOnBeam])
def way(request, place, command):
    return request.param(place, command)


def saved(place):
    return [name for name in place.names() if name != "data.parquet"]


def test_a_file_is_saved_replaced_and_rolled_up(place, way):
    place.put(f"{PLAIN}.parquet", "other data")
    for users in (3, 5):
        way.save(visits(users), place / f"{ODD}.parquet", 1)
    assert way.roll_up(place / f"{ODD}.parquet") == {"blog": 5, "shop": 10}
    assert saved(place) == [f"{PLAIN}.parquet", f"{ODD}.parquet"]
    assert pq.read_table(io.BytesIO(place.get(f"{ODD}.parquet"))).num_rows == 4


def test_a_folder_is_saved_replaced_and_rolled_up(place, way):
    for users, shards in ((3, 9), (5, 2)):  # Nine files take two pages to list.
        way.save(visits(users), place / ODD, shards)
    assert way.roll_up(place / ODD) == {"blog": 5, "shop": 10}
    assert [name[: len(ODD) + 20] for name in saved(place)] == [f"{ODD}/part-0000{i}-of-00002" for i in (0, 1)]


def test_other_data_is_never_overwritten(place, way):
    place.put("v[1].parquet", "other data")
    place.put("d[1]/notes.txt", "other data")
    for name, shards in (("v[1].parquet", 1), ("d[1]", 2)):
        with pytest.raises(InputError, match="is not a sketch table, so it is not replaced"):
            way.save(visits(1), place / name, shards)
    assert {name: place.get(name) for name in saved(place)} == dict.fromkeys(saved(place), b"other data")
    assert len(saved(place)) == 2


def test_a_name_is_no_glob_when_it_is_deleted(place):
    place.put(PLAIN, "stays")
    storage.delete([place.put(ODD, "goes")])
    assert place.names() == [PLAIN]


@pytest.mark.parametrize("shards", [1, 3])
def test_a_commit_may_be_interrupted_and_repeated(place, monkeypatch, shards):
    save_table(visits(3), place / "t", shards)
    commit, replace, seen = Target.commit, storage.replace, []

    def replace_and_die(source, destination):
        replace(source, destination)
        raise KeyboardInterrupt

    def commit_thrice(target, written):
        with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
            patched.setattr(storage, "replace", replace_and_die)
            commit(target, written)
        seen.append(counts(place / "t")["blog"])
        for _ in range(2):
            commit(target, written)
            seen.append(counts(place / "t")["blog"])

    monkeypatch.setattr(Target, "commit", commit_thrice)
    save_table(visits(5), place / "t", shards)
    assert seen == [5 if shards == 1 else 3, 5, 5]
    assert len(place.names()) == shards


def test_a_large_table_is_uploaded_and_renamed_in_parts(bucket):
    users = np.arange(2_400_000)
    table = SketchTable.build(pa.table({"site": users % 600, "user": users}), Kmv(), item="user", key="site")
    table.write(bucket / "t.parquet")
    size = len(bucket.get("t.parquet"))
    assert size > 16 << 20
    if bucket.root.startswith("s3:"):  # One copy may have 5 GB at most.
        assert (
            sum("/t.parquet?" in request.url and "partNumber" in request.url for request in bucket.gateway.requests) > 1
        )
    bucket.gateway.reset()
    assert SketchTable.read(bucket / "t.parquet").to_arrow() == table.to_arrow()
    assert size <= bucket.gateway.downloaded <= 1.2 * size
    assert bucket.names() == ["t.parquet"]


def test_no_results_come_back_through_any_temp_location(place, command):
    location = f"--temp_location={place / 'temp'}"
    if not place.root.startswith("gs:"):  # Beam's own sink renames in batches, which fails on fake-gcs-server.
        assert results_of(lambda pipeline: pipeline | beam.Create([]), [location]) == []
        assert results_of(lambda pipeline: pipeline | beam.Create([7]), [location]) == [7]
    line = ["distinct --item user --by site --format json", place.put("a.csv", "site,user\n")]
    assert command(*line, *ON_BEAM, location)[:2] == (0, "")
    assert place.names() == ["a.csv"]
