"""Fetch a model from the Hugging Face hub. Only its name is sent."""

import io
import sys
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub as hub
from tqdm import tqdm

from raoloss.errors import InputError
from raoloss.progress import Progress, silent

_PATIENCE = 5  # seconds for the hub's first answer; some networks drop a request and never refuse it
_FAILURES = (OSError, ValueError, httpx2.HTTPError)


def local_copy(name: str, revision: str | None, patterns: list[str]) -> Path | None:
    """The folder of what is already here, which is named after the commit."""
    with suppress(*_FAILURES):
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=patterns, local_files_only=True))
    return None


def download(name: str, revision: str | None, patterns: list[str], progress: Progress) -> Path:
    """Fetch those files that match `patterns` and are not here yet. If the hub is out of reach, what is here serves."""
    try:
        commit = hub.model_info(name, revision=revision, timeout=_PATIENCE).sha
        sizes = {
            file.path: file.size
            for file in hub.list_repo_tree(name, revision=commit, recursive=True)
            if isinstance(file, hub.RepoFile)
            and any(fnmatch(file.path, pattern) for pattern in patterns)
            and not isinstance(hub.try_to_load_from_cache(name, file.path, revision=commit), str)
        }
        if weights := [path for path in sizes if path.endswith(".safetensors")]:
            size = f"{sum(sizes.values()) / 1e6:,.0f} MB"
            print(f"Downloading the encoder {name} ({size}), once. Your data stays on this machine.", file=sys.stderr)
        for path in weights:
            bar = None if progress is silent else _bar(f"Downloading {name}", progress)
            hub.hf_hub_download(name, path, revision=commit, tqdm_class=bar)
        no_bar = _bar("", silent)
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=patterns, tqdm_class=no_bar))
    except _FAILURES as error:
        if folder := local_copy(name, revision, patterns):
            return folder
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the encoder {name} is not a folder, and cannot be fetched from the Hugging Face hub: {cause}"
        ) from error


def _bar(stage: str, progress: Progress) -> Any:
    """A progress bar that draws nothing, and reports to `progress`."""

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO()})

        def display(self, *_: Any, **__: Any) -> None:
            progress(stage, self.n / (self.total or 1))

    return Bar
