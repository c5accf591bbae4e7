"""Where the command starts and ends. What is slow is imported only once the arguments have been accepted."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from beam_sketches.cli import messages
from beam_sketches.cli.app import make_app
from beam_sketches.cli.commands import Command
from beam_sketches.errors import SketchError


def main() -> None:
    """Run the command as a process of its own."""
    # The imports make a million objects that all stay, and looking for garbage among them is a fifth of a short run.
    gc.set_threshold(500_000)
    # We multiply no matrices, and the threads that NumPy and SciPy start for that would spin while we begin to read.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        run(sys.argv[1:])
    finally:
        gc.freeze()


def run(arguments: Sequence[str]) -> None:
    """Run a command line. It ends in `SystemExit`: 0, 1 for a failure, 2 for wrong arguments, 130 for Ctrl-C."""
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    try:
        make_app(_answer, arguments[cut + 1 :])(arguments[:cut], prog_name="beam-sketches")
    except SketchError as error:
        messages.say(f"Error: {error}")
        sys.exit(2)


def _answer(command: Command) -> None:
    request, interrupted = command.request, False

    def interrupt(*_: object) -> None:
        # Noted here because Beam turns a KeyboardInterrupt into an error of its own.
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        with messages.logging_for(request):
            from beam_sketches.cli.job import answer

            answer(command)
    except BrokenPipeError:
        raise  # Typer ends quietly.
    except (Exception, KeyboardInterrupt) as error:
        if interrupted:
            messages.say("Interrupted.")
            sys.exit(130)
        messages.report(error, with_traceback=request.verbose)
        sys.exit(1)
    finally:
        signal.signal(signal.SIGINT, before)
