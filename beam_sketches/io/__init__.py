"""Files in, as Arrow tables, and sketch tables in and out, through Beam's file systems."""

from beam_sketches.errors import InputError
from beam_sketches.files import File, match_files
from beam_sketches.io.read_sketches import ReadSketches, RollUpSketches
from beam_sketches.io.read_tables import ReadTables
from beam_sketches.io.write_sketches import WriteSketches
from beam_sketches.readers.options import FORMATS, ReadOptions
from beam_sketches.readers.parts import Part
from beam_sketches.readers.reading import column_kinds, read_parts, select_files, split_file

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
    "select_files",
    "split_file",
]
