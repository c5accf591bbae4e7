from tests.readers.conftest import in_empty_folder, read, small_blocks, write  # noqa: F401 (fixtures)
