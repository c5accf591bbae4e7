"""Each spelling of a row, in the code with which Beam prepares rows for BigQuery. No service is called."""

import base64
import datetime as dt
import io
import json

import apache_beam as beam
import fastavro
import pytest
from apache_beam.io.gcp import bigquery_tools
from apache_beam.transforms.window import FixedWindows
from apache_beam.typehints.row_type import RowTypeConstraint
from apache_beam.typehints.schemas import schema_from_element_type

from beam_sketches import Kmv
from beam_sketches.transforms import SketchDistinct, ToRows
from tests.transforms.running import batch_pipeline, panes_of

pytestmark = pytest.mark.systems  # Beam's BigQuery code needs its extra `gcp`.

SKETCH = Kmv().build([1, 2]).to_bytes()
START = dt.datetime(1970, 1, 2, tzinfo=dt.UTC)
FIGURES = {"estimate": 2, "lower": 2, "upper": 2}
TABLE = "site:STRING,period:TIMESTAMP,sketch:BYTES,estimate:FLOAT,lower:FLOAT,upper:FLOAT"


def one_row(**options):
    with batch_pipeline() as pipeline:
        visits = pipeline | beam.Create([beam.Row(site="a", user=user, time=86_400) for user in (1, 2)])
        sketches = visits | SketchDistinct.PerKey(key="site", item="user", time="time", window=FixedWindows(86_400))
        rows = sketches | ToRows("site", **options)
        panes = panes_of(rows)
    [pane] = panes
    return rows.element_type, pane.value


def written(make_writer, row):
    file = io.BytesIO()
    writer = make_writer(file)
    writer.write(row)
    writer.flush()
    return file.getvalue()


def test_text_suits_json_loads_and_streaming_inserts():
    line = written(bigquery_tools.JsonRowWriter, one_row(text=True)[1])
    sketch = base64.b64encode(SKETCH).decode()
    assert json.loads(line) == {"site": "a", "period": "1970-01-02T00:00:00+00:00", "sketch": sketch} | FIGURES


def test_plain_dicts_suit_avro_loads():
    schema = bigquery_tools.get_dict_table_schema(TABLE)
    data = written(lambda file: bigquery_tools.AvroRowWriter(file, schema), one_row()[1])
    assert list(fastavro.reader(io.BytesIO(data))) == [{"site": "a", "period": START, "sketch": SKETCH} | FIGURES]


def test_rows_with_a_schema_are_those_that_the_storage_write_api_makes_for_the_table():
    ours, row = one_row(schema=True)
    table = TABLE.replace("period:TIMESTAMP", "period:TIMESTAMP,period_end:TIMESTAMP")
    theirs = RowTypeConstraint.from_fields(bigquery_tools.get_beam_typehints_from_tableschema(table))
    assert list(schema_from_element_type(ours).fields) == list(schema_from_element_type(theirs).fields)
    sent = beam.coders.registry.get_coder(theirs).decode(beam.coders.registry.get_coder(ours).encode(row))
    assert (sent.site, sent.period.to_utc_datetime(has_tz=True), sent.sketch, sent.estimate) == ("a", START, SKETCH, 2)
