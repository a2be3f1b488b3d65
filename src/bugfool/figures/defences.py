"""What each defence of the road-sign classifier costs, and what it gains."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from bugfool.figures.results import Results, required
from bugfool.figures.theme import ACCURACY_COLOURS, PAPER_MARK, Drawn, panels

_NAMES = {"jpeg": "JPEG", "lgs": "Local Gradients\nSmoothing", "patchcleanser": "PatchCleanser"}
_KINDS = {"clean": "clean", "untouched": "under unoptimised moths", "attacked": "robust"}
_BAR = 0.27


def defences(results: Results) -> Drawn:
    table = required(results.table("defences"))
    figure, [[axes]] = panels(1, 1, 7, 3.4)
    places = np.arange(len(table))
    for offset, (kind, colour) in zip((-_BAR, 0, _BAR), ACCURACY_COLOURS.items(), strict=True):
        axes.bar(places + offset, table[f"{kind}_accuracy"], _BAR, color=colour, label=_KINDS[kind])
        axes.vlines(places + offset, table[f"{kind}_low"], table[f"{kind}_high"], color="0.2", linewidth=1)
    axes.plot(places + _BAR, table.certified_accuracy, label="certified", **PAPER_MARK)
    shares = table[["natural_share", "survival"]].map("{:.0%}".format, na_action="ignore").fillna("-")
    names = table.model.replace(_NAMES) + "\nnatural " + shares.natural_share
    names += "\nunder EOT " + shares.survival
    axes.set_xticks(places, names)
    axes.set(ylim=(0, 1), ylabel=f"accuracy on {table.inputs[0]} signs, at a size of {table['size'][0]}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=4)
    return figure, table
