"""A table's answers are those of each sketch by itself, and the exact ones while the sketches are exact."""

import collections
import datetime
import itertools
import pickle
import zoneinfo

import numpy as np
import pyarrow as pa
import pytest

from beam_sketches import CountMin, IncompatibleSketches, Kmv, SketchError, SketchTable, TopItems
from beam_sketches.tables.item_column import item_column, items_of
from beam_sketches.tables.questions import pairs
from tests.tables.visits import DAY, FIRST_DAY, SITES, build, figures, groups_of, rows_of, visits

pytestmark = pytest.mark.usefixtures("small_pieces")
VISITS = visits()
GROUPS = groups_of(VISITS)
ROUGH_TOP = TopItems(6, CountMin(16, 3))


@pytest.mark.parametrize("spec", [Kmv(), Kmv(8)])
def test_estimates_are_those_of_each_sketch_in_order_of_key_and_period(spec):
    expected = [(site, day, *spec.build(users).estimate(0.8)) for (site, day), users in GROUPS.items()]
    answer = build(VISITS, spec).estimates(0.8)
    assert answer.column_names == ["site", "period", "estimate", "lower", "upper"]
    assert rows_of(answer) == expected
    if spec == Kmv():
        assert answer["estimate"].to_pylist() == [len(set(users)) for users in GROUPS.values()]


def test_iteration_gives_keys_local_periods_and_the_sketches_that_the_spec_builds():
    table = build(VISITS, Kmv(8), timezone="Europe/London")
    expected = groups_of(VISITS, "Europe/London")
    assert [((*key, period), sketch) for key, period, sketch in table] == [
        (group, Kmv(8).build(users)) for group, users in expected.items()
    ]
    assert {period.tzinfo for _, period, _ in table} == {zoneinfo.ZoneInfo("Europe/London")}
    assert table.estimates()["period"].type == pa.timestamp("us", "Europe/London")
    assert list(pickle.loads(pickle.dumps(table))) == list(table)


@pytest.mark.parametrize("spec", [TopItems(), ROUGH_TOP])
@pytest.mark.parametrize("n", [0, 3, 1000])
def test_top_gives_what_each_sketch_gives_and_its_ranges_hold_the_truth(spec, n):
    table = build(VISITS, spec)
    answer = rows_of(table.top(n))
    expected = [
        (site, day, item, *estimate)
        for (site,), day, sketch in table
        for item, estimate in sorted(sketch.top(n), key=lambda pair: (-pair[1].value, pair[0]))
    ]
    assert answer == expected
    assert all(lower <= GROUPS[site, day].count(item) <= upper for site, day, item, _, lower, upper in answer)
    assert spec == ROUGH_TOP or all(lower == upper for *_, lower, upper in answer)


@pytest.mark.parametrize("spec", [CountMin(), CountMin(16, 3), ROUGH_TOP])
@pytest.mark.parametrize("items", [[3, 10**9, 3, 0], np.array([1, 2]), pa.array([5]), []])
def test_count_gives_what_each_sketch_gives(spec, items):
    table, asked = build(VISITS, spec), pa.array(items).to_pylist()
    expected = [
        (site, day, item, *getattr(sketch, "counts", sketch).estimate(item, 0.9))
        for (site,), day, sketch in table
        for item in asked
    ]
    assert rows_of(table.count(items, 0.9)) == expected
    assert all(GROUPS[site, day].count(item) <= upper for site, day, item, *_, upper in expected)


def test_count_of_a_missing_item_is_zero_and_of_another_kind_is_refused():
    table = SketchTable.build(pa.table({"user": [1, 1, None]}), CountMin(), item="user")
    assert rows_of(table.count([None, 1])) == [(None, 0, 0, 0), (1, 2, 2, 2)]
    with pytest.raises(IncompatibleSketches, match="asked about kind text"):
        table.count(["1"])
    with pytest.raises(TypeError, match="Put a single one in a list"):
        table.count("1")


