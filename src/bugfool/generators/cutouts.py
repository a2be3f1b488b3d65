"""Photographs to square RGBA cut-outs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm.auto import tqdm

from bugfool.core.errors import InputError
from bugfool.core.pictures import open_picture, to_tensor

SIDE = 128
_WORKING_SIDE = 96
_PLAIN = 2.0  # the spread of a border, in 8-bit levels


def cut_out_all(paths: Sequence[Path], *, moths: bool) -> tuple[Tensor, dict[Path, str]]:
    """8-bit cut-outs of the photographs that allow one, and the reason for each that does not."""

    def attempt(path: Path) -> Tensor | str:
        try:
            return cut_out(open_picture(path), moths=moths)
        except InputError as error:
            return str(error)

    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:
        outcomes = list(tqdm(pool.map(attempt, paths), "cutting out", len(paths), leave=False, disable=None))
    kept = [outcome for outcome in outcomes if isinstance(outcome, Tensor)]
    rejected = {path: why for path, why in zip(paths, outcomes, strict=True) if isinstance(why, str)}
    return torch.stack(kept) if kept else torch.zeros(0, 4, SIDE, SIDE, dtype=torch.uint8), rejected


def cut_out(picture: Image.Image, *, moths: bool = False) -> Tensor:
    """The object in the middle of a photograph, or the visible part of a transparent picture.

    With `moths`, the outline must also be compact and symmetric, as a good cut of a moth is.
    """
    picture = picture.copy()
    picture.thumbnail((4 * SIDE, 4 * SIDE))
    if picture.mode != "RGBA" or np.asarray(picture)[..., 3].min() == 255:
        mask = _foreground(picture.convert("RGB"))
        _check_outline(mask, moths)
        soft = cv2.resize(cv2.GaussianBlur(mask * np.float32(1), (0, 0), 0.8), picture.size)
        picture.putalpha(Image.fromarray((np.clip((soft - 0.6) * 4 + 0.5, 0, 1) * 255).astype(np.uint8)))
    return _squared(picture)


def _foreground(picture: Image.Image) -> np.ndarray:
    """GrabCut from just inside the border, then the largest piece with its holes filled."""
    scale = _WORKING_SIDE / max(picture.size)
    width, height = (max(12, round(side * scale)) for side in picture.size)
    small = cv2.GaussianBlur(np.asarray(picture.resize((width, height), Image.Resampling.BOX)), (3, 3), 0)
    labels = np.zeros((height, width), np.uint8)
    cv2.setRNGSeed(0)  # GrabCut starts from k-means
    inside = (3, 3, width - 6, height - 6)
    cv2.grabCut(small, labels, inside, np.zeros((1, 65)), np.zeros((1, 65)), 3, cv2.GC_INIT_WITH_RECT)
    found = labels & 1
    border = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    if border.std(axis=0).max() < _PLAIN:
        # On so even a ground, GrabCut takes the faintest blur or JPEG ringing for the object.
        found &= np.abs(small - np.median(border, axis=0)).max(axis=2) > 10 * _PLAIN
    opened = cv2.morphologyEx(found, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        raise InputError("nothing stands out from the background")
    return cv2.drawContours(np.zeros_like(opened), [max(outlines, key=cv2.contourArea)], 0, (1,), cv2.FILLED)


def _check_outline(mask: np.ndarray, moths: bool) -> None:
    least, most = (0.12, 0.6) if moths else (0.03, 0.8)
    if not least <= mask.mean() <= most:
        raise InputError(f"the object covers {mask.mean():.0%} of the picture, not {least:.0%} to {most:.0%}")
    if not moths:
        return
    points = cv2.findNonZero(mask)
    if mask.sum() < 0.8 * cv2.contourArea(cv2.convexHull(points)):
        raise InputError("the outline is ragged")
    left, top, width, height = cv2.boundingRect(points)
    shape = mask[top : top + height, left : left + width]
    if (shape & shape[:, ::-1]).sum() < 0.8 * (shape | shape[:, ::-1]).sum():
        raise InputError("the outline is not symmetric")


def _squared(picture: Image.Image) -> Tensor:
    box = picture.getchannel("A").point(lambda alpha: 255 * (alpha > 16)).getbbox()
    if box is None:
        raise InputError("the picture is wholly transparent")
    left, top, right, bottom = box
    side = round(1.05 * max(right - left, bottom - top))
    left, top = (left + right - side) // 2, (top + bottom - side) // 2
    square = picture.crop((left, top, left + side, top + side))
    return to_tensor(square.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
