"""Matching, opening and writing files, on this machine and on any of Beam's file systems."""

from beam_sketches.files.file import File, Partition, reading
from beam_sketches.files.matching import Pattern, existing_files, is_hidden, listed_patterns, match_files
from beam_sketches.files.storage import is_local

__all__ = [
    "File",
    "Partition",
    "Pattern",
    "existing_files",
    "is_hidden",
    "is_local",
    "listed_patterns",
    "match_files",
    "reading",
]
