"""No rows count twice, and tables that do not repeat each other are not refused."""

import pickle
import shutil
import time

import pyarrow as pa
import pytest

from beam_sketches import IncompatibleSketches, Kmv, SketchTable
from beam_sketches.errors import InputError
from beam_sketches.files import File
from beam_sketches.tables import origin
from beam_sketches.tables.stored import StoredTables
from tests.tables.storing import TOP, counts, day, exact, of_files, of_rows, save_data, visits

read, merge = SketchTable.read, SketchTable.merge
TWICE = "would count twice.*allow_repeats="


def test_adding_a_day_to_the_history_twice_is_refused_the_second_time():
    of_files(save_data("1.parquet", visits(1))).write("history.parquet")
    of_files(save_data("2.parquet", visits(2))).write("new.parquet")
    read(["history.parquet", "new.parquet"]).write("history.parquet")
    with pytest.raises(InputError, match=r"'history.parquet' and 'new.parquet' .*same data \('2.parquet'\)"):
        read(["history.parquet", "new.parquet"])
    assert counts(read("history.parquet")) == exact(visits(1, 2))


@pytest.mark.parametrize("every", ["day", None])
def test_one_file_under_two_names_is_refused_unless_repeats_are_allowed(every):
    save_data("data.parquet", visits(1))
    for name in "ab":
        of_files("data.parquet", every=every).write(f"tables/{name}.parquet")
    with pytest.raises(InputError, match=TWICE):
        read("tables")
    read("tables", allow_repeats=True).write("both.parquet")
    assert counts(read("both.parquet")) == exact(visits(1, 1))


def test_one_file_with_periods_and_without_is_a_repeat():
    save_data("data.parquet", visits(1))
    with pytest.raises(IncompatibleSketches, match=TWICE):
        merge([of_files("data.parquet").rollup(), of_files("data.parquet", every=None)])


def test_repeats_do_no_harm_to_distinct_counts():
    table = of_files(save_data("data.parquet", visits(1)), spec=Kmv())
    for name in "ab":
        table.write(f"tables/{name}.parquet")
    assert read("tables").to_arrow() == merge([table, table]).to_arrow() == table.to_arrow()


def test_a_roll_up_is_refused_beside_the_tables_it_was_made_from():
    for number in (1, 2):
        of_rows(visits(number)).write(f"days/{number}.parquet", shards=number)
    read("days").rollup(every="month").write("days/month.parquet")
    with pytest.raises(InputError, match=TWICE):
        read("days")
    of_rows(visits(3)).write("3.parquet")
    assert counts(merge([read("days/month.parquet"), read("3.parquet").rollup(every="month")])) == exact(
        visits(1, 2, 3)
    )


def test_a_copy_of_a_table_is_read_once():
    of_rows(visits(1)).write("tables/a.parquet")
    shutil.copy("tables/a.parquet", "tables/b.parquet")
    assert counts(read("tables")) == exact(visits(1))


def test_a_table_in_memory_repeats_itself_its_pickle_and_what_it_wrote():
    table = of_rows(visits(1))
    table.write("a.parquet")
    table.write("b.parquet")
    for other in (table, pickle.loads(pickle.dumps(table)), read("a.parquet"), table.where("site = 'shop'")):
        with pytest.raises(IncompatibleSketches, match=TWICE):
            merge([table, other])
    with pytest.raises(InputError, match=TWICE):
        read(["a.parquet", "b.parquet"])
    assert counts(merge([table, table], allow_repeats=True)) == exact(visits(1, 1))
    assert counts(merge([table, of_rows(visits(1))])) == exact(visits(1, 1))


def test_parts_of_a_table_that_share_no_period_or_no_key_merge_again():
    table = of_rows(visits(1, 2, 3))
    table.where(until=day(2)).rollup().write("parts/early.parquet")
    table.where("site = 'shop'", since=day(2)).rollup().write("parts/shop.parquet")
    table.where("site <> 'shop'", since=day(2)).rollup().write("parts/others.parquet")
    assert counts(read("parts")) == exact(visits(1, 2, 3))
    with pytest.raises(IncompatibleSketches, match=TWICE):
        merge([table.where(until=day(3)), table.where(since=day(2))])


def test_late_rows_in_the_next_nights_file_are_no_repeat():
    nights = {1: visits(1), 2: visits(2) + visits(1, pages="c")}
    for night, rows in nights.items():
        of_files(save_data(f"{night}.parquet", rows)).write(f"days/{night}.parquet")
    assert counts(read("days")) == exact(nights[1] + nights[2])


