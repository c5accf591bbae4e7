import bz2
import gzip
import io
import zipfile

import pyarrow as pa
import pytest

from beam_sketches.io import InputError, ReadOptions, match_files, read_parts, split_file

ITEMS = [f'é{i},"{"x" * (i % 40)}' for i in range(300)]
TEXT = "\n".join(ITEMS)
COMPRESS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\n \t\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_line_is_read_once_however_the_file_is_cut(read, write, small_blocks, end, encoding):
    assert read(write("a.txt", end.join(ITEMS).encode(encoding)), "item", part_bytes=333) == ITEMS


def test_a_large_file_is_split_and_progress_adds_up_to_its_size(write):
    options, [file] = ReadOptions("item"), match_files(write("a.txt", TEXT))
    parts, done = split_file(file, options, 1000), []
    assert len(parts) == file.size // 1000 + 1
    assert [table.num_rows for table in read_parts(parts, options, on_progress=done.append)] == [len(ITEMS)]
    assert sum(done) == len(TEXT.encode())


@pytest.mark.parametrize("suffix", COMPRESS)
def test_compressed_files_are_read_to_their_last_member(read, write, suffix):
    data = COMPRESS[suffix](f"{TEXT}\n".encode())
    assert read(write(f"a.TXT.{suffix}", data * 2), "item", part_bytes=100) == ITEMS * 2


@pytest.mark.parametrize("suffix", COMPRESS)
@pytest.mark.parametrize("kept", [1, 100, -1])
def test_a_compressed_file_that_was_cut_off_is_refused(read, write, suffix, kept):
    with pytest.raises(InputError, match=rf"'a\.txt\.{suffix}'.*cut off"):
        read(write(f"a.txt.{suffix}", COMPRESS[suffix](TEXT.encode())[:kept]), "item")


def test_another_encoding_is_read_only_when_named(read, write, small_blocks):
    name = write("a.txt", b"a\n" * 200 + "é\n".encode("cp1252"))
    assert read(name, "item", encoding="cp1252")[-1] == "é"
    for wrong in ["utf-8", "ascii"]:
        with pytest.raises(InputError, match=f"line 201: .* not {wrong} text.*encoding="):
            read(name, "item", encoding=wrong)


def test_text_that_is_not_the_utf_16_it_was_said_to_be_is_refused(read, write):
    with pytest.raises(InputError, match=r"line 1: .*not utf-16.*encoding="):
        read(write("a.txt", "abc\n"), "item", encoding="utf-16")


def test_text_has_only_one_column(read, write):
    with pytest.raises(InputError, match="plain text, which has one column"):
        read(write("a.log", TEXT), ["a", "b"])


def test_only_the_line_ending_is_dropped(read, write):
    assert read(write("a.txt", "a\na \r\n a\t\n"), "item") == ["a", "a ", " a\t"]


def zipped(**members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


@pytest.mark.parametrize("name", ["a.txt.zip", "a.zip"])
def test_an_archive_of_one_file_is_read(read, write, small_blocks, name):
    assert read(write(name, zipped(**{"d/": "", "d/a.txt": TEXT, "__MACOSX/._a.txt": "x"})), "item") == ITEMS


def test_an_archive_of_several_files_or_a_damaged_one_is_refused(read, write):
    with pytest.raises(InputError, match=r"holds 2 files.*Unpack"):
        read(write("a.txt.zip", zipped(a="x", b="y")), "item")
    whole = zipped(a=TEXT)
    for damaged in (whole[:-30], whole[:200] + b"\0\0" + whole[202:]):
        with pytest.raises(InputError, match="cut off or damaged"):
            read(write("a.txt.zip", damaged), "item")
