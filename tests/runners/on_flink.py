"""Starts a Flink cluster, runs a command with the Beam options for it appended, and stops the cluster.

python -m tests.runners.on_flink python -m pipelines.flights
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.runners.flink_cluster import FlinkCluster


def main(command):
    if not command:
        return 'Name the command, as in: make on-flink CMD="beam-sketches distinct visits.csv --item user --"'
    # This environment comes first, because its Beam has the version of the cluster's.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if not shutil.which(command[0]):
        return f"There is no program {command[0]!r}."
    print("Starting Flink with two task managers", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder, FlinkCluster(Path(folder)) as cluster:
        return subprocess.call([*command, *cluster.args()])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
