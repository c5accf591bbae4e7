"""Files in, as Arrow tables, and sketch tables in and out, through Beam's file systems."""

from beam_sketches.io.errors import InputError
from beam_sketches.io.files import File, match_files
from beam_sketches.io.options import FORMATS, ReadOptions
from beam_sketches.io.parts import Part
from beam_sketches.io.read_sketches import ReadSketches, RollUpSketches
from beam_sketches.io.read_tables import ReadTables
from beam_sketches.io.reading import column_kinds, read_parts, split_file
from beam_sketches.io.write_sketches import WriteSketches

__all__ = [
    "FORMATS",
    "File",
    "InputError",
    "Part",
    "ReadOptions",
    "ReadSketches",
    "ReadTables",
    "RollUpSketches",
    "WriteSketches",
    "column_kinds",
    "match_files",
    "read_parts",
    "split_file",
]
