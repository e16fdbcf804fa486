"""Texts and images to vectors, through a pretrained model."""

import hashlib
import os
import re
from collections.abc import Iterable
from fnmatch import fnmatch
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from raoloss.errors import InputError
from raoloss.features.embedding_cache import EmbeddingCache
from raoloss.features.workers import run_job
from raoloss.progress import Progress, silent

if TYPE_CHECKING:  # it imports torch, which only a vector that is not in the cache needs
    from raoloss.features.networks import ImageNetwork, TextNetwork

# Settings, vocabularies and safetensors weights: no code and no pickle.
_MODEL_FILES = ["*.json", "vocab.txt", "merges.txt", "*.model", "model*.safetensors", "[0-9]*/model.safetensors"]
_TEMPLATES = "*.jinja"  # of chats; they are read from recipe 3 on
_E5 = r"(multilingual-)?e5-(small|base|large)(-v2)?"
_BATCH_SIZE = 32
# How texts are embedded. Raise it when the same model and text would give another vector: a stored model keeps its own.
RECIPE = 3


class Encoder:
    """A pretrained model, named as on the Hugging Face hub or by its local folder.

    `revision` is a commit on the hub, or a digest of a local folder's files, and `digest` is that of the files in both
    cases. Afterwards, `Encoder(**encoder.pin)` is the same model or an error.
    Vectors are cached by content, and the weights are only loaded if one is not in the cache.
    Batches are the same for any `n_jobs`, which is as in joblib.
    """

    def __init__(
        self,
        name: str | os.PathLike[str],
        revision: str | None = None,
        *,
        digest: str | None = None,
        device: str = "cpu",
        recipe: int = RECIPE,
        progress: Progress = silent,
    ) -> None:
        self.device, self.recipe = device, recipe
        local = Path(name).expanduser()
        if local.is_dir():
            self._folder = local.resolve()
            self.name, self.digest = str(self._folder), _folder_digest(self._folder, recipe)
            self.revision = self.digest
        else:
            self.name = os.fspath(name)
            self._folder, self.digest = _from_hub(self.name, revision, digest, recipe, progress)
            self.revision = self._folder.name
        if digest not in (None, self.digest) or (local.is_dir() and revision not in (None, self.digest)):
            remedy = "Put back its files" if local.is_dir() else f"Delete {self._folder.parents[1]} to fetch it anew"
            raise InputError(f"the encoder in {self._folder} has changed since the model was fitted. {remedy}.")
        if not (self._folder / "config.json").exists() or not any(self._folder.glob("model*.safetensors")):
            raise InputError(
                f"the encoder {name} needs config.json and model.safetensors. "
                "Weights in other formats can run code, and are not read"
            )

    @property
    def pin(self) -> dict[str, Any]:
        """The arguments that open this very model again."""
        return {"name": self.name, "revision": self.revision, "digest": self.digest, "recipe": self.recipe}

    @property
    def prompt(self) -> str:
        """What the model was trained to find before a text, where its files do not say. `embed_texts` adds none."""
        return "query: " if re.fullmatch(_E5, Path(self.name).name) else ""

    @property
    def kinds(self) -> set[str]:
        """What the model can embed: "text", "image" or both."""
        signs = {"text": ["tokenizer*", "vocab.*"], "image": ["*processor_config.json"]}
        return {kind for kind, patterns in signs.items() if any(any(self._folder.glob(one)) for one in patterns)}

    def embed_texts(self, texts: Iterable[str], progress: Progress = silent, n_jobs: int | None = None) -> np.ndarray:
        """Return a float32 row for each text. Only the opening of a long text is read: at most 512 tokens."""
        texts = list(texts)
        digests = [hashlib.sha256(text.encode()).digest() for text in texts]
        return self._embed("text", digests, dict(zip(digests, texts, strict=True)), progress, n_jobs)

    def embed_images(
        self, paths: Iterable[str | os.PathLike[str]], progress: Progress = silent, n_jobs: int | None = None
    ) -> np.ndarray:
        """Return a float32 row for each image file. An unreadable file is an error that names it."""
        files = list(map(Path, paths))
        digests = list(map(_file_digest, files))
        # Another process may have another working folder.
        by_digest = dict(zip(digests, map(Path.absolute, files), strict=True))
        return self._embed("image", digests, by_digest, progress, n_jobs)

    def text_network(self) -> "TextNetwork":
        """The loaded model, which others share and so must not be changed."""
        return cast("TextNetwork", _network("text", self.device, **self.pin))

    def _embed(
        self, kind: str, digests: list[bytes], inputs: dict[bytes, Any], progress: Progress, n_jobs: int | None
    ) -> np.ndarray:
        from joblib import Parallel, delayed, effective_n_jobs  # `raoloss predict` starts without it

        if kind not in self.kinds:
            lacking = "tokenizer" if kind == "text" else "preprocessor_config.json"
            raise InputError(f"the encoder {self.name} does not embed {kind}s: it has no {lacking}")
        if not digests:
            raise InputError(f"there are no {kind}s to embed")
        cache = EmbeddingCache(f"{self.digest}-{kind}-{self.recipe if kind == 'text' else 1}")
        vectors = cache.read(set(inputs))
        missing = [digest for digest in inputs if digest not in vectors]
        if missing and kind == "text":
            # Texts with as many tokens share a batch. Sorted by characters, a quarter of it would be padding.
            n_tokens = self.text_network().count_tokens([inputs[digest] for digest in missing])
            missing = [missing[index] for index in np.argsort(n_tokens, kind="stable")[::-1]]
        batches = [missing[start : start + _BATCH_SIZE] for start in range(0, len(missing), _BATCH_SIZE)]
        embed = partial(_embed_batch, self.pin, self.device, kind)
        step = effective_n_jobs(n_jobs)
        # Vectors are stored as they come, so that an interrupted run is not lost. Not every backend can yield them.
        with Parallel(n_jobs) as parallel:
            for start in range(0, len(batches), step):
                progress(f"Embedding {kind}s", start / len(batches))
                some = batches[start : start + step]
                found = parallel(delayed(run_job)(embed, [inputs[digest] for digest in batch]) for batch in some)
                fresh = dict(zip(chain(*some), chain(*found), strict=True))
                cache.write(fresh)
                vectors |= fresh
        progress(f"Embedding {kind}s", 1.0)
        return np.stack([vectors[digest] for digest in digests])


