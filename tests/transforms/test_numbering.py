import numpy as np
import pytest

from beam_sketches.transforms import numbering
from beam_sketches.transforms.numbering import Numbering


@pytest.mark.parametrize("slots", [4, numbering._MAX_SLOTS])
@pytest.mark.parametrize("others", [[], [True, np.int64(5)], [None], [1.0, 0.5], ["1"], [2**63]], ids=repr)
def test_keys_get_the_numbers_that_a_dict_would_give(others, slots, monkeypatch):
    monkeypatch.setattr(numbering, "_MAX_SLOTS", slots)
    random, ours, plain = np.random.default_rng(3), Numbering(), {}
    for turn, spread in enumerate([3, 50_000, 2**63, 50_000, 3, 50_000]):
        keys = [-1, 0, -(2**63), *random.integers(-spread, spread, 5000).tolist(), *(others if turn % 2 else [])]
        assert ours.of(keys).tolist() == [plain.setdefault(key, len(plain)) for key in keys]
    assert [(type(key), key) for key in ours.numbers] == [(type(key), key) for key in plain]
