"""An error, in words for a reviewer, who may not see the server's terminal."""

from pathlib import Path


def explained(error: Exception) -> str:
    """
    >>> explained(OSError(28, "No space left on device", "out/answers.jsonl"))
    'The server cannot read or write answers.jsonl: no space left on device.'
    """
    if not isinstance(error, OSError) or not error.strerror:
        return str(error) or type(error).__name__
    file = Path(str(error.filename)).name if error.filename else "a file"
    return f"The server cannot read or write {file}: {error.strerror.lower()}."
