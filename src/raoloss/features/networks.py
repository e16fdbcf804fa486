"""Run a pretrained text or image model from a local folder. Its own code is never run, and no pickle is read."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
from torch import Tensor

from raoloss.cells.images import open_image
from raoloss.errors import InputError
from raoloss.training.devices import fastest_dtype

_SAFE = {"trust_remote_code": False, "local_files_only": True}
_MOST_TOKENS = 512
_WEIGHTED_MODULES = ("Dense", "LayerNorm")
_MODULES = ("Transformer", "Pooling", "Normalize", "Dropout", *_WEIGHTED_MODULES)


class TextNetwork:
    """A model as sentence-transformers runs it, once we know that it would read no pickle and make up no weight."""

    def __init__(self, folder: Path, device: str, recipe: int) -> None:
        steps = _read_json(folder / "modules.json")
        with _loading(folder):
            checked, _ = _load_model(folder, "cpu")
            options = {"use_safetensors": True, "dtype": fastest_dtype(device), **_SAFE}
            if recipe == 1 or (recipe == 2 and not steps):
                modules = [_bare_transformer(folder, options, recipe), *_plain_pooling(folder, steps)]
                self.model = SentenceTransformer(modules=modules, device=device)
            else:
                _check_modules(folder, steps)
                self.model = SentenceTransformer(str(folder), device=device, model_kwargs=options, **_SAFE)
                if recipe == 2:
                    self.model[0] = _bare_transformer(folder, options, recipe).to(device)
        self.model.max_seq_length = min(self.model.max_seq_length, _positions(checked), _MOST_TOKENS)
        # A text's vector must not depend on its batch. Padding on the left moves its tokens, and SigLIP reads padding.
        tokenizer = self.model.tokenizer
        tokenizer.padding_side, tokenizer.pad_token = "right", tokenizer.pad_token or tokenizer.eos_token
        if checked.config.model_type.startswith("siglip") and recipe > 2:
            self.model[0].processing_kwargs.setdefault("text", {"padding": "max_length"})

    def __call__(self, texts: Sequence[str]) -> Tensor:
        return self.model.encode(self._openings(texts), convert_to_tensor=True, show_progress_bar=False).float()

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        tokenize = partial(self.model.tokenizer, truncation=True, max_length=self.model.max_seq_length)
        chunks = (self._openings(texts[start : start + 1000]) for start in range(0, len(texts), 1000))
        return [len(tokens) for chunk in chunks for tokens in tokenize(chunk)["input_ids"]]

    def _openings(self, texts: Sequence[str]) -> list[str]:
        # The tokenizer reads a whole text before it truncates, and some give no token at all for an empty one.
        return [text[: 50 * self.model.max_seq_length] or " " for text in texts]


def _check_modules(folder: Path, steps: list[dict[str, str]]) -> None:
    for step in steps:
        package, name = step["type"].partition(".")[0], step["type"].rpartition(".")[2]
        if package != "sentence_transformers" or name not in _MODULES:
            raise ValueError(f"it needs the module {step['type']}, which raoloss never runs")
        if name in _WEIGHTED_MODULES and not (folder / step["path"] / "model.safetensors").exists():
            raise ValueError(f"{step['path']} needs model.safetensors. Weights in other formats are not read")


def _positions(model: Any) -> int:
    """The most tokens that the model can place. RoBERTa counts from its padding index, and XLNet's −1 is no limit."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", -1)
    first = getattr(getattr(model, "embeddings", None), "padding_idx", -1) + 1
    return positions - first if positions > 0 else _MOST_TOKENS


def _bare_transformer(folder: Path, options: dict[str, Any], recipe: int) -> torch.nn.Module:
    """As recipes 1 and 2 ran it: the tokens of the text encoder alone, with no chat template."""
    settings = _read_json(folder / "sentence_bert_config.json")
    transformer = Transformer(
        str(folder),
        model_kwargs=options,
        processor_kwargs=dict(_SAFE),
        modality_config={"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
        module_output_name="token_embeddings",
        do_lower_case=recipe == 2 and settings.get("do_lower_case", False),
    )
    model = transformer.model
    transformer.model = model.get_encoder() if model.config.is_encoder_decoder else getattr(model, "text_model", model)
    transformer.max_seq_length = min(transformer.max_seq_length, settings.get("max_seq_length") or _MOST_TOKENS)
    return transformer


def _plain_pooling(folder: Path, steps: list[dict[str, str]]) -> list[torch.nn.Module]:
    """That of recipe 1, which had no projection and only four ways to pool."""
    pooling = _read_json(folder / "1_Pooling" / "config.json")
    # Older files have a flag for each mode, and newer ones name it.
    named = str(pooling.get("pooling_mode") or [key for key, chosen in pooling.items() if chosen is True])
    mode = next((mode for mode in ("cls", "lasttoken", "max") if mode in named), "mean")
    normalises = any(step["type"].endswith("Normalize") for step in steps)
    return [Pooling(1, mode)] + [Normalize()] * normalises  # it needs no width to pool


class ImageNetwork:
    """Prepares images as the model's own settings say, and takes its pooled output."""

    # DINO models are trained on crops of about 100 pixels too. For them a thumbnail is enlarged to that
    # size only, which takes a fifth of the time of the usual 224.
    THUMBNAIL, THUMBNAIL_INPUT = 56, 112

    def __init__(self, folder: Path, device: str) -> None:
        with _loading(folder):
            model, self.trained_pooler = _load_model(folder, device)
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


def _load_model(folder: Path, device: str) -> tuple[Any, bool]:
    """Return the model, and whether the files hold its pooling layer. A missing layer would be filled at random."""
    model, report = transformers.AutoModel.from_pretrained(
        folder, use_safetensors=True, dtype=fastest_dtype(device), output_loading_info=True, **_SAFE
    )
    needed = sorted(key for key in report["missing_keys"] if "pooler" not in key and not key.startswith("decoder."))
    if needed:
        raise ValueError(f"its files lack {len(needed)} of its weights, such as {needed[0]}")
    return model.to(device).eval(), not any("pooler" in key for key in report["missing_keys"])


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    """Keep transformers from printing and from using up random numbers."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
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
