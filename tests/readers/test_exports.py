"""CSV and TSV as other programs write them, and files that do not go together."""

import csv
import gzip
import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches.io import InputError, ReadOptions, match_files, read_parts, split_file


@pytest.mark.parametrize("separator", ["\t", "|"])
@pytest.mark.parametrize(
    "cells", [['"red shoes', "hat", 'monitor 27"'], ['"', "hat", '"'], ["a", '"', "b"], ["a", '"red" shoes', "b"]]
)
def test_quotes_that_may_be_text_are_refused_until_quoting_is_off(read, write, separator, cells):
    name = write("a.tsv", "".join(f"{a}{separator}{b}\n" for a, b in [("user", "item"), *enumerate(cells)]))
    with pytest.raises(InputError, match=r"'a\.tsv', line [23]: .*quote=None"):
        read(name, "item")
    assert read(name, "item", quote=None) == cells


def test_a_quoted_line_break_in_tsv_is_read_if_it_can_mean_nothing_else_or_quoting_is_named(read, write):
    assert read(write("a.tsv", 'a\tb\n1\t"x\ny"\n'), "b") == ["x\ny"]
    assert read(write("a.tsv", 'a\tb\n1\t"x\n2\ty"\n'), "b", quote='"') == ["x\n2\ty"]


@pytest.mark.parametrize("cell", ['the "big" one', '5"', '"', 'a",b', '""'])
def test_quotes_as_spark_escapes_them_are_refused_until_the_escape_is_named(read, write, cell):
    escaped = cell.replace('"', '\\"')
    name = write("a.csv", f'user,item\nann,"{escaped}"\nbob,"x"\n')
    with pytest.raises(InputError, match=r"line 2: .*escape="):
        read(name, "item")
    assert read(name, "item", escape="\\") == [cell, "x"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"delimiter": ":", "quote": "'"}, {"delimiter": ":", "quotechar": "'"}),
        ({"delimiter": " ", "quote": '"'}, {"delimiter": " "}),
        ({"escape": "\\"}, {"escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL}),
        ({"escape": "\\", "quote": None}, {"escapechar": "\\", "quotechar": None, "quoting": csv.QUOTE_NONE}),
    ],
)
def test_any_dialect_gives_the_cells_that_python_wrote(read, write, small_blocks, ours, theirs):
    rng = random.Random(1)
    rows = [tuple("".join(rng.choices("a,:'\"\\\n ", k=rng.randint(0, 5))) + "z" for _ in "ab") for _ in range(300)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **theirs).writerows([("a", "b"), *rows])
    assert read(write("a.csv", text.getvalue()), ["a", "b"], **ours) == rows


def test_names_are_for_a_file_without_a_header(read, write):
    assert read(write("a.csv", "1,a\n2,b\n"), "page", names=["id", "page"]) == ["a", "b"]
    assert read(write("a.log", "1 a\n2 b\n"), "page", names=["id", "page"], delimiter=" ") == ["a", "b"]
    with pytest.raises(InputError, match="line 1: names= gives 3 cells but this row has 2"):
        read("a.csv", "page", names=["id", "page", "n"])


@pytest.mark.parametrize(
    "options", [{"delimiter": "||"}, {"quote": "é"}, {"escape": "\n"}, {"delimiter": '"'}, {"rename": "a=b"}]
)
def test_a_wrong_option_is_refused_by_its_name(options):
    with pytest.raises(InputError, match=f"{next(iter(options))}="):
        ReadOptions("v", **options)


@pytest.mark.parametrize("rows", [1, 9000])
@pytest.mark.parametrize("again", ["user,city", '"user","city"', '\ufeff"user","city"', "\ufeffuser,city", "USER,CITY"])
@pytest.mark.parametrize("column", ["user", "city"])
def test_joined_exports_give_the_rows_of_each(read, write, rows, again, column):
    name = write("a.csv", "user,city\n" + "a,b\n" * rows + f"{again}\nuser,user\ncity,city\n")
    assert read(name, column) == [{"user": "a", "city": "b"}[column]] * rows + ["user", "city"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("user,city\na,b\ncity,user\nb,a\n", "line 3: the header comes again with its columns in another order"),
        ("user,n\na,1\nTotal,1\nuser,n\nb,2\n", "line 3: .*may hold its totals"),
        ("user\na\nuser\nb\n", "line 3: 'user' could be the header again.*nulls=.*names="),
        ("user,n\na,1\nuser,n\nb,x\n", "line 4, column 'n'"),
    ],
)
def test_joined_exports_are_refused_where_they_could_be_misread(read, write, text, problem):
    with pytest.raises(InputError, match=problem):
        read(write("a.csv", text), "user", numbers="n" if ",n" in text else ())


