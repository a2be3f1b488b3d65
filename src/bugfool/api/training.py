"""A generator from a folder of pictures."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bugfool.analysis.naturalness import picture_embedder, picture_references
from bugfool.analysis.neighbours import FEWEST_ITEMS
from bugfool.api.disguises import read_cutouts
from bugfool.api.inputs import PathLike, check_new_file
from bugfool.core.checkpoint import Checkpoint
from bugfool.core.device import choose_device, seeded
from bugfool.core.errors import InputError, refusing
from bugfool.core.locks import sole_writer
from bugfool.core.pictures import sheet, write_picture
from bugfool.core.settings import Seed
from bugfool.generators.disguises import own_samples
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator, save_generator
from bugfool.generators.rgba_training import train_generator
from bugfool.output.folder import check_writable

_FEWEST_PICTURES = 8


@dataclass(frozen=True)
class Trained:
    cutouts: int
    left_out: dict[str, str]  # each picture that could not be cut out, and why
    preview: Path  # a row of cut-outs above two rows of samples


def train_disguise(
    folder: PathLike,
    out: PathLike,
    *,
    steps: int | None = None,
    seed: int = 0,
    device: str | None = None,
    judge: bool = True,
    replace: bool = False,
) -> Trained:
    """Train a generator, on from the shipped one, for use as a disguise. An interrupted call resumes.

    Args:
        folder: Photographs of one object each, or transparent PNGs.
        out: The .safetensors file to write. A preview goes beside it.
        steps: By default 600 on a CPU, and 8,400 on CUDA.
        seed: Decides the training.
        device: By default, CUDA if there is one.
        judge: Whether to store the references that the natural share needs.
        replace: Whether to replace `out` and its preview if they exist.
    """
    out, where = Path(out), choose_device(device)
    with refusing("bad seed", ValidationError):
        TypeAdapter(Seed).validate_python(seed)
    if steps is not None and steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}")
    check_writable(out.parent)
    with sole_writer(out, out.with_name(f".{out.stem}.bugfool.lock")):
        preview = out.with_suffix(".preview.png")
        _check_outputs(out, preview, replace)
        cutouts, rejected = read_cutouts(Path(folder))
        if len(cutouts) < _FEWEST_PICTURES:
            raise InputError(
                f"only {len(cutouts)} pictures in {folder} could be cut out, of {_FEWEST_PICTURES} needed; "
                "so few need no generator: give the folder itself as --disguise"
            )
        judged = judge and len(cutouts) >= FEWEST_ITEMS
        references = picture_references(cutouts, picture_embedder(where)) if judged else {}

        steps, batch = (steps or 8400, 32) if where.type == "cuda" else (steps or 600, 8)
        run = hashlib.sha256(cutouts.numpy().tobytes() + f"{steps} {batch} {seed}".encode()).hexdigest()
        checkpoint = Checkpoint(out.with_name(f".{out.name}.{run[:12]}.resume"))
        with seeded(seed, where), refusing(f"cannot write {checkpoint.path}", OSError):
            start = load_generator(SHIPPED_GENERATOR, where)
            generator, _ = train_generator(start, cutouts, steps=steps, batch=batch, checkpoint=checkpoint)
            row = min(10, len(cutouts))
            shown = cutouts[:row].repeat(3, 1, 1, 1)
            shown[row:] = own_samples(generator, 2 * row)
        _check_outputs(out, preview, replace)  # anew: training may have taken hours
        with refusing(f"cannot write {out}", OSError):
            save_generator(out, generator, references)
            write_picture(preview, sheet(shown, row))
        checkpoint.path.unlink(missing_ok=True)
    return Trained(len(cutouts), rejected, preview)


def _check_outputs(out: Path, preview: Path, replace: bool) -> None:
    check_new_file(out, ".safetensors", replace)
    if preview.exists() and not out.exists():  # the user did not name this file
        raise InputError(
            f"{preview} exists, and the preview would replace it; move it, or choose another name"
        )
