"""Python workers that run apart from the submitter, and have the wheel but not the checkout."""

import contextlib
import os

from tests.runners.servers import Server, fetched, free_port


@contextlib.contextmanager
def worker_pool(folder):
    """Yields the pool's address."""
    port = free_port()
    # The pool starts each worker as plain `python`.
    env = {"PATH": f"{fetched('workers/bin')}{os.pathsep}{os.defpath}"}
    command = ["python", "-m", "apache_beam.runners.worker.worker_pool_main", f"--service_port={port}"]
    server = Server("worker-pool", command, folder, env)
    try:
        server.wait_for_port(port)
        yield f"127.0.0.1:{port}"
    finally:
        server.kill()
