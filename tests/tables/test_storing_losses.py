"""A write loses nothing that is stored, also beside another writer."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from beam_sketches import SketchTable
from beam_sketches.errors import InputError
from beam_sketches.files import storage
from beam_sketches.tables.target import Target, resolved
from beam_sketches.tables.writing import write_table
from tests.files.bucket import BUCKET
from tests.tables.storing import counts, day, exact, of_files, of_rows, save_data, visits

GOLDEN = Path(__file__).parent / "golden"
read = SketchTable.read
LOSS = "would lose.*overwrite=True"


@pytest.mark.parametrize(("path", "shards"), [("t.parquet", 1), ("t", 3), ("bucket://losses/t", 2)])
def test_the_next_day_does_not_replace_the_last_unless_asked_to(path, shards):
    BUCKET.clear()
    of_rows(visits(1)).write(path, shards=shards)
    with pytest.raises(InputError, match=r"lose its rows from 2026-03-01T00:00:00\+00:00 up to 2026-03-02.*overwrite="):
        of_rows(visits(2)).write(path, shards=shards)
    assert counts(read(path)) == exact(visits(1))
    of_rows(visits(2, pages="z")).write(path, shards=shards, overwrite=True)
    assert counts(read(path)) == exact(visits(2, pages="z"))
    assert len(BUCKET) + sum(path.is_file() for path in Path().rglob("*")) == shards


def test_a_write_that_keeps_every_period_replaces_the_table():
    for rows in ([], visits(1, 3), visits(1, 3), visits(1, 3, pages="z"), visits(1, 2, 3, 4)):
        of_rows(rows).write("t.parquet")
        assert counts(read("t.parquet")) == exact(rows)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.where(since=day(2)),
        lambda table: table.where("site = 'none'"),
        lambda table: table.rollup(),
        lambda table: table.rollup(every="month"),
        lambda table: of_rows(visits(1, 3)),
        lambda table: of_rows(visits(1, 2, 3, 4), timezone="Europe/Paris"),
    ],
)
def test_fewer_or_other_periods_are_refused(change):
    of_rows(visits(1, 2, 3)).write("t.parquet")
    with pytest.raises(InputError, match=LOSS):
        change(read("t.parquet")).write("t.parquet")


def test_the_periods_of_a_released_table_are_kept_too():
    shutil.copy(GOLDEN / "top_items.parquet", "t.parquet")
    with pytest.raises(InputError, match=r"lose its rows from 2024-03-01T00:00:00\+01:00"):
        of_rows(visits(1), timezone="Europe/Paris").write("t.parquet")
    read("t.parquet").write("t.parquet")


def test_without_periods_a_write_must_keep_the_files():
    first, second = save_data("1.parquet", visits(1)), save_data("2.parquet", visits(2))
    of_files(first, every=None).write("t.parquet")
    for other in (of_files(second, every=None), of_files(second), of_rows(visits(1), every=None)):
        with pytest.raises(InputError, match=r"would lose rows of '1.parquet'"):
            other.write("t.parquet")
    of_files(save_data(first, visits(1, pages="z")), every=None).write("t.parquet")
    of_files(first, second, every=None).write("t.parquet")
    assert counts(read("t.parquet")) == exact(visits(1, pages="z") + visits(2))


def test_without_periods_other_rows_of_the_same_file_are_a_loss():
    save_data("log.parquet", visits(1, 2))
    of_files("log.parquet", where="\"when\" < date '2026-03-02'", every=None).write("t.parquet")
    with pytest.raises(InputError, match=LOSS):
        of_files("log.parquet", where="\"when\" >= date '2026-03-02'", every=None).write("t.parquet")
    of_files("log.parquet", every=None).write("t.parquet")


def test_a_total_must_keep_the_periods_that_were_rolled_up_into_it():
    of_rows(visits(1, 2)).rollup().write("t.parquet")
    with pytest.raises(InputError, match=LOSS):
        of_rows(visits(2, 3)).rollup().write("t.parquet")
    of_rows(visits(1, 2, 3)).rollup().write("t.parquet")


def test_a_job_with_neither_periods_nor_files_may_run_again():
    for pages in ("ab", "abc"):
        of_rows(visits(1, pages=pages), every=None).write("t.parquet")
    assert counts(read("t.parquet")) == exact(visits(1, pages="abc"))


def write_to(target, table):
    write_table(target, table.contents, table.rows())


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_of_two_writes_that_overlap_in_time_one_is_the_table(order, monkeypatch):
    of_rows(visits(1, pages="o")).write("t", shards=2)
    targets = sorted((Target.at(*resolved("t", shards)) for shards in (2, 3)), key=lambda target: target.first.rank)
    with monkeypatch.context() as patch:
        patch.setattr(Target, "_clear_folder", lambda self: None)  # Both are killed before they tidy up.
        for i in order:
            write_to(targets[i], of_rows(visits(1, pages="ab"[i])))
    assert counts(read("t")) == exact(visits(1, pages="b"))
    shutil.copytree("t", "copy")
    with pytest.raises(InputError, match="two sketch tables in one folder"):
        read("copy")
    of_rows(visits(1, pages="n")).write("t", shards=4)
    assert (counts(read("t")), len(os.listdir("t"))) == (exact(visits(1, pages="n")), 4)


def test_a_rival_that_was_killed_among_its_renames_is_passed_over(monkeypatch):
    killed, other = (Target.at(*resolved("t", 2)) for _ in range(2))
    write_to(other, of_rows(visits(1)))
    with monkeypatch.context() as patch:
        patch.setattr(Target, "commit", lambda self, written: os.replace(written[0][1], self.final_path(0)))
        write_to(killed, of_rows(visits(1, pages="z")))
    assert (counts(read("t")), len(os.listdir("t"))) == (exact(visits(1)), 3)


def test_a_write_that_is_overtaken_by_one_of_other_days_says_so(monkeypatch):
    loser, winner = sorted((Target.at(*resolved("t", 2)) for _ in range(2)), key=lambda target: target.first.rank)
    replace = storage.replace

    def replace_after_the_other_job(hidden, final):
        monkeypatch.setattr(storage, "replace", replace)
        write_to(winner, of_rows(visits(2)))
        replace(hidden, final)

    monkeypatch.setattr(storage, "replace", replace_after_the_other_job)
    with pytest.raises(InputError, match="Another job wrote other rows"):
        write_to(loser, of_rows(visits(1)))
    assert (counts(read("t")), len(os.listdir("t"))) == (exact(visits(2)), 2)


@pytest.mark.parametrize("shards", [1, 2])
def test_a_day_that_was_stored_during_a_write_is_not_lost(shards, monkeypatch):
    create = storage.create

    def create_after_the_other_job(path):
        monkeypatch.setattr(storage, "create", create)
        of_rows(visits(1, pages="z")).write("t.parquet", shards=shards)
        return create(path)

    monkeypatch.setattr(storage, "create", create_after_the_other_job)
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 1)
    with pytest.raises(InputError, match=LOSS):
        of_rows(visits(2)).write("t.parquet", shards=shards)
    assert counts(read("t.parquet")) == exact(visits(1, pages="z"))
    assert sum(path.is_file() for path in Path().rglob("*")) == shards


@pytest.mark.parametrize("shards", [1, 3])
def test_writers_on_several_threads_leave_one_table(shards):
    tables = [of_rows(visits(1, pages=page)) for page in "abc"]
    with ThreadPoolExecutor(3) as threads:
        for _ in range(10):
            list(threads.map(lambda table: table.write("t.parquet", shards=shards), tables))
            assert counts(read("t.parquet")) in [exact(visits(1, pages=page)) for page in "abc"]
            assert sum(path.is_file() for path in Path().rglob("*")) == shards
