def assert_guarantee(sketch, truth):
    """Judge a top-items sketch by its promise, against a Counter."""
    top = sketch.top(sketch.spec.capacity + 1)
    assert sketch.total == truth.total()
    assert len(dict(top)) == len(top) <= sketch.spec.capacity
    assert sketch.threshold <= sketch.total / (sketch.spec.capacity + 1)
    assert {item for item, weight in truth.items() if weight > sketch.threshold} <= dict(top).keys()
    for item, (value, lower, upper) in top:
        assert 0 < lower <= truth[item] <= upper <= lower + sketch.threshold
        assert lower <= value <= upper
    assert [weight.value for _, weight in top] == sorted((weight.value for _, weight in top), reverse=True)
