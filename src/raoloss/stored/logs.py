"""Bring the entries of an older log of answers up to date."""

from typing import Any


def upgraded_entry(line: dict[str, Any]) -> dict[str, Any]:
    """Format 1 says only whether an answer replaces all the earlier ones."""
    fields = {name: value for name, value in line.items() if name != "replaces"}
    return fields | ({"seen": "all"} if line.get("replaces") else {})
