"""Reach, frequency and the revenue of a campaign's audience, each beside the exact answer.

    python -m pipelines.reach [BEAM OPTIONS]

Two logs are sketched apart and never joined: the views of an advertisement, and the orders of a shop. Both are made up.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches import Estimate, KmvSum, KmvSumSketch
from beam_sketches.transforms import SketchDistinctSums
from pipelines.running import results_of

K = 16_384  # An audience rests on its share of the sampled items, so it wants a large k.
DAYS = 14
FREQUENCIES = {"seen once": 1, "seen twice": 2, "seen 3 or 4 times": 3, "seen 5 times or more": 5}
OFTEN = 3


def made_up_views(day: int) -> Any:
    """A day of views, of which users with low numbers get the most."""
    return pa.table({"user": np.random.default_rng([day, 1]).exponential(60_000, 50_000).astype(np.int64)})


def made_up_orders(day: int) -> Any:
    random = np.random.default_rng([day, 2])
    return pa.table({"user": random.integers(0, 400_000, 10_000), "price": random.lognormal(3, 0.8, 10_000).round(2)})


def estimates(views: Any, orders: Any) -> Any:
    """Arrow tables of views and of orders -> (question, estimate)."""
    seen = views | "Seen" >> SketchDistinctSums.Globally(KmvSum(K), item="user")
    spent = orders | "Spent" >> SketchDistinctSums.Globally(KmvSum(K, decimals=2), item="user", weight="price")
    return seen | beam.FlatMap(answers, spent=beam.pvalue.AsSingleton(spent))


def answers(seen: KmvSumSketch, spent: KmvSumSketch) -> Iterator[tuple[str, Estimate]]:
    yield "reach", seen.estimate()
    yield "mean frequency", seen.mean()
    yield from zip(FREQUENCIES, seen.histogram(FREQUENCIES.values()), strict=True)
    yield "revenue", spent.sum()
    yield "revenue, never reached", (spent - seen).sum()
    audience = spent & seen.having(at_least=OFTEN)
    yield f"revenue, seen {OFTEN}+ times", audience.sum()
    yield f"buyers, seen {OFTEN}+ times", audience.estimate()
    yield "their mean spend", audience.mean()


def exact_answers(views: Any, orders: Any) -> dict[str, float]:
    seen = views.group_by("user").aggregate([([], "count_all")])
    bins = np.histogram(seen["count_all"], [*FREQUENCIES.values(), np.inf])[0].tolist()
    audience = orders.filter(pc.field("user").isin(seen.filter(pc.field("count_all") >= OFTEN)["user"]))
    revenue, buyers = pc.sum(audience["price"]).as_py(), pc.count_distinct(audience["user"]).as_py()
    return {
        "reach": len(seen),
        "mean frequency": len(views) / len(seen),
        **dict(zip(FREQUENCIES, bins, strict=True)),
        "revenue": pc.sum(orders["price"]).as_py(),
        "revenue, never reached": pc.sum(orders.filter(~pc.field("user").isin(seen["user"]))["price"]).as_py(),
        f"revenue, seen {OFTEN}+ times": revenue,
        f"buyers, seen {OFTEN}+ times": buyers,
        "their mean spend": revenue / buyers,
    }


def main(beam_arguments: Sequence[str]) -> None:
    def build(pipeline: Any) -> Any:
        days = pipeline | beam.Create(range(DAYS))
        return estimates(days | beam.Map(made_up_views), days | beam.Map(made_up_orders))

    found = dict(results_of(build, beam_arguments))
    if found:
        views, orders = (pa.concat_tables(map(log, range(DAYS))) for log in (made_up_views, made_up_orders))
        print(f"{'':<24}{'sketch':>15}{'exact':>15}   95% interval")
        for question, exact in exact_answers(views, orders).items():
            (value, lower, upper), form = found[question], ",.0f" if isinstance(exact, int) else ",.2f"
            interval = "exact" if lower == upper else f"{lower:{form}} to {upper:{form}}"
            print(f"{question:<24}{value:>15{form}}{exact:>15{form}}   {interval}")


if __name__ == "__main__":
    main(sys.argv[1:])
