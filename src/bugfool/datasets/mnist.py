"""MNIST (LeCun, Cortes and Burges)."""

import gzip
from pathlib import Path

import numpy as np

from bugfool.datasets.source import Remote, Source

_BUCKET = "https://ossci-datasets.s3.amazonaws.com/mnist"
_CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
}
SOURCE = Source("mnist", tuple(Remote(n, f"{_BUCKET}/{n}", f"md5:{md5}") for n, md5 in _CHECKSUMS.items()))


def read_split(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """The 'train' or 'test' digits as 8-bit [count, 1, 28, 28], and their classes."""
    prefix = "train" if split == "train" else "t10k"
    digits, classes = (
        np.frombuffer(gzip.decompress((folder / f"{prefix}-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    return digits[16:].reshape(-1, 1, 28, 28).copy(), classes[8:].astype(np.int64)