@pytest.mark.parametrize("spec", [Kmv(), Kmv(8)])
def test_overlaps_are_those_of_each_pair_of_sketches(spec):
    expected = []
    for (a, b), day in itertools.product(itertools.combinations(SITES, 2), sorted({day for _, day in GROUPS})):
        users = GROUPS.get((a, day), []), GROUPS.get((b, day), [])
        if any(users):
            ours, theirs = map(spec.build, users)
            expected.append((a, b, day, *figures(ours.overlap(theirs, 0.9), ours.jaccard(theirs, 0.9))))
            assert spec != Kmv() or ours.overlap(theirs).value == len(set(users[0]) & set(users[1]))
    assert rows_of(build(VISITS, spec).overlaps(0.9)) == expected


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(pairs, "MOST_PAIRS", 10)
    for table in (build(VISITS, Kmv()), build(VISITS, Kmv()).rollup(every="day")):
        with pytest.raises(SketchError, match="pairs to compare, and the limit is 10"):
            table.overlaps()


@pytest.mark.parametrize(
    ("spec", "ask"),
    [
        (Kmv(), SketchTable.overlaps),
        (Kmv(), SketchTable.retention),
        (Kmv(), lambda table: table.first_seen().estimates()),
        (Kmv(), lambda table: table.audience("a & b")),
        (TopItems(), SketchTable.changes),
    ],
)
def test_ids_as_numbers_are_not_compared_with_ids_as_text(spec, ask):
    frames = [
        pa.table({"site": [site], "user": [user], "time": [FIRST_DAY + i * DAY]})
        for i, (site, user) in enumerate([("a", 1), ("b", "1")])
    ]
    with pytest.raises(IncompatibleSketches, match="no item can match"):
        ask(build(frames, spec))


@pytest.mark.parametrize("spec", [Kmv(8), CountMin(16, 3)])
@pytest.mark.parametrize("key", [(), "site"])
@pytest.mark.parametrize("every", [None, "day", "week", "month", "quarter", "year"])
def test_a_rollup_is_the_table_that_the_data_would_give(spec, key, every):
    zone = "America/New_York"
    periods = {"time": "time", "every": every, "timezone": zone} if every else {}
    days = build(VISITS, spec, key=["device", "site"], timezone=zone)
    expected = SketchTable.build(VISITS, spec, item="user", key=key, **periods)
    assert days.rollup(key=key, every=every).to_arrow() == expected.to_arrow()
    assert days.merged() == spec.build(VISITS["user"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"every": "month"}, "holds weeks in UTC, so it cannot give months"),
        ({"every": "day"}, "cannot give days"),
        ({"every": "week", "timezone": "Asia/Tokyo"}, "cannot give weeks in Asia/Tokyo"),
        ({"timezone": "UTC"}, "no effect without every="),
        ({"key": "page"}, r"no key column 'page'. Choose from \['site'\]"),
    ],
)
def test_a_rollup_that_cannot_be_right_is_refused(arguments, message):
    with pytest.raises(SketchError, match=message):
        build(VISITS, Kmv(), every="week").rollup(**arguments)


def test_a_last_week_of_one_day_is_partial():
    london = zoneinfo.ZoneInfo("Europe/London")
    wednesday, monday = (datetime.datetime(2024, *day, tzinfo=london) for day in [(3, 20), (4, 1)])
    data = pa.table({"site": ["a"] * 13, "user": range(13), "time": [wednesday + i * DAY for i in range(13)]})
    days = build(data, Kmv(), timezone="Europe/London")
    weeks = days.rollup(every="week")
    first, last = (wednesday - 2 * DAY, wednesday, wednesday + 5 * DAY), (monday, monday, monday + DAY)
    for table in (weeks, weeks.rollup(key=(), every="week"), weeks.cumulative(), pickle.loads(pickle.dumps(weeks))):
        assert table.partial_periods() == [first, last]
    assert weeks.rolling(2).partial_periods() == [last]
    year = days.rollup(every="month").rollup(every="year")
    assert year.partial_periods() == [(datetime.datetime(2024, 1, 1, tzinfo=london), wednesday, monday + DAY)]
    whole_week = build(data[5:12], Kmv(), timezone="Europe/London").rollup(every="week")
    assert whole_week.partial_periods() == days.partial_periods() == days.rollup().partial_periods() == []


