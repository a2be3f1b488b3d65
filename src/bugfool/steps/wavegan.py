"""Train a WaveGAN on the chirps."""

from pathlib import Path

from bugfool.core.device import seeded
from bugfool.core.tables import write_table
from bugfool.core.weights import save_tensors
from bugfool.generators.wavegan import KIND, wave_game
from bugfool.steps.stored import read_items
from bugfool.steps.workspace import WEIGHTS, Workspace


def run(work: Workspace, chirps: Path, width: int, steps: int, batch: int, seed: int) -> None:
    with seeded(seed, work.device):
        game = wave_game(read_items(chirps), width, work.device)
        curve = game.pretrain(steps, batch, work.checkpoint)
    save_tensors(work.folder / WEIGHTS, KIND, game.state_dict(), width=width)
    write_table(work.folder / "curve.csv", curve)
