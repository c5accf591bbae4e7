"""What the golden pickles and the golden sharded tables were made from, by version 0.1.0. Only ever add to this."""

import datetime

from beam_sketches import CountMin, Kmv, TopItems, from_bytes
from tests.formats.samples import family

SPECS = {
    "kmv": Kmv(8, seed=7),
    "pairwise kmv": Kmv(8, seed=7, pairwise=True),
    "count_min": CountMin(16, 2, seed=7),
    "sampled count_min": CountMin.sample(16, 2, iter([1, 2**64 - 1]).__next__),
    "count_min with a family": CountMin.sample(16, 2, iter([1, 9]).__next__, family),
    "top_items": TopItems(3, CountMin(16, 2)),
    "top_items on sampled counts": TopItems(3, CountMin.sample(16, 2, iter([5, 6]).__next__)),
}
STREAMS = {"empty": [], "small": ["a", ("b", None), "a"], "large": [*range(30), *["a"] * 20, *[datetime.date.min] * 12]}


def sketches():
    """Each way to come by a sketch, by name."""
    made = {f"{size} {name}": spec.build(items) for name, spec in SPECS.items() for size, items in STREAMS.items()}
    made |= {f"{name} from bytes": from_bytes(made[f"large {name}"].to_bytes(), family) for name in SPECS}
    a, b = Kmv(8).build(range(30)), Kmv(16).build([*range(10, 50), "a"])
    made |= {"union": a | b, "intersection": a & b, "difference": a - b}
    made["union with bytes"] = a | from_bytes(b.to_bytes())
    return made | {"sum": made["large count_min"] + made["small count_min"]}


def accumulators():
    """For each spec and stream, an accumulator in which the last item still waits to be hashed."""
    made = {}
    for name, spec in SPECS.items():
        for size, items in STREAMS.items():
            accumulator = made[f"{size} {name}"] = spec.accumulator()
            accumulator.update(items[:-1])
            for item in items[-1:]:
                accumulator.add(item)
    return made


def table_rows():
    """The key, the start of the day in Paris, and the items, for each row. The second day has 23 hours."""
    keys = [("shop", 1), ("shop", None), (None, 1), (None, None), ("blog", 2)]
    days = [1_711_753_200, 1_711_839_600, 1_711_922_400]
    rows = [(key, day) for key in keys for day in days]
    return [(*row, [f"user {i * i % 23}" for i in range(1 + 3 * size)]) for size, row in enumerate(rows)]
