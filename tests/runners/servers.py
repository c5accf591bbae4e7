"""Starts and stops the programs that `systems.mk` fetches, where they can reach nothing but loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

SYSTEMS = Path(__file__).parents[2] / "build" / "systems"


def fetched(name):
    """The path of something that `systems.mk` fetches. Its absence is an error, never a skip."""
    path = SYSTEMS / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: `make test-systems` fetches it")
    return path


def require_only_loopback():
    """Prism and Beam's services have no setting that keeps them off other interfaces."""
    others = [name for _, name in socket.if_nameindex() if name != "lo"]
    if others:
        raise RuntimeError(f"expected only loopback, but found {others}: run `make test-systems`")


def wait_for(condition, what, seconds=120):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.2)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Server:
    """A program and its children, which run in `folder` and write to `folder/name.log`."""

    def __init__(self, name, command, folder, env=None):
        require_only_loopback()
        self.log = folder / f"{name}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
            )

    def wait_for_port(self, port):
        def listens():
            if self.process.poll() is not None:
                raise RuntimeError(f"the server exited:\n{self.log.read_text()[-4000:]}")
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        wait_for(listens, f"port {port}; see {self.log}")

    def kill(self):
        """Gives no chance to clean up, as when a machine is lost."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
