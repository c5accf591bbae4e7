"""Credentials, options, missing packages and requests that fail."""

import gzip
import sys

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from beam_sketches import SketchTable
from beam_sketches.files import storage, stores
from beam_sketches.io import InputError, ReadSketches, ReadTables, match_files
from pipelines.running import results_of
from tests.files.bucket import Bucket
from tests.stores.test_reading import read
from tests.stores.test_saving import counts, save_table, visits


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)


@pytest.fixture
def s3_options(s3):
    return [f"--s3_endpoint_url={s3.gateway.url}", "--s3_access_key_id=from-options", "--s3_secret_access_key=dummy"]


@pytest.fixture
def gcs_options(gcs, monkeypatch):
    """Google's service for impersonation is replaced by one whose token is the account's name."""
    from apache_beam.internal.gcp import auth
    from google.oauth2.credentials import Credentials

    monkeypatch.setattr(auth._Credentials, "_credentials_init", False)
    monkeypatch.setattr(auth._Credentials, "_credentials", None)
    monkeypatch.setattr(
        auth.impersonated_credentials, "Credentials", lambda target_principal, **_: Credentials(target_principal)
    )
    return ["--impersonate_service_account=from-options"]


@pytest.fixture
def options(bucket, request):
    """Beam's options for the bucket, which sign requests in another name than the environment does."""
    return request.getfixturevalue("s3_options" if bucket.root.startswith("s3:") else "gcs_options")


def signed_by_options(bucket):
    # Google's client also asks for the bucket's description, in the background and so possibly for an earlier client.
    asked = [request for request in bucket.gateway.requests if request.is_listing or "." in request.url]
    return {"from-options" in request.authorization for request in asked}


def test_the_command_honours_the_options_after_the_dashes(bucket, options, command):
    line = [
        "distinct --item user --format csv",
        bucket.put("a.csv", "user\nann\nbob\n"),
        "--save",
        bucket / "t.parquet",
    ]
    ended = command(*line, "--", *options)
    assert (ended.status, ended.out.splitlines()[-1]) == (0, "2,2,2")
    assert signed_by_options(bucket) == {True}


def test_the_options_also_hold_where_only_the_output_is_remote(bucket, options, command, disk):
    line = ["distinct --item user", disk.put("a.csv", "user\nann\n"), "--save", bucket / "t.parquet"]
    assert command(*line, "--", *options, f"--temp_location={bucket / 'temp'}").status == 0
    assert signed_by_options(bucket) == {True}


def test_transforms_that_are_made_before_their_pipeline_honour_its_options(bucket, options):
    save_table(visits(2), bucket / "t.parquet")  # This must not fix the credentials for the process.
    bucket.gateway.reset()
    rows = ReadTables(bucket.put("a.csv", "user\nann\n"), ["user"]) | beam.Map(len)
    sites = ReadSketches(bucket / "t.parquet") | beam.Keys()
    assert results_of(lambda pipeline: pipeline | rows, options) == [1]
    assert sorted(results_of(lambda pipeline: pipeline | sites, options)) == ["blog", "blog", "shop", "shop"]
    assert signed_by_options(bucket) == {True}


def test_a_sketch_table_honours_the_options_that_beam_is_given(bucket, options):
    FileSystems.set_options(PipelineOptions(options))
    save_table(visits(2), bucket / "t.parquet")
    assert counts(bucket / "t.parquet") == {"blog": 2, "shop": 4}
    assert signed_by_options(bucket) == {True}


def test_the_options_are_found_where_beam_keeps_them():
    pipeline = beam.Pipeline(runner="FnApiRunner")
    assert stores.store_of(f"{Bucket.scheme()}://b/a").options is pipeline.options


def test_every_request_may_fail_once(bucket, no_waiting):
    seen = set()

    def fail_the_first_time(method, url, is_download):
        if (method, url) in seen:
            return seen.remove((method, url))
        return seen.add((method, url)) or 503

    path = bucket.put("d/a.csv", "id\nann\n")
    bucket.gateway.fault = fail_the_first_time
    assert read(bucket / "d", "id") == read(path, "id") == ["ann"]
    for users in (3, 5):
        save_table(visits(users), bucket / "t", shards=2)
    assert counts(bucket / "t") == {"blog": 5, "shop": 10}
    assert len(bucket.names()) == 3


def test_a_download_that_breaks_off_is_taken_up_again(bucket, no_waiting):
    ids, downloads = np.random.default_rng(1).integers(0, 1 << 62, 200_000), iter(range(1000))
    bucket.gateway.fault = lambda method, url, is_download: "cut" if is_download and next(downloads) % 2 == 0 else None
    assert read(bucket.put_table("a.parquet", pa.table({"id": ids})), "id") == ids.tolist()
    assert read(bucket.put("a.txt", "\n".join(map(str, ids))), "id") == list(map(str, ids))


def test_a_refusal_is_reported_at_once_and_not_as_damage(bucket):
    paths = [
        bucket.put_table("a.parquet", pa.table({"id": np.arange(50_000)})),
        bucket.put("a.csv.gz", gzip.compress(b"id\n1")),
    ]
    bucket.gateway.fault = lambda method, url, is_download: 403 if is_download else None
    for path in paths:
        with pytest.raises(InputError, match=f"^Cannot read '{path}': .*403"):
            read(path, "id")
    bucket.gateway.fault = lambda method, url, is_download: 403 if method in ("PUT", "POST") else None
    with pytest.raises(InputError, match=r"^Cannot write .*403"):
        save_table(visits(1), bucket / "t.parquet")
    bucket.gateway.fault = lambda method, url, is_download: 403
    for action in (SketchTable.read, lambda path: save_table(visits(1), path)):
        with pytest.raises(InputError, match=r"^Cannot list .*403"):
            action(bucket / "t.parquet")


def test_a_bucket_that_does_not_exist_is_a_wrong_path(bucket):
    with pytest.raises(InputError, match="No file matches"):
        match_files(f"{bucket.root}-not/a.csv")
    with pytest.raises(InputError, match="Cannot write"):
        save_table(visits(1), f"{bucket.root}-not/t.parquet")


@pytest.mark.systems
def test_missing_credentials_are_reported_at_once(s3, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    FileSystems.set_options(PipelineOptions([]))  # New options bring a new client.
    with pytest.raises(InputError, match="Unable to locate credentials"):
        match_files(s3 / "a.csv")


def test_a_file_that_is_replaced_while_it_is_open_is_not_read_as_a_mixture(bucket):
    with storage.open_file(bucket.put("a", "old old"), ahead_to=0) as file:
        assert file.read(3) == b"old"
        bucket.put("a", "new new")
        with pytest.raises(InputError, match="replaced while it was read"):
            file.read(3)


@pytest.mark.parametrize(
    ("path", "module", "extra"), [("s3://b/a", "boto3", "aws"), ("gs://b/a", "google.cloud.storage", "gcp")]
)
def test_a_missing_package_is_named_by_its_extra(monkeypatch, command, path, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    remedy = f"pip install 'beam-sketches[{extra}]'"
    for action in (
        SketchTable.read,
        lambda path: save_table(visits(1), path),
        lambda path: ReadTables(path, "a").files,
    ):
        with pytest.raises(InputError) as raised:
            action(path)
        assert str(raised.value).endswith(remedy)
    assert remedy in " ".join(command("distinct --item a", path).err.split())


def test_an_unknown_scheme_is_refused():
    with pytest.raises(InputError, match="no file system for 's3a://b/a'"):
        match_files("s3a://b/a")