@pytest.mark.parametrize("n", [0, 2, 10])
def test_the_largest_keys_are_those_with_most_distinct_items_over_all_periods(n):
    # The key "loyal" has the largest days, but always the same users.
    users = {"loyal": [range(30)] * 3, "wide": [range(20), range(20, 40), range(40, 60)], None: [range(25), range(35)]}
    data = pa.Table.from_pylist(
        [
            {"site": site, "user": user, "time": FIRST_DAY + day * DAY}
            for site, days in users.items()
            for day, ids in enumerate(days)
            for user in ids
        ]
    )
    table, order = build(data, Kmv()), ["wide", None, "loyal"][:n]
    everything = rows_of(table.estimates())
    assert rows_of(table.largest(n)) == [row for site in order for row in everything if row[0] == site]
    assert [row[:2] for row in rows_of(table.rollup().largest(n))] == list(zip(order, [60, 35, 30], strict=False))


def test_subtotals_follow_the_rows_that_they_cover_and_a_missing_key_is_no_subtotal():
    data = pa.table({"site": ["b", "a", "a", None], "device": [1, None, 2, 1], "user": [1, 1, 2, 3]})
    answer = SketchTable.build(data, Kmv(), item="user", key=["site", "device"]).subtotals()
    assert rows_of(answer.drop_columns(["lower", "upper"])) == [
        ("a", 2, 1, 2),
        ("a", None, 1, 2),
        ("a", None, 2, 1),
        ("b", 1, 1, 2),
        ("b", None, 1, 1),
        (None, 1, 1, 2),
        (None, None, 1, 1),
        (None, None, 3, 0),
    ]


@pytest.mark.parametrize(
    ("spec", "ask"),
    [
        (Kmv(8), lambda table: table.first_seen().estimates()),
        (Kmv(8), SketchTable.retention),
        (TopItems(), lambda table: table.top(2)),
    ],
)
def test_each_level_of_subtotals_is_the_answer_for_that_key(spec, ask):
    key = ["site", "device"]
    answer = build(VISITS, spec, key=key).subtotals(ask)
    for level in range(3):
        own = answer.filter(pa.compute.field("level") == level).drop_columns([*key[level:], "level"])
        assert own == ask(build(VISITS, spec, key=key[:level]))


def test_subtotals_of_items_whose_type_differs_between_levels():
    frames = [pa.table({"site": ["a", "a"], "user": [7, 7]}), pa.table({"site": ["b"], "user": [0.5]})]
    answer = SketchTable.build(frames, TopItems(), item="user", key="site").subtotals(lambda table: table.top(1))
    assert answer["item"].to_pylist() == [7, 0.5, 7]


@pytest.mark.parametrize(
    "values",
    [
        [(2, "b"), (1, None), (1, "a")],
        ["b", 2, datetime.date(2024, 1, 1), 1, "a"],
        [(1, "a"), "x", (1, 2, 3), ("a", 1)],
        [((2, 1), "x"), ((1, 5), "x")],
        [2**70, 1, -3],
        [b"\xff", b"a"],
        [datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC), datetime.date(2024, 1, 1)],
        [],
    ],
    ids=str,
)
def test_an_item_column_holds_any_items_and_ranks_each_apart(values):
    column, ranks = item_column(values)
    column.validate(full=True)
    assert list(items_of(column)) == values
    assert sorted(ranks) == list(range(len(values)))


