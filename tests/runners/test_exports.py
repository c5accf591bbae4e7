"""No public transform is left out of what runs on the engines."""

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from beam_sketches import io, transforms
from tests.runners import conformance, other_cases, test_conformance


def test_every_export_has_a_case():
    """The linter refuses an unused import, so a name that these modules import is one that they use."""
    exported = {name: getattr(package, name) for package in (transforms, io) for name in package.__all__}
    # `io` also passes on helpers of the layers below it, which know nothing of Beam.
    own = (f"{transforms.__name__}.", f"{io.__name__}.")
    for_beam = {name for name, value in exported.items() if getattr(value, "__module__", "").startswith(own)}
    assert {"ReadTables", "CountDistinct"} <= for_beam
    assert for_beam - {*vars(conformance), *vars(test_conformance), *vars(other_cases)} == set()


@pytest.mark.systems
def test_counts_and_transforms_of_any_spec_conform(engine_args, tmp_path):
    results = conformance.Results(tmp_path)
    with beam.Pipeline(options=PipelineOptions(engine_args())) as pipeline:
        other_cases.keep_all(pipeline, results)
    other_cases.check(results)
