"""The runners. A fixture whose name ends in `args` is a list of Beam options for one pipeline."""

import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from tests.runners.flink_cluster import FlinkCluster
from tests.runners.servers import fetched, require_only_loopback
from tests.runners.worker_pool import worker_pool

RUNNERS = ["prism", "fallback", "multi_process", "flink_batch", "flink_streaming", "flink_external"]


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    require_only_loopback()


@pytest.fixture(params=RUNNERS)
def runner_args(request):
    """Runs the test on every runner."""
    return request.getfixturevalue(f"{request.param}_args")


@pytest.fixture
def options(runner_args):
    return PipelineOptions(runner_args)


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
def flink_batch_args(flink):
    return flink.args()


@pytest.fixture
def flink_streaming_args(flink):
    return flink.args(streaming=True)


@pytest.fixture
def flink_external_args(flink, tmp_path_factory):
    with worker_pool(tmp_path_factory.mktemp("workers")) as address:
        yield flink.args(workers=address)
