import gzip
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.io.test_sketch_tables import GOLDEN

GOOD = "id,n,t\na,1,2024-01-01\n"


@pytest.fixture(autouse=True)
def files(write):
    write("a.csv", GOOD)
    write("broken.csv", GOOD + "b\n")
    write("negative.csv", GOOD + "b,-1,2024-01-01\n")
    write("timeless.csv", GOOD + "b,1,\n")
    write("latin.csv", GOOD.encode() + b"\xe9,1,\n")
    write("cut.csv.gz", gzip.compress(GOOD.encode())[:-9])
    write("wide.csv", "id\n" + "\n".join(map(str, range(1500))))
    write("huge.csv", GOOD + f"b,{2**63 - 1},\n")
    pq.write_table(pa.table({"id": [b"junk"], "site": ["a"]}), "p.parquet")
    pq.write_table(pa.table({"id": [[1]]}), "lists.parquet")
    shutil.copy(GOLDEN / "kmv.parquet", "kmv.parquet")
    shutil.copy(GOLDEN / "count_min.parquet", "cm.parquet")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("distinct none.csv --item id", "No file matches 'none.csv'"),
        ("distinct a.csv", "name the column to count with --item"),
        ("distinct a.csv --item user", "'a.csv' has no column 'user'. Choose from"),
        ("distinct a.csv broken.csv --item id --save kmv.parquet", "'broken.csv', line 3: the header has 3 cells"),
        ("distinct a.csv latin.csv --item id", "'latin.csv', line 3: .*--encoding"),
        ("distinct a.csv cut.csv.gz --item id", "'cut.csv.gz', near byte .*cut off"),
        ("top a.csv negative.csv --item id --weight n", "'negative.csv', line 3, column 'n': the weight -1"),
        ("top huge.csv --item id --weight n", "total"),
        ("distinct a.csv timeless.csv --item id --time t --every day", "'timeless.csv', line 3, column 't': .*no time"),
        ("distinct lists.parquet --item id", "'lists.parquet'.* --explode 'id'"),
        ("distinct a.csv --item id --every day", "--every needs --time"),
        ("distinct a.csv --item id --save a.csv", "'.*a.csv' is not a sketch table, so it is not replaced"),
        ("distinct a.csv --item id --save b.csv", "'.*b.csv' is named as text"),
        ("overlap wide.csv --item id --by id -- --runner=FnApiRunner", "groups make .* pairs .* a --by with fewer"),
        ("overlap a.csv --item id --by n --expr a|b-c&d", "at character 6: & follows"),
        ("histogram kmv.parquet", "answer `distinct` and `overlap` and `retention` but not `histogram`"),
        ("distinct a.csv --item id --save a.csv/t.parquet", "Cannot write '.*t.parquet'"),
        ("distinct a.csv --item id -- --runner=FlinkRunner", "--temp_location"),
        ("distinct p.parquet --sketches id", "'p.parquet', column 'id': .*Theta"),
        ("distinct kmv.parquet a.csv", "'a.csv' is not a sketch table"),
        ("distinct p.parquet kmv.parquet --item site", "'kmv.parquet' is a sketch table"),
        ("distinct kmv.parquet --item page", "The table counts 'user'"),
        ("distinct kmv.parquet --k 16", "--k cannot change"),
        ("distinct kmv.parquet --null NA", "--null says how to read data"),
        ("distinct kmv.parquet --every hour", "holds days in Europe/Paris, so it cannot give hours"),
        ("count a.csv --item id --of a b", "No file matches 'b'.* an --of of its own"),
        ("overlap wide.csv --item id --by id", "1,500 groups make 1,124,250 pairs"),
        ("top cm.parquet", "answer `count` but not `top`"),
        ("count cm.parquet --of ann", "--of 'ann' is not a number"),
    ],
)
def test_a_failure_is_one_plain_line(command, line, message):
    ended = command(line)
    assert (ended.status, ended.out) == (1, "")
    assert re.fullmatch(f"Error: .*{message}.*\n", ended.err)
    assert not re.search("while running|--verbose", ended.err)
    assert pq.read_table("kmv.parquet").equals(pq.read_table(GOLDEN / "kmv.parquet"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("distinct a.csv --item id --weight n", "No such option"),
        ("distinct a.csv --item id --time t", "--time has no effect without --every"),
        ("distinct a.csv --item id --error 5", "between 0 and 1"),
        ("distinct a.csv --item id --error 0.1 --k 5", "Give one of them"),
        ("distinct a.csv --item id --int ID", "--int 'ID' names no column in use"),
        ("distinct a.csv --item id --by period", "use --every"),
        ("distinct a.csv --item id --plot a.csv", "names no kind of image"),
        ("distinct a.csv --item id --rolling 7", "--rolling has no effect without --every"),
        ("distinct a.csv --item id -n 3", "-n has no effect without --by"),
        ("distinct a.csv --item id --rename id", "--rename takes OLD=NEW"),
        ("retention a.csv --item id", "--every week"),
        ("histogram a.csv --item id --bins 2,1", "--bins takes rising numbers"),
        ("count a.csv --item id", "--of"),
        ("overlap a.csv --item id", "nothing to compare"),
    ],
)
def test_wrong_arguments_end_with_status_2(command, line, message):
    ended = command(line)
    assert (ended.status, ended.out) == (2, "")
    assert message in ended.err
