"""FGSM and Carlini-Wagner on the test digits."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bugfool.baselines.carlini_wagner import carlini_wagner
from bugfool.baselines.fgsm import fgsm, gradient_signs
from bugfool.classifiers.digits import load_digit_net
from bugfool.core.tables import write_table
from bugfool.steps.digit_classifier import digits
from bugfool.steps.workspace import WEIGHTS, Workspace


def run(
    work: Workspace, data: Path | None, classifier: Path, epsilons: list[float], carlini_wagner_digits: int
) -> None:
    model = load_digit_net(classifier / WEIGHTS, work.device)
    stored, labels = (torch.from_numpy(array).to(work.device) for array in digits(data, "test"))
    natural = stored / 255

    def save(name: str, inputs: Tensor) -> dict[str, float]:
        """Score the set exactly as it is saved: in float32."""
        softmax = torch.cat([model(chunk).softmax(dim=1) for chunk in inputs.split(256)])
        classes = labels[: len(inputs)]
        arrays = {"digits": inputs, "labels": classes, "softmax": softmax}
        np.savez_compressed(
            work.folder / f"{name}.npz", allow_pickle=False, **{k: v.cpu().numpy() for k, v in arrays.items()}
        )
        return {
            "digits": len(inputs),
            "accuracy": (softmax.argmax(dim=1) == classes).float().mean().item(),
            "median_l2": (inputs - natural[: len(inputs)]).flatten(1).norm(dim=1).median().item(),
        }

    signs = gradient_signs(model, natural, labels)
    rows = [{"attack": "none", "epsilon": 0.0, **save("natural", natural)}]
    rows += [
        {"attack": "FGSM", "epsilon": e, **save(f"fgsm-{e:g}", fgsm(natural, signs, e))}
        for e in sorted(epsilons)
    ]
    nearest = carlini_wagner(model, natural[:carlini_wagner_digits], labels[:carlini_wagner_digits])
    rows.append({"attack": "Carlini-Wagner", **save("carlini-wagner", nearest)})
    write_table(work.folder / "table.csv", pd.DataFrame(rows))
