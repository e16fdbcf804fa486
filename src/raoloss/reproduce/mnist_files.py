"""The MNIST files: found in a folder or downloaded, and read."""

import gzip
import zlib
from pathlib import Path

import numpy as np
import pooch

from raoloss.cache import cache_folder
from raoloss.compare import Task
from raoloss.errors import InputError

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}
_SUPPLY = f"Put {', '.join(CHECKSUMS)} in a folder, packed or unpacked, and pass it with --data."


def load_mnist(folder: Path | None = None) -> Task:
    """Pixels scaled to [0, 1], from `folder`, or else from a download kept in the user's cache folder."""
    paths = [_download(name) if folder is None else _find(folder, name) for name in CHECKSUMS]
    images, labels, test_images, test_labels = map(_read_idx, paths)
    return Task(_pixels(images), labels.astype(np.int64), _pixels(test_images), test_labels.astype(np.int64), 10)


def _pixels(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1) / np.float32(255)


def _download(name: str) -> Path:
    try:
        return Path(pooch.retrieve(MIRROR + name, CHECKSUMS[name], fname=name, path=cache_folder()))
    except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong checksum
        raise InputError(f"could not download MNIST ({error}). {_SUPPLY}") from error


def _find(folder: Path, name: str) -> Path:
    for path in (folder / name, (folder / name).with_suffix("")):
        if path.is_file():
            return path
    raise InputError(f"{folder} has no {name}. {_SUPPLY}")


def _read_idx(path: Path) -> np.ndarray:
    """An IDX file of bytes: its fourth byte counts the axes, whose lengths follow as big-endian integers."""
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    except (EOFError, IndexError, ValueError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or is not an MNIST file ({error})") from error
