"""Count-Min's intervals are not only honest, which the study shows, but of use."""

import numpy as np
import pytest

from beam_sketches import CountMin


def test_a_join_far_below_the_noise_of_collisions_has_a_tight_interval():
    a, b = CountMin().build(np.arange(1_000_000)), CountMin().build(np.arange(900_000, 1_900_000))
    value, lower, upper = a.join_size(b)
    assert 50_000 < lower < 100_000 < upper < 150_000  # each row's product is over 100 million
    assert value == pytest.approx(100_000, rel=0.2)
    assert b.join_size(a) == (value, lower, upper)


def test_a_join_of_tables_may_pass_int64():
    sketch = CountMin(1024).build(np.arange(2000), np.full(2000, 2**52))
    value, lower, upper = sketch.join_size(sketch)
    assert lower <= 2000 * 2**104 <= upper
    assert value == pytest.approx(2000 * 2**104, rel=0.1)


@pytest.mark.parametrize("width", [1, 2, 64])
def test_a_join_with_nothing_is_exactly_zero(width):
    assert CountMin(width).build(range(1000)).join_size(CountMin(width).build([])) == (0, 0, 0)


@pytest.mark.parametrize("width", [1, 2, 64])
def test_intervals_widen_with_confidence_and_hold_their_value(width):
    sketch = CountMin(width).build(range(1000), range(1000))
    for ask in (lambda c: sketch.estimate(500, c), lambda c: sketch.join_size(sketch, c)):
        values, lowers, uppers = zip(*map(ask, (1e-300, 0.5, 0.95, 1 - 2**-53)), strict=True)
        assert list(lowers) == sorted(lowers, reverse=True) and list(uppers) == sorted(uppers)
        assert all(lower <= value <= upper for value, lower, upper in zip(values, lowers, uppers, strict=True))


def test_the_interval_of_an_item_is_well_inside_the_classic_bound():
    sketch = CountMin(1024).build(np.arange(10_240), np.full(10_240, 1000))
    heavy = CountMin(1024).build([-1], [10**6]) + sketch
    _, lower, upper = heavy.estimate(-1, confidence=1 - 2**-7)
    assert upper - lower < 0.6 * 2 * heavy.total / 1024
