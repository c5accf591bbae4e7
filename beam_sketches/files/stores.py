"""S3, GCS and Beam's other file systems, behind the few requests that we make of them.

Beam makes the clients for S3 and GCS, so its options apply. But its `FileSystems` makes a new client for every call,
takes a name for a glob even when it deletes, and fetches 16 MB for any read, so those two are asked directly.
"""

import abc
import contextlib
import errno
import importlib
import io
import os
import re
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

from beam_sketches.errors import InputError, reason_of
from beam_sketches.files.transfers import Download

_AS_STORED = "uncompressed"  # Beam would otherwise decompress a file by its name.
_CONNECTIONS = 10  # Both clients keep this many, and log a warning for each one beyond.
_ATTEMPTS = 4


class Entry(NamedTuple):
    """A remote file. `modified` is in microseconds since 1970, and `version` changes when the file is replaced."""

    path: str
    size: int
    modified: int
    version: Any = None


class Store:
    """Any file system that Beam knows. Each public method is called within `requesting`."""

    needs: ClassVar[tuple[str, str] | None] = None  # A module, and the extra that installs it.

    def __init__(self, path: str, options: Any) -> None:
        from apache_beam.io.filesystem import FileSystem

        self.options = options
        self._connections = threading.Semaphore(_CONNECTIONS)
        systems = [system for system in FileSystem.get_all_subclasses() if system.scheme() == _scheme(path)]
        if not systems:
            raise InputError(f"Beam has no file system for {path!r}. Give a path on this machine, or s3:// or gs://.")
        self._system = systems[0](pipeline_options=options or _no_options())

    @contextlib.contextmanager
    def requesting(self) -> Iterator[None]:
        """Turns whatever the client raises into an `OSError`, as from a disk."""
        with self._connections:
            try:
                yield
            except Exception as error:
                if self._status_of(error) in (404, 412):  # The second says that the wanted version is gone.
                    raise FileNotFoundError(errno.ENOENT, str(error)) from error
                if isinstance(error, OSError):
                    raise
                raise OSError(str(error)) from error

    @property
    def has_folders(self) -> bool:
        return bool(self._system.has_dirs())

    @property
    def delta_options(self) -> dict[str, str]:
        """Beam's options as the `deltalake` package names them. It has clients of its own."""
        return {}

    def entry(self, path: str) -> Entry:
        if not self._system.exists(path):
            raise FileNotFoundError(errno.ENOENT, path)
        return _entry_of(self._system.metadata(path))

    def entries(self, prefix: str, limit: int | None = None) -> list[Entry]:
        """The files whose paths start in this way: at any depth, unless the file system has folders."""
        # Beam lists only by a glob, in which "?" is the one safe stand-in for a special character.
        found = self._system.match([re.sub(r"[*[]", "?", prefix) + "**"])[0].metadata_list
        return [_entry_of(file) for file in found if file.path.startswith(prefix)][:limit]

    def open(self, path: str, ahead_to: int) -> Any:
        return self._system.open(path, "application/octet-stream", _AS_STORED)

    def create(self, path: str) -> Any:
        return self._system.create(path, "application/octet-stream", _AS_STORED)

    def rename(self, source: str, destination: str) -> None:
        self._system.rename([source], [destination])

    def delete(self, paths: Sequence[str]) -> None:
        self._system.delete(paths)

    def _status_of(self, error: Exception) -> int | None:
        """The HTTP status behind an error."""
        return getattr(error, "code", None)


class _ObjectStore(Store, abc.ABC):
    """A store that sends any range of one version of a file."""

    def open(self, path: str, ahead_to: int) -> Any:
        entry = self.entry(path)
        return Download(partial(self._fetch, entry), entry.size, ahead_to)

    def _fetch(self, entry: Entry, start: int, stop: int) -> bytes:
        try:
            with self.requesting():
                return self._read(entry, start, stop)
        except OSError as error:
            # Readers would take an `OSError` that comes through Arrow for damage to the file.
            reason = "it was deleted or replaced while it was read" if error.errno == errno.ENOENT else reason_of(error)
            raise InputError(f"Cannot read {entry.path!r}: {reason}. Check the file and run again.") from error

    @abc.abstractmethod
    def _read(self, entry: Entry, start: int, stop: int) -> bytes: ...


