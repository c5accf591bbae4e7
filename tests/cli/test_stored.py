"""A nightly job through the command: nothing doubles and nothing is lost. Each test runs with Beam and without."""

import json

import pytest

from tests.cli.conftest import ON_BEAM

SAVE = "--item page --by site --time ts --every day --save"


@pytest.fixture(params=[(), ON_BEAM], ids=["here", "on Beam"])
def run(command, request):
    return lambda line, *more: command(line, *more, "--format=json", *request.param)


@pytest.fixture(autouse=True)
def days(write):
    for day in (1, 2):
        write(f"{day}.csv", rows(day, day))


def rows(*days):
    lines = [f"/a,{site},2026-03-0{day},2026-01-01\n" for site, day in zip(["shop", "blog"], days, strict=True)]
    return "page,site,ts,signup\n" + "".join(lines)


def total(ended):
    assert ended.status == 0, ended.err
    return sum(json.loads(line)["estimate"] for line in ended.out.splitlines())


def refused(ended, *words):
    return (ended.status, ended.out) == (1, "") and all(word in ended.err for word in words)


def test_a_save_that_would_lose_a_day_needs_overwrite_and_a_retry_does_not(run):
    assert [total(run(f"top 1.csv {SAVE} t.parquet")) for _ in range(2)] == [2, 2]
    assert refused(run(f"top 2.csv {SAVE} t.parquet"), "would lose", "pass --overwrite.")
    assert total(run("top t.parquet --until 2026-03-02")) == 2
    assert total(run(f"top 2.csv {SAVE} t.parquet --overwrite")) == 2
    assert total(run("top t.parquet --since 2026-03-02")) == total(run("top t.parquet")) == 2


def test_a_day_is_not_added_to_the_history_twice(run):
    run(f"top 1.csv {SAVE} hist.parquet")
    run(f"top 2.csv {SAVE} new.parquet")
    line = "top hist.parquet new.parquet --every day --by site --save hist.parquet"
    assert total(run(line)) == 4
    assert refused(run(line), "would count twice", "--allow-repeats")
    assert total(run("top hist.parquet")) == 4


def test_one_file_under_two_names_is_refused_unless_that_is_allowed(run):
    for name in "ab":
        run(f"top 1.csv {SAVE} t/{name}.parquet")
    assert refused(run("top t"), "would count twice", "1.csv")
    assert total(run("top t --allow-repeats")) == 4


def test_a_roll_up_is_not_read_together_with_its_own_folder(run):
    run(f"top 1.csv {SAVE} t/1.parquet")
    assert total(run("top t --every month --save t/month.parquet")) == 2
    assert refused(run("top t"), "would count twice")


def test_late_rows_a_reused_name_and_conditions_that_exclude_each_other_repeat_nothing(run, write):
    run(f"top 1.csv {SAVE} late/1.parquet")
    run("top", write("late.csv", rows(1, 2)), *f"{SAVE} late/2.parquet".split())
    for day, site in [(1, "shop"), (2, "blog")]:
        run("top", write("today.csv", rows(day, day) + "\n" * day), *f"{SAVE} reused/{day}.parquet".split())
        run(f"top 1.csv {SAVE} split/{site}.parquet --where site='{site}'")
    assert [total(run(f"top {folder}")) for folder in ("late", "reused", "split")] == [4, 4, 2]


def test_a_table_answers_only_for_the_time_column_that_made_it(run):
    run(f"top 1.csv {SAVE} a.parquet")
    run(f"top 2.csv {SAVE} b.parquet --time signup")
    assert total(run("top a.parquet --time ts --every day")) == 2
    assert refused(run("top a.parquet --time signup --every day"), "Leave out --time")
    assert refused(run("top a.parquet b.parquet"), "differ in their time column")


def test_tables_of_numbers_and_of_text_are_not_compared(run, write):
    write("ids.txt", "1\n2\n")
    run("distinct ids.txt --save text.parquet")
    run("distinct ids.txt --int line --save numbers.parquet")
    assert refused(run("overlap text.parquet numbers.parquet"), "differ in the kind of item", "--int")


def test_stored_rows_are_chosen_and_stored_columns_renamed(run, write):
    run(f"top 1.csv {SAVE} a.parquet")
    run(f"top 2.csv --rename page=url {SAVE.replace('page', 'url')} b.parquet")
    assert refused(run("top a.parquet b.parquet"), "--rename")
    assert total(run("top a.parquet b.parquet --rename url=page --where site='shop'")) == 2
    assert refused(run("top a.parquet --since 2026-03-01T12:00"), "--since is", "lies inside one")
    assert run("top a.parquet --where site='app'") == (0, "", "Warning: No row of the sketch tables meets --where.\n")
