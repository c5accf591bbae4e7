"""Expressions over a table's groups, against Python's own operators on sets and on sketches."""

import uuid

import pyarrow as pa
import pytest

from beam_sketches import Kmv, SketchError, SketchTable
from tests.tables.visits import build, figures, groups_of, rows_of, visits

pytestmark = pytest.mark.usefixtures("small_pieces")
VISITS = visits()
GROUPS = groups_of(VISITS)
EXPRESSIONS = {
    "shop": lambda app, blog, shop: shop,
    "(shop | blog) - app": lambda app, blog, shop: (shop | blog) - app,
    "app - blog - shop": lambda app, blog, shop: app - blog - shop,
    "app -(blog- shop)": lambda app, blog, shop: app - (blog - shop),
    "(app&'blog')|((\"shop\"))|(app - app)": lambda app, blog, shop: (app & blog) | shop | (app - app),
}


def table_of(sites, **more):
    data = pa.table({"site": sites, "user": range(len(sites)), **more})
    return SketchTable.build(data, Kmv(), item="user", key=[*more, "site"])


@pytest.mark.parametrize("spec", [Kmv(), Kmv(8)])
@pytest.mark.parametrize("text", EXPRESSIONS)
def test_an_expression_gives_what_its_operators_give_on_each_day(spec, text):
    expected = []
    for day in sorted({day for site, day in GROUPS if site and site in text}):
        users = [GROUPS.get((site, day), []) for site in ("app", "blog", "shop")]
        estimate = EXPRESSIONS[text](*map(spec.build, users)).estimate(0.9)
        assert spec != Kmv() or estimate.value == len(EXPRESSIONS[text](*map(set, users)))
        expected.append((day, *figures(estimate)))
    assert rows_of(build(VISITS, spec).audience(text, 0.9)) == expected


def test_an_intersection_agrees_with_overlaps():
    table = build(VISITS, Kmv(8))
    expected = [row[2:6] for row in rows_of(table.overlaps()) if row[:2] == ("app", "blog")]
    assert rows_of(table.audience("app & blog")) == expected


def test_other_key_columns_stay_in_the_answer():
    table = table_of(["b", "a", "b", "c", "a"], country=["uk", None, None, "de", "fr"])
    assert rows_of(table.audience("a | b", by="site")) == [("fr", 1, 1, 1), ("uk", 1, 1, 1), (None, 2, 2, 2)]
    with pytest.raises(SketchError, match=r"Choose one of \['country', 'site'\] with by="):
        table.audience("a | b")


@pytest.mark.parametrize(
    ("sites", "text"),
    [
        (["en-GB", "São"], "en-GB | São"),
        (["it's (a)", 'say "-"', ""], """'it''s (a)' | "say ""-\"\"" | ''"""),
        ([2024, -1], "2024 | '-1'"),
        ([b"\xff", b"a"], r"\xff | a"),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), str(uuid.UUID(int=1))),
    ],
)
def test_any_value_can_be_named(sites, text):
    assert rows_of(table_of(sites).audience(text)) == [(len(sites),) * 3]


def test_aliases_stand_for_values():
    assert rows_of(table_of(["x/a.csv", "x/b.csv"]).audience("a - b", aliases={"a": "x/a.csv", "b": "x/b.csv"})) == [
        (1, 1, 1)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a | b - a", r"character 7: - follows \|. Say with brackets"),
        ("", "its end: expected the name"),
        ("a |", "its end: expected the name"),
        ("a || b", "character 4: expected the name"),
        ("(a | b", "its end: a bracket is not closed"),
        ("a | b)", "character 6: this bracket closes none"),
        ("a + b", r"character 3: expected \|, & or -, not '\+'"),
        ("a | 'b", "character 5: this quote is not closed"),
        ("a | c", r"character 5: no group is named 'c'. Choose from \['a', 'b'\]"),
        ("a-b", "no group is named 'a-b'. A - that subtracts needs a space"),
        ("print(1)", r"character 6: expected \|, & or -"),
        ("(" * 33 + "a" + ")" * 33, "character 33: brackets are nested deeper than the limit of 32"),
        ("a|" * 5000 + "a", "10,001 characters, and the limit is 10,000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_with_its_place(text, message):
    with pytest.raises(SketchError, match=message):
        table_of(["a", "b"]).audience(text)


def test_an_expression_at_the_limits_is_answered():
    assert rows_of(table_of(["a", "b"]).audience("(a|" * 32 + "b|" * 500 + "a" + ")" * 32)) == [(2, 2, 2)]
