"""The package goes to the workers that lack it, and to no others. No pipeline runs here."""

import base64
import csv
import hashlib
import logging
import zipfile
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions, SetupOptions

from beam_sketches import CountMin
from beam_sketches.transforms import MergeSketches, QueryFrequencies, SketchDistinct, ship_to_workers


def unrun(runner, *arguments):
    """The runner is set afterwards, because `Pipeline` would check Dataflow's options with Google."""
    pipeline = beam.Pipeline("FnApiRunner", PipelineOptions(list(arguments)))
    pipeline.runner = beam.runners.create_runner(runner)
    return pipeline


def packages_of(pipeline):
    return [Path(path) for path in pipeline.options.view_as(SetupOptions).extra_packages or []]


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("DataflowRunner", 1),
        ("DataflowRunner --extra_package=other-1.0.tar.gz", 2),
        ("DataflowRunner --extra_package=dist/beam_sketches-0.2.0-py3-none-any.whl", 1),
        ("DataflowRunner --sdk_container_image=mine", 0),
        ("FlinkRunner", 1),
        ("PortableRunner --environment_type=DOCKER", 1),
        ("PortableRunner --environment_type=DOCKER --environment_config=mine", 0),
        ("PortableRunner --environment_type=DOCKER --environment_option=docker_container_image=mine", 0),
        ("PortableRunner --environment_type=EXTERNAL --environment_config=localhost:50000", 0),
        ("PortableRunner --environment_type=LOOPBACK", 0),
        ("PrismRunner", 0),
        ("FnApiRunner", 0),
    ],
)
def test_wheel_is_added_once_and_only_for_beams_container(options, count):
    pipeline = unrun(*options.split())
    ship_to_workers(pipeline)
    ship_to_workers(pipeline)
    assert len(packages_of(pipeline)) == count


@pytest.mark.parametrize(
    "transform",
    [lambda _: SketchDistinct.Globally(), lambda _: MergeSketches.Globally(CountMin()), QueryFrequencies],
    ids=["sketch", "merge", "query"],
)
def test_transforms_ship_the_wheel_unasked(transform):
    pipeline = unrun("PortableRunner")
    source = pipeline | beam.Create([])
    _ = source | transform(source)
    assert len(packages_of(pipeline)) == 1


def test_wheel_requires_numba_and_records_its_files():
    pipeline = unrun("DataflowRunner")
    ship_to_workers(pipeline)
    with zipfile.ZipFile(*packages_of(pipeline)) as wheel:
        files = {name: wheel.read(name) for name in wheel.namelist()}
    metadata, record = (next(name for name in files if name.endswith(part)) for part in ("METADATA", "RECORD"))
    assert b"Requires-Dist: numba" in files[metadata]
    rows = csv.reader(files.pop(record).decode().splitlines())
    recorded = {
        name: base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=") for name, digest, _ in rows if digest
    }
    assert recorded == {name: hashlib.sha256(data).digest() for name, data in files.items()}


def test_workers_without_public_addresses_bring_a_warning(caplog):
    with caplog.at_level(logging.WARNING, "beam_sketches"):
        ship_to_workers(unrun("DataflowRunner", "--no_use_public_ips"))
    assert "--sdk_container_image" in caplog.text


def test_flinks_docker_environment_carries_the_wheel():
    options = ["--environment_type=DOCKER", "--experiments=disable_logging_submission_environment"]
    pipeline = unrun("FlinkRunner", *options)
    _ = pipeline | beam.Create([1]) | SketchDistinct.Globally()
    artifacts = pipeline.runner.default_environment(pipeline.options).artifacts()
    (wheel,) = packages_of(pipeline)
    assert any(wheel.name.encode() in artifact.role_payload for artifact in artifacts)
