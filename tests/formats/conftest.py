import json
from pathlib import Path

import pytest

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())


@pytest.fixture(params=GOLDEN)
def name(request):
    """Runs the test on each format and form."""
    return request.param


@pytest.fixture
def golden(name):
    return bytes.fromhex(GOLDEN[name])
