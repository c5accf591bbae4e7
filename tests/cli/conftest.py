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
def both_ways(command):
    """Runs the command as a pipeline and then without Beam, and requires that both end alike."""

    def both_ways(line, *more):
        on_beam, here = command(line, *more, *ON_BEAM), command(line, *more)
        assert on_beam == here
        return here

    return both_ways


@pytest.fixture
def results(command, both_ways):
    """The JSON results of a command that succeeds, each as a tuple of its values. By default it runs both ways."""

    def results(line, *more, also_on_beam=True):
        ended = (both_ways if also_on_beam else command)(line, *more, "--format=json")
        assert ended.status == 0, ended.err
        return [tuple(json.loads(line).values()) for line in ended.out.splitlines()]

    return results


def exact(number):
    return number, number, number
