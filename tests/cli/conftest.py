import json
from typing import NamedTuple

import pytest

from beam_sketches.cli import main
from tests.readers.conftest import in_empty_folder, write  # noqa: F401 (fixtures)

ON_BEAM = ("--", "--runner=FnApiRunner")


class Ended(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys):
    """Runs the command in this process."""

    def command(line, *more):
        with pytest.raises(SystemExit) as ended:
            main.run([*line.split(), *map(str, more)])
        return Ended(ended.value.code, *capsys.readouterr())

    return command


@pytest.fixture
def results(command):
    """The JSON results of a command that succeeds, each as a tuple of its values."""

    def results(line, *more):
        ended = command(line.replace(" ", " --format json ", 1), *more)
        assert ended.status == 0, ended.err
        return [tuple(json.loads(line).values()) for line in ended.out.splitlines()]

    return results
