"""Negative, zero, missing and fractional weights reach a summed sketch on every route."""

from decimal import Decimal

import apache_beam as beam
import pyarrow as pa
import pytest
from apache_beam.transforms.window import FixedWindows, Sessions

from beam_sketches import KmvSum, SketchError
from beam_sketches.io import ReadTables
from beam_sketches.transforms import KmvSumCombineFn, MergeSketches, SketchDistinctSums
from tests.transforms.running import AS_A_CLUSTER, apply, batch_pipeline, panes_of, source
from tests.transforms.triggers import ACCUMULATING, in_pairs

SPEC = KmvSum(8, decimals=2)
PRICES = [22.96, -3.5, 0.0, None, 1.005, 7.0, -0.01]
ROWS = [{"shop": "ab"[i % 5 == 0], "user": i * i % 41, "price": PRICES[i % 7], "time": 5} for i in range(300)]
FIELDS = {"key": "shop", "item": "user", "weight": "price"}


def sketch_of(rows):
    return SPEC.build([row["user"] for row in rows], [row["price"] for row in rows])


@pytest.mark.parametrize("options", [(), AS_A_CLUSTER], ids=["local", "as a cluster"])
def test_every_route_gives_the_sketch_of_each_keys_rows(options, tmp_path):
    lines = (f"{row['shop']},{row['user']},{'' if row['price'] is None else row['price']}\n" for row in ROWS)
    (tmp_path / "orders.csv").write_text("shop,user,price\n" + "".join(lines))
    reading = {"integers": "user", "weight": "price", "decimals": 2, "negative_weights": True}
    with batch_pipeline(*options) as pipeline:
        rows, tables = source(pipeline, ROWS), source(pipeline, [pa.Table.from_pylist(ROWS[i::3]) for i in range(3)])
        pairs = apply(rows, beam.Map(lambda r: (r["shop"], (r["user"], r["price"] and Decimal(str(r["price"]))))))
        routes = [
            (rows, SketchDistinctSums.PerKey(SPEC, **FIELDS)),
            (rows, SketchDistinctSums.PerKey(SPEC, **FIELDS, time="time", window=Sessions(10))),
            (tables, SketchDistinctSums.PerKey(SPEC, **FIELDS)),
            (tables, SketchDistinctSums.PerKey(SPEC, **FIELDS, time="time", window=FixedWindows(10))),
            (tables, SketchDistinctSums.PerKey(SPEC, **FIELDS, time="time", window=Sessions(10))),
            (
                pipeline | ReadTables(tmp_path / "orders.csv", "shop", **reading),
                SketchDistinctSums.PerKey(SPEC, **FIELDS),
            ),
            (pairs, SketchDistinctSums.PerKey(SPEC, weighted=True)),
            (pairs, beam.CombinePerKey(KmvSumCombineFn(SPEC, weighted=True))),
        ]
        by_key = [panes_of(apply(*route)) for route in routes]
        whole = [
            panes_of(apply(x, SketchDistinctSums.Globally(SPEC, item="user", weight="price"))) for x in (rows, tables)
        ]
    expected = {shop: sketch_of([row for row in ROWS if row["shop"] == shop]) for shop in "ab"}
    assert [dict(pane.value for pane in panes) for panes in by_key] == [expected] * len(routes)
    assert [[pane.value for pane in panes] for panes in whole] == [[sketch_of(ROWS)]] * 2


def test_tuple_bytes_merge_with_our_own():
    with batch_pipeline() as pipeline:
        stored = [sketch_of(ROWS[:5]).to_tuple_bytes(), sketch_of(ROWS[5:]).to_bytes()]
        panes = panes_of(source(pipeline, stored) | MergeSketches.Globally(SPEC))
    [merged], expected = [pane.value for pane in panes], sketch_of(ROWS)
    assert (merged.distinct, merged.sums.tolist(), merged.sum()) == (
        expected.distinct,
        expected.sums.tolist(),
        expected.sum(),
    )


def test_accumulating_panes_are_not_added_up():
    sketches = source(batch_pipeline(), []) | in_pairs(ACCUMULATING) | SketchDistinctSums.Globally()
    with pytest.raises(SketchError, match="accumulat"):
        sketches | MergeSketches.Globally(KmvSum())
