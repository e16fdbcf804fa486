"""Texts and images to vectors, through a pretrained model."""

import hashlib
import os
from collections.abc import Iterable
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from raoloss.errors import InputError
from raoloss.extras import require
from raoloss.features.embedding_cache import EmbeddingCache
from raoloss.progress import Progress, silent

if TYPE_CHECKING:  # it imports torch, which only a vector that is not in the cache needs
    from raoloss.features.networks import ImageNetwork, TextNetwork

# Settings, vocabularies and safetensors weights: no code and no pickle.
_MODEL_FILES = ["*.json", "vocab.txt", "merges.txt", "*.model", "model*.safetensors"]
_BATCH_SIZE = 32
# Raise this when the same model and input would give another vector, so that no stale one is used.
_CACHE_VERSION = 1


class Encoder:
    """A pretrained model, named as on the Hugging Face hub or by its local folder.

    `revision` pins the model: a commit on the hub, or a digest of a local folder's files. Afterwards,
    `Encoder(encoder.name, encoder.revision)` is the same model or an error.
    Vectors are cached by content, and the weights are only loaded if one is not in the cache.
    """

    def __init__(self, name: str | os.PathLike[str], revision: str | None = None, *, device: str = "cpu") -> None:
        self.device = device
        local = Path(name).expanduser()
        if local.is_dir():
            self._folder = local.resolve()
            self.name, self.revision = str(self._folder), _folder_digest(self._folder)
            if revision not in (None, self.revision):
                raise InputError(f"the encoder in {name} has changed since the model was fitted")
        else:
            self.name = os.fspath(name)
            self._folder = _download(self.name, revision)
            self.revision = self._folder.name
        if not (self._folder / "config.json").exists() or not any(self._folder.glob("model*.safetensors")):
            raise InputError(
                f"the encoder {name} needs config.json and model.safetensors. "
                "Weights in other formats can run code, and are not read"
            )

    @property
    def kinds(self) -> set[str]:
        """What the model can embed: "text", "image" or both."""
        signs = {"text": ["tokenizer*", "vocab.*"], "image": ["*processor_config.json"]}
        return {kind for kind, patterns in signs.items() if any(any(self._folder.glob(one)) for one in patterns)}

    def embed_texts(self, texts: Iterable[str], progress: Progress = silent) -> np.ndarray:
        """Return a float32 row for each text. Only the opening of a long text is read: at most 512 tokens."""
        texts = list(texts)
        digests = [hashlib.sha256(text.encode()).digest() for text in texts]
        # Texts of like length share a batch, so that little of it is padding.
        by_length = dict(sorted(zip(digests, texts, strict=True), key=lambda pair: -len(pair[1])))
        return self._embed("text", digests, by_length, progress)

    def embed_images(self, paths: Iterable[str | os.PathLike[str]], progress: Progress = silent) -> np.ndarray:
        """Return a float32 row for each image file. An unreadable file is an error that names it."""
        paths = list(paths)
        digests = [_file_digest(Path(path)) for path in paths]
        return self._embed("image", digests, dict(zip(digests, paths, strict=True)), progress)

    def _embed(
        self, kind: Literal["text", "image"], digests: list[bytes], inputs: dict[bytes, Any], progress: Progress
    ) -> np.ndarray:
        if kind not in self.kinds:
            lacking = "tokenizer" if kind == "text" else "preprocessor_config.json"
            raise InputError(f"the encoder {self.name} does not embed {kind}s: it has no {lacking}")
        if not digests:
            raise InputError(f"there are no {kind}s to embed")
        cache = EmbeddingCache(f"{self.revision}-{kind}-{_CACHE_VERSION}")
        vectors = cache.read(set(inputs))
        missing = [digest for digest in inputs if digest not in vectors]
        for start in range(0, len(missing), _BATCH_SIZE):
            progress(f"Embedding {kind}s", start / len(missing))
            batch = missing[start : start + _BATCH_SIZE]
            network = self._text_network if kind == "text" else self._image_network
            fresh = dict(zip(batch, network([inputs[digest] for digest in batch]).cpu().numpy(), strict=True))
            cache.write(fresh)  # batch by batch, so that an interrupted run is not lost
            vectors |= fresh
        progress(f"Embedding {kind}s", 1.0)
        return np.stack([vectors[digest] for digest in digests])

    @cached_property
    def _text_network(self) -> "TextNetwork":
        from raoloss.features.networks import TextNetwork

        return TextNetwork(self._folder, self.device)

    @cached_property
    def _image_network(self) -> "ImageNetwork":
        from raoloss.features.networks import ImageNetwork

        return ImageNetwork(self._folder, self.device)


def _download(name: str, revision: str | None) -> Path:
    """Return the folder of the hub's local copy, which is named after the commit."""
    hub, utilities = require("huggingface_hub", "embed"), require("huggingface_hub.utils", "embed")
    bars_were_on = not utilities.are_progress_bars_disabled()
    utilities.disable_progress_bars()
    try:
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=_MODEL_FILES))
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the encoder {name} is not a folder, and cannot be fetched from the Hugging Face hub: {cause}"
        ) from error
    finally:
        if bars_were_on:
            utilities.enable_progress_bars()


def _folder_digest(folder: Path) -> str:
    files = [*sorted(folder.glob("*")), *folder.glob("1_Pooling/config.json")]
    digests = [_file_digest(file) for file in files if any(fnmatch(file.name, pattern) for pattern in _MODEL_FILES)]
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _file_digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
