"""What Windows needs, as far as another system can show it."""

import gzip
import sys
from pathlib import Path

import pytest

from raoloss.errors import InputError
from raoloss.shell import quoted
from raoloss.tables import read_table


@pytest.mark.parametrize(
    ("text", "word"), [(r"C:\runs\out-2", r"C:\runs\out-2"), (r"C:\My Runs", r'"C:\My Runs"'), ("R&D", '"R&D"')]
)
def test_a_printed_command_has_double_quotes_or_none(monkeypatch, text, word):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert quoted(text) == word


@pytest.mark.parametrize("rows", ["a,b\n" + "1,2\n" * 999 + "1,2,3\n1,2\n", '{"a": 1}\n' * 999 + "{oops\n{}\n"])
def test_a_packed_file_that_is_refused_is_closed_before_its_folder_goes(tmp_path, monkeypatch, rows):
    (tmp_path / "data.gz").write_bytes(gzip.compress(rows.encode()))
    streams, real_open = [], Path.open
    monkeypatch.setattr(Path, "open", lambda *args, **kwargs: streams.append(real_open(*args, **kwargs)) or streams[-1])
    with pytest.raises(InputError) as refusal:  # the traceback keeps every reader alive, as it does during the removal
        read_table(tmp_path / "data.gz")
    assert refusal.tb
    assert streams
    assert all(stream.closed for stream in streams)
