"""The runners. A fixture whose name ends in `args` is a list of Beam options for one pipeline."""

import pytest

from tests.runners.flink_cluster import FlinkCluster
from tests.runners.servers import fetched, require_only_loopback
from tests.runners.worker_pool import worker_pool


@pytest.fixture(autouse=True)
def only_loopback(request):
    if request.node.get_closest_marker("systems"):
        require_only_loopback()


@pytest.fixture
def prism_args():
    """DirectRunner as it is for a user with internet access."""
    return ["--runner=DirectRunner", f"--prism_location={fetched('prism')}"]


@pytest.fixture
def fallback_args(tmp_path):
    """DirectRunner as it is for a user who cannot download Prism."""
    return [
        "--runner=DirectRunner",
        f"--prism_location={tmp_path / 'no-prism'}",
        # Or Beam would reuse the Prism that an earlier test started.
        "--experiments=disable_prism_server_singleton",
    ]


@pytest.fixture
def multi_process_args():
    return ["--runner=FnApiRunner", "--direct_running_mode=multi_processing", "--direct_num_workers=2"]


@pytest.fixture(scope="session")
def flink(tmp_path_factory):
    with FlinkCluster(tmp_path_factory.mktemp("flink")) as cluster:
        yield cluster


@pytest.fixture
def workers(tmp_path_factory):
    with worker_pool(tmp_path_factory.mktemp("workers")) as address:
        yield address


@pytest.fixture(params=["prism", "flink"])
def engine_args(request):
    """A function that gives the options of a new job, on Prism and then on Flink. Its Python runs in this process."""
    if request.param == "flink":
        return request.getfixturevalue("flink").args
    return lambda: ["--runner=PrismRunner", f"--prism_location={fetched('prism')}"]