def _embed_batch(pin: dict[str, Any], device: str, kind: str, inputs: list[Any]) -> np.ndarray:
    return _network(kind, device, **pin)(inputs).cpu().numpy()


@lru_cache(maxsize=2)
def _network(kind: str, device: str, **pin: Any) -> "TextNetwork | ImageNetwork":
    """Its weights load once a process."""
    from raoloss.features.networks import ImageNetwork, TextNetwork

    folder = Encoder(**pin)._folder
    return TextNetwork(folder, device, pin["recipe"]) if kind == "text" else ImageNetwork(folder, device)


def _from_hub(name: str, revision: str | None, digest: str | None, recipe: int, progress: Progress) -> tuple[Path, str]:
    """The folder, and its digest. A copy that has the expected `digest` is whole, so the hub is not asked."""
    from raoloss.features import hub  # `raoloss predict` starts without its libraries

    patterns = [*_MODEL_FILES, _TEMPLATES]
    if digest and (folder := hub.local_copy(name, revision, patterns)) and _folder_digest(folder, recipe) == digest:
        return folder, digest
    folder = hub.download(name, revision, patterns, progress)
    return folder, _folder_digest(folder, recipe)


def _folder_digest(folder: Path, recipe: int) -> str:
    files = [*sorted(folder.glob("*")), *sorted(folder.glob("1_Pooling/config.json" if recipe == 1 else "[0-9]*/*"))]
    patterns = _MODEL_FILES + [_TEMPLATES] * (recipe > 2)
    digests = [_file_digest(file) for file in files if any(fnmatch(file.name, pattern) for pattern in patterns)]
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _file_digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
