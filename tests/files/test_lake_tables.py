import glob
import json
import os
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from beam_sketches.io import InputError, match_files
from tests.files.bucket import BUCKET

CURRENT = [(1, "a/b %"), (3, None), (5, "fr")]


@pytest.fixture
def delta():
    rows = pa.table({"user": [1, 2, 3, 4], "country": ["a/b %", "a/b %", None, "fr"]})
    write_deltalake("lake/t", rows, partition_by="country")
    DeltaTable("lake/t").delete('"user" IN (2, 4)')
    write_deltalake("lake/t", pa.table({"user": [5], "country": ["fr"]}), mode="append")
    return "lake/t"


def commit(table, *actions):
    version = len(glob.glob(f"{table}/_delta_log/*.json"))
    Path(f"{table}/_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def logged(table, version, kind):
    lines = Path(f"{table}/_delta_log/{version:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


def protocol(feature):
    features = {"readerFeatures": [feature], "writerFeatures": [feature]}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}


def test_a_delta_table_is_read_at_its_current_version_however_it_is_named(read, delta):
    for patterns in delta, "lake", "lake/*", f"{delta}/**/*.parquet", glob.glob(f"{delta}/*/*.parquet"):
        assert sorted(read(patterns, ["user", "country"])) == CURRENT
    assert read(f"{delta}/country=fr", "user") == read(delta, "user", where="country = 'fr'") == [5]
    assert all(file.name.startswith("lake/t/country=") for file in match_files(delta))


def test_a_lost_file_of_a_delta_table_is_an_error(read, delta):
    os.remove(match_files(f"{delta}/country=fr")[0].path)
    with pytest.raises(InputError, match=r"Cannot read 'lake/t/country=fr/"):
        read(delta, "user")


def test_deletion_vectors_are_refused_once_there_is_one(read, delta):
    commit(delta, protocol("deletionVectors"))
    assert sorted(read(delta, ["user", "country"])) == CURRENT
    # A portable roaring bitmap of row 0, after Delta's magic number, in Z85.
    data = bytes.fromhex("d1d33964 0100000000000000 00000000 3a300000 01000000 00000000 10000000 0000 0000")
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    words = [int.from_bytes(data[i : i + 4]) for i in range(0, len(data), 4)]
    inline = "".join(digits[word // 85**place % 85] for word in words for place in range(4, -1, -1))
    added = logged(delta, 2, "add")
    vector = {"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": 34, "cardinality": 1}
    commit(delta, {"remove": {"path": added["path"], "dataChange": True}}, {"add": added | {"deletionVector": vector}})
    with pytest.raises(InputError, match="uses deletion vectors"):
        read(delta, "user")


def test_column_mapping_is_refused(read, delta):
    metadata = logged(delta, 0, "metaData")
    schema = json.loads(metadata["schemaString"])
    for i, field in enumerate(schema["fields"], 1):
        field["metadata"] = {"delta.columnMapping.id": i, "delta.columnMapping.physicalName": field["name"]}
    mapped = {"schemaString": json.dumps(schema), "configuration": {"delta.columnMapping.mode": "name"}}
    commit(delta, protocol("columnMapping"), {"metaData": metadata | mapped})
    with pytest.raises(InputError, match="uses column mapping"):
        read(delta, "user")


def test_a_delta_table_needs_the_extra(delta, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"is a Delta table.*beam-sketches\[delta\]"):
        match_files(delta)


@pytest.mark.parametrize("start", ["", "bucket://lakes/"])
@pytest.mark.parametrize("pattern", ["{}", "{}/data", "{}/data/*/*.parquet", "{}*", "{}/data/d=1/a.parquet"])
@pytest.mark.parametrize(("format", "marker"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/a")])
def test_iceberg_and_hudi_tables_are_refused_by_name(write, start, pattern, format, marker):
    for name in marker, "data/d=1/a.parquet":
        BUCKET[f"bucket://lakes/{write(f'{format}/{name}', 'x')}"] = b"x"
    with pytest.raises(InputError, match=f"is an Apache {format} table"):
        match_files(start + pattern.format(format))
