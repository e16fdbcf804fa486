import lightning
import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from raoloss import SelfCorrectingLoss, with_rows
from raoloss.labelspace.modules import CurvedFisherRaoLoss
from raoloss.labelspace.tracker import ConfusionTracker

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.network = torch.nn.Linear(4, 3)
        self.tracker = ConfusionTracker(3)
        self.criterion = CurvedFisherRaoLoss(self.tracker)

    def training_step(self, batch, index):
        logits = self.network(batch[0])
        self.tracker.update(logits, batch[1])
        return self.criterion(logits, batch[1])

    validation_step = training_step  # which must leave the tracker alone

    def on_train_epoch_end(self):
        self.tracker.commit()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.5)


class SelfCorrecting(Classifier):
    def __init__(self):
        super().__init__()
        self.criterion = SelfCorrectingLoss(48, 3, self.tracker)

    def training_step(self, batch, index):
        inputs, labels, rows = batch
        logits = self.network(inputs)
        self.tracker.update(logits, labels)
        return self.criterion(logits, labels, rows)

    validation_step = training_step  # with other labels under the same row numbers


def batches(seed):
    inputs = torch.randn(48, 4, generator=torch.Generator().manual_seed(seed))
    return DataLoader(with_rows(TensorDataset(inputs, inputs[:, :3].argmax(1))), batch_size=16)


def fit(build, epochs, folder, resume=None):
    model = build()
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(max_epochs=epochs, accelerator="cpu", default_root_dir=folder, **quiet)
    trainer.fit(model, batches(0), batches(1), ckpt_path=resume)
    return model, trainer.checkpoint_callback.best_model_path


@pytest.mark.parametrize("build", [Classifier, SelfCorrecting])
def test_equals_a_plain_loop_and_resumes_from_a_checkpoint(build, tmp_path):
    plain = build()
    optimizer = plain.configure_optimizers()
    for _ in range(3):
        for batch in batches(0):
            optimizer.zero_grad()
            plain.training_step(batch, 0).backward()
            optimizer.step()
        plain.tracker.commit()
    assert plain.tracker.space.similarity[0, 1] > 0

    checkpoint = fit(build, 2, tmp_path / "first")[1]
    for model, _ in (fit(build, 3, tmp_path / "whole"), fit(build, 3, tmp_path / "resumed", checkpoint)):
        assert_close(model.network.weight, plain.network.weight)
        assert_close(model.tracker.space.similarity, plain.tracker.space.similarity)
