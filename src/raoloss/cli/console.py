"""What every command shares: the two output streams and the progress bars."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from raoloss.progress import Progress, silent

# Users' text passes through these, so nothing in it may be read as markup.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Draw one bar a stage on standard error, when that is a terminal."""
    if not err.is_terminal:
        yield silent
        return
    tasks: dict[str, rich.progress.TaskID] = {}
    with rich.progress.Progress(console=err, transient=True) as bars:

        def advance(stage: str, done: float) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=1.0)
            bars.update(tasks[stage], completed=done)

        yield advance
