"""The command as a process of its own."""

import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.cli.conftest import ON_BEAM

# Runs the command as its script does, after some code that watches it.
WATCHED = "import sys\n{}\nfrom beam_sketches.cli.main import main\nmain()"


def start(line, watcher="", **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([sys.executable, "-c", WATCHED.format(watcher), *line.split()], text=True, **streams)


@pytest.mark.parametrize(("line", "status"), [("top --help", 0), ("distinct a.csv --error 7", 2)])
def test_help_and_argument_errors_import_nothing_slow(line, status):
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "beam_sketches.cli", *line.split()], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert (ended.returncode, imported & {"typer", "apache_beam", "numba", "numpy", "pyarrow"}) == (status, {"typer"})


@pytest.mark.parametrize(
    "line",
    [
        "distinct a.csv --item id --by site --time t --every day -n 1 --save t.parquet",
        "top a.csv --item id --by site --format json",
        "count a.csv --item id --of a --format csv",
    ],
)
def test_a_run_in_this_process_imports_only_what_it_needs(write, line):
    write("a.csv", "id,site,t\na,x,2024-01-01\n")
    watcher = "import atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    with start(line, watcher) as process:
        imported = set(process.communicate()[1].split())
    slow = {"numba", "apache_beam", "pandas", "rich", "scipy.special", "scipy.stats", "matplotlib", "sqlglot"}
    assert (process.returncode, imported & slow) == (0, {"numba"})


def test_a_closed_pipe_ends_it_quietly(write):
    write("a.txt", "a\n")
    with start("distinct a.txt") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 1)


def test_a_long_run_shows_progress_opens_no_socket_and_ends_cleanly_on_ctrl_c(write):
    write("a.txt", "a\n")
    endless = """
import time
from beam_sketches.cli import progress
from beam_sketches.cli.sources import reader
progress.QUIET_SECONDS = 0.01
def read_parts(*arguments, on_progress, **options):
    on_progress(1)
    time.sleep(60)
reader.read_parts = read_parts
"""
    ours, theirs = os.openpty()
    with start(
        "distinct a.txt --save t.parquet", endless, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        seen = b""
        while b"50%" not in seen:
            seen += os.read(ours, 4096)
        if sys.platform == "linux":
            held = [os.readlink(entry) for entry in os.scandir(f"/proc/{process.pid}/fd") if int(entry.name) > 2]
            assert [name for name in held if name.startswith("socket:")] == []
        process.send_signal(signal.SIGINT)
        while b"Interrupted." not in seen:
            seen += os.read(ours, 4096)
        assert (process.stdout.read(), process.wait(), b"Traceback" in seen) == ("", 130, False), seen.decode()
    os.close(ours)
    assert os.listdir() == ["a.txt"]


def test_ctrl_c_cancels_a_job_that_runs_elsewhere(command, write, monkeypatch):
    cancelled = []
    job = SimpleNamespace(
        wait_until_finish=lambda: signal.raise_signal(signal.SIGINT), cancel=lambda: cancelled.append(True)
    )
    monkeypatch.setattr("apache_beam.Pipeline.run", lambda pipeline: job)
    assert (command("distinct", write("a.txt", "a\n"), *ON_BEAM), cancelled) == ((130, "", "Interrupted.\n"), [True])


def test_a_portable_runners_failure_is_one_plain_line_too(command, write, monkeypatch):
    text = "Traceback (most recent call last):\n  ...\nbeam_sketches.errors.SketchError: why [while running 'Read']\n"

    def run(pipeline):
        print(text, file=sys.stderr)  # As Beam's worker does.
        raise RuntimeError(f"Pipeline failed in state FAILED: {text}")

    monkeypatch.setattr("apache_beam.Pipeline.run", run)
    assert command("distinct", write("a.txt", "a\n"), *ON_BEAM) == (1, "", "Error: why\n")


def test_the_file_systems_have_beams_options_before_the_first_listing(command, monkeypatch):
    from apache_beam.io.filesystems import FileSystems

    seen = []
    monkeypatch.setattr(FileSystems, "set_options", lambda options: seen.append(options.get_all_options()))
    assert "No file matches" in command("distinct none.csv --item id -- --s3_region_name=north").err
    assert [options["s3_region_name"] for options in seen] == ["north"]


def test_results_come_back_through_the_temp_location_which_is_left_clean(command, write):
    write("a.txt", "a\nb\n")
    assert command("distinct a.txt --format csv -- --temp_location=shared").out.endswith("\n2,2,2\n")
    assert os.listdir("shared") == []
