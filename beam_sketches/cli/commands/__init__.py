"""One class for each command. To add a command, write its class and list it here."""

from beam_sketches.cli.commands.base import Command
from beam_sketches.cli.commands.count import Count
from beam_sketches.cli.commands.distinct import Distinct
from beam_sketches.cli.commands.histogram import Histogram
from beam_sketches.cli.commands.overlap import Overlap
from beam_sketches.cli.commands.retention import Retention
from beam_sketches.cli.commands.top import Top

__all__ = ["COMMANDS", "Command"]

COMMANDS: tuple[type[Command], ...] = (Distinct, Top, Count, Overlap, Retention, Histogram)