@pytest.mark.parametrize("every", ["day", None])
def test_one_name_for_each_nights_file_is_no_repeat(every):
    for night in (1, 2, 3):
        of_files(save_data("today.parquet", visits(night)), every=every).write(f"days/{night}.parquet")
    assert counts(read("days")) == exact(visits(1, 2, 3))


def test_a_file_that_has_grown_repeats_its_earlier_version():
    of_files(save_data("log.parquet", visits(1))).write("days/1.parquet")
    of_files(save_data("log.parquet", visits(1, 2))).write("days/2.parquet")
    with pytest.raises(InputError, match=r"two versions of one file \('log.parquet'\)"):
        read("days")
    assert counts(merge([read("days/1.parquet"), read("days/2.parquet").where(since=day(2))])) == exact(visits(1, 2))


def test_one_file_counts_under_two_conditions_only_if_they_exclude_each_other():
    save_data("data.parquet", visits(1, pages="abc"))
    of_files("data.parquet", where="page in ('a', 'b')").write("tables/ab.parquet")
    of_files("data.parquet", where="page = 'c'").write("tables/c.parquet")
    assert counts(read("tables")) == exact(visits(1, pages="abc"))
    for where in (None, "page = 'c'", "page > 'a'", "site = 'shop'"):
        of_files("data.parquet", where=where).write("other.parquet", overwrite=True)
        with pytest.raises(InputError, match=TWICE):
            read(["tables", "other.parquet"])


def test_tables_by_different_time_columns_are_refused_unless_one_is_renamed():
    rows = pa.table({"page": ["a"], "ts": [day(1)], "signup": [day(2)]})
    for name in ("ts", "signup"):
        SketchTable.build(rows, TOP, item="page", time=name, every="day").write(f"tables/{name}.parquet")
    with pytest.raises(InputError, match=r"differ in their time column.*'signup'.*'ts'"):
        read("tables")
    with pytest.raises(IncompatibleSketches, match="differ in their time column"):
        merge([read("tables/ts.parquet"), read("tables/signup.parquet")])
    assert read("tables", rename={"signup": "ts"}).time == "ts"
    with pytest.raises(InputError, match="periods of the column 'ts', so it cannot give those of 'signup'"):
        StoredTables("tables/ts.parquet", time="signup")


def test_ids_as_numbers_and_as_text_are_refused():
    for name, ids in {"numbers": list(range(1000)), "texts": list(map(str, range(1000)))}.items():
        SketchTable.build(pa.table({"id": ids}), Kmv(), item="id").write(f"ids/{name}.parquet")
    with pytest.raises(InputError, match="kind of item"):
        read("ids")
    with pytest.raises(IncompatibleSketches, match="kind"):
        read("ids/numbers.parquet").merged() & read("ids/texts.parquet").merged()


def many_files(count, folder="logs", modified=1):
    return [File(path, path, 1000, modified) for path in map(f"/{folder}/part-{{}}.parquet".format, range(count))]


def test_a_table_of_100_000_files_is_small_and_knows_each(tmp_path):
    files = many_files(100_001)
    of_rows(visits(1)).made_from(files[:-1]).write("many", shards=3)
    assert sum(path.stat().st_size for path in tmp_path.glob("many/*")) < 1_000_000
    assert counts(merge([read("many"), of_rows(visits(1)).made_from(files[-1:])])) == exact(visits(1, 1))
    with pytest.raises(IncompatibleSketches, match=TWICE):
        merge([read("many"), of_rows(visits(1)).made_from(files[54_321:54_322])])


@pytest.mark.parametrize("every", ["day", None])
def test_a_history_that_forgets_old_files_takes_new_nights_and_still_refuses_old_ones(monkeypatch, every):
    monkeypatch.setattr(origin, "MOST_FILES", 500)
    nights = []
    for night in range(1, 13):
        files = many_files(100, f"night{night}", modified=time.time_ns() // 1000)
        nights.append(of_rows(visits(night), every=every).made_from(files))
        merge([nights[-1], *([read("history.parquet")] if night > 1 else [])]).write("history.parquet")
    history = read("history.parquet")
    assert counts(history) == exact(visits(*range(1, 13)))
    assert sum(len(source.files) for source in history.contents.origin.sources) <= 500
    for night in nights:
        with pytest.raises(IncompatibleSketches, match=TWICE):
            merge([history, night])
    if every:
        restated = of_rows(visits(2, pages="z"))
        with pytest.raises(IncompatibleSketches, match="remembers only"):
            merge([history, restated])
        mended = merge([history.where(until=day(2)), restated, history.where(since=day(3))])
        assert counts(mended) == exact(visits(1, *range(3, 13)) + visits(2, pages="z"))
