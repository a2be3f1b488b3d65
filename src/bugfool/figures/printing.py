"""The pages of a printout: the patch on as many sheets as it needs, then the guide. All in millimetres."""

import io
import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from bugfool.analysis.printout import Printout
from bugfool.core.errors import InputError
from bugfool.core.pictures import to_image

PAPERS = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
MAX_SHEETS = 25
_MARGIN, _HEADER, _FOOTER = 12, 44, 28
_TICK = 5  # the room around the patch, for the marks of its centre
_BAR = 100
_INCH = 25.4


def as_pdf(printout: Printout, paper: str) -> bytes:
    if not (page := PAPERS.get(paper.lower())):
        raise InputError(f"the paper must be {' or '.join(PAPERS)}, not {paper!r}")
    file = io.BytesIO()
    # A user's own style could trim the page.
    with (
        style.context(["default", {"pdf.fonttype": 42, "font.size": 9}]),
        PdfPages(file, metadata={"CreationDate": None}) as pages,
    ):
        for figure in (*_sheets(printout, page), _guide(printout, page)):
            pages.savefig(figure)
    return file.getvalue()


def _sheets(printout: Printout, page: tuple[float, float]) -> Iterator[Figure]:
    points = np.vstack([*printout.outlines, [0, 0]])
    low, high = points.min(axis=0) - _TICK, points.max(axis=0) + _TICK
    room = np.subtract(page, (2 * _MARGIN, _HEADER + _FOOTER))
    columns, rows = counts = np.ceil((high - low) / room).astype(int)
    if rows * columns > MAX_SHEETS:
        raise InputError(
            "a patch of {:.0f} x {:.0f} mm ".format(*printout.size)
            + f"would take {rows * columns:,} sheets, past the limit of {MAX_SHEETS}; is the width in mm?"
        )
    tile = (high - low) / counts
    for row, column in np.ndindex(rows, columns):
        title = "cut along the thin black outline; the four ticks point at the centre"
        if rows * columns > 1:
            title = f"row {row + 1} of {rows}, column {column + 1} of {columns}; join at the frames, then cut"
        figure = _page(printout, page, title)
        axes = _area(figure, page, ((page[0] - tile[0]) / 2, _HEADER), tile)
        square = Affine2D(np.pad(printout.shape, (0, 1)) + np.diag([0, 0, 1])) + axes.transData
        ink = to_image(printout.ink)
        axes.imshow(ink, extent=(-1, 1, 1, -1), transform=square, interpolation="none", aspect="auto")
        for outline in printout.outlines:
            axes.plot(*outline.T, color="black", linewidth=0.4)
        for edge in (low, high):
            tick = edge - np.sign(edge) * [[0], [_TICK - 1]]
            axes.plot(tick[:, 0], [0, 0], [0, 0], tick[:, 1], color="black", linewidth=0.5)
        left, top = low + tile * (column, row)
        axes.set(xlim=(left, left + tile[0]), ylim=(top + tile[1], top), xticks=[], yticks=[])
        axes.spines[:].set(color="0.7", linewidth=0.3)
        _scale_bar(figure, page)
        yield figure


def _scale_bar(figure: Figure, page: tuple[float, float]) -> None:
    axes = _area(figure, page, ((page[0] - _BAR) / 2, page[1] - _FOOTER + 4), np.array([_BAR, 2]))
    axes.set(xlim=(0, _BAR), xticks=range(0, _BAR + 1, 10), yticks=[], facecolor="black")
    axes.set_xlabel(f"Print at 100%, not 'fit to page'. This bar must measure {_BAR} mm.")
    axes.spines[:].set_visible(False)


def _guide(printout: Printout, page: tuple[float, float]) -> Figure:
    figure = _page(printout, page, "where it goes (not to scale)")
    width, height = printout.scene
    _write(figure, page, _HEADER, "\n".join(printout.directions()))
    corner = (_MARGIN + 18, _HEADER + 22)
    scale = min((page[0] - corner[0] - 2 * _MARGIN) / width, (page[1] - corner[1] - _FOOTER) / height)
    axes = _area(figure, page, corner, scale * np.array(printout.scene))
    axes.imshow(to_image(printout.attacked), extent=(0, width, height, 0), interpolation="none")
    for colour, thickness in (("white", 2.4), ("black", 0.7)):
        for outline in printout.outlines_in_scene():
            axes.plot(*outline.T, color=colour, linewidth=thickness)
        axes.plot(*printout.centre, "+", color=colour, markersize=14, markeredgewidth=thickness)
    axes.set(xlim=(0, width), ylim=(height, 0), xlabel="mm from the left", ylabel="mm from the top")
    return figure


def _page(printout: Printout, page: tuple[float, float], title: str) -> Figure:
    figure = Figure((page[0] / _INCH, page[1] / _INCH))
    _write(figure, page, _MARGIN, f"Example {printout.example}: {title}", "bold")
    warning = textwrap.fill(printout.warning(), 92, break_on_hyphens=False)
    _write(figure, page, _MARGIN + 8, warning, "normal" if printout.conditions == "physical" else "bold")
    return figure


def _write(figure: Figure, page: tuple[float, float], top: float, text: str, weight: str = "normal") -> None:
    figure.text(_MARGIN / page[0], 1 - top / page[1], text, va="top", weight=weight, linespacing=1.4)


def _area(figure: Figure, page: tuple[float, float], corner: tuple[float, float], size: np.ndarray) -> Axes:
    (left, top), (width, height) = np.divide(corner, page), size / page
    return figure.add_axes((left, 1 - top - height, width, height))
