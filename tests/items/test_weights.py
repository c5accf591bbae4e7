"""A weight has the same units whatever holds it, and they are those that the `decimal` module gives."""

import decimal
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_sketches import CountMin, SketchError
from beam_sketches.items.weights import Weighing

EXACT = decimal.Context(prec=100, rounding=decimal.ROUND_HALF_UP)
FORMS = {
    "floats": lambda texts: [None if text is None else float(text) for text in texts],
    "a float array": lambda texts: np.array(["nan" if text is None else text for text in texts]).astype(float),
    "Arrow floats": lambda texts: pa.array(texts, pa.string()).cast(pa.float64()),
    "decimals": lambda texts: [None if text is None else Decimal(text) for text in texts],
    "text": list,
    "Arrow text": lambda texts: pa.array(["1", *texts], pa.string())[1:],
    "large text": lambda texts: pa.chunked_array([texts[:1], texts[1:]], pa.large_string()),
    "a dictionary": lambda texts: pa.array(texts, pa.string()).dictionary_encode(),
    **{
        str(kind): lambda texts, kind=kind: pa.array([text and Decimal(text) for text in ["1", *texts]], kind)[1:]
        for kind in (pa.decimal64(18, 7), pa.decimal128(38, 18), pa.decimal128(38, 30), pa.decimal256(76, 38))
    },
}
# These have up to 13 digits, which a float keeps, and many end in a half.
NUMERALS = st.builds(
    lambda digits, last, places: f"{Decimal(digits * 10 + last).scaleb(-places):f}",
    st.integers(-(10**5), 10**5),
    st.sampled_from([0, 4, 5, 5, 9]),
    st.integers(0, 7),
)


def units_of(text, decimals):
    return None if text is None else int(EXACT.to_integral_value(EXACT.scaleb(Decimal(text), decimals)))


def read(weighing, column):
    units, present = weighing.read(column)
    assert present is None or not units[~present].any()
    return [weight if present is None or present[row] else None for row, weight in enumerate(units.tolist())]


@pytest.mark.parametrize("form", FORMS)
@given(texts=st.lists(st.none() | NUMERALS, min_size=1, max_size=30), decimals=st.sampled_from([1, 2, 6, 12]))
def test_every_form_rounds_halves_away_from_zero(form, texts, decimals):
    weighing, column = Weighing(decimals, takes_negative=True), FORMS[form](texts)
    expected = [units_of(text, decimals) for text in texts]
    assert read(weighing, column) == [weighing.units(weighing.checked(value)) for value in column] == expected


@given(st.lists(st.integers(-(10**34) * 9, 10**34 * 9), min_size=1, max_size=20))
def test_long_decimals_keep_every_digit(coefficients):
    values = [EXACT.scaleb(Decimal(coefficient), -18) for coefficient in coefficients]
    for column in pa.array(values, pa.decimal128(38, 18)), pa.array([f"{value:f}" for value in values]):
        assert read(Weighing(2, takes_negative=True), column) == [units_of(value, 2) for value in values]


@given(st.lists(st.floats(-9e16, 9e16), min_size=1, max_size=20))
def test_a_float_counts_as_the_decimal_that_python_prints(values):
    assert read(Weighing(2, takes_negative=True), np.array(values)) == [units_of(repr(value), 2) for value in values]


def test_unusual_spellings_and_types():
    texts = [" 1.5 ", "+2", "1e2", ".5", "5.", "", " ", "-0", "92233720368547758.07"]
    assert read(Weighing(2), pa.array(texts)) == [150, 200, 10_000, 50, 500, None, None, 0, 2**63 - 1]
    assert read(Weighing(2), [3, True, pd.NA, np.float32(0.5), Decimal("1e-999999999")]) == [300, 100, None, 50, 0]
    assert read(Weighing(2), np.array([3], np.uint8)) == read(Weighing(2), np.array(["3"])) == [300]


@pytest.mark.parametrize(
    "value",
    ["1,5", "1.2.3", "-", ".", "nan", "1_0", "-0.001", -0.001, "92233720368547758.08", 1e17, 10**17, float("inf")],
)
def test_what_is_no_number_or_out_of_range_is_refused_by_name(value):
    for column in [value], pa.array([value]), np.array([value]):
        with pytest.raises(SketchError, match=r"a weight must be a number from 0 to 92233720368547758\.07, not the"):
            Weighing(2).read(column)


@pytest.mark.parametrize("column", [[1, 22.96], np.array([1, 22.96]), pa.array([Decimal("22.96")]), ["22.96"]])
def test_without_decimals_the_error_for_a_fraction_names_them(column):
    with pytest.raises(SketchError, match=r"22\.96.*decimals="):
        Weighing().read(column)


def test_generators_of_mixed_types_stay_in_step_with_their_weights():
    items, weights = [1, "a", None, 2] * 3000, [1.0, None, 2, 3] * 3000
    expected = CountMin().build(items, weights)
    assert CountMin().build(iter(items), weights) == CountMin().build(items, iter(weights)) == expected
