"""FGSM and Carlini-Wagner on the test digits."""

from bugfool.workflow.job import running

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bugfool.baselines import carlini_wagner, fgsm, gradient_signs
from bugfool.classifiers.digits import load_digit_net
from bugfool.core.tables import write_table
from bugfool.workflow.supervised import digits


def save(name: str, inputs: Tensor) -> dict[str, float]:
    """Score the set exactly as it is saved: in float32."""
    softmax = torch.cat([model(chunk).softmax(dim=1) for chunk in inputs.split(256)])
    classes = labels[: len(inputs)]
    arrays = {"digits": inputs, "labels": classes, "softmax": softmax}
    np.savez_compressed(
        job.folder / f"{name}.npz", allow_pickle=False, **{k: v.cpu().numpy() for k, v in arrays.items()}
    )
    return {
        "digits": len(inputs),
        "accuracy": (softmax.argmax(dim=1) == classes).float().mean().item(),
        "median_l2": (inputs - natural[: len(inputs)]).flatten(1).norm(dim=1).median().item(),
    }


with running(snakemake) as job:
    model = load_digit_net(Path(job.input.classifier), job.device)
    stored, labels = (torch.from_numpy(array).to(job.device) for array in digits(job, "test"))
    natural, count = stored / 255, job.recipe["carlini_wagner_digits"]
    signs = gradient_signs(model, natural, labels)
    rows = [{"attack": "none", "epsilon": 0.0, **save("natural", natural)}]
    for epsilon in sorted(job.recipe["epsilons"]):
        rows.append(
            {"attack": "FGSM", "epsilon": epsilon, **save(f"fgsm-{epsilon:g}", fgsm(natural, signs, epsilon))}
        )
    nearest = carlini_wagner(model, natural[:count], labels[:count])
    rows.append({"attack": "Carlini-Wagner", **save("carlini-wagner", nearest)})
    write_table(Path(job.output.table), pd.DataFrame(rows))
