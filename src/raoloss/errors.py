"""The one error type for a user's mistake."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, and the command prints it on one line."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Begin the message of any `InputError` with the file that it is about."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None
