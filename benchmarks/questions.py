"""Each question on a year of daily sketches for 1,000 keys, beside DuckDB's exact SQL on the raw rows."""

import pathlib
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from beam_sketches import CountMin, Kmv, KmvSum, SketchTable, TopItems
from benchmarks import data, peers
from benchmarks.timing import compare

SIZE = 3_000_000
KEYS, DAYS = 1000, 365
FIRST_DAY = np.datetime64("2024-01-01", "us")
PEER = "DuckDB, exact"

# A visit counts in the windows up to its user's next visit. This is far faster than joining each row to 28 days.
WINDOWS = """
    with visits as (
        select site, day, least(lead(day) over (partition by site, user order by day), day + interval {n} day) gone
        from events
    ), steps as (
        select site, day, 1 step from visits union all select site, gone, -1 from visits
    ), grid as (
        from (select distinct site from events), (select distinct day from events)
    )
    select site, day period, sum(step) over (partition by site order by day)::bigint exact
    from grid left join (select site, day, sum(step) step from steps group by all) using (site, day)
    qualify exact > 0 and day >= (select min(day) from events) + interval {skipped} day
"""
WEEKS = "select distinct site, date_trunc('week', day) period, user from events"
RETENTION = f"""
    with weeks as ({WEEKS}), cohorts as ({{cohorts}})
    select site, cohorts.period, weeks.period later, count(*) exact
    from cohorts join weeks using (site, user) where weeks.period >= cohorts.period group by all
"""
PAGES = "select site, day period, page item, count(*) exact from events group by all"
CHANGES = f"""
    with pages as ({PAGES})
    select site, period, item, sum(exact)::bigint exact
    from (from pages union all select site, period + interval 1 day, item, -exact from pages)
    where period > (select min(day) from events) and period <= (select max(day) from events)
    group by all having sum(exact) != 0
"""
BEST = "from ({}) qualify row_number() over (partition by site, period order by abs(exact) desc) <= 3"


def events(size):
    """The n-th site and the n-th page have a chance proportional to 1 / n. Users come, return for a while, and go."""
    random = data.random()
    days = np.sort(random.integers(0, DAYS, size))
    sites = ((KEYS + 1) ** random.random(size)).astype(np.int64)
    users = ((days - random.exponential(30, size)) * (size / 10_000 / sites)).astype(np.int64) * 7 + sites % 2
    pages = data.as_text(pa.array((1000 ** random.random(size)).astype(np.int64)), "/page/")
    return pa.table({"site": sites, "day": FIRST_DAY + days.astype("m8[D]"), "user": users, "page": pages})


def sql(query):
    return lambda: peers.DUCKDB.sql(f"from ({query}) order by all").to_arrow_table()


def agrees_with(exact, is_subset=False):
    """A check of our answer: 93% of the intervals hold the truth, and all that claim to be exact or certain do."""
    labels = [name for name in exact.column_names if name != "exact"]

    def check(answer):
        if "exact" in answer.column_names:
            return True
        ours = answer.select(labels).cast(exact.select(labels).schema)
        ours = ours.append_column("lower", answer["lower"]).append_column("upper", answer["upper"])
        both = ours.join(exact, labels, join_type="left outer" if is_subset else "full outer")
        lower, upper, truth = (pc.fill_null(both[name], 0).to_numpy() for name in ("lower", "upper", "exact"))
        holds = (lower <= truth) & (truth <= upper)
        is_rough = (lower < upper) & (not is_subset)
        return len(both) and holds[~is_rough].all() and holds[is_rough].sum() >= 0.93 * is_rough.sum() - 2

    return check


def beside_sql(work, ours, query, check=None):
    check = check or agrees_with(sql(query)())
    return compare(work, 1, ours, {PEER: sql(query)}, truth=check, rounds=2, unit="ms")


