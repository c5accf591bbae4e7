import pytest

from beam_sketches.tables import pieces
from tests.readers.conftest import in_empty_folder, write  # noqa: F401 (fixtures)


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes a small table pass through several pieces and threads, as a large one does."""
    monkeypatch.setattr(pieces, "PIECE_BYTES", 2000)
