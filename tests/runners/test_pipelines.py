"""Every pipeline of pipelines/ gives on Prism and on Flink what it gives on its local runner."""

import collections
import importlib
import json
import pkgutil

import pytest

import pipelines
from tests.runners.test_commands import stored_rows, write_visits


def printed(main, beam_args, _, capsys):
    main(beam_args)
    return capsys.readouterr().out


def table_of_a_day(main, beam_args, folder, _):
    events, tables = write_visits(folder / "events"), folder / "tables"
    main([f"--events={events}", f"--tables={tables}", "--day=2024-03-31", "--timezone=Europe/Paris", *beam_args])
    return stored_rows(tables / "2024-03-31.parquet")


def last_reports(main, beam_args, _, capsys):
    """Each window's last report, and the dead letters. How many reports come before it depends on the runner."""
    main(beam_args)
    output, latest = capsys.readouterr(), collections.defaultdict(dict)
    for report in sorted(map(json.loads, output.out.splitlines()), key=lambda report: report["number"]):
        latest[report["until"]] |= report | {"pane": None, "number": None}
    dead_letters = [json.loads(line)["malformed"] for line in output.err.splitlines() if '"malformed"' in line]
    return latest | {"dead letters": sorted(dead_letters)}


OUTCOMES = {
    "flights": printed,
    "nightly": table_of_a_day,
    "reach": printed,
    "retention": printed,
    "trending": last_reports,
}


def module_named(name):
    return importlib.import_module(f"pipelines.{name}")


def test_every_pipeline_is_run():
    names = [module.name for module in pkgutil.iter_modules(pipelines.__path__)]
    assert {name for name in names if hasattr(module_named(name), "main")} == OUTCOMES.keys()


@pytest.mark.systems
@pytest.mark.parametrize("name", OUTCOMES)
def test_pipeline_gives_the_local_answer(name, engine_args, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main, outcome = module_named(name).main, OUTCOMES[name]
    expected = outcome(main, [], tmp_path / "here", capsys)
    assert expected
    assert outcome(main, engine_args(), tmp_path / "there", capsys) == expected
