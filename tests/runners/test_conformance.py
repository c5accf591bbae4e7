"""Every runner makes the sketches that plain Python makes, and is the engine that it claims to be."""

import importlib.util
import json
import os
import subprocess
import sys

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from beam_sketches import Kmv, SketchTable
from beam_sketches.io import WriteSketches
from beam_sketches.transforms import BuildSketchTables
from tests.runners import conformance


def surroundings(pipeline):
    def look(_):
        return {
            "process": os.getpid(),
            "wheel": "site-packages" in importlib.util.find_spec("beam_sketches").origin,
            "checkout": importlib.util.find_spec("pipelines") is not None,
        }

    return pipeline | "Once" >> beam.Impulse() | "Look" >> beam.Map(look)


def conform(options, folder, cases=None):
    """Runs and checks the suite. Returns the module of the runner's result, and what a worker saw around it."""
    cases = cases or conformance.cases() | conformance.cases_that_leave_prism()
    pipeline, results = beam.Pipeline(options=options), conformance.Results(folder / "results")
    sources = conformance.sources(pipeline, folder)
    for name, case in cases.items():
        results.keep(name, sources[case.source] | name >> case.transform)
    to_store = conformance.to_store()
    _ = (
        sources[to_store.source]
        | "ToStore" >> to_store.transform
        | WriteSketches(folder / "table", key="site", shards=2)
    )
    days = conformance.days_to_store()
    _ = sources[days.source] | "Days" >> days.transform | "StoreDays" >> WriteSketches(folder / "days.parquet")
    results.keep("queries", conformance.queries(sources["stamped"]))
    for name, counted in zip(("counted rows", "counted tables"), conformance.keyed_queries(sources), strict=True):
        results.keep(name, counted)
    results.keep("stored rows", conformance.stored_rows(sources))
    results.keep("worker", surroundings(pipeline))
    run = pipeline.run()
    assert run.wait_until_finish() == "DONE"

    assert [name for name, case in cases.items() if not conformance.is_right(case, results[name])] == []
    assert conformance.is_right(to_store, conformance.rows_of_table(folder / "table"))
    assert conformance.is_right(days, conformance.rows_of_table(folder / "days.parquet"))
    assert sorted(results["queries"]) == sorted(conformance.expected_queries())
    for name, windows in (("counted rows", conformance.minute), ("counted tables", conformance.no_window)):
        assert sorted(results[name], key=repr) == sorted(conformance.expected_keyed_queries(windows), key=repr)
    assert conformance.is_right(to_store, [row for _, row in results["stored rows"]])
    ((_, worker),) = results["worker"]
    return type(run).__module__.rpartition(".")[2], worker


def test_in_memory_runner_conforms(tmp_path):
    conform(PipelineOptions(["--runner=FnApiRunner"]), tmp_path)


@pytest.mark.systems
def test_direct_runner_conforms_as_prism(prism_args, tmp_path):
    engine, _ = conform(PipelineOptions(prism_args), tmp_path, conformance.cases())
    assert engine == "portable_runner"


@pytest.mark.systems
def test_prism_conforms_where_direct_runner_avoids_it(prism_args, tmp_path):
    options = PipelineOptions([*prism_args, "--runner=PrismRunner"])
    engine, _ = conform(options, tmp_path, conformance.cases_that_leave_prism())
    assert engine == "portable_runner"


@pytest.mark.systems
def test_direct_runner_conforms_as_its_fallback(fallback_args, tmp_path):
    engine, _ = conform(PipelineOptions(fallback_args), tmp_path)
    assert engine == "fn_runner"


@pytest.mark.systems
def test_multi_process_mode_conforms(multi_process_args, tmp_path):
    _, worker = conform(PipelineOptions(multi_process_args), tmp_path)
    assert worker["process"] != os.getpid()


@pytest.mark.systems
@pytest.mark.parametrize("streaming", [False, True], ids=["batch", "streaming"])
def test_flink_conforms_with_workers_that_have_only_the_wheel(flink, workers, streaming, tmp_path):
    options = PipelineOptions(flink.args(streaming=streaming, workers=workers))
    _, worker = conform(options, tmp_path)
    assert (worker["wheel"], worker["checkout"]) == (True, False)
    job = flink.job(options)
    assert (job.state(), job.restarts()) == ("FINISHED", 0)


@pytest.mark.systems
def test_flink_builds_and_writes_one_file_of_four_times_its_largest_record(flink, workers, tmp_path):
    """Key 0 has a full sketch in every part, and each other key has one in just one."""
    parts, keys, size = 24, 500, Kmv().k

    def part(number):
        import numpy as np
        import pyarrow as pa

        own = np.append(0, 1 + number * keys + np.arange(keys)).repeat(size)
        return pa.table({"key": own, "user": np.arange(len(own)) + number * len(own)})

    with beam.Pipeline(options=PipelineOptions(flink.args(workers=workers))) as pipeline:
        tables = pipeline | beam.Create(range(parts)) | beam.Map(part)
        _ = tables | BuildSketchTables(Kmv(), key="key", item="user") | WriteSketches(tmp_path / "large.parquet")
    assert os.listdir(tmp_path) == ["large.parquet"]
    assert os.path.getsize(tmp_path / "large.parquet") > 390 * 10**6
    first, *others = SketchTable.read(tmp_path / "large.parquet").estimates().to_pylist()
    assert first["lower"] < parts * size < first["upper"]
    assert [row["estimate"] for row in others] == [size] * (parts * keys)


@pytest.mark.systems
def test_command_answers_from_flink(flink, workers, tmp_path):
    visits = tmp_path / "visits.csv"
    visits.write_text("page\n" + "/home\n" * 3 + "/cart\n")
    command = [sys.executable, "-m", "beam_sketches.cli", "top", visits, "--item=page", "--format=json", "--"]
    command += [*flink.args(workers=workers), f"--temp_location={tmp_path}"]
    answers = map(json.loads, subprocess.check_output(command, timeout=300).splitlines())
    assert [(answer["item"], answer["estimate"]) for answer in answers] == [("/home", 3), ("/cart", 1)]
