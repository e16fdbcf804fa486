"""Optional libraries."""

import importlib
from types import ModuleType


class MissingExtraError(ImportError):
    """An optional library is not installed. The message has the command that installs it."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, which the extra named `extra` installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed. In your clone of raoloss, run: pip install ".[{extra}]"'
        ) from error
