"""Builds and stages a Dataflow job in a local folder. Nothing is sent to Google."""

import json
import os
import subprocess
from typing import NamedTuple

from apache_beam.portability.api import beam_runner_api_pb2

from tests.runners.servers import fetched, require_only_loopback


class StagedJob(NamedTuple):
    job: dict
    pipeline: beam_runner_api_pb2.Pipeline
    files: dict  # The paths of all staged files, by name.


def wheel():
    (path,) = fetched("wheel").glob("*.whl")
    return path


def stage_job(command, folder):
    """Runs `command` with Dataflow's options appended. Pass `--extra_package` yourself."""
    require_only_loopback()
    template = folder / "job.json"
    staging = folder / "staging"
    staging.mkdir()
    args = [
        "--runner=DataflowRunner",
        "--project=demo-project",
        "--region=us-central1",
        "--no_auth",
        "--dataflow_endpoint=http://localhost:1",
        f"--temp_location={folder / 'temp'}",
        f"--staging_location={staging}",
        f"--template_location={template}",
    ]
    # Without NO_GCE_CHECK, Google's libraries call the metadata service even under --no_auth.
    subprocess.run([*command, *args], env=os.environ | {"NO_GCE_CHECK": "true"}, check=True, timeout=300)
    files = {path.name: path for path in staging.rglob("*") if path.is_file()}
    pipeline = beam_runner_api_pb2.Pipeline.FromString(files["pipeline.pb"].read_bytes())
    return StagedJob(json.loads(template.read_text()), pipeline, files)
