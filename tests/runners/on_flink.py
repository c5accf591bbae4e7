"""Starts a Flink cluster, runs a command with the Beam options for it appended, and stops the cluster.

python -m tests.runners.on_flink python -m pipelines.flights
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.runners.flink_cluster import FlinkCluster


def main(command):
    print("Starting Flink with two task managers", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder, FlinkCluster(Path(folder)) as cluster:
        return subprocess.call([*command, *cluster.args()])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
