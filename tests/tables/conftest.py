from tests.readers.conftest import in_empty_folder, write  # noqa: F401 (fixtures)
