"""After any nights, retries, restatements, roll-ups, rival writers and kills, an answer is exact or refused.

The model knows which rows each path holds. A row is named by its file, its day and its site, so a restated row is
the same row, and its item also has the file's version, so that the answer shows which one was counted.
"""

import collections
import contextlib
import os
import random

import pytest

from beam_sketches import SketchError, SketchTable, TopItems
from beam_sketches.files import storage
from beam_sketches.tables import origin
from tests.tables.storing import day, of_files, save_data

SPEC = TopItems(capacity=128)
PATHS = {"a.parquet": 1, "b.parquet": 1, "c": 2, "d": 3}
CONDITIONS = {None: ("shop", "blog"), "site = 'shop'": ("shop",), "site <> 'shop'": ("blog",)}
Row = collections.namedtuple("Row", "file day site version")


class Killed(BaseException):
    pass


def item_of(row):
    return f"{row.file} {row.day} {row.version}"


def answer_of(table):
    return sorted((row["site"], row["item"], row["estimate"]) for row in table.rollup().top(128).to_pylist())


def exact(rows):
    return sorted((row.site, item_of(row), 1) for row in rows)


def has_repeats(rows):
    return len({row[:3] for row in rows}) < len(rows)


class Job:
    def __init__(self, seed, forgets):
        self.random, self.forgets = random.Random(seed), forgets
        self.files, self.stored, self.night, self.versions = {}, {}, 0, 0
        self.seen = collections.Counter()
        self.new_night()

    def save(self, name, days):
        self.versions += 1
        rows = self.files[name] = [
            Row(name, number, site, self.versions) for number in days for site in CONDITIONS[None]
        ]
        save_data(name, [{"site": row.site, "page": item_of(row), "when": day(row.day)} for row in rows])

    def new_night(self):
        """A file under the night's date, with late rows of the day before; or one under the name of every night."""
        self.night += 1
        if self.random.random() < 0.3:
            self.save("today.parquet", [self.night])
        else:
            self.save(f"{self.night}.parquet", [self.night - 1, self.night])

    def restate(self):
        name = self.random.choice(sorted(self.files))
        self.save(name, sorted({row.day for row in self.files[name]}))

    def sketched(self):
        """A table of one file, and its rows."""
        name, where = self.random.choice(list(self.files)[-2:]), self.random.choice([None, None, *CONDITIONS])
        rows = [row for row in self.files[name] if row.site in CONDITIONS[where]]
        return of_files(name, where=where, spec=SPEC), rows

    def combined(self):
        """Some stored tables as one, perhaps with a new file or cut short. None if they are refused."""
        paths = self.random.sample(sorted(self.stored), min(len(self.stored), self.random.choice([1, 2, 2, 3])))
        rows = [row for path in paths for row in self.stored[path]]
        try:
            table = SketchTable.read(paths)
            if self.random.random() < 0.5:
                new, new_rows = self.sketched()
                rows += new_rows
                table = SketchTable.merge([table, new])
        except SketchError as error:
            assert "count twice" in str(error)
            assert has_repeats(rows) or (self.forgets and "remembers only" in str(error))
            self.seen["refused repeat"] += 1
            return None
        assert not has_repeats(rows)
        assert answer_of(table) == answer_of(table.rollup(every="month")) == exact(rows)
        self.seen["answered"] += len(paths) > 1
        if self.random.random() < 0.3:
            first = self.random.randint(1, self.night)
            return table.where(since=day(first)), [row for row in rows if row.day >= first]
        return table, rows

    def some_table(self):
        return (self.stored and self.random.random() < 0.6 and self.combined()) or self.sketched()

    def write(self):
        path, overwrite = self.random.choice(sorted(PATHS)), self.random.random() < 0.2
        (table, rows), old = self.some_table(), self.stored.get(path)
        trouble = self.random.choice([None, None, "kill", "rival"])
        rival, rival_rows = self.some_table() if trouble == "rival" else (None, None)
        for lazy in filter(lambda table: table is not None, (table, rival)):
            lazy.rows()
        done = []

        def interrupt():
            if trouble == "kill":
                raise Killed
            with contextlib.suppress(SketchError, Killed), at_step(self.random.randrange(12), kill):
                rival.write(path, shards=PATHS[path], overwrite=overwrite)
                done.append(rival_rows)

        with contextlib.suppress(Killed), at_step(self.random.randrange(3 * PATHS[path]) if trouble else -1, interrupt):
            try:
                table.write(path, shards=PATHS[path], overwrite=overwrite)
                done.append(rows)
            except SketchError:
                assert trouble == "rival" or (not overwrite and days_of(old) - days_of(rows))
                self.seen["refused loss"] += 1
        self.seen[trouble] += 1
        self.look_at(path, [rows, rival_rows, *[old] * (not done)] if trouble else done or [old], is_done=bool(done))
        assert overwrite or days_of(old) <= days_of(self.stored.get(path))

    def look_at(self, path, allowed, is_done):
        """The path must hold one of the allowed tables. It may hold none only if no write to it has ever ended."""
        try:
            found = answer_of(SketchTable.read(path))
        except SketchError:
            assert path not in self.stored
            assert not is_done
            return
        matching = [rows for rows in allowed if rows is not None and exact(rows) == found]
        assert matching
        self.stored[path] = matching[0]


def days_of(rows):
    return {row.day for row in rows or ()}


def kill():
    raise Killed


@contextlib.contextmanager
def at_step(number, interrupt):
    """Calls `interrupt` before a change to the files. If that kills the writer, it changes nothing more."""
    steps, is_dead, is_paused = 0, False, False

    def counted(function):
        def step(*arguments):
            nonlocal steps, is_dead, is_paused
            if is_dead:
                raise Killed
            if not is_paused and (steps := steps + 1) == number + 1:
                is_paused = True
                try:
                    interrupt()
                except Killed:
                    is_dead = True
                    raise
                is_paused = False
            return function(*arguments)

        return step

    with pytest.MonkeyPatch.context() as patch:
        for module, name in ((storage, "create"), (os, "replace"), (os, "remove")):
            patch.setattr(module, name, counted(getattr(module, name)))
        yield


@pytest.mark.parametrize("forgets", [False, True], ids=["remembering", "forgetting"])
def test_an_answer_is_exact_or_refused(forgets, tmp_path, monkeypatch):
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 1)  # The steps of a write then come in one order.
    if forgets:
        monkeypatch.setattr(origin, "MOST_FILES", 1)
    seen = collections.Counter()
    for seed in range(int(os.environ.get("SEEDS", 4))):
        (tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        job = Job(seed + 1000 * forgets, forgets)
        for _ in range(40):
            job.random.choices([job.new_night, job.restate, job.write], [2, 1, 7])[0]()
        seen += job.seen
    assert min(seen[event] for event in ("answered", "refused repeat", "refused loss", "kill", "rival")) >= 3