def distinct_questions(days):
    def counted(*labels, rows="events"):
        return f"select {', '.join(labels)}, count(distinct user) exact from {rows} group by all"

    month, sites = "date_trunc('month', day) period", "(from events where site in (1, 2, 3))"
    yield beside_sql("Distinct users by key and day", days.estimates, counted("site", "day period"))
    yield beside_sql("By key and month", lambda: days.rollup(every="month").estimates(), counted("site", month))
    largest = f"{counted('site')} order by exact desc limit 10"
    yield beside_sql("The 10 largest keys", lambda: days.rollup().largest(10), largest)
    yield beside_sql(
        "By key and month, with subtotals",
        lambda: (x := days.rollup(every="month").subtotals()).set_column(0, "site", pc.fill_null(x["site"], 0)),
        f"""select coalesce(site, 0) site, {month}, count(distinct user) exact
        from events group by rollup (events.site), 2""",
    )
    for n in 7, 28:
        query = WINDOWS.format(n=n, skipped=n - 1)
        yield beside_sql(f"Rolling {n} days", lambda n=n: days.rolling(n).estimates(), query)
    firsts = "select site, min(day) period, user from events group by all"
    yield beside_sql("Cumulative", lambda: days.cumulative().estimates(), WINDOWS.format(n=DAYS, skipped=0))
    query = f"select site, period, count(*) exact from ({firsts}) group by all"
    yield beside_sql("First seen", lambda: days.first_seen().estimates(), query)
    for name, cohorts in (
        ("", "from weeks"),
        (" of new users", firsts.replace("day", "period").replace("events", "weeks")),
    ):
        yield beside_sql(
            f"Weekly retention{name}",
            lambda name=name: days.rollup(every="week").retention(first_seen=bool(name)),
            RETENTION.format(cohorts=cohorts),
        )
    yield beside_sql(
        "Overlaps of all pairs of keys",
        lambda: days.rollup().overlaps(),
        """with users as (select distinct site, user from events)
        select a.site site_a, b.site site_b, count(*) exact
        from users a join users b using (user) where a.site < b.site group by all""",
    )
    users = f"(select day, user from {sites} group by all having not bool_or(site = 3))"
    yield beside_sql("`(a \\| b) - c` by day", lambda: days.audience("(1 | 2) - 3"), counted("day period", rows=users))


def weight_questions(days):
    def check(query):
        """Ties may be broken differently, so the weights must be true and add up to those of the exact best three."""
        is_true, best = agrees_with(sql(query)(), is_subset=True), sql(BEST.format(query))()
        total = pc.sum(pc.abs(best["exact"]))
        return lambda x: is_true(x) and ("exact" in x.column_names or pc.sum(pc.abs(x["estimate"])) == total)

    yield beside_sql("Top 3 pages by key and day", lambda: days.top(3), BEST.format(PAGES), check(PAGES))
    yield beside_sql("The 3 largest changes", lambda: days.changes(3), BEST.format(CHANGES), check(CHANGES))
    query = f"from ({PAGES}) where item = '/page/5'"
    yield beside_sql("One page's count", lambda: days.count(["/page/5"]), query)


def sum_questions(days):
    visits = "select site, date_trunc('month', day) period, user, count(*) visits from events group by all"
    query = f"select site, period, least(visits, 3) at_least, count(*) exact from ({visits}) group by all"
    yield beside_sql("Users by visits a month", lambda: days.rollup(every="month").histogram([1, 2, 3]), query)


def against_floor(work, ours, name, floor, check):
    others = {f"floor: {name}": floor}
    return compare(work, 1, ours, others, truth=check, unit="ms")


def window_lengths(name, days, ask):
    """The last window's answer is checked against that of a roll-up of its days."""
    since = (FIRST_DAY + np.timedelta64(DAYS - 28, "D")).item()
    expected = ask(days.where("site = 1", since=since).rollup())["estimate"][0]
    return against_floor(
        f"Rolling 28 days, {name}",
        lambda: ask(days.rolling(28)),
        "2 days",
        lambda: ask(days.rolling(2)),
        lambda answer: answer.filter(pc.field("site") == 1)["estimate"][-1] == expected,
    )


def stored_rollup(name, days):
    with tempfile.TemporaryDirectory() as folder:
        days.write(path := pathlib.Path(folder) / "days.parquet")
        return against_floor(
            f"A stored table of {name}, rolled up by key",
            lambda: SketchTable.read(path).rollup().to_arrow(),
            "Arrow reads it",
            lambda: pq.read_table(path),
            days.rollup().to_arrow().equals,
        )


def rows():
    def daily(table, spec, item):
        return SketchTable.build(table, spec, item=item, key="site", time="day", every="day")

    table = events(SIZE)
    peers.DUCKDB.from_arrow(table).create("events")
    users, pages = daily(table, Kmv(), "user"), daily(table, TopItems(), "page")
    yield from distinct_questions(users)
    yield from weight_questions(pages)
    yield from sum_questions(daily(table, KmvSum(), "user"))
    peers.DUCKDB.execute("drop table events")

    # Most of the sketches above have a few items. These are full, as those of a busy service are.
    busy = table.set_column(0, "site", pa.array(np.arange(SIZE) % 8))
    busy = busy.set_column(2, "user", pa.array(data.random().integers(0, 1_000_000, SIZE)))
    full = daily(busy, Kmv(512), "user")
    yield stored_rollup("small KMV sketches", users)
    yield stored_rollup("full KMV sketches", full)
    yield window_lengths("small KMV sketches", users, SketchTable.estimates)
    yield window_lengths("full KMV sketches", full, SketchTable.estimates)
    yield window_lengths("full Count-Min tables", daily(busy, CountMin(256, 3), "user"), lambda x: x.count([1]))
