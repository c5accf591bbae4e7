import io

from apache_beam.io.filesystem import FileMetadata
from apache_beam.io.localfilesystem import LocalFileSystem

BUCKET = {}


class Bucket(LocalFileSystem):
    """An object store in memory. Beam finds it by its scheme."""

    @classmethod
    def scheme(cls):
        return "bucket"

    def has_dirs(self):
        return False

    def split(self, path):
        return path.rsplit("/", 1)

    def exists(self, path):
        return path in BUCKET

    def metadata(self, path):
        return FileMetadata(path, len(BUCKET[path]))

    def _list(self, prefix):
        return [self.metadata(path) for path in BUCKET if path.startswith(prefix)]

    def open(self, path, mime_type, compression_type):
        return io.BytesIO(BUCKET[path])

    def create(self, path, mime_type, compression_type):
        return Upload(path)

    def rename(self, sources, destinations):
        for source, destination in zip(sources, destinations, strict=True):
            BUCKET[destination] = BUCKET.pop(source)

    def delete(self, paths):
        for path in paths:
            del BUCKET[path]


class Upload(io.BytesIO):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def close(self):
        if not self.closed:
            BUCKET[self.path] = self.getvalue()
        super().close()
