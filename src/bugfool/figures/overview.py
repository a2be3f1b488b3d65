"""The one picture that sums up a user's run."""

import textwrap
from pathlib import Path

from bugfool.attack.mix import Mix
from bugfool.core.pictures import on_white, sheet
from bugfool.figures.audio import DECIBELS, show_attack
from bugfool.figures.galleries import show_clean, show_example
from bugfool.figures.theme import panels, say, show, theme
from bugfool.results.record import Result


def write_overview(path: Path, result: Result) -> None:
    with theme():
        if isinstance(result.overlay, Mix):
            figure, [row] = panels(1, 3, 3.2, 2.9)
            image = show_attack(row, result, "the first example", result.overlay.rate)
            figure.colorbar(image, ax=row, label=DECIBELS)
        else:
            figure, [row] = panels(1, 3, 2.8, 3.1)
            show_clean(row[0], result)
            show_example(row[1], result, "the first example")
            if result.record.examples:
                patches = sheet(result.examples.patches[:9], 3)
                show(row[2], on_white(patches[None] / 255)[0].clamp(0, 1), "the first patches\n")
            else:
                say(row[2], "no patch")
        summary = textwrap.fill(result.record.summary(), 140)
        figure.suptitle(f"{result.record.model['name']}\n{summary}", fontsize=8)
        figure.savefig(path)
