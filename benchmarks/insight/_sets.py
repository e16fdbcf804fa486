"""Three tables, two sets of texts and one of images, with their true labels, for planting faults in."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.shared.tasks import data_folder, load_task

TABLES, TEXTS, IMAGES = ["adult", "satimage", "dry_bean"], ["agnews_noisy", "clinc150"], "cifar10n"
SETS = [*TABLES, *TEXTS, IMAGES]
ROWS = 3000
_SIDE = 70  # of the images as the encoder sees them; its usual 224 would take ten times as long


def sample(name, seed, out):
    """Rows drawn at random and their true labels. Images come as a matrix of embeddings, which is kept in `out`."""
    if name == IMAGES:
        pixels, true = images()
        rows = np.random.default_rng(seed).permutation(len(true))
        return embedded(pixels, out / "cifar10n.npy")[rows], true[rows]
    task = load_task(name, "clean")
    rows = np.random.default_rng(seed).permutation(len(task.true))[:ROWS]
    return task.train.iloc[rows].reset_index(drop=True), task.true[rows]


def images():
    with np.load(data_folder() / IMAGES / "train_0.npz") as file:
        rows = np.random.default_rng(0).permutation(len(file["true_label"]))[:ROWS]
        return file["images"][rows], file["class_names"][file["true_label"][rows]]


def embedded(pixels, path: Path):
    """DINOv2's vectors for uint8 images of shape (rows, height, width, 3)."""
    if not path.exists():
        import torch
        from transformers import AutoModel

        network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
        batches = (torch.tensor(pixels).permute(0, 3, 1, 2) / 255 - 0.45).split(100)
        with torch.inference_mode():
            scaled = (torch.nn.functional.interpolate(batch / 0.225, _SIDE, mode="bicubic") for batch in batches)
            vectors = torch.cat([network(pixel_values=batch).pooler_output for batch in scaled])
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, vectors.numpy())
    return np.load(path)


def as_frame(X):
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("e")
