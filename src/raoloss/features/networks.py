"""Run a pretrained text or image model from a local folder. Its own code is never run, and no pickle is read."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from raoloss.cells.images import open_image
from raoloss.errors import InputError
from raoloss.extras import require
from raoloss.training.devices import fastest_dtype

_SAFE = {"trust_remote_code": False, "local_files_only": True}
_MOST_TOKENS = 512
_WEIGHTED_MODULES = ("Dense", "LayerNorm")
_LATER_MODULES = ("Pooling", "Normalize", "Dropout", *_WEIGHTED_MODULES)


class TextNetwork:
    """A transformer, with the prompt and the later modules that its sentence-transformers files name.

    We load the transformer ourselves, since that library would fill missing weights at random and read pickles.
    `recipe` 1 is that of model formats 1 and 2, which had no prompt, no projection and only four ways to pool.
    """

    def __init__(self, folder: Path, device: str, recipe: int) -> None:
        with _loading(folder) as transformers:
            model, _ = _load_model(transformers, folder, device)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="right", **_SAFE)
            self.head = torch.nn.Sequential(*_later_modules(folder, recipe)).to(device).float().eval()
        self.model = model.get_encoder() if model.config.is_encoder_decoder else getattr(model, "text_model", model)
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        reading = _read_json(folder / "sentence_bert_config.json")
        self.max_tokens = min(
            reading.get("max_seq_length") or _MOST_TOKENS,
            getattr(self.model.config, "max_position_embeddings", _MOST_TOKENS),
            self.tokenizer.model_max_length,
            _MOST_TOKENS,
        )
        settings = _read_json(folder / "config_sentence_transformers.json") if recipe > 1 else {}
        self.prompt = (settings.get("prompts") or {}).get(settings.get("default_prompt_name")) or ""
        self.lower_case = recipe > 1 and reading.get("do_lower_case", False)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        # The tokenizer reads a whole text before it truncates, and some give no token at all for an empty one.
        batch = self._tokens([self.prompt + text[: 50 * self.max_tokens] or " " for text in texts])
        tokens = self.model(**batch.to(self.model.device)).last_hidden_state.float()
        features = {"token_embeddings": tokens, "attention_mask": batch["attention_mask"]}
        if self.prompt:  # the pooling may leave it out
            ids = self._tokens([self.prompt])["input_ids"][0].tolist()
            features["prompt_length"] = len(ids) - (ids[-1] in self.tokenizer.all_special_ids)
        return self.head(features)["sentence_embedding"]

    def _tokens(self, texts: list[str]) -> Any:
        texts = [text.lower() for text in texts] if self.lower_case else texts
        return self.tokenizer(texts, padding=True, truncation=True, max_length=self.max_tokens, return_tensors="pt")


def _later_modules(folder: Path, recipe: int) -> list[torch.nn.Module]:
    """Those that follow the transformer. Without sentence-transformers files, that is the mean over the tokens."""
    library = require("sentence_transformers.sentence_transformer.modules", "embed")
    steps = _read_json(folder / "modules.json")
    if recipe == 1 or not steps:
        pooling = _read_json(folder / "1_Pooling" / "config.json")
        # Older files have a flag for each mode, and newer ones name it.
        named = str(pooling.get("pooling_mode") or [key for key, chosen in pooling.items() if chosen is True])
        mode = next((mode for mode in ("cls", "lasttoken", "max") if mode in named), "mean")
        normalises = any(step["type"].endswith("Normalize") for step in steps)
        return [library.Pooling(1, mode)] + [library.Normalize()] * normalises  # it needs no width to pool
    modules = []
    for step in steps:
        package, name = step["type"].partition(".")[0], step["type"].rpartition(".")[2]
        if package != "sentence_transformers" or name not in ("Transformer", *_LATER_MODULES):
            raise ValueError(f"it needs the module {step['type']}, which raoloss never runs")
        if name in _WEIGHTED_MODULES and not (folder / step["path"] / "model.safetensors").exists():
            raise ValueError(f"{step['path']} needs model.safetensors. Weights in other formats are not read")
        if name != "Transformer":
            modules.append(getattr(library, name).load(str(folder), subfolder=step["path"], local_files_only=True))
    if not any(isinstance(module, library.Pooling) for module in modules):
        raise ValueError("its modules.json names no pooling")
    return modules


class ImageNetwork:
    """Prepares images as the model's own settings say, and takes its pooled output."""

    # DINO models are trained on crops of about 100 pixels too. For them a thumbnail is enlarged to that
    # size only, which takes a fifth of the time of the usual 224.
    THUMBNAIL, THUMBNAIL_INPUT = 56, 112

    def __init__(self, folder: Path, device: str) -> None:
        with _loading(folder) as transformers:
            model, self.trained_pooler = _load_model(transformers, folder, device)
            self.processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", **_SAFE)
        self.model = getattr(model, "vision_model", model)
        self.takes_small_input = model.config.model_type.startswith("dinov")

    @torch.inference_mode()
    def __call__(self, paths: Sequence[str | os.PathLike[str]]) -> Tensor:
        pixels = [self._prepare(path) for path in paths]
        vectors: dict[int, Tensor] = {}
        for shape in {image.shape for image in pixels}:
            rows = [row for row, image in enumerate(pixels) if image.shape == shape]
            vectors.update(zip(rows, self._embed(torch.cat([pixels[row] for row in rows])), strict=True))
        return torch.stack([vectors[row] for row in range(len(pixels))])

    def _prepare(self, path: str | os.PathLike[str]) -> Tensor:
        image = open_image(path, at_least=512)
        options: dict[str, Any] = {}
        if self.takes_small_input and max(image.size) <= self.THUMBNAIL:
            options = {"size": dict.fromkeys(("height", "width"), self.THUMBNAIL_INPUT), "do_center_crop": False}
        return self.processor(image, return_tensors="pt", **options)["pixel_values"]

    def _embed(self, pixels: Tensor) -> Tensor:
        output = self.model(pixel_values=pixels.to(self.model.device, self.model.dtype))
        pooled = output.get("pooler_output") if self.trained_pooler else None
        return (output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)).float()


def _load_model(transformers: Any, folder: Path, device: str) -> tuple[Any, bool]:
    """Return the model, and whether the files hold its pooling layer. A missing layer would be filled at random."""
    model, report = transformers.AutoModel.from_pretrained(
        folder, use_safetensors=True, dtype=fastest_dtype(device), output_loading_info=True, **_SAFE
    )
    needed = sorted(key for key in report["missing_keys"] if "pooler" not in key and not key.startswith("decoder."))
    if needed:
        raise ValueError(f"its files lack {len(needed)} of its weights, such as {needed[0]}")
    return model.to(device).eval(), not any("pooler" in key for key in report["missing_keys"])


@contextmanager
def _loading(folder: Path) -> Iterator[Any]:
    """Yield transformers, kept from printing and from using up random numbers."""
    transformers = require("transformers", "embed")
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            yield transformers
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which raoloss never runs"
        raise InputError(f"cannot load the encoder in {folder}: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}
