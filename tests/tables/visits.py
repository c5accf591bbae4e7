"""Made-up visits with gaps in time, and their groups worked out in plain Python."""

import collections
import datetime
import zoneinfo

import numpy as np
import pyarrow as pa
import pytest

from beam_sketches import SketchTable

DAY = datetime.timedelta(days=1)
FIRST_DAY = datetime.datetime(2024, 3, 20, tzinfo=datetime.UTC)  # London's clocks change eleven days later.
SITES = ["app", "blog", "shop", None]


def visits(seed=0, days=20):
    """Each site skips days, no site has the sixth, and a day has from one visit to a few hundred."""
    random, rows = np.random.default_rng(seed), []
    for site, chance in zip(SITES, [1, 0.6, 0.25, 0.3], strict=True):
        for day in range(days):
            if day != 5 and random.random() < chance:
                for user in 2 * day + random.zipf(1.2, random.choice([1, 6, 40, 200])) % 90:
                    time = FIRST_DAY + (day + random.random()) * DAY
                    rows.append({"site": site, "device": int(random.integers(2)), "user": int(user), "time": time})
    return pa.Table.from_pylist(rows)


def build(data, spec, key="site", every="day", timezone="UTC"):
    return SketchTable.build(data, spec, item="user", key=key, time="time", every=every, timezone=timezone)


def groups_of(data, timezone="UTC"):
    """The users of each site and local day, in the order of a table's rows."""
    groups = collections.defaultdict(list)
    for row in data.to_pylist():
        local = row["time"].astimezone(zoneinfo.ZoneInfo(timezone))
        groups[row["site"], local.replace(hour=0, minute=0, second=0, microsecond=0)].append(row["user"])
    return dict(sorted(groups.items(), key=lambda pair: (SITES.index(pair[0][0]), pair[0][1])))


def days_of(groups):
    """Every day from the first to the last. Adding days to a local time follows the calendar."""
    first, last = min(day for _, day in groups), max(day for _, day in groups)
    return [first + i * DAY for i in range((last.date() - first.date()).days + 1)]


def rows_of(answer):
    return [tuple(row.values()) for row in answer.to_pylist()]


def figures(*estimates):
    return [pytest.approx(figure) for estimate in estimates for figure in estimate]
