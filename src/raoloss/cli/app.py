"""The entry point: lists the commands, and turns a user's mistake into one line."""

import io
import signal
import sys
import threading
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from raoloss.cli import apply, compare, console, fit, papers, predict, review
from raoloss.errors import InputError
from raoloss.extras import MissingExtraError

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Train a model and fix its labels": [fit.fit, review.review, apply.apply, predict.predict, fit.evaluate],
    "More": [fit.audit, fit.demo, compare.compare],
    "The two papers": [papers.bounds],
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(papers.reproduce, name="reproduce", rich_help_panel="The two papers")


def _show_version(asked: bool) -> None:
    if asked:
        console.out.print(f"raoloss {version('raoloss')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version and exit.")] = False,
) -> None:
    """Train classifiers when some labels are wrong, and find the labels to fix."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name must not crash a terminal that cannot show it
        sys.stdout.reconfigure(errors="backslashreplace")
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # tidy up, as after Ctrl-C
    try:
        app(prog_name="raoloss")
    except (InputError, MissingExtraError, OSError) as error:
        console.err.print("error:", " ".join(str(error).splitlines()))
        sys.exit(1)
