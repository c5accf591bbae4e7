"""An empty folder or bucket. Tests fill and inspect it with the makers' own clients, and not through the package."""

import io
import uuid

import pyarrow.parquet as pq


class Place:
    root: str

    def __truediv__(self, name):
        return f"{self.root}/{name}"

    def put_table(self, name, table, **options):
        pq.write_table(table, data := io.BytesIO(), **options)
        return self.put(name, data.getvalue())

    def put(self, name, data):
        self._put(name, data.encode() if isinstance(data, str) else data)
        return self / name


class Disk(Place):
    def __init__(self, folder):
        self._folder, self.root = folder, str(folder)

    def _put(self, name, data):
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self._folder / name).write_bytes(data)

    def get(self, name):
        return (self._folder / name).read_bytes()

    def names(self):
        return sorted(str(path.relative_to(self._folder)) for path in self._folder.rglob("*") if path.is_file())


class S3(Place):
    def __init__(self, gateway):
        import boto3

        self.gateway, name = gateway, uuid.uuid4().hex
        self._bucket = boto3.resource("s3", endpoint_url=f"http://127.0.0.1:{gateway.behind}").Bucket(name)
        self._bucket.create()
        self.root = f"s3://{name}"

    def _put(self, name, data):
        self._bucket.put_object(Key=name, Body=data)

    def get(self, name):
        return self._bucket.Object(name).get()["Body"].read()

    def names(self):
        return sorted(found.key for found in self._bucket.objects.all())


class Gcs(Place):
    def __init__(self, gateway):
        from google.cloud import storage

        self.gateway, name = gateway, uuid.uuid4().hex
        client = storage.Client(project="test", client_options={"api_endpoint": f"http://127.0.0.1:{gateway.behind}"})
        self._bucket = client.create_bucket(name)
        self.root = f"gs://{name}"

    def _put(self, name, data):
        self._bucket.blob(name).upload_from_string(data)

    def get(self, name):
        return self._bucket.blob(name).download_as_bytes()

    def names(self):
        return sorted(blob.name for blob in self._bucket.list_blobs())
