"""Keys that come from several bundles, as rows or as sketches, meet again after the shuffle."""

import collections
import datetime as dt

import apache_beam as beam
import pytest
from apache_beam.transforms.window import GlobalWindows
from hypothesis import given
from hypothesis import strategies as st

from beam_sketches import CountMin, Kmv, SketchError, TopItems
from beam_sketches.transforms import SketchFrequencies, groups, packs, shards
from beam_sketches.transforms.finish import Finish
from beam_sketches.transforms.groups import Groups
from tests.transforms.running import batch_pipeline, panes_of, source

SPECS = [Kmv(k=4), Kmv(seed=3, pairwise=True), CountMin(16, 3), CountMin(), TopItems(200, CountMin(16, 3)), TopItems()]
ITEM = st.integers(0, 20) | st.sampled_from([None, 0.5, "a", b"\xff", dt.date(2020, 1, 1), (1, None), 2**70])
ROW = st.tuples(st.sampled_from([0, 1, 2, "a", None, (1, "a")]), ITEM, st.sampled_from([None, 0, 1, 300, 2**40]))


def through_the_shuffle(spec, bundles):
    coder = beam.coders.registry.get_coder(object).as_deterministic_coder("keys")
    packing, shuffled = packs.Packing(spec, coder, by_value=False), collections.defaultdict(list)
    for rows in bundles:
        held = Groups(spec)
        if rows:
            keys, items, weights = map(list, zip(*rows, strict=True))
            held.add_rows(held.number(keys), items, weights if spec.algorithm.takes_weights else None)
        for shard, pack in packing.pack(held):
            shuffled[shard].append(pack)
    combine, value = shards.Combine(packing, Finish(per_key=True)), GlobalWindows.windowed_value(None)
    combine.start_bundle()
    results = [result for shard in shuffled.items() for result in combine.process(shard, value) or ()]
    return [getattr(result, "value", result) for result in (*results, *combine.finish_bundle())]


@pytest.mark.parametrize("spec", SPECS, ids=repr)
@given(bundles=st.lists(st.lists(ROW, max_size=60), max_size=4), is_cramped=st.booleans())
def test_each_key_gets_one_sketch_of_its_rows_in_all_bundles(spec, bundles, is_cramped):
    with pytest.MonkeyPatch.context() as patch:
        if is_cramped:  # so that a shard is read several times
            patch.setattr(packs, "SHARDS", 2)
            patch.setattr(packs, "RANGES_AT_A_TIME", 2)
            patch.setattr(shards, "_UNPACKING_BYTES", 500)
            patch.setattr(groups, "MAX_BYTES", 3000)
        found = through_the_shuffle(spec, bundles)
    by_key = collections.defaultdict(list)
    for rows in bundles:
        for key, *row in rows:
            by_key[key].append(row)
    assert collections.Counter(key for key, _ in found) == collections.Counter(by_key.keys())
    for key, sketch in found:
        items, weights = map(list, zip(*by_key[key], strict=True))
        expected = spec.build(items, weights if spec.algorithm.takes_weights else None)
        assert (sketch.to_bytes(), sketch.kinds) == (expected.to_bytes(), expected.kinds)


def test_only_one_keys_total_is_limited():
    heavy = 2**63 - 1
    found = through_the_shuffle(CountMin(), [[("a", 1, heavy)], [("b", 1, heavy)]])
    assert {key: sketch.query(1) for key, sketch in found} == {"a": heavy, "b": heavy}
    with pytest.raises(SketchError, match="total weight"):
        through_the_shuffle(CountMin(), [[("a", 1, heavy)], [("a", 2, 1)]])


def test_results_come_in_the_pane_of_a_group_by_key():
    with batch_pipeline() as pipeline:
        pairs = source(pipeline, [("a", 1), ("b", 2)])
        ours, beams = panes_of(pairs | SketchFrequencies.PerKey()), panes_of(pairs | beam.GroupByKey())
    assert [pane[1:] for pane in ours] == [pane[1:] for pane in beams] != []


@pytest.mark.parametrize("spec", SPECS, ids=repr)
def test_a_key_with_only_missing_items_outlasts_the_accumulating_of_others(spec, monkeypatch):
    monkeypatch.setattr(groups, "_MIN_WAITING", 1)
    monkeypatch.setattr(groups, "_WAITING_PER_KEY", 1)
    found = through_the_shuffle(spec, [[("a", None, 1), ("b", 1, 1), ("b", 2, 1)]] * 2)
    assert dict(found) == {"a": spec.build([]), "b": spec.build([1, 2] * 2)}