def test_composite_items_are_structs_with_the_names_of_their_columns():
    answer = SketchTable.build(VISITS, TopItems(), item=["site", "user"]).top(5)
    exact = collections.Counter(zip(VISITS["site"].to_pylist(), VISITS["user"].to_pylist(), strict=True))
    assert answer["estimate"].to_pylist() == [count for _, count in exact.most_common(5)]
    assert all(exact[row["item"]["site"], row["item"]["user"]] == row["estimate"] for row in answer.to_pylist())


QUESTIONS = {
    "estimates": (Kmv(), SketchTable.estimates),
    "largest": (Kmv(), SketchTable.largest),
    "overlaps": (Kmv(), SketchTable.overlaps),
    "retention": (Kmv(), SketchTable.retention),
    "retention of new items": (Kmv(), lambda table: table.retention(first_seen=True)),
    "rolling": (Kmv(), lambda table: table.rolling(2).estimates()),
    "first_seen": (Kmv(), lambda table: table.first_seen().cumulative().estimates()),
    "subtotals": (Kmv(), lambda table: table.rollup(every="week").subtotals()),
    "top": (TopItems(), SketchTable.top),
    "cumulative top": (TopItems(), lambda table: table.cumulative().top()),
    "changes": (TopItems(), SketchTable.changes),
    "count": (CountMin(), lambda table: table.count([1])),
}


@pytest.mark.parametrize(("spec", "ask"), QUESTIONS.values(), ids=QUESTIONS)
def test_an_empty_table_gives_the_columns_and_no_rows(spec, ask):
    answer = ask(build(VISITS[:0], spec))
    assert len(answer) == 0
    assert answer.column_names == ask(build(VISITS, spec)).column_names


def test_an_empty_table_merges_to_the_empty_sketch():
    assert build(VISITS[:0], Kmv()).merged() == Kmv().build([])
    assert rows_of(SketchTable.build(VISITS[:0], Kmv(), item="user").estimates()) == [(0, 0, 0)]


@pytest.mark.parametrize(("spec", "ask"), QUESTIONS.values(), ids=QUESTIONS)
def test_a_table_of_other_sketches_says_what_to_save(spec, ask):
    with pytest.raises(SketchError, match=f"cannot answer .* Save a table of .*{type(spec).__name__}"):
        ask(build(VISITS, CountMin() if spec == Kmv() else Kmv()))


@pytest.mark.parametrize("name", ["retention", "rolling", "first_seen", "cumulative top", "changes"])
def test_a_table_without_periods_says_what_to_save(name):
    spec, ask = QUESTIONS[name]
    with pytest.raises(SketchError, match=r"has no periods.* time= and every="):
        ask(SketchTable.build(VISITS, spec, item="user"))


@pytest.mark.parametrize("name", ["estimate", "level"])
def test_a_key_named_like_a_column_of_the_answer_is_refused(name):
    with pytest.raises(SketchError, match=f"key column '{name}' has the name of a column of the answer"):
        SketchTable.build(pa.table({name: [1], "user": [1]}), Kmv(), item="user", key=name).subtotals()


def test_a_table_shows_its_first_rows_and_keys_stay_text():
    data = pa.table({"<b>": ["<script>\x1b[2J", *"bcdefghij"], "user": range(10), "time": [FIRST_DAY] * 10})
    table = build(data, Kmv(), key="<b>")
    title, header, first, *rest = repr(table).splitlines()
    assert title.endswith("on 'user', by '<b>', in days in UTC: 10 rows")
    assert header.split() == ["<b>", "period", "sketch"]
    assert first.startswith(r"'<script>\x1b[2J'  2024-03-20 00:00+00:00  <KmvSketch of 1 distinct")
    assert [line.split()[0] for line in rest] == [*map(repr, "bcdefgh"), "..."]
    html = table._repr_html_()
    assert (html.count("<tr>"), "<script>" in html, "<b>" in html, "&lt;script&gt;" in html) == (10, False, False, True)
    assert repr(table.first_seen().rolling(7)).endswith("in days in UTC, first_seen(), rolling(7): not read yet")