def test_both_readings_of_a_lone_name_can_be_had(read, write):
    assert read(write("a.csv", "user\na\nuser\n"), "user", nulls="user") == ["a", None]
    assert read(write("a.csv", "a\nuser\n"), "user", names="user") == ["a", "user"]


@pytest.mark.parametrize("last", ["Total,,1200", 'Grand total:,,"1,200.00"', ",TOTAL,1200", "Sum,60,1200\n,,\n"])
def test_a_last_row_that_adds_up_the_others_is_not_counted(read, write, small_blocks, caplog, last):
    assert read(write("a.csv", "firm,city,n\n" + "a,b,20\n" * 60 + last), "firm") == ["a"] * 60
    assert "ends in a row of totals, which is not counted" in caplog.text


def test_a_last_row_that_may_be_totals_is_refused(read, write):
    with pytest.raises(InputError, match="line 4: the last row may hold totals"):
        read(write("a.csv", "firm,city,n\na,b,1\nc,d,2\nTotal,,1200\n"), "firm")


@pytest.mark.parametrize(
    "text", ["firm,city,n\na,b,1\nc,d,2\nTotal,Paris,3\n", "firm,n\na,1\nb,2\nTotal,7\n", "firm\na\nb\nTotal\n"]
)
def test_a_company_named_total_is_a_row_like_any_other(read, write, caplog, text):
    assert read(write("a.csv", text), "firm")[2:] == ["Total"]
    assert not caplog.text


@pytest.mark.parametrize("order", [1, -1])
def test_ids_with_and_without_a_point_are_refused_until_read_as_integers(read, write, order):
    files = [write("a.csv", "id,n\n1,a\n2,a\n"), write("b.csv", "id,n\n,a\n1.0,a\n2.0,a\n")][::order]
    with pytest.raises(InputError, match=r"written like 1(\.0)? here but like.*integers="):
        read(files, "id")
    assert set(read(files, "id", integers="id")) == {1, 2, None}
    assert read(["a.csv", write("c.csv", "id,n\n1.0,a\n1.5,a\n")], "id") == ["1", "2", "1.0", "1.5"]


@pytest.mark.parametrize("table", ["a.csv", "Z.csv", "A.txt", "a.txt"])
def test_lines_of_text_are_not_read_together_with_tables(read, write, table):
    write(f"d/{table}", "user,n\nann,1\n")
    write("d/README.txt", "About these files\n")
    with pytest.raises(InputError, match=r"'d/README\.txt' is plain text.*format="):
        read("d", "user")


@pytest.mark.parametrize("text", ["10.0.0.1 GET /\n", '{"id": 1}\n', "name\tpage\nann\t/a\n"])
def test_lines_do_not_pass_for_a_column_that_must_be_named(read, write, text):
    with pytest.raises(InputError, match=r"no header that names 'ip'.*format="):
        read(write("a.log", text), "ip", require_names=True)
    assert read("a.log", "ip", require_names=True, format="text") == text.splitlines()


def test_json_lines_do_not_pass_for_a_field_that_they_have(read, write):
    with pytest.raises(InputError, match="format="):
        read(write("a.log", '{"user": 1}\n'), "user")


def test_empty_files_have_no_rows_and_only_such_draw_a_note(read, write, caplog):
    empty = [write(name, "") for name in ("a.parquet", "a.csv.gz", "a.txt", "a.zip", "a.jsonl", "a.1")]
    assert read([*empty, write("b.csv", "user\nann\n")], "user") == ["ann"]
    assert not caplog.text
    assert read([*empty, write("c.csv.gz", gzip.compress(b"user\n"))], "user") == []
    assert caplog.messages == ["There are no rows in any of the files."]


def test_a_rotated_log_needs_its_format(read, write):
    with pytest.raises(InputError, match=r"'access\.log\.1' does not tell its format.*format="):
        read(write("access.log.1", "a\n"), "line")


def test_a_file_that_is_replaced_after_matching_is_read_whole_or_refused(write):
    options = ReadOptions("user")
    pq.write_table(pa.table({"user": ["a"]}), "a.parquet")
    files = match_files([write("a.csv", "user\nann\n"), write("a.jsonl", '{"user": "a"}\n' * 9), "a.parquet"])
    whole, *others = [split_file(file, options, 50) for file in files]
    write("a.csv", "user\nannabel\nbob\n")
    write("a.jsonl", '{"user": "abc"}\n' * 9)
    pq.write_table(pa.table({"user": ["a", "b"]}), "a.parquet")
    assert [table["user"].to_pylist() for table in read_parts(whole, options)] == [["annabel", "bob"]]
    for parts in others:
        with pytest.raises(InputError, match="has changed since it was matched"):
            list(read_parts(parts, options))
