"""Run the command in this process, through its real entry point."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

import pytest

from raoloss.cli.app import main


class Result(NamedTuple):
    status: int
    output: str
    errors: str


def run(*arguments):
    output, errors = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True), io.StringIO()
    with (
        mock.patch("sys.argv", ["raoloss", *map(str, arguments)]),
        redirect_stdout(output),
        redirect_stderr(errors),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return Result(stop.value.code, output.buffer.getvalue().decode(), errors.getvalue())
