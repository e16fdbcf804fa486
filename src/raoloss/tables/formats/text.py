"""What the formats that are plain text share: bytes as lines."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, AnyStr, TextIO

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import ReadOptions, TableFile

# On a table's few words, guesses among more code pages are often wrong. The user has to name those.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
BLOCK = 1 << 18
_WORD_WITHOUT_ASCII = re.compile(r"(?<![A-Za-z])[^\0-\x7f]{2,}+(?![A-Za-z])")
UNKNOWN_ENCODING = (
    "This is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its encoding with --encoding, "
    "such as cp1251, gbk or shift_jis. If it is another format, save it as CSV, JSON Lines or Parquet."
)


class TextFile(TableFile):
    """A table in plain text, whose encoding is detected unless the user has named it."""

    def __init__(self, path: Path, name: str, options: ReadOptions, expect: Sequence[str]) -> None:
        super().__init__(path, name, options, expect)
        with self._naming_the_file():
            self.options = replace(options, encoding=options.encoding or self._detect_encoding())

    def _detect_encoding(self) -> str:
        # Only text beyond ASCII tells encodings apart, and it may come late.
        sample = next((block for block in self._blocks() if not block.isascii()), b"")
        if not sample:
            return "utf-8"
        import chardet

        encoding = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) + 1)["encoding"]
        if encoding is None:
            raise InputError(UNKNOWN_ENCODING)
        if encoding.lower() in ("windows-1252", "cp1252"):
            _refuse_garbled(sample.decode(encoding, errors="replace"))
            self.note("The file is not UTF-8 and was read as Windows-1252. If letters look wrong, use --encoding.")
        return encoding

    def _blocks(self) -> Iterator[bytes]:
        return _pieces(lambda: self.path.open("rb"))

    def _text_blocks(self) -> Iterator[str]:
        return _pieces(self._reading)

    @contextmanager
    def _reading(self) -> Iterator[TextIO]:
        encoding = self.options.encoding
        try:
            with self.path.open(encoding=encoding, newline="") as text:
                yield text
        except (UnicodeError, LookupError) as error:
            raise InputError(f"Cannot read this as {encoding} ({error}). Name its encoding with --encoding.") from None

    @contextmanager
    def _writing(self, out: Path) -> Iterator[TextIO]:
        """A copy, in this file's encoding."""
        try:
            with out.open("w", encoding=self.options.encoding, newline="") as text:
                yield text
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.name}: It was read as {self.options.encoding}, which has no {error.object[error.start]!r}. "
                "Name its encoding with --encoding, or save it as UTF-8."
            ) from None


def _pieces(opened: Callable[[], AbstractContextManager[IO[AnyStr]]]) -> Iterator[AnyStr]:
    """Each ends with a line. The file is closed between them, or a reader that fails would keep it open on Windows."""
    place = 0
    while True:
        with opened() as stream:
            stream.seek(place)
            piece, place = stream.read(BLOCK) + stream.readline(limits.LINE_LENGTH), stream.tell()
        if not piece:
            return
        yield piece


def _refuse_garbled(text: str) -> None:
    """In a Western word, accented letters stand among plain ones. Other scripts turn into words like `ñîáàêà`."""
    accented = sum(map(str.isalpha, re.findall(r"[^\0-\x7f]", text)))
    if sum(map(str.isalpha, "".join(_WORD_WITHOUT_ASCII.findall(text)))) > accented / 2:
        raise InputError(UNKNOWN_ENCODING)
