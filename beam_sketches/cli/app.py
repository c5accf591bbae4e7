"""The command line that Typer parses: one subcommand for each `Command`, with its help."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import typer
from typer.core import TyperCommand

from beam_sketches.cli.commands import COMMANDS, Command
from beam_sketches.cli.request import GROUPS, Request

_ABOUT = "Count distinct and frequent items in Parquet, CSV, JSON Lines and text files, with error bounds."
_BEAM = "Options after -- go to Beam, as in: -- --runner=FlinkRunner --temp_location=s3://bucket/tmp"


def make_app(run: Callable[[Command], None], beam_arguments: Sequence[str]) -> typer.Typer:
    """The command line, which calls `run` with what was asked."""
    app = typer.Typer(
        help=_ABOUT,
        epilog=_epilog([f"{command.name} {command.examples[0]}" for command in COMMANDS]),
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    for command in COMMANDS:
        epilog = _epilog([f"{command.name} {example}" for example in command.examples])
        register = app.command(command.name, cls=_WithGroups, help=command.summary, epilog=epilog)
        register(_function(command, run, beam_arguments))
    return app


class _WithGroups(TyperCommand):
    """Lists the options under headings, which Typer does only when it draws boxes around them."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[Any]] = {heading: [] for heading in ("Arguments", *GROUPS)}
        for parameter in self.get_params(ctx):
            default = "Arguments" if parameter.param_type_name == "argument" else GROUPS[-1]
            groups[getattr(parameter, "rich_help_panel", None) or default].append(parameter.get_help_record(ctx))
        width = max(len(name) for records in groups.values() for name, _ in records)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text.split("  [")[0]) for name, text in records])


def _epilog(examples: list[str]) -> str:
    # "\b" keeps a paragraph's lines as they are.
    return "\n".join(["\b", "Examples:", *(f"  beam-sketches {example}" for example in examples), "", "\b", _BEAM])


def _function(command: type[Command], run: Callable[[Command], None], beam_arguments: Sequence[str]) -> Any:
    """A function whose signature, which is what Typer reads, has the fields that this command takes."""

    def function(**arguments: Any) -> None:
        run(command(Request(beam_arguments, **arguments)))

    not_shared = {option for other in COMMANDS for option in other.options}
    left_out = {"beam_arguments", *not_shared} - set(command.options)
    parameters = [p for p in inspect.signature(Request).parameters.values() if p.name not in left_out]
    function.__annotations__ = {p.name: p.annotation for p in parameters}
    function.__dict__["__signature__"] = inspect.Signature(parameters)
    return function
