"""The servers. `place` is a folder on disk, then a bucket on S3, then one on GCS; `bucket` is only the last two."""

import json
import sys

import pytest
from apache_beam.io.filesystems import FileSystems

from tests.cli.conftest import command  # noqa: F401 (a fixture)
from tests.runners.servers import Server, fetched, free_port, require_only_loopback
from tests.stores.gateway import Gateway
from tests.stores.places import S3, Disk, Gcs

STORES = [pytest.param(name, marks=pytest.mark.systems) for name in ("s3", "gcs")]


def _served(name, arguments, port, folder):
    gateway = Gateway(port)
    server = Server(name, arguments(gateway), folder)
    try:
        server.wait_for_port(port)
        yield gateway
    finally:
        server.kill()
        gateway.shutdown()


@pytest.fixture(scope="session")
def s3_gateway(tmp_path_factory):
    port = free_port()
    moto = [sys.executable, "-m", "moto.server", "--host=127.0.0.1", f"--port={port}"]
    yield from _served("moto", lambda gateway: moto, port, tmp_path_factory.mktemp("s3"))


@pytest.fixture(scope="session")
def gcs_gateway(tmp_path_factory):
    port = free_port()
    server = [fetched("fake-gcs-server"), "-backend=memory", "-scheme=http", "-host=127.0.0.1", f"-port={port}"]
    folder = tmp_path_factory.mktemp("gcs")
    yield from _served("gcs", lambda gateway: [*server, f"-external-url={gateway.url}"], port, folder)


@pytest.fixture
def dummy_credentials(monkeypatch, tmp_path_factory):
    """Neither client finds this machine's credentials, asks a metadata service or has a token to renew."""
    require_only_loopback()
    folder = tmp_path_factory.mktemp("credentials")
    user = dict.fromkeys(["client_id", "client_secret", "refresh_token", "token"], "from-environment")
    (folder / "google.json").write_text(
        json.dumps(user | {"type": "authorized_user", "expiry": "2999-01-01T00:00:00Z"})
    )
    for name, value in {
        "AWS_ACCESS_KEY_ID": "from-environment",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": folder / "none",
        "AWS_SHARED_CREDENTIALS_FILE": folder / "none",
        "AWS_EC2_METADATA_DISABLED": "true",
        "GOOGLE_APPLICATION_CREDENTIALS": folder / "google.json",
        "GOOGLE_CLOUD_PROJECT": "test",
        "NO_GCE_CHECK": "true",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, str(value))
    # Each test starts as a new process does, before any pipeline has given Beam options.
    FileSystems.set_options(None)
    yield
    FileSystems.set_options(None)


@pytest.fixture
def s3(dummy_credentials, s3_gateway, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_gateway.url)
    s3_gateway.reset()
    return S3(s3_gateway)


@pytest.fixture
def gcs(dummy_credentials, gcs_gateway, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", gcs_gateway.url)
    gcs_gateway.reset()
    return Gcs(gcs_gateway)


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path)


@pytest.fixture(params=["disk", *STORES])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=STORES)
def bucket(request):
    return request.getfixturevalue(request.param)
