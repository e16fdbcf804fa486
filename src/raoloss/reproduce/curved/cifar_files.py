"""CIFAR-10 and CIFAR-100: found in a folder or downloaded, and read without pickle."""

import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pooch

from raoloss.cache import cache_folder
from raoloss.errors import InputError
from raoloss.labelspace import Hierarchy

_HOME = "https://www.cs.toronto.edu/~kriz/"
_PIXELS = 3 * 32 * 32
_VEHICLES = ("airplane", "automobile", "ship", "truck")


@dataclass(frozen=True)
class _Layout:
    """The official binary version: each image is its label bytes, coarse before fine, and then its colour planes."""

    checksum: str
    folder: str
    train: tuple[str, ...]
    test: str
    names: str
    label_bytes: int
    subset_folder: str


_LAYOUTS = {
    "cifar-10": _Layout(
        "md5:c32a1d4ab5d03f1284b67883e8d87530",
        "cifar-10-batches-bin",
        tuple(f"data_batch_{number}.bin" for number in range(1, 6)),
        "test_batch.bin",
        "batches.meta.txt",
        1,
        "cifar10n",
    ),
    "cifar-100": _Layout(
        "md5:03b5dce01913d631647c71ecec9e9cb8",
        "cifar-100-binary",
        ("train.bin",),
        "test.bin",
        "fine_label_names.txt",
        2,
        "cifar100",
    ),
}


@dataclass(frozen=True, eq=False)
class Images:
    """Bytes `(N, 3, 32, 32)` with class indices."""

    name: str
    images: np.ndarray
    labels: np.ndarray
    test_images: np.ndarray
    test_labels: np.ndarray
    hierarchy: Hierarchy


def load_cifar(name: str, folder: Path | None = None) -> Images:
    """From the official binary version in `folder`, packed or not, or a subset as .npz files; else from a download."""
    layout, archive = _LAYOUTS[name], f"{name}-binary.tar.gz"
    supply = f"Put the binary version, {_HOME}{archive}, in a folder, packed or unpacked, and pass it with --data."
    wanted = [*layout.train, layout.test, layout.names]
    if folder is None:
        try:
            folder = Path(pooch.retrieve(_HOME + archive, layout.checksum, fname=archive, path=cache_folder())).parent
        except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong checksum
            raise InputError(f"could not download {name} ({error}). {supply}") from error
    try:
        if (folder / layout.folder).is_dir():
            return _from_binary(name, {file: (folder / layout.folder / file).read_bytes() for file in wanted})
        if (folder / archive).is_file():
            return _from_binary(name, _unpack(folder / archive, wanted))
        if (folder / layout.subset_folder).is_dir():
            return _from_subset(name, folder / layout.subset_folder)
    except (EOFError, FileNotFoundError, KeyError, ValueError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise InputError(f"the {name} files in {folder} are damaged or incomplete ({error}). {supply}") from error
    raise InputError(f"{folder} has no {name}. {supply}")


def _unpack(archive: Path, wanted: list[str]) -> dict[str, bytes]:
    files = {}
    with tarfile.open(archive) as packed:
        for member in packed:
            if Path(member.name).name in wanted and (content := packed.extractfile(member)):
                files[Path(member.name).name] = content.read()
    return files


def _from_binary(name: str, files: dict[str, bytes]) -> Images:
    layout = _LAYOUTS[name]
    train, test = (
        np.frombuffer(b"".join(files[file] for file in part), np.uint8).reshape(-1, layout.label_bytes + _PIXELS)
        for part in (layout.train, [layout.test])
    )
    images, test_images = (rows[:, -_PIXELS:].reshape(-1, 3, 32, 32) for rows in (train, test))
    labels, test_labels = (rows[:, layout.label_bytes - 1].astype(np.int64) for rows in (train, test))
    coarse = train[:, 0] if layout.label_bytes == 2 else None
    hierarchy = _hierarchy(files[layout.names].decode().split(), labels, coarse)
    return Images(name, images, labels, test_images, test_labels, hierarchy)


def _from_subset(name: str, folder: Path) -> Images:
    """train*.npz and test.npz hold `images` (N, 32, 32, 3), `class_names`, and `true_label` or else `label`."""
    train, test = ([dict(np.load(path)) for path in sorted(folder.glob(f"{part}*.npz"))] for part in ("train", "test"))
    images, test_images = (np.concatenate([one["images"] for one in part]) for part in (train, test))
    labels, test_labels = (
        np.concatenate([one.get("true_label", one["label"]) for one in part]).astype(np.int64) for part in (train, test)
    )
    coarse = np.concatenate([one["coarse_label"] for one in train]) if name == "cifar-100" else None
    hierarchy = _hierarchy(train[0]["class_names"].tolist(), labels, coarse)
    return Images(name, np.moveaxis(images, 3, 1), labels, np.moveaxis(test_images, 3, 1), test_labels, hierarchy)


def _hierarchy(names: list[str], labels: np.ndarray, coarse: np.ndarray | None) -> Hierarchy:
    """CIFAR-100's superclasses, or the two blocks of the paper's Figure 1."""
    if coarse is None:
        return Hierarchy({name: "vehicles" if name in _VEHICLES else "animals" for name in names}, names)
    return Hierarchy({names[label]: f"superclass {group}" for label, group in zip(labels, coarse, strict=True)}, names)
