"""A worker uses one `DoFn` for bundle after bundle."""

import pickle

import pytest
from apache_beam.transforms.window import IntervalWindow
from apache_beam.utils.windowed_value import WindowedValue

from beam_sketches import CountMin
from beam_sketches.periods.period import Period
from beam_sketches.transforms import precombine
from beam_sketches.transforms.fields import Fields
from beam_sketches.transforms.held import Holding
from beam_sketches.transforms.workers import BUDGET_BYTES

SPEC = CountMin()
SHAPES = {
    "items": (Fields(False), lambda item: item),
    "pairs": (Fields(True), lambda item: (None, item)),
    "rows": (Fields(False, item="item"), lambda item: {"item": item}),
}
ROUTES = {
    "global": lambda spec, fields: precombine.InGlobalWindow(Holding(spec), fields, BUDGET_BYTES),
    "given": lambda spec, fields: precombine.InGivenWindows(Holding(spec), fields, BUDGET_BYTES),
    "periods": lambda spec, fields: precombine.InPeriods(Holding(spec, Period.fixed(10**7)), fields, BUDGET_BYTES),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("shape", SHAPES)
def test_each_bundle_gives_just_its_own_items(shape, route):
    fields, wrap = SHAPES[shape]
    do_fn = pickle.loads(pickle.dumps(ROUTES[route](SPEC, fields)))
    process, value = do_fn.process, WindowedValue(None, 3, (IntervalWindow(0, 10),))
    for size, is_finished in [(3, True), (255, True), (20_000, True), (700, False), (0, True), (9000, True)]:
        items = [item if item % 1000 else str(item) for item in range(size, 2 * size)]
        do_fn.start_bundle()
        for item in items:
            assert process(wrap(item), *[value] * (route != "global")) is None
        if is_finished:
            assert [output.value[-1] for output in do_fn.finish_bundle()] == [SPEC.build(items)] * (size > 0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("run_length", [1, 255, 256, 9000])
def test_runs_of_elements_go_to_their_own_periods(shape, run_length):
    fields, wrap = SHAPES[shape]
    do_fn, periods = ROUTES["periods"](SPEC, fields), [item // run_length % 3 for item in range(30_000)]
    do_fn.start_bundle()
    for item, period in enumerate(periods):
        assert do_fn.process(wrap(item), WindowedValue(None, 10 * period, ())) is None
    assert {int(output.timestamp) // 10: output.value[-1] for output in do_fn.finish_bundle()} == {
        period: SPEC.build([item for item, its in enumerate(periods) if its == period]) for period in range(3)
    }
