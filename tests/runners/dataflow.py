"""Builds and stages a Dataflow job in a local folder, and runs it in a stand-in. Nothing is sent to Google."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

import apache_beam as beam
from apache_beam.portability.api import beam_runner_api_pb2

from tests.runners.servers import fetched, require_only_loopback


class StagedJob(NamedTuple):
    job: dict
    pipeline: beam_runner_api_pb2.Pipeline
    files: dict  # The paths of all staged files, by name.
    temp: Path  # Its --temp_location.

    def packages(self):
        """What the workers are told to install."""
        return [self.files[name] for name in self.files["extra_packages.txt"].read_text().split()]


def stage_job(command, folder):
    """Runs `command` with Dataflow's options appended."""
    require_only_loopback()
    template, staging, temp = folder / "job.json", folder / "staging", folder / "temp"
    staging.mkdir()
    args = [
        "--runner=DataflowRunner",
        "--project=demo-project",
        "--region=us-central1",
        "--no_auth",
        "--dataflow_endpoint=http://localhost:1",
        f"--temp_location={temp}",
        f"--staging_location={staging}",
        f"--template_location={template}",
    ]
    # Without NO_GCE_CHECK, Google's libraries call the metadata service even under --no_auth.
    subprocess.run([*command, *args], env=os.environ | {"NO_GCE_CHECK": "true"}, check=True, timeout=300)
    files = {path.name: path for path in staging.rglob("*") if path.is_file()}
    pipeline = beam_runner_api_pb2.Pipeline.FromString(files["pipeline.pb"].read_bytes())
    return StagedJob(json.loads(template.read_text()), pipeline, files, temp)


class Container:
    """A new environment that, like Beam's container, starts with Beam and without numba or this package."""

    def __init__(self, folder):
        self._folder = folder
        self._python = folder / "bin" / "python"
        venv.create(folder)
        self._install(f"apache-beam=={beam.__version__}")

    def run(self, staged, *messages):
        """Installs the job's packages in the two steps that the container takes, runs it, and returns its output."""
        self._install("--force-reinstall", "--no-deps", *staged.packages())
        self._install(*staged.packages())
        return self.python(Path(__file__).with_name("staged_worker.py"), staged.files["pipeline.pb"], *messages)

    def python(self, *arguments):
        command = [self._python, "-I", *arguments]
        return subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.PIPE, text=True).stdout

    def _install(self, *arguments):
        offline = ["--no-index", f"--find-links={fetched('requirements')}"]
        pip = [sys.executable, "-m", "pip", f"--python={self._python}", "install", "-q", "--no-compile"]
        subprocess.run([*pip, *offline, *arguments], check=True)
