import csv
import io
import itertools
import random

import pytest

from beam_sketches.io import InputError

CLEAN = "user,page,n\nzoë,/a,1\n007,,2\n"
ROWS = [("zoë", "/a"), ("007", None)]

AS_SAVED = {
    "clean": CLEAN,
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces before quotes": 'user, page, n\nzoë, "/a", "1,\n2"\n007, , 2\n',
    "sep line": "sep=:\r\n" + CLEAN.replace(",", ":"),
    "title": "Visits, by user\n\n" + CLEAN,
    "padded title": "Visits,,\n,,\n" + CLEAN,
    "details above": "user,ann\nexported,today\n" + CLEAN,
    "blank rows": "\nuser,page,n\n\nzoë,/a,1\n  \n007,,2\n,,\n",
    "bare separators": CLEAN + ',,\n"","",""\n',
    "header case and spaces": CLEAN.replace("user,page", " User,PAGE "),
    "all quoted": '"user","page","n"\n"zoë","/a","1"\n"007","","2"\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_people_save_them_give_the_clean_result(read, write, form):
    assert read(write("a.csv", AS_SAVED[form]), ["user", "page"]) == ROWS


def test_a_spreadsheets_unicode_text_is_a_table(read, write):
    assert read(write("a.txt", CLEAN.replace(",", "\t").encode("utf-16")), "user") == ["zoë", "007"]


def test_cells_are_text_exactly_as_written(read, write):
    name = write("a.csv", "id,n\n007,1\n7,1\n7.0,1\n 7,1\nNA,1\n,1\n")
    assert read(name, "id") == ["007", "7", "7.0", " 7", "NA", None]
    assert read(name, "id", nulls="NA") == ["007", "7", "7.0", " 7", None, None]


def test_one_column_is_not_split_at_other_separators(read, write):
    assert read(write("a.csv", "user\na;b\n \nc\td\nUser\n"), "user") == ["a;b", "c\td", "User"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_quoted_line_breaks_are_one_row_wherever_blocks_end(read, write, small_blocks, end):
    rng = random.Random(1)
    cells = ["".join(rng.choices('aé,"\n ', k=rng.choice([1, 3, 9, 200]))) for _ in range(600)]
    rows = list(zip(cells[::2], cells[1::2], strict=True))
    text = io.StringIO()
    csv.writer(text, lineterminator=end).writerows([("a", "b"), *rows])
    assert read(write("a.csv", text.getvalue()), ["a", "b"], part_bytes=500) == rows


def test_a_quote_inside_a_cell_opens_nothing(read, write, small_blocks):
    text = "a,b\n" + '5" disk,"x\ny"\n' * 51
    assert read(write("a.csv", text), ["a", "b"]) == [tuple(row) for row in csv.reader(io.StringIO(text))][1:]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (b"1\n", "the header has 2 cells but this row has 1: '1'"),
        (b"1,2,\x1b[31m\n", r"this row has 3: '1,2,\\x1b"),
        (b'1,"open\n2,b\n', "a quote opens a cell"),
        (b'1,"open\n2,b\n3,"c"\n', "a quote opens a cell"),
        (b"1,caf\xe9\n", "not utf-8 text.*encoding="),
        (b"x,b\n", "'x' is not a whole number"),
    ],
)
def test_a_broken_row_is_refused_with_its_line(read, write, small_blocks, row, problem):
    name = write("a.csv", b"Title\r\n\r\na,b\r\n" + b'1,"two\r\nlines"\r\n\r\n' * 40 + row + b"1,b\n")
    with pytest.raises(InputError, match=rf"'a\.csv', line 124\b.*{problem}"):
        read(name, "a", integers="a")


def test_a_missing_column_is_refused_with_those_there_are(read, write):
    with pytest.raises(InputError, match=r"'a.csv' has no column 'usr'.*\['user', 'page', 'n'\]"):
        read(write("a.csv", "Title\n\n" + CLEAN.replace(",", ";")), "usr")


@pytest.mark.parametrize("text", ["name,role\nann,admin\nbob,user\ncy,admin\n", "role\nadmin\nuser\nguest\n"])
def test_a_cell_that_equals_the_name_is_not_a_header(read, write, text):
    with pytest.raises(InputError, match="no column 'user'"):
        read(write("a.csv", text), "user")


def test_a_broken_last_row_is_not_taken_for_the_header(read, write):
    with pytest.raises(InputError, match="line 2: the header has 3 cells"):
        read(write("a.csv", "user,page,n\nuser,/a\n"), "user")


def test_a_name_that_fits_two_columns_is_refused(read, write):
    name = write("a.csv", "ID,id\n1,2\n")
    assert read(name, "id") == ["2"]
    with pytest.raises(InputError, match="2 columns that could be 'Id'"):
        read(name, "Id")


@pytest.mark.parametrize("text", ["", "\n", "user,page\n", "user,page"])
def test_a_file_without_rows_gives_none(read, write, text):
    assert read(write("a.csv", text), "user") == []


def test_rows_above_the_header_are_never_passed_over_in_silence(read, write, caplog):
    assert read(write("a.csv", "Visits\n\n" + CLEAN), "user") == ["zoë", "007"]
    assert "line 3 is taken for the header. What stands above it is not counted: 'Visits'" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "name,role\nann,admin\ncy,admin\n\nbob,user\ndi,admin\n",
        "name,role,age\nbob,user,7,x\ndi,admin,8,x\n",
        "role\nadmin\nguest\n\nuser\nadmin\n",
    ],
)
def test_a_row_within_a_broken_table_is_not_taken_for_the_header(read, write, text):
    with pytest.raises(InputError, match=r"may be data of a table|no column 'user'"):
        read(write("a.csv", text), "user")


def test_a_broken_first_row_does_not_move_the_header_down(read, write):
    with pytest.raises(InputError, match="line 2: the header has 2 cells"):
        read(write("a.csv", "user,page\nann,/a,x\n\nuser,/b\nbob,/c\n"), "user")


@pytest.mark.parametrize("option", ["weight", "integers"])
def test_a_point_that_may_part_thousands_is_refused(read, write, option):
    with pytest.raises(InputError, match=r"line 3.*'45\.000' could be 45 or.* 45000"):
        read(write("a.csv", "a;n\nx;3\nx;45.000\n"), "n", **{option: "n"})
    assert read(write("a.csv", "n\n45.00\n1045.000\n0.000\n"), "n", **{option: "n"}) == [45, 1045, 0]


def test_null_texts_are_missing_in_untidy_files_too(read, write):
    assert read(write("a.csv", 'a, b\nNA, 1\n"NA", 2\nx, 3\n'), "a", nulls="NA") == [None, None, "x"]


def test_small_files_that_are_read_together_keep_their_own_rows_and_places(read, write):
    bodies = ["1,a\n", '2,"b\nc"\n', "3,d\r4,e\n\n", "5,f\r\n6,g", "", "7,h\n8,i\n"]
    names = [write(f"{i}.csv", f"n,v\n{body}") for i, body in enumerate(bodies)]
    for chosen in itertools.combinations(range(len(names)), 2):
        expected = [(row[1], names[i]) for i in chosen for row in csv.reader(io.StringIO(bodies[i], None)) if row]
        assert read([names[i] for i in chosen], "v", path_column="file") == expected
    with pytest.raises(InputError, match=r"'bad\.csv', line 3, column 'n'"):
        read(["0.csv", write("bad.csv", "n,v\n1,a\nx,b\n"), "5.csv"], "n", integers="n")
