"""`raoloss review`."""

import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from raoloss.cli import console, options
from raoloss.shell import quoted


def review(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The --out of fit, audit or evaluate.")] = options.OUT,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="By default, each folder has its own.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, as well as printing its address.")] = True,
    data: Annotated[
        str | None, typer.Option(metavar="FILE", help="Where the run's data is now, if it has moved.")
    ] = None,
) -> None:
    """Fix labels in the browser, one key press a row."""
    from raoloss.browser.server import Server
    from raoloss.workflow.run import Run

    server = Server(Run(folder, data), port)
    console.out.print(server.address)
    console.out.print(f"Each answer is saved in {folder} as you give it. Press Ctrl-C to stop.")
    if server.taken_port:
        console.out.print(
            f"Port {server.taken_port}, this folder's usual one, is taken. Is the review already open? "
            "Answers that a browser could not save earlier arrive only on that port."
        )
    if browser:  # in a thread, since some browsers do not return until they are closed
        threading.Thread(target=webbrowser.open, args=[server.one_time_address], daemon=True).start()
    server.serve()


def review_command(folder: Path) -> str:
    return f"raoloss review {quoted(folder)}"
