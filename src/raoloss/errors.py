"""The one error type for a user's mistake."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, and the command prints it on one line."""
