"""The options that say how to read files, and what is said about files that cannot be read without them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches.cli.messages import with_flags
from tests.cli.conftest import exact


@pytest.fixture
def lake(write):
    write("lake/dt=2026-03-01/country=fr/a.csv", "user,bytes\nann,100\nbob,8\n")
    write("lake/dt=2026-03-02/country=fr/a.csv", "user,bytes\nann,100\ncy,95\n")
    write("lake/dt=2026-03-02/country=de/a.csv", "user,bytes\ndi,100\n")


def test_folders_are_columns_and_a_condition_keeps_rows(lake, results):
    found = results("distinct lake --item user --by country --time dt --every year --where", "bytes > 90")
    assert found == [(country, "2026-01-01T00:00:00+00:00", *exact(n)) for country, n in [("de", 1), ("fr", 2)]]


def test_since_and_until_need_no_periods_and_skip_folders(lake, results, write):
    write("lake/dt=2026-03-03/country=fr/a.parquet", "never opened")
    assert results("distinct lake --item user --time dt --since 2026-03-02 --until 2026-03-03") == [exact(3)]


@pytest.mark.parametrize("condition", ['"bytes" > 100', "\"country\" = 'format='"])
def test_a_condition_that_keeps_no_row_says_so(lake, both_ways, condition):
    ended = both_ways("distinct lake --item user --format csv --where", condition)
    assert ended == (0, "estimate,lower,upper\n0,0,0\n", f"Warning: No row meets the condition {condition}.\n")


def test_columns_are_renamed_exploded_and_optional(results):
    pq.write_table(pa.table({"id": [1, 2], "tags": [["a", "b"], ["a"]]}), "old.parquet")
    pq.write_table(pa.table({"user": [3], "tags": [["a"]], "plan": ["pro"]}), "new.parquet")
    line = "distinct old.parquet new.parquet --item user --rename id=user --explode tags --by tags"
    found = results(f"{line} --by plan --optional plan")
    assert found == [("a", "pro", *exact(1)), ("a", None, *exact(2)), ("b", None, *exact(1))]


@pytest.mark.parametrize(
    ("name", "text", "options", "items"),
    [
        ("a.tsv", 'user\tid\nann\t"red\nbob\that\ncy\t27"\n', ["--quote", "none"], ['"red', '27"', "hat"]),
        ("a.csv", 'user,id\nann,"the \\"big\\" one"\n', ["--escape", "\\"], ['the "big" one']),
        ("a.csv", "ann:'x:y'\n", ["--delimiter", ":", "--quote", "'", "--names", "user,id"], ["x:y"]),
    ],
)
def test_exports_are_refused_until_an_option_says_how_they_were_written(
    command, results, write, name, text, options, items
):
    write(name, text)
    refused = command(f"top {name} --item id")
    assert refused.status == 1
    assert options[0] in refused.err or "no column 'id'" in refused.err
    assert [item for item, *_ in results(f"top {name} --item id", *options)] == items


def test_a_spreadsheets_day_numbers_are_times(command, results, write):
    write("a.csv", "id,t\na,45352\n")
    line = "distinct a.csv --item id --time t --every quarter"
    assert "--time-format: s, ms, us or ns since 1970, excel" in command(line).err
    assert results(f"{line} --time-format excel") == [("2024-01-01T00:00:00+00:00", *exact(1))]
    assert command(f"{line} --time-format excel").out.splitlines()[2].startswith("2024-Q1 ")


@pytest.mark.parametrize(
    ("name", "options"), [("access.log", "--item ip"), ("access.log.1", ""), ("access.log.1", "--item ip")]
)
def test_whole_lines_are_not_counted_under_the_name_of_a_field(command, results, write, name, options):
    write(name, "1.2.3.4 GET /\n1.2.3.4 GET /cart\n")
    ended = command(f"distinct {name} {options}")
    assert (ended.status, "--input-format" in ended.err) == (1, True)
    assert results(f"distinct {name} {options} --input-format text", also_on_beam=not options) == [exact(2)]


def test_only_empty_files_give_zero_and_a_note(both_ways, write):
    write("a.csv", "")
    write("b.parquet", "")
    ended = both_ways("distinct a.csv b.parquet --item id --format csv")
    assert ended == (0, "estimate,lower,upper\n0,0,0\n", "Warning: There are no rows in any of the files.\n")


@pytest.mark.parametrize(
    ("message", "translated"),
    [
        ("The file's rows need time= and format=: csv.", "The file's rows need --time and --input-format: csv."),
        ("Use escape='\\'. It's in 'key= '.", "Use --escape '\\'. It's in 'key= '."),
        ("Use explode='where= ' or quote='\"'.", "Use --explode 'where= ' or --quote '\"'."),
        ("""'a\\' time= ' and "it's seed=" and b'item=' stay.""", None),
        ("TopItems(capacity=8, counts=CountMin(seed=None)) lacks family=.", None),
        ("epsilon=1e-06 with delta=0.05 needs a larger k", "--error 1e-06 needs a larger k"),
        ("The folder time=1/seed= stays.", None),
    ],
)
def test_arguments_become_flags_and_users_text_stays(message, translated):
    assert with_flags(message) == (translated or message)
