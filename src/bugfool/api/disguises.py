"""A user's choice of disguise: what to draw from, and what to judge the draws against."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bugfool.api.judging import PictureJudging, SongJudging
from bugfool.api.models import cached
from bugfool.classifiers.base import SoundClassifier
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import files_under, sha256
from bugfool.core.pictures import PICTURE_SUFFIXES
from bugfool.core.sound import SOUND_SUFFIXES
from bugfool.core.weights import load_tensors, save_tensors
from bugfool.datasets import birds
from bugfool.generators.chirps import clips_from_all
from bugfool.generators.cutouts import cut_out_all
from bugfool.generators.disguises import CutOuts, Disguise, Generated
from bugfool.generators.rgba_game import rgba_game
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator
from bugfool.generators.songs import GeneratedSongs, Recordings
from bugfool.generators.wasserstein import WassersteinGame
from bugfool.generators.wavegan import load_wave_generator


def read_cutouts(path: Path) -> tuple[Tensor, dict[str, str]]:
    """The objects in one picture or a folder of them, and why any picture gave none."""
    cutouts, rejected = cut_out_all(
        files_under(path, PICTURE_SUFFIXES) if path.is_dir() else [path], moths=False
    )
    return cutouts, left_out(path, "picture", len(cutouts), rejected)


def left_out(path: Path, kind: str, kept: int, rejected: Mapping[Path, str]) -> dict[str, str]:
    if not kept:
        raise InputError(
            f"{path} holds no usable {kind}" + "".join(f": {why}" for why in list(rejected.values())[:1])
        )
    return {str(file): reason for file, reason in rejected.items()}


class PictureDisguise:
    """A generator file, a folder of pictures or one picture; by default, the shipped moths."""

    def __init__(self, path: Path | None, device: torch.device, *, judge: bool) -> None:
        self.path, self.device = path or SHIPPED_GENERATOR, device
        self.description: dict[str, Any] = {"source": str(path) if path else "moths"}
        self.cutouts: Tensor | None = None
        self.left_out: dict[str, str] = {}
        if self.path.suffix.lower() != ".safetensors":
            self.cutouts, self.left_out = read_cutouts(self.path)
        self.judging = PictureJudging(self.path if self.cutouts is None else self.cutouts, device, on=judge)
        self.checksum = _checksum(self.path, self.cutouts)

    @cached_property
    def source(self) -> Disguise:
        return (
            Generated(load_generator(self.path, self.device))
            if self.cutouts is None
            else CutOuts(self.cutouts)
        )

    def game(self, chroma_weight: float) -> WassersteinGame:
        """The generator with a critic, for the paper's method."""
        if self.cutouts is not None:
            raise InputError(
                "the paper method trains a generator: make one from these pictures with `bugfool train`"
            )
        return rgba_game(load_generator(self.path, self.device), chroma_weight)


class SoundDisguise:
    """A WaveGAN, a folder of recordings or one recording; by default, VB100's birds."""

    def __init__(self, path: Path | None, classifier: SoundClassifier, *, judge: bool = True) -> None:
        self.description: dict[str, Any] = {"source": str(path or "VB100")}
        self.left_out: dict[str, str] = {}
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
