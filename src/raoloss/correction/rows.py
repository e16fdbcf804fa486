"""Row numbers: how a dataset's items come by them, and what they must be."""

from collections.abc import Mapping, Sized
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from raoloss.errors import InputError
from raoloss.losses.targets import seen_within

ROWS_KEY = "rows"


def with_rows(dataset: Any) -> Dataset:
    """Add to each item of a dataset its position, which `SelfCorrectingLoss` needs.

    Args:
        dataset: Anything with a length and an item at each position. Split off the validation rows first.

    Returns:
        A dataset whose items have their position last in a tuple, or under the key `"rows"` in a mapping.

    Examples:
        >>> with_rows([("a cat", 0), ("a dog", 1)])[1]
        ('a dog', 1, 1)
    """
    if isinstance(dataset, IterableDataset) or not (isinstance(dataset, Sized) and hasattr(dataset, "__getitem__")):
        raise InputError(
            f"with_rows needs a dataset with a length and an item at each position, got {type(dataset).__name__}. "
            "Let a stream yield its own row numbers, or use SelfCorrectingLoss(None, n_classes)"
        )
    return _WithRows(dataset)


class _WithRows(Dataset):
    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Any:
        row = range(len(self))[index]
        return _numbered(self.dataset[row], row)

    def __getitems__(self, indices: list[int]) -> list[Any]:
        if not hasattr(self.dataset, "__getitems__"):
            return [self[index] for index in indices]
        rows = [range(len(self))[index] for index in indices]
        return [_numbered(item, row) for item, row in zip(self.dataset.__getitems__(rows), rows, strict=True)]


def _numbered(item: Any, row: int) -> Any:
    if not isinstance(item, Mapping):
        return (*item, row) if isinstance(item, tuple | list) else (item, row)
    if ROWS_KEY in item:
        raise InputError(f"the dataset's items already have the key {ROWS_KEY!r}")
    return {**item, ROWS_KEY: row}


def as_rows(rows: Any) -> Tensor:
    """`rows` as int64 `(N,)`, on whichever device they are."""
    rows = rows if isinstance(rows, Tensor) else torch.as_tensor(rows, device="cpu")
    if rows.dim() != 1 or (len(rows) and (rows.is_floating_point() or rows.dtype == torch.bool)):
        raise InputError(f"rows must be integers of shape (N,), got {rows.dtype} of shape {tuple(rows.shape)}")
    return rows.long()


def rows_of(input: Tensor, rows: Any, n_rows: int | None, has_tags: bool) -> Tensor:
    """The row numbers of a batch that is to be remembered."""
    if n_rows is None:
        raise InputError("rows need a memory: give SelfCorrectingLoss n_rows, the length of the training set")
    if rows is None:
        raise InputError("training needs rows: call criterion(logits, target, rows), on with_rows(dataset)")
    if input.dim() > (2 if has_tags else 3):
        raise InputError(f"pixels, and tags of tokens, take no rows: use SelfCorrectingLoss(None, {input.shape[1]})")
    if len(rows := as_rows(rows)) != len(input):
        raise InputError(f"rows must have a number for each of the batch's {len(input)} rows, got {len(rows)}")
    return rows


def check_rows(rows: Tensor, n_rows: int) -> None:
    """On the CPU only. On an accelerator, a number out of range fails when it is looked up."""
    if rows.is_cpu and len(rows) and not seen_within(rows, 0, n_rows - 1):
        outside = int(rows[(rows < 0) | (rows >= n_rows)][0])
        raise InputError(f"rows must be between 0 and {n_rows - 1}, as n_rows is {n_rows}, got {outside}")
