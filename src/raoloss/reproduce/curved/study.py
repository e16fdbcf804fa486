"""Runs on one set of images: each is trained once and kept, and the validation rows choose its learning rate."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from raoloss.compare.design import validation_split
from raoloss.compare.ladder import hill_climb
from raoloss.compare.store import Results, RunStore
from raoloss.labelspace import LabelSpace, LatentSpace, autoencode
from raoloss.progress import Progress
from raoloss.reproduce.curved.all_cnn import AllCNN, Setting, train
from raoloss.reproduce.curved.cifar_files import Images
from raoloss.reproduce.curved.variants import VARIANTS, Knowledge, Variant
from raoloss.training.devices import usable_device

_VALIDATION_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Trained:
    key: str
    learning_rate: float
    validation_accuracy: float
    predicted: Tensor
    """The test images' classes."""
    body: dict[str, Tensor]


class Study:
    """Finished runs are kept in `folder`, under a name made from the data, the setting and the run's own choices."""

    def __init__(self, data: Images, setting: Setting, device: str, folder: Path, progress: Progress) -> None:
        self.data, self.setting, self._progress = data, setting, progress
        self._device = usable_device(device)
        images, self._test_images = self._prepared(data.images), self._prepared(data.test_images)
        validation, training = validation_split(len(images), _VALIDATION_SHARE, seed=0)
        self._validation = images[validation], torch.from_numpy(data.labels[validation])
        self._training = images[training], torch.from_numpy(data.labels[training]).to(self._device)
        self._space, self._latent = LabelSpace.from_hierarchy(data.hierarchy), cache(self._fit_latent)
        recipe = astuple(replace(setting, learning_rates=(), n_seeds=0))
        self._store = RunStore(folder, (recipe, joblib.hash((data.images, data.labels, data.test_images))))

    def _prepared(self, images: np.ndarray) -> Tensor:
        scaled = torch.tensor(images, dtype=torch.float32).div_(64).sub_(2)
        return F.avg_pool2d(scaled, images.shape[-1] // self.setting.pixels).to(self._device)

    def _fit_latent(self) -> LatentSpace:
        images, labels = self._training
        codes = autoencode(images, steps=self.setting.autoencoder_steps, progress=self._progress)
        return LatentSpace(codes, labels, range(len(self._space)))

    def tuned(self, variant: Variant, starts: Sequence[Trained] | None = None) -> list[Trained]:
        """A run for each seed, at the rate that is best with the first. `starts` has each seed's first weights."""
        origins: Sequence[Trained | None] = starts or [None] * self.setting.n_seeds
        best = hill_climb(
            self.setting.learning_rates,
            lambda rate: self._run(variant, rate, 0, origins[0]),
            lambda run: run.validation_accuracy,
        )
        return [best, *(self._run(variant, best.learning_rate, seed, origins[seed]) for seed in range(1, len(origins)))]

    def _run(self, variant: Variant, rate: float, seed: int, start: Trained | None) -> Trained:
        choices = (variant, rate, seed, start and start.key)
        results = self._store.load_or_run(choices, lambda: self._train(variant, rate, seed, start))
        saved = {name: torch.from_numpy(values) for name, values in results.items()}
        accuracy, predicted = saved.pop("validation_accuracy").item(), saved.pop("predicted")
        return Trained(self._store.name(choices), rate, accuracy, predicted, saved)

    def _train(self, variant: Variant, rate: float, seed: int, start: Trained | None) -> Results:
        advance = partial(self._progress, f"{self.data.name}: {', '.join(variant)}")
        objective = VARIANTS[variant](Knowledge(self._space, self._latent, seed))
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            network = AllCNN(self.setting, len(self._space))
            if start:
                network.body.load_state_dict(start.body)
            train(network, objective, *self._training, self.setting, rate, advance)
        advance(1.0)
        images, labels = self._validation
        results = {
            "validation_accuracy": (network.predict(images) == labels).double().mean(),
            "predicted": network.predict(self._test_images),
            **network.body.state_dict(),
        }
        return {name: values.cpu().numpy() for name, values in results.items()}
