"""Getting this package, and with it numba, to Dataflow's workers.

Beam's container has neither, and a job without them fails only minutes after it was submitted.
"""

import atexit
import functools
import importlib.metadata
import logging
import pathlib
import shutil
import tempfile
import zipfile
from typing import Any

from apache_beam.options.pipeline_options import SetupOptions, WorkerOptions

_LOGGER = logging.getLogger("beam_sketches")
_PACKAGE = pathlib.Path(__file__).parents[1]


def ship_to_workers(pipeline: Any) -> None:
    """On Dataflow, add this package as an `--extra_package`, unless the job brings it or an image of its own.

    Every transform calls this. Call it yourself in a pipeline that uses only the `CombineFn`s.
    """
    if not type(pipeline.runner).__name__.endswith("DataflowRunner"):
        return
    setup, workers = pipeline.options.view_as(SetupOptions), pipeline.options.view_as(WorkerOptions)
    packages = setup.extra_packages or []
    if workers.sdk_container_image or any(pathlib.Path(p).name.startswith("beam_sketches-") for p in packages):
        return
    if workers.use_public_ips is False:
        _LOGGER.warning(
            "The workers install numba with pip as they start, and have no public address. Unless they reach a "
            "package index another way, pass an --sdk_container_image that has beam-sketches installed."
        )
    setup.extra_packages = [*packages, _own_wheel()]


@functools.cache
def _own_wheel() -> str:
    """A wheel of the very code that is running, however it was installed. Its metadata brings the requirements."""
    distribution = importlib.metadata.distribution("beam-sketches")
    name, folder = f"beam_sketches-{distribution.version}", tempfile.mkdtemp(prefix="beam-sketches-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = pathlib.Path(folder, f"{name}-py3-none-any.whl")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for source in sorted(_PACKAGE.rglob("*.py")):
            wheel.write(source, source.relative_to(_PACKAGE.parent))
        for record in ("METADATA", "WHEEL"):
            wheel.writestr(f"{name}.dist-info/{record}", distribution.read_text(record) or "")
        wheel.writestr(f"{name}.dist-info/RECORD", "")
    return str(path)
