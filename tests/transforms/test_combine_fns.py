"""The CombineFns work wherever Beam takes one."""

import apache_beam as beam
import pytest
from apache_beam.transforms import combiners, userstate

from beam_sketches import CountMin, Kmv, TopItems
from beam_sketches.transforms import CountMinCombineFn, KmvCombineFn, SketchFrequencies, TopItemsCombineFn
from tests.transforms.running import apply, batch_pipeline, panes_of, run, source

ITEMS = [item % 700 for item in range(3000)]
PAIRS = [("k", item) for item in ITEMS]
every_fn = pytest.mark.parametrize(
    "fn",
    [KmvCombineFn(Kmv(16)), CountMinCombineFn(CountMin(64, 2)), TopItemsCombineFn(TopItems())],
    ids=lambda fn: type(fn).__name__,
)


@every_fn
def test_in_each_of_beams_combiners(fn):
    expected = fn.spec.build(ITEMS)
    with batch_pipeline() as pipeline:
        items, pairs = source(pipeline, ITEMS), source(pipeline, PAIRS)
        side = beam.pvalue.AsSingleton(pipeline | beam.Create(["unused"]))
        view = apply(items, beam.CombineGlobally(fn).as_singleton_view())
        rows = apply(items, beam.Map(lambda item: beam.Row(key="k", item=int(item))))
        outputs = [
            (apply(items, beam.CombineGlobally(fn)), expected),
            (apply(items, beam.CombineGlobally(fn).with_fanout(3)), expected),
            (apply(pairs, beam.CombinePerKey(fn)), ("k", expected)),
            (apply(pairs, beam.CombinePerKey(fn).with_hot_key_fanout(3)), ("k", expected)),
            (apply(pairs, beam.CombinePerKey(fn, side)), ("k", expected)),
            (apply(apply(pairs, beam.GroupByKey()), beam.CombineValues(fn)), ("k", expected)),
            (
                apply(apply(rows, beam.GroupBy("key").aggregate_field("item", fn, "sketch")), beam.Map(tuple)),
                ("k", expected),
            ),
            (
                apply(items, beam.CombineGlobally(combiners.TupleCombineFn(fn, max).with_common_input())),
                (expected, 699),
            ),
            (apply(source(pipeline, [0]), beam.Map(lambda _, sketch: sketch, view)), expected),
        ]
        outputs = [(panes_of(pcoll), value) for pcoll, value in outputs]
    for panes, value in outputs:
        assert [pane.value for pane in panes] == [value]


@every_fn
def test_as_combining_state(fn):
    class Running(beam.DoFn):
        SEEN = userstate.CombiningValueStateSpec("seen", combine_fn=fn)

        def process(self, pair, seen=beam.DoFn.StateParam(SEEN)):  # noqa: B008
            seen.add(pair[1])
            yield seen.read()

    with batch_pipeline() as pipeline:
        panes = panes_of(pipeline | beam.Create(PAIRS[:30], reshuffle=False) | beam.ParDo(Running()))
    assert [pane.value for pane in panes] == [fn.spec.build(ITEMS[:size]) for size in range(1, 31)]


@every_fn
@pytest.mark.parametrize("size", [2, 3000])
def test_merging_reads_once_and_changes_only_the_first(fn, size):
    first, second = (fn.add_inputs(fn.create_accumulator(), ITEMS[:size]) for _ in range(2))
    coder = fn.get_accumulator_coder()
    merged = fn.merge_accumulators(iter([first, second, coder.decode(coder.encode(second))]))
    before = fn.extract_output(merged)
    assert fn.extract_output(fn.add_input(merged, -1)) == fn.spec.build(ITEMS[:size] * 3 + [-1])
    assert before == fn.spec.build(ITEMS[:size] * 3)
    assert fn.extract_output(second) == fn.spec.build(ITEMS[:size])
    assert fn.extract_output(fn.merge_accumulators(iter([]))) == fn.spec.build([])


def test_a_stream_of_mixed_kinds_is_sketched_however_it_is_split():
    fn = KmvCombineFn()
    parts = [fn.add_input(fn.create_accumulator(), item) for item in (1, "1")]
    assert fn.extract_output(fn.merge_accumulators(parts)).kinds == {"number", "text"}


@every_fn
def test_sketches_have_a_deterministic_coder_that_keeps_their_kinds(fn):
    sketch = fn.spec.build(["a"])
    coder = beam.coders.registry.get_coder(type(sketch))
    assert coder.is_deterministic()
    assert coder.encode(sketch) == coder.encode(fn.spec.merge([sketch, fn.spec.build([])]))
    assert coder.decode(coder.encode(sketch)).kinds == {"text"}


def test_a_callers_family_reaches_the_workers_and_comes_back():
    spec = CountMin.sample(16, 2, family=lambda seed, hashes, width: (hashes >> (seed % 9)) % width)
    assert run(ITEMS, SketchFrequencies.Globally(spec), beam.Reshuffle()) == [spec.build(ITEMS)]
