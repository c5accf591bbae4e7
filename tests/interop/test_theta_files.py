"""The test files of Apache DataSketches, if a folder of them lies beside the checkout.

They are those of `serialization_test_data` in the datasketches-go repository, and hold the integers 0 to n - 1.
"""

import re
from pathlib import Path

import datasketches
import numpy as np
import pytest

from beam_sketches import Kmv, from_bytes

FILES = sorted((Path(__file__).parents[3] / "shared" / "theta-files").glob("*.sk"))

pytestmark = [
    pytest.mark.skipif(not FILES, reason="the test files of DataSketches are absent"),
    pytest.mark.parametrize("path", FILES, ids=[path.stem for path in FILES]),
]


def test_the_file_gives_the_estimate_of_datasketches(path):
    data = path.read_bytes()
    assert from_bytes(data).value == pytest.approx(datasketches.compact_theta_sketch.deserialize(data).get_estimate())


def test_the_file_holds_our_hashes_of_its_items(path):
    sketch = from_bytes(path.read_bytes())
    if "no_entries" in path.name:
        assert sketch.value == 0 < sketch.estimate().upper
        return
    size = int(re.search(r"_n(\d+)_", path.name)[1])
    assert Kmv().merge([sketch]) == Kmv().build(np.arange(size))
    assert sketch.value == pytest.approx(size, rel=0.03)


def test_the_file_is_written_back_as_it_was(path):
    data = path.read_bytes()
    written = from_bytes(data).to_bytes(compress="compressed" in path.name)
    if path.stem == "theta_n1_java":  # Java sets one more flag on a single item
        assert written == path.with_name(path.name.replace("java", "cpp")).read_bytes()
    elif "compressed" in path.name:
        assert written == data
    else:  # Java fills the unused bytes 12 to 15
        assert written[:12] + written[16:] == data[:12] + data[16:]
