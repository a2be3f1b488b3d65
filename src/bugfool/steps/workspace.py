"""What a step is given besides its arguments."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from bugfool.core.checkpoint import Checkpoint

PROVENANCE = "job.json"
WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Workspace:
    folder: Path
    scratch: Path  # outlives a kill, and is removed when the job is done
    checkpoint: Checkpoint
    device: torch.device
    data: dict[str, Any]  # the checksums of every data set upstream
