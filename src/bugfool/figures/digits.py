"""Figures of the MNIST experiment."""

import numpy as np
import pandas as pd

from bugfool.analysis import published
from bugfool.figures.results import Results, required, where
from bugfool.figures.theme import COLOURS, Drawn, panels, say


def accuracy_against_epsilon(results: Results) -> Drawn:
    table = required(results.table("mnist"))
    curve = table.dropna(subset="epsilon")
    nearest = where(table, attack="Carlini-Wagner").iloc[0]
    figure, [[axes]] = panels(1, 1, 5.5, 3.2)
    label = f"FGSM, {curve.digits.max():,} digits"
    axes.plot(curve.epsilon, curve.accuracy, marker="o", label=label, clip_on=False)
    label = f"Carlini-Wagner, {nearest.digits:,} digits (median L2 {nearest.median_l2:.2f})"
    axes.axhline(nearest.accuracy, color=COLOURS[1], label=label)
    label = f"the primer's FGSM: {published.FGSM_ACCURACY:.2%}, epsilon not given"
    axes.axhline(published.FGSM_ACCURACY, color="black", linestyle="--", linewidth=1, label=label)
    axes.set(xlabel="epsilon (pixels run from 0 to 1)", ylabel="accuracy", ylim=(-0.03, 1.03))
    figure.legend(loc="outside upper center")
    return figure, table


def digit_examples(results: Results) -> Drawn:
    """At the epsilon whose accuracy is nearest to the primer's."""
    table = required(where(results.table("mnist"), attack="FGSM"))
    epsilon = table.epsilon[(table.accuracy - published.FGSM_ACCURACY).abs().idxmin()]
    names = {"natural": "natural", f"FGSM, epsilon {epsilon:g}": f"fgsm-{epsilon:g}"}
    folder = results.root / "analysis" / "mnist"
    sets = {title: dict(np.load(folder / f"{name}.npz")) for title, name in names.items()}
    before, after = (digits["softmax"].argmax(axis=1) == digits["labels"] for digits in sets.values())

    figure, axes = panels(2, 4, 2.0, 2.0)
    rows = []
    outcomes = {"succeeds": before & ~after, "fails": before & after}
    for row, (outcome, cases) in zip(axes, outcomes.items(), strict=True):
        row[0].set_ylabel(f"the attack {outcome}")
        for (picture, chart), (title, digits) in zip(row.reshape(2, 2), sets.items(), strict=True):
            if not cases.any():
                say(picture, "no such digit")
                say(chart, "")
                continue
            index = cases.argmax()
            softmax = digits["softmax"][index]
            picture.imshow(digits["digits"][index, 0], "gray", vmin=0, vmax=1)
            picture.set(xticks=[], yticks=[], title=f"{title}\nread as {softmax.argmax()}")
            chart.bar(range(10), softmax)
            chart.set(xticks=range(10), ylim=(0, 1), xlabel="class", ylabel="softmax")
            shares = {f"p{digit}": share for digit, share in enumerate(softmax)}
            rows.append({"attack": outcome, "digit": index, "input": title, **shares})
    return figure, pd.DataFrame(rows)
