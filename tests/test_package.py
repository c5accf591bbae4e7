"""The package as it is installed."""

import os
import pathlib
import subprocess
import sys
import zipfile

import hatchling.build
import pytest

from beam_sketches import CountMin, Kmv, TopItems

ROOT = pathlib.Path(__file__).parents[1]
SKETCHES = """
from beam_sketches import *
for spec in Kmv(64), CountMin(64, 2):
    print(spec.build([f"item {i}" * (i % 7) for i in range(999)]).to_bytes().hex())
"""


def python(code, folder=None, **environment):
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=os.environ | environment, text=True)


def expected():
    items = [f"item {i}" * (i % 7) for i in range(999)]
    return [spec.build(items).to_bytes().hex() for spec in (Kmv(64), CountMin(64, 2))]


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    return tmp_path / hatchling.build.build_wheel(str(tmp_path))


def test_the_wheel_is_pure_typed_and_holds_only_the_package(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert wheel.name.endswith("-py3-none-any.whl")
    assert "beam_sketches/py.typed" in names
    assert all(name.endswith((".py", "py.typed")) or ".dist-info/" in name for name in names)
    assert {name.partition("/")[0].partition("-")[0] for name in names} == {"beam_sketches"}


def test_the_wheel_works_outside_the_checkout_where_no_cache_can_be_written(wheel, tmp_path):
    site, blocked = tmp_path / "site", tmp_path / "a-file"
    zipfile.ZipFile(wheel).extractall(site)
    # A file in the place of each folder stops even root.
    for path in (blocked, *(init.with_name("__pycache__") for init in site.rglob("__init__.py"))):
        path.touch()
    code = f"import beam_sketches; print(beam_sketches.__file__)\n{SKETCHES}"
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    location, *sketches = python(code, site, **homes).splitlines()
    assert pathlib.Path(location).is_relative_to(site)
    assert sketches == expected()
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_cache_made_on_one_cpu_is_not_used_on_another_and_the_bytes_are_the_same(tmp_path):
    counts = []
    for cpu in ({}, {"NUMBA_CPU_NAME": "generic"}):
        assert python(SKETCHES, NUMBA_CACHE_DIR=str(tmp_path), **cpu).splitlines() == expected()
        counts.append(len(list(tmp_path.rglob("*.nbc"))))
    assert counts[1] == 2 * counts[0] > 0


def test_the_sketches_do_not_import_beam():
    code = "import sys; from beam_sketches import *; print(TopItems().build([1]), 'apache_beam' in sys.modules)"
    assert python(code) == f"{TopItems().build([1])} False\n"
