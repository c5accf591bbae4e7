"""Each sketch on inputs of every type, layout and size. Nanoseconds an item."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from beam_sketches import Columns, CountMin, Kmv, TopItems
from benchmarks import data
from benchmarks.timing import Row, compare, repeated

SIZE = 2_000_000


def inputs():
    """(name, the input, an Arrow column with as many distinct and missing values)"""
    numbers, strings, random = data.integers(SIZE), data.short_strings(SIZE), data.random()
    few = pa.array(random.integers(0, 1000, SIZE))
    holes = pa.array(numbers.to_numpy(), mask=random.random(SIZE) < 0.2)
    arrow = {
        "short strings": strings,
        "mixed-length strings": data.mixed_strings(SIZE),
        "non-ASCII strings": data.mixed_strings(SIZE, "é", 20),
        "strings of up to 400 bytes": data.mixed_strings(SIZE // 4, longest=400),
        "a dictionary of 1,000 strings": data.as_text(few).dictionary_encode(),
        "strings in chunks of 100": pa.chunked_array([strings[i : i + 100] for i in range(0, SIZE, 100)]),
        "a slice of strings": strings[12_345:],
        "integers": numbers,
        "sorted integers": pa.array(np.arange(SIZE)),
        "Zipf integers": data.skewed(SIZE),
        "1,000 different integers": few,
        "integers, a fifth null": holes,
        "int32": pa.array(random.integers(0, 2**31, SIZE, np.int32)),
        "uint64": pa.array(random.integers(0, 2**64, SIZE, np.uint64)),
        "floats": pa.array(random.random(SIZE)),
        "booleans": pa.array(random.random(SIZE) < 0.5),
        "timestamps": numbers.cast(pa.timestamp("us", "UTC")),
        "dates": few.cast(pa.int32()).cast(pa.date32()),
        "decimal(38, 2)": pa.array(numbers.to_numpy() / 100).cast(pa.decimal128(38, 2)),
        "decimal(38, 18)": pa.array(numbers.to_numpy() / 100).cast(pa.decimal128(20, 2)).cast(pa.decimal128(38, 18)),
        "decimal(76, 38)": pa.array(numbers.to_numpy() / 100).cast(pa.decimal128(20, 2)).cast(pa.decimal256(76, 38)),
    }
    for name, column in arrow.items():
        yield name, column, column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    raw = pa.Array.from_buffers(pa.binary(16), SIZE, [None, pa.py_buffer(random.bytes(16 * SIZE))])
    yield "UUIDs", pa.ExtensionArray.from_storage(pa.uuid(), raw), raw
    yield "composite (string, integer)", Columns(strings, numbers), numbers
    yield "Polars strings", pl.Series(arrow["mixed-length strings"]), arrow["mixed-length strings"]
    yield "pandas nullable integers", pd.Series(holes.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)), holes
    yield "NumPy fixed-width strings", np.array(strings.to_pylist()), strings
    accented = data.as_text(numbers, "é")
    yield "NumPy fixed-width strings, not ASCII", np.array(accented.to_pylist()), accented
    part = slice(SIZE // 4)
    yield "pandas object strings", pd.Series(strings[part].to_pylist(), dtype=object), strings[part]
    for name in ("floats", "integers, a fifth null", "timestamps", "decimal(38, 2)"):
        yield f"list of {name}", arrow[name][part].to_pylist(), arrow[name][part]
    yield (
        "list of (string, integer)",
        list(zip(strings[part].to_pylist(), range(part.stop), strict=True)),
        numbers[part],
    )
    for size in (1000, 100_000):
        yield f"{size:,} integers", numbers[:size], numbers[:size]


def one_by_one(spec, values):
    accumulator = spec.accumulator()
    for value in values:
        accumulator.add(value)
    return accumulator.result()


def three_sketches(name, items, size, distinct, build=lambda spec, items: spec.build(items), present=None):
    times = max(1, 1_000_000 // size)

    def cost(spec, measure, truth):
        run = repeated(times, lambda: measure(build(spec, items)))
        return compare(name, size * times, run, {}, truth=truth, rounds=3).ours

    def is_total(total):
        return total == (present or size)

    specs = {"Count-Min": CountMin(), "Top items": TopItems()}
    others = {label: cost(spec, lambda sketch: sketch.total, is_total) for label, spec in specs.items()}
    return Row(name, cost(Kmv(), lambda sketch: sketch.value, distinct), others)


def rows():
    for name, items, like in inputs():
        yield three_sketches(name, items, len(like), data.distinct(like), present=len(like) - like.null_count)
    yield three_sketches("100,000,000 integers", np.arange(10**8), 10**8, 10**8)
    yield three_sketches("integers, by add()", range(SIZE // 4), SIZE // 4, SIZE // 4, one_by_one)
