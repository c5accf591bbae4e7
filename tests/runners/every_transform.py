"""One job with every public transform, as a program that takes Beam's options.

python -m tests.runners.every_transform FOLDER [BEAM OPTIONS]
"""

import sys
from pathlib import Path

import apache_beam as beam

from beam_sketches.io import WriteSketches
from tests.runners import conformance, other_cases

CASES = conformance.cases() | conformance.cases_that_leave_prism()


def main(folder, beam_arguments):
    results, days = conformance.Results(folder / "results"), conformance.days_to_store()
    with beam.Pipeline(argv=beam_arguments) as pipeline:
        sources = conformance.sources(pipeline, folder)
        for name, case in CASES.items():
            results.keep(name, sources[case.source] | name >> case.transform)
        _ = sources[days.source] | "Days" >> days.transform | WriteSketches(folder / "days.parquet")
        results.keep("queries", conformance.queries(sources["stamped"]))
        results.keep("stored rows", conformance.stored_rows(sources))
        other_cases.keep_all(pipeline, results)


def check(folder):
    results = conformance.Results(folder / "results")
    assert [name for name, case in CASES.items() if not conformance.is_right(case, results[name])] == []
    assert conformance.is_right(conformance.days_to_store(), conformance.rows_of_table(folder / "days.parquet"))
    assert sorted(results["queries"]) == sorted(conformance.expected_queries())
    assert conformance.is_right(conformance.to_store(), [row for _, row in results["stored rows"]])
    other_cases.check(results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
