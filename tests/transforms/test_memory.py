"""Memory follows what must be held, not the size of a bundle or the number of keys. Each job has its own process."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

JOB = """
import re, apache_beam as beam, numpy as np, pyarrow as pa
from beam_sketches import *
from beam_sketches.transforms import *

def elements(_):
    yield from {elements}
def high_water():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024

CountMin().build(range(9999)), Kmv().build(range(9999))
with beam.Pipeline(runner="FnApiRunner") as pipeline:
    results = pipeline | beam.Impulse() | beam.FlatMap(elements) | {transform}
    results | beam.combiners.Count.Globally() | beam.Map(print)
print(high_water())
"""


def peak_megabytes(elements, transform, results):
    output = subprocess.check_output([sys.executable, "-c", JOB.format(elements=elements, transform=transform)])
    count, peak = map(int, output.split())
    assert count == results
    return peak


def test_a_bundle_ten_times_as_large_needs_no_more_memory():
    small, large = (
        peak_megabytes(f"((i % 10, f'user {{i}}') for i in range({size}))", "SketchTopItems.PerKey()", 10)
        for size in (500_000, 5_000_000)
    )
    assert large < small + 50


def test_a_million_keys_of_three_items_need_little_more_than_counting_them():
    elements = "((i % 1_000_000, i) for i in range(3_000_000))"
    counting = peak_megabytes(elements, "beam.combiners.Count.PerKey()", 1_000_000)
    assert peak_megabytes(elements, "SketchFrequencies.PerKey()", 1_000_000) < counting + 500


def test_many_keys_that_each_grow_large_are_flushed_by_bytes():
    """Held at once, their tables would take 1.4 GB."""
    idle = peak_megabytes("[(0, 0)]", "SketchFrequencies.PerKey()", 1)
    elements = "((key, np.arange(8000)) for key in range(3000))"
    assert peak_megabytes(elements, "SketchFrequencies.PerKey()", 3000) < idle + 900  # the runner holds the shuffle
