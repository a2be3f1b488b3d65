"""Reading and writing what several steps share."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

_ITEMS = "items.npz"


def write_items(folder: Path, items: Tensor) -> None:
    """Cut-outs or chirps."""
    np.savez_compressed(folder / _ITEMS, items=items.numpy())


def read_items(folder: Path) -> Tensor:
    return torch.from_numpy(np.load(folder / _ITEMS)["items"])
