"""The commands, and how their errors and warnings reach the user."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from .. import __version__
from .commands.cluster import cluster
from .commands.demo import demo
from .commands.doctor import doctor
from .commands.embed import embed
from .commands.segment import segment
from .commands.tree import tree
from .errors import InputError
from .options.flags import Command, Group, as_flags, grouped
from .terminal import say

MISTAKE = 2
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    cls=Group,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in cluster, embed, tree, segment, demo, doctor:
    app.command(cls=Command)(grouped(command))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gpu-spectral {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Spectral clustering of tables, graphs and pictures, on the GPU or the CPU."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Looking for garbage among the libraries' objects, as they load and again at exit, would
        # outlast a small job.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings(), _cleaning_up_when_terminated():
            warnings.showwarning = lambda message, *_, **__: say("warning", as_flags(str(message)))
            return (
                app(list(arguments) or ["--help"], prog_name="gpu-spectral", standalone_mode=False)
                or 0
            )
    except BrokenPipeError:
        # The reader left early, as `head` does. Python's last flush must not complain either.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (KeyboardInterrupt, typer.Abort):
        return 128 + signal.SIGINT
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        say("error", f"{where}{error.strerror or error}")
    except (InputError, MemoryError) as error:
        say("error", str(error) or "out of memory")
    except Exception as error:
        # Typer's usage errors have no base class that all of its versions export.
        if not hasattr(error, "format_message"):
            raise
        say("error", f"{error.format_message().rstrip('.')} (see --help)")
    return MISTAKE


@contextmanager
def _cleaning_up_when_terminated() -> Iterator[None]:
    """`kill` and `docker stop` then remove drafts and scratch files, as Ctrl-C does."""

    def stop(number: int, _: Any) -> None:
        raise SystemExit(128 + number)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
