"""Choose each column's encoder. The choice follows the data alone, so it is the same on every machine."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raoloss.cells.names import listing
from raoloss.errors import InputError
from raoloss.features.kinds import is_prose
from raoloss.features.pretrained import Encoder
from raoloss.features.schema import Schema
from raoloss.progress import Progress


@dataclass(frozen=True)
class _Model:
    name: str
    most_tokens: int
    tokens_a_second: int  # on two cores in bfloat16, or about six in float32

    def minutes(self, n_bytes: np.ndarray) -> float:
        tokens = 4 + n_bytes / 4  # each text has a prompt, and a mark at either end
        return tokens.clip(max=self.most_tokens).sum() / self.tokens_a_second / 60


# Each list has the best first, and the quickest last.
_FOR_ENGLISH = [
    _Model("intfloat/e5-small-v2", 512, 7_000),
    _Model("sentence-transformers/all-MiniLM-L6-v2", 256, 14_000),
    _Model("sentence-transformers/paraphrase-MiniLM-L3-v2", 128, 28_000),
]
# It gains on n-grams alone even in languages that it was not trained on.
_FOR_OTHER_LANGUAGES = [_Model("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 128, 7_000)]
_FOR_IMAGES = "facebook/dinov2-small"
_ENOUGH_ENGLISH = 0.8  # of the texts; a short one is often taken for another language
_SAMPLE, _OPENING = 300, 300  # texts, and characters of each
_MOST_MINUTES = 10


def choose_encoders(
    asked: str | os.PathLike[str] | None, schema: Schema, table: pd.DataFrame, device: str, progress: Progress
) -> tuple[dict[str, Encoder], list[str]]:
    """The encoder of each column that gets one, and notes on prose that gets less than the best.

    `asked` is "auto", "none" or None, or a model. A model takes all columns of the kinds that it can embed.
    """
    kinds = {column.name: column.kind for column in schema.used if column.kind in ("text", "image")}
    if not asked or asked == "none" or (asked == "auto" and os.environ.get("RAOLOSS_ENCODER") == "none"):
        if "image" in kinds.values():
            raise InputError(f"An image column needs an encoder, such as {_FOR_IMAGES}.")
        return {}, []
    chosen = {}
    if asked != "auto":
        encoder = Encoder(asked, device=device, progress=progress)
        if not (chosen := {name: encoder for name, kind in kinds.items() if kind in encoder.kinds}):
            embedded = " or ".join(sorted(encoder.kinds))
            raise InputError(f"The encoder {asked} embeds {embedded}, and no column holds that.")
    others = {name: kind for name, kind in kinds.items() if name not in chosen}
    if images := [name for name, kind in others.items() if kind == "image"]:
        chosen |= dict.fromkeys(images, Encoder(_FOR_IMAGES, device=device, progress=progress))
    prose = [name for name, kind in others.items() if kind == "text" and is_prose(table[name])]
    wanted = {name: _model_for(table[name], _MOST_MINUTES / len(prose)) for name in prose}
    remarks = {name: remark for name, (_, remark) in wanted.items()}
    for model in dict.fromkeys(model for model, _ in wanted.values() if model):
        columns = [name for name in prose if wanted[name][0] == model]
        try:
            chosen |= dict.fromkeys(columns, Encoder(model, device=device, progress=progress))
        except InputError as error:
            remarks |= dict.fromkeys(columns, f"is read as n-grams alone, which is often less accurate, since {error}")
    alike = {remark: [name for name in prose if remarks[name] == remark] for remark in remarks.values() if remark}
    return chosen, [f"The text in {listing(names)} {remark.rstrip('.')}." for remark, names in alike.items()]


def _model_for(column: pd.Series, minutes: float) -> tuple[str | None, str]:
    """The best model for the column's language that is quick enough, and a remark if that is not the very best."""
    import py3langid

    texts = column.dropna().drop_duplicates()
    sample = texts.iloc[:: 1 + len(texts) // _SAMPLE]
    languages = pd.Series([py3langid.classify(text[:_OPENING])[0] for text in sample])
    models = _FOR_ENGLISH if (languages == "en").mean() >= _ENOUGH_ENGLISH else _FOR_OTHER_LANGUAGES
    n_bytes = np.array([len(text.encode()) for text in texts])
    best, model = models[0], next((one.name for one in models if one.minutes(n_bytes) <= minutes), None)
    if model == best.name:
        return model, ""
    used = f"goes through the quicker {model}" if model else "is read as n-grams alone"
    slow = f"{best.name} would take about {best.minutes(n_bytes):,.0f} minutes on two cores"
    return model, f"{used}, since {slow}. To use that all the same, name it as the encoder"
