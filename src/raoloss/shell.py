"""Commands that are printed for the user to paste."""

import re
import shlex
import sys


def quoted(argument: object) -> str:
    """As one word of a command. cmd.exe knows only double quotes, which PowerShell takes too."""
    text = str(argument)
    if sys.platform != "win32":
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w./\\:-]+", text) else '"' + text.replace('"', '""') + '"'
