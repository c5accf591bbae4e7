"""A coder for Arrow tables that knows their size.

Beam samples the size of elements between steps. Its default coder pickles a whole table to do so, which costs a sixth
of a job from Parquet to answer.
"""

import pickle
from typing import Any

import apache_beam as beam
import pyarrow as pa


class TableCoder(beam.coders.Coder):
    encode = staticmethod(pickle.dumps)
    decode = staticmethod(pickle.loads)

    def estimate_size(self, table: Any) -> int:
        return int(table.get_total_buffer_size())

    def to_type_hint(self) -> Any:
        return pa.Table


def use_for_tables() -> None:
    """Register it, unless tables have a coder of their own already."""
    if isinstance(beam.coders.registry.get_coder(pa.Table), beam.coders.FastPrimitivesCoder):
        beam.coders.registry.register_coder(pa.Table, TableCoder)
