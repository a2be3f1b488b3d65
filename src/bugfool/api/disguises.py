"""A user's choice of disguise: what to draw from, and what to judge the draws against."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from bugfool.analysis.judging import PictureJudging, SongJudging
from bugfool.api.inputs import PathLike
from bugfool.classifiers.base import SoundClassifier
from bugfool.classifiers.loading import cached
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import files_under, sha256
from bugfool.core.pictures import PICTURE_SUFFIXES
from bugfool.core.sound import SOUND_SUFFIXES
from bugfool.core.weights import load_tensors, save_tensors
from bugfool.datasets import birds
from bugfool.generators.chirps import clips_from_all
from bugfool.generators.cutouts import cut_out_all
from bugfool.generators.disguises import CutOuts, Disguise, Generated, Square
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator
from bugfool.generators.songs import GeneratedSongs, Recordings
from bugfool.generators.wavegan import load_wave_generator


def read_cutouts(path: Path) -> tuple[Tensor, dict[str, str]]:
    """The objects in one picture or a folder of them, and why any picture gave none."""
    paths = files_under(path, PICTURE_SUFFIXES) if path.is_dir() else [path]
    cutouts, rejected = cut_out_all(paths, moths=False)
    return cutouts, left_out(path, "picture", len(cutouts), rejected)


def left_out(path: Path, kind: str, kept: int, rejected: Mapping[Path, str]) -> dict[str, str]:
    if not kept:
        first_reason = "".join(f": {why}" for why in list(rejected.values())[:1])
        raise InputError(f"{path} holds no usable {kind}{first_reason}")
    return {str(file): reason for file, reason in rejected.items()}


class PictureDisguise:
    """A generator file, a folder of pictures, one picture or "square"; by default, the shipped moths."""

    def __init__(self, named: PathLike | None, device: torch.device, *, judge: bool) -> None:
        self.name, self.left_out = str(named or "moths"), dict[str, str]()
        path, cutouts = Path(named or SHIPPED_GENERATOR), None
        self.source: Disguise
        if self.name == "square":
            self.source, self.checksum = Square(), self.name
            self.judging = PictureJudging(None, device, on=judge)
            return
        if path.suffix.lower() == ".safetensors":
            self.source = Generated(load_generator(path, device))
        else:
            cutouts, self.left_out = read_cutouts(path)
            self.source = CutOuts(cutouts)
        self.judging = PictureJudging(path if cutouts is None else cutouts, device, on=judge)
        self.checksum = _checksum(path, cutouts)


class SoundDisguise:
    """A WaveGAN, a folder of recordings or one recording; by default, VB100's birds."""

    def __init__(self, named: PathLike | None, classifier: SoundClassifier, *, judge: bool = True) -> None:
        self.name, self.left_out = str(named or "VB100"), dict[str, str]()
        path = Path(named) if named else None
        self.source: Disguise
        clips = None
        if path and path.suffix.lower() == ".safetensors":
            self.source = GeneratedSongs(load_wave_generator(path, classifier.device), classifier.rate)
        else:
            clips, self.left_out = _own_clips(path) if path else (_vb100_clips(), {})
            self.source = Recordings(clips, classifier.rate)
        self.judging = SongJudging(clips, classifier, on=judge)
        self.checksum = _checksum(path, clips)


def _checksum(generator: Path | None, items: Tensor | None) -> str:
    if items is not None:
        return hashlib.sha256(items.contiguous().numpy().data).hexdigest()
    assert generator
    with refusing(f"cannot read {generator}", OSError):
        return sha256(generator)


def _own_clips(path: Path) -> tuple[Tensor, dict[str, str]]:
    clips, rejected = clips_from_all(files_under(path, SOUND_SUFFIXES) if path.is_dir() else [path])
    return clips, left_out(path, "recording", len(clips), rejected)


def _vb100_clips() -> Tensor:
    folder = cached(birds.SOURCE, "--disguise")
    if not (file := folder / "clips.safetensors").exists():
        with birds.recordings(folder) as paths:
            save_tensors(file, "set of clips", {"clips": clips_from_all(paths)[0]})
    return load_tensors(file, "set of clips")[0]["clips"]
