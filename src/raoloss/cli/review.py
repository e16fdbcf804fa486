"""`raoloss review`."""

import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from raoloss.cli import console, options
from raoloss.cli.options import option
from raoloss.errors import InputError
from raoloss.shell import quoted

_HOST = "Where to listen. 0.0.0.0 lets other machines in, on plain HTTP."


def review(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The --out of fit, audit or evaluate.")] = options.OUT,
    reviewers: Annotated[str | None, option("NAMES", "Such as ann,bo. Each gets an address of their own.")] = None,
    host: Annotated[str, option("ADDRESS", _HOST)] = "127.0.0.1",
    port: Annotated[int | None, option("N", "By default, each folder has its own.", min=0, max=65535)] = None,
    descriptions: Annotated[Path | None, option("FILE", "Two columns: each class, and what it means.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page as well, unless --reviewers are named.")] = True,
    data: Annotated[str | None, option("FILE", "Where the run's data is now, if it has moved.")] = None,
) -> None:
    """Fix labels in the browser, one key press a row, alone or as a team."""
    from raoloss.review.browser.guard import LOOPBACK, key_file
    from raoloss.review.browser.server import Server
    from raoloss.workflow.run import Run
    from raoloss.workflow.serving import FolderService

    names = [] if reviewers is None else reviewers.split(",")
    run, meanings = Run(folder, data), _read_descriptions(descriptions) if descriptions else {}
    service = FolderService(run, names, meanings, is_shared=host not in LOOPBACK)
    server = Server(service, run.folder, host, port)
    given = {"reviewers": reviewers, "host": host not in LOOPBACK and host, "port": server.port}
    given |= {"descriptions": descriptions and descriptions.absolute(), "data": data and Path(data).absolute()}
    words = [f"--{name} {quoted(value)}" for name, value in given.items() if value]
    service.facts["restart"] = " ".join([review_command(run.folder), *words])

    for name, address in server.addresses.items():
        console.out.print(f"{name}: {address}" if names else address)
    console.out.print(f"Each answer is saved in {folder} as it is given. Press Ctrl-C to stop.")
    if server.taken_port:
        console.out.print(
            f"Port {server.taken_port}, this folder's usual one, is taken. Is the review already open? "
            "Answers that a browser could not save earlier arrive only on that port."
        )
    if names:
        console.out.print(f"Send each reviewer their own address. For new ones, delete {key_file(run.folder)}.")
    if host not in LOOPBACK:
        console.out.print("This is plain HTTP: whoever can read the network's traffic can read the data and answer.")
    if unknown := sorted(service.descriptions.keys() - run.history.classes):
        console.out.print(f"{descriptions} describes classes that the data lacks: {', '.join(unknown)}.")
    if browser and not names:  # in a thread, since some browsers do not return until they are closed
        threading.Thread(target=webbrowser.open, args=[server.one_time_address], daemon=True).start()
    server.serve()


def review_command(folder: Path) -> str:
    return f"raoloss review {quoted(folder)}"


def _read_descriptions(path: Path) -> dict[str, str]:
    from raoloss.tables.reading import read_table

    if (table := read_table(path)).shape[1] != 2:
        raise InputError(f"{path} must have a header and two columns: each class, and what it means.")
    return {str(name): str(text) for name, text in table.dropna().itertuples(index=False)}
