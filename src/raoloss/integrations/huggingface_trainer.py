"""`SelfCorrectingLoss` in the Hugging Face `Trainer`, whose `compute_loss_func` is not shown the rows."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors.torch import load_file, save_file
from torch import Tensor

from raoloss.correction.loss import SelfCorrectingLoss
from raoloss.correction.rows import ROWS_KEY
from raoloss.errors import InputError
from raoloss.extras import require
from raoloss.integrations.huggingface import IGNORED, logits_and_labels, over_count

if TYPE_CHECKING:
    import transformers
else:
    transformers = require("transformers", "hf")

_STATE_FILE = "criterion.safetensors"


class SelfCorrectingTrainer(transformers.Trainer):
    """A `transformers.Trainer` for sequence, token or multi-label classification with `SelfCorrectingLoss`.

    `train` resets the criterion, unless it resumes from a checkpoint, which holds the criterion's state.
    Evaluation reports the criterion's validation loss.

    Args:
        *arguments: The Trainer's own.
        criterion: If it has `n_rows`, train on `with_rows(dataset)`, with `remove_unused_columns=False`.
        **options: The Trainer's own, but for `compute_loss_func`.
    """

    def __init__(self, *arguments: Any, criterion: SelfCorrectingLoss, **options: Any) -> None:
        if (criterion.reduction, criterion.ignore_index) != ("mean", IGNORED):
            raise InputError(f"the Trainer needs a criterion with reduction='mean' and ignore_index={IGNORED}")
        if options.setdefault("compute_loss_func", self._criterion_loss) != self._criterion_loss:
            raise InputError("the criterion takes the place of compute_loss_func: give only one of them")
        super().__init__(*arguments, **options)
        if criterion.n_rows is not None and self.args.remove_unused_columns:
            raise InputError("the Trainer would drop the row numbers: set remove_unused_columns=False")
        self.criterion = criterion

    def train(self, resume_from_checkpoint: Any = None, *arguments: Any, **options: Any) -> Any:
        folder = resume_from_checkpoint
        if folder is True:
            folder = transformers.trainer_utils.get_last_checkpoint(self.args.output_dir)
        self.criterion.reset()  # `model_init` and `hyperparameter_search` start a new network at each call
        if folder:
            if not Path(folder, _STATE_FILE).is_file():
                raise InputError(f"{folder} has no {_STATE_FILE}, so the criterion cannot resume from it")
            self.criterion.load_state_dict(load_file(Path(folder, _STATE_FILE)))
        return super().train(resume_from_checkpoint, *arguments, **options)

    def save_model(self, output_dir: str | None = None, *arguments: Any, **options: Any) -> None:
        # Every checkpoint passes through here, also one made on a signal, of which no callback hears. A model that is
        # saved to be shared is no checkpoint, and must not carry the training rows' labels.
        super().save_model(output_dir, *arguments, **options)
        folder = Path(output_dir or "")
        if self.args.should_save and folder.name.startswith(f"{transformers.trainer_utils.PREFIX_CHECKPOINT_DIR}-"):
            save_file(self.criterion.state_dict(), folder / _STATE_FILE)

    def compute_loss(self, model: Any, inputs: dict[str, Any], *arguments: Any, **options: Any) -> Any:
        self._rows = inputs.pop(ROWS_KEY, None)
        self.criterion.train(model.training)
        return super().compute_loss(model, inputs, *arguments, **options)

    def _criterion_loss(self, outputs: Any, labels: Tensor | None, num_items_in_batch: Any = None) -> Tensor:
        logits, labels = logits_and_labels(outputs, labels)
        target = labels if labels.shape == logits.shape else labels.reshape(logits.shape[:-1])
        mean = self.criterion(logits.movedim(-1, 1), target, self._rows)
        return over_count(mean * (labels != IGNORED).sum(), labels, num_items_in_batch)
