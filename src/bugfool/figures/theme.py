"""One look for every figure."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from bugfool.classifiers.labels import short_name
from bugfool.results.record import Prediction

Drawn = tuple[Figure, pd.DataFrame]  # a figure, and the table behind it

COLOURS = sns.color_palette("colorblind")
ACCURACY_COLOURS = {"clean": COLOURS[7], "untouched": COLOURS[0], "attacked": COLOURS[3]}
PAPER_MARK: dict[str, Any] = {
    "marker": "D",
    "color": "black",
    "markersize": 5,
    "linestyle": "",
    "zorder": 5,
    "clip_on": False,
}
_SERIES = [
    ("fast", "optimised"),
    ("paper", "pepg"),
    ("fast", "random"),
    ("paper", "random"),
    ("fast", "pepg"),
]


@contextmanager
def theme() -> Iterator[None]:
    settings: Any = {
        **sns.axes_style("ticks"),
        **sns.plotting_context("paper"),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "pdf.fonttype": 42,
        "savefig.dpi": 150,
        "savefig.bbox": "tight",
        "text.parse_math": False,  # a class name may hold a dollar sign
        "axes.formatter.use_mathtext": False,
    }
    with mpl.rc_context(settings):
        sns.set_palette(COLOURS)
        yield


def panels(rows: int, columns: int, width: float, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A grid of axes, each of about this size in inches."""
    figure = Figure((max(5.0, columns * width), rows * height + 0.4), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def series_colour(method: str, placement: str) -> Any:
    """Series of other methods share the remaining colours."""
    known, key = len(_SERIES), (method, placement)
    other = zlib.crc32(method.encode()) + (placement == "random")
    return COLOURS[_SERIES.index(key) if key in _SERIES else known + other % (len(COLOURS) - known)]


def show(axes: Axes, picture: Tensor, title: str = "") -> None:
    axes.imshow(picture.permute(1, 2, 0).numpy())
    _bare(axes, title)


def say(axes: Axes, text: str, title: str = "") -> None:
    """Words where there is nothing to draw."""
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes, color="0.35")
    axes.set(facecolor="0.95", box_aspect=1)
    _bare(axes, title)


def _bare(axes: Axes, title: str) -> None:
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=8)
    axes.spines[:].set_visible(False)


def verdict(prediction: Prediction) -> str:
    return f"{short_name(prediction.label)[:24]} ({prediction.confidence:.0%})"
