"""Drawn road signs and digits."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bugfool.datasets.gtsrb import LABELS, STOP

_SIGNS = [index for index, label in enumerate(LABELS) if label.startswith("Speed") or index == STOP]
_SEEDS = {"train": 0, "test": 1, "scene": 2}


def signs(split: str, count: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Speed limits and stop signs, under their GTSRB classes."""
    random = np.random.default_rng(_SEEDS[split])
    classes = random.choice(_SIGNS, count)
    drawn = [np.asarray(_sign(index, 2 * side, random).reduce(2)) for index in classes.tolist()]
    return np.stack(drawn).transpose(0, 3, 1, 2), classes


def stop_signs(count: int, side: int) -> list[Image.Image]:
    random = np.random.default_rng(_SEEDS["scene"])
    return [_sign(STOP, 2 * side, random).reduce(2) for _ in range(count)]


def digits(split: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(_SEEDS[split])
    classes = random.integers(10, size=count)
    drawn = []
    for digit in classes:
        canvas = Image.new("L", (56, 56))
        font = ImageFont.load_default(int(random.integers(40, 52)))
        x, y = (28 + random.uniform(-3, 3, 2)).tolist()
        ImageDraw.Draw(canvas).text((x, y), str(digit), 255, font, "mm", stroke_width=int(random.integers(3)))
        drawn.append(np.asarray(canvas.rotate(random.uniform(-20, 20), Image.Resampling.BILINEAR).reduce(2)))
    return np.stack(drawn)[:, None], classes


def _sign(index: int, side: int, random: np.random.Generator) -> Image.Image:
    ground = random.integers(70, 190, (4, 4, 3), np.uint8) // 2 + np.array([40, 60, 50], np.uint8)
    canvas = Image.fromarray(ground).resize((side, side), Image.Resampling.BICUBIC)
    pen, red = ImageDraw.Draw(canvas), (int(random.integers(160, 220)), 30, 35)
    centre, radius = (side / 2, side / 2), side * random.uniform(0.45, 0.5)
    if index == STOP or random.random() < 0.5:  # if only Stop were a red octagon, no moth could hide that
        pen.regular_polygon((*centre, 1.05 * radius), 8, fill=red, outline="white", width=side // 40)
    else:
        pen.circle(centre, radius, "white", red, side // 9)
    text = LABELS[index].split()[-1].upper()
    ink, height = ("white", 0.31) if index == STOP else ("black", 0.38)
    pen.text(centre, text, ink, ImageFont.load_default(round(height * side)), "mm", stroke_width=side // 64)
    return canvas