class _S3(_ObjectStore):
    needs = ("boto3", "aws")

    def __init__(self, path: str, options: Any) -> None:
        from apache_beam.io.aws.s3io import S3IO

        super().__init__(path, options)
        self._io = S3IO(options=options or _no_options())
        self._client = self._io.client.client

    @property
    def delta_options(self) -> dict[str, str]:
        given = self.options.get_all_options() if self.options else {}
        names = {name: name for name in ("access_key_id", "secret_access_key", "session_token", "endpoint_url")}
        found = {
            f"aws_{theirs}": value
            for name, theirs in (names | {"region_name": "region"}).items()
            if (value := given.get(f"s3_{name}") or given.get(f"aws_{name}"))
        }
        return found | ({"aws_allow_http": "true"} if self._client.meta.endpoint_url.startswith("http:") else {})

    def entry(self, path: str) -> Entry:
        found = self._client.head_object(**self._object(path))
        return Entry(path, found["ContentLength"], _micros(found["LastModified"].timestamp()), found["ETag"])

    def entries(self, prefix: str, limit: int | None = None) -> list[Entry]:
        bucket, key = _bucket_and_key(prefix)
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=key, PaginationConfig={"MaxItems": limit, "PageSize": limit}
        )
        return [
            Entry(f"s3://{bucket}/{found['Key']}", found["Size"], _micros(found["LastModified"].timestamp()))
            for page in pages
            for found in page.get("Contents", ())
        ]

    def _read(self, entry: Entry, start: int, stop: int, attempts: int = _ATTEMPTS) -> bytes:
        wanted = {"Range": f"bytes={start}-{stop - 1}", "IfMatch": entry.version}
        body = self._client.get_object(**self._object(entry.path), **wanted)["Body"]
        try:
            return bytes(body.read())
        except Exception:  # The client repeats a request that fails, but not one whose answer breaks off.
            body.close()
            if attempts == 1:
                raise
        return self._read(entry, start, stop, attempts - 1)

    def create(self, path: str) -> Any:
        return _S3Upload(self._io, self._object(path), path)

    def rename(self, source: str, destination: str) -> None:
        # The client copies a large file in parts, so S3's limit of 5 GB for one copy does not apply.
        self._client.copy(self._object(source), **self._object(destination))
        self._client.delete_object(**self._object(source))

    def delete(self, paths: Sequence[str]) -> None:
        for _, error in self._io.delete_files(paths):
            if error:
                raise error

    def _status_of(self, error: Exception) -> int | None:
        response = getattr(error, "response", None) or {}
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode") or super()._status_of(error)

    @staticmethod
    def _object(path: str) -> dict[str, str]:
        return dict(zip(("Bucket", "Key"), _bucket_and_key(path), strict=True))


class _S3Upload:
    """Beam uploads in parts, and S3 refuses an upload that has none. So a small file goes in one plain request."""

    _PART_BYTES = 8 << 20

    def __init__(self, s3_io: Any, names: dict[str, str], path: str) -> None:
        self._io, self._names, self._path = s3_io, names, path
        self._held = io.BytesIO()
        self._parts: Any = None

    def write(self, data: Any) -> None:
        self._held.write(data)
        if self._held.tell() >= self._PART_BYTES:
            self._send_part()

    def close(self) -> None:
        if self._parts is None:
            self._io.client.client.put_object(**self._names, Body=self._held.getvalue())
        else:
            self._send_part()
            self._parts.close()

    def _send_part(self) -> None:
        self._parts = self._parts or self._io.open(self._path, "wb")
        self._parts.write(self._held.getvalue())
        self._held = io.BytesIO()


class _Gcs(_ObjectStore):
    needs = ("google.cloud.storage", "gcp")

    def __init__(self, path: str, options: Any) -> None:
        from apache_beam.io.gcp.gcsio import GcsIO

        super().__init__(path, options)
        self._io = GcsIO(None if options else self._default_client(), options or _no_options())

    def entry(self, path: str) -> Entry:
        (blob := self._blob(path)).reload()
        return Entry(path, blob.size, _micros(blob.updated.timestamp()), blob.generation)

    def entries(self, prefix: str, limit: int | None = None) -> list[Entry]:
        bucket, key = _bucket_and_key(prefix)
        blobs = self._io.client.list_blobs(bucket, prefix=key, max_results=limit)
        return [Entry(f"gs://{bucket}/{blob.name}", blob.size, _micros(blob.updated.timestamp())) for blob in blobs]

    def _read(self, entry: Entry, start: int, stop: int) -> bytes:
        blob = self._blob(entry.path, entry.version)
        return bytes(blob.download_as_bytes(start=start, end=stop - 1, raw_download=True, checksum=None))

    def create(self, path: str) -> Any:
        return self._io.open(path, "wb")

    def rename(self, source: str, destination: str) -> None:
        self._io.rename(source, destination)

    def delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            self._io.delete(path)

    def _blob(self, path: str, generation: int | None = None) -> Any:
        bucket, key = _bucket_and_key(path)
        return self._io.client.bucket(bucket).blob(key, generation=generation)

    @staticmethod
    def _default_client() -> Any:
        """Beam keeps its first credentials for the whole process, so it is asked for none before it has options."""
        from google.auth.exceptions import DefaultCredentialsError
        from google.cloud.storage import Client

        try:
            return Client(project=None)
        except DefaultCredentialsError:
            return Client.create_anonymous_client()


_KINDS: dict[str, type[Store]] = {"s3": _S3, "gs": _Gcs}
_stores: dict[tuple[str, int], Store] = {}
_lock = threading.Lock()


def store_of(path: str) -> Store:
    """The store of a remote path, with the options of the pipeline that was made last, if there is one."""
    kind = _KINDS.get(_scheme(path), Store)
    if kind.needs:
        module, extra = kind.needs
        try:
            importlib.import_module(module)
        except ImportError:
            raise InputError(f"{path!r} needs another package: pip install 'beam-sketches[{extra}]'") from None
    options, key = _beam_options(), (_scheme(path), os.getpid())  # A forked process must not share connections.
    with _lock:
        if key not in _stores or _stores[key].options is not options:
            try:
                _stores[key] = kind(path, options)
            except InputError:
                raise
            except Exception as error:
                raise OSError(str(error)) from error
        return _stores[key]


def _beam_options() -> Any:
    from apache_beam.io.filesystems import FileSystems

    return FileSystems._pipeline_options  # `set_options` has no public counterpart.


def _no_options() -> Any:
    from apache_beam.options.pipeline_options import PipelineOptions

    return PipelineOptions([])


def _scheme(path: str) -> str:
    return path.partition("://")[0]


def _bucket_and_key(path: str) -> tuple[str, str]:
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key


def _entry_of(file: Any) -> Entry:
    return Entry(file.path, file.size_in_bytes, _micros(file.last_updated_in_seconds or 0))


def _micros(seconds: float) -> int:
    return round(seconds * 1e6)
