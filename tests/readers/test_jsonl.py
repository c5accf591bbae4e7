import json

import pytest

from beam_sketches.io import InputError


def lines(values):
    return "".join(json.dumps({"id": value, "other": [i, "x"][i % 2]}) + "\n" for i, value in enumerate(values))


@pytest.mark.parametrize(
    "tail",
    [[2**53 + 1, None], [2**64 - 1], [2**64 - 1, -1], [10**30 + 1, 10**50 + 1], [0.5], [2.0, 2**53 + 1]],
)
@pytest.mark.parametrize("head", [[], [1] * 300, [None] * 300, [1.0] * 300])
def test_numbers_keep_their_exact_values(read, write, head, tail):
    assert read(write("a.jsonl", lines(head + tail)), "id") == head + tail


def test_a_large_integer_that_only_a_float_column_could_hold_is_refused(read, write):
    with pytest.raises(InputError, match=r"line 1.*0\.5 is among integers too large"):
        read(write("a.jsonl", lines([0.5, 2**53 + 1])), "id")


def test_text_stays_text(read, write):
    values = ["2024-01-01", "2024-01-01 00:00:00", "", "007"]
    assert read(write("a.jsonl", lines(values)), "id") == values


def test_a_lone_surrogate_is_an_item(read, write):
    assert read(write("a.jsonl", lines(["a", "\ud800"])), "id") == [b"a", b"\xed\xa0\x80"]


@pytest.mark.parametrize("before", [1, 2, 3, 4, 5, 300])
def test_numbers_mixed_with_text_are_refused_with_the_line(read, write, small_blocks, before):
    name = write("a.jsonl", "\n" + lines([7] * before + ["7"]))
    with pytest.raises(InputError, match=rf"'a\.jsonl', line {before + 2},.*count twice.*integers="):
        read(name, "id")
    assert read(name, "id", integers="id") == [7] * (before + 1)


def test_text_that_means_missing_may_stand_among_numbers(read, write):
    assert read(write("a.jsonl", lines([1, "NA", float("nan")])), "id", nulls="NA") == [1, None, None]


@pytest.mark.parametrize("start", ["", "null\n"])
def test_dotted_names_reach_nested_and_flat_fields(read, write, start):
    text = start + '{"a": {"b": "x"}}\n{"a.b": "y"}\n{"a": null}\n{}\n'
    assert read(write("a.jsonl", text), "a.b") == [None] * bool(start) + ["x", "y", None, None]


def test_a_field_that_no_line_has_is_refused(read, write):
    name = write("a.jsonl", '{"user": {"id": 1}, "gone": null}\n')
    assert read(name, "gone") == [None]
    with pytest.raises(InputError, match=r"no field 'id'.*'user\.id'"):
        read(name, "id")


@pytest.mark.parametrize("line", ['{"id": 1', '[{"id": 1}]', "// note", '{"id": [1]}', '{"id": {"a": 1}}'])
def test_a_broken_line_is_refused_with_its_number_in_any_part(read, write, line):
    with pytest.raises(InputError, match=r"'a\.jsonl', line 301\b"):
        read(write("a.jsonl", lines(range(300)) + line + "\n"), "id", part_bytes=1000)


def test_a_field_that_one_file_lacks_is_missing_with_a_warning(read, write, caplog):
    files = [write("a.jsonl", '{"id": 1}\n{}\n'), write("b.jsonl", '{"ID": 2}\n'), write("c.jsonl", '{"id": null}\n')]
    assert read(files, "id") == [1, None, None, None]
    assert caplog.messages == ["'b.jsonl' has no field 'id', but has ['ID']. Its lines count as having no value there."]
