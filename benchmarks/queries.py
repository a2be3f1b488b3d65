"""`query` beside Patch-RS at an equal covered area: the queries until the first example."""

import csv
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import bugfool
from benchmarks.contenders import Setup, prepared
from benchmarks.patch_rs import patch_rs
from bugfool.api.images import Attacker, Framed
from bugfool.classifiers.loading import cached
from bugfool.classifiers.road_signs import load_road_signs
from bugfool.core.device import choose_device, seeded
from bugfool.datasets import nips17

SMALL = Path("results/small")
GUIDE = "resnet18.a1_in1k"


def against_patch_rs(setup: Setup, contenders: list[str], budget: int, *, targeted: bool) -> pd.DataFrame:
    """On the pictures that the model gets right. `label` is `query` against the label alone.

    Ours counts every query but those that measure survival afterwards. Patch-RS verifies nothing.
    """
    with (cached(nips17.SOURCE, "BUGFOOL_MIRROR") / "dev_dataset.csv").open(encoding="utf-8") as file:
        truths = [int(row["TrueLabel"]) - 1 for row in csv.DictReader(file)]
    rows = []
    for name in contenders:
        options: dict[str, Any] = {"method": "query", "examples": 1, "max_passes": budget}
        attacker, _ = prepared(
            setup, setup.tasks[0], **options, **({"guide": GUIDE} if name == "guided" else {})
        )
        if name == "label":
            attacker.classifier = _label_only(attacker.classifier)
        for number in setup.tasks:
            path, target = nips17.read_tasks(cached(nips17.SOURCE, "BUGFOOL_MIRROR"))[number - 1]
            attacker.target, picture = target if targeted else None, attacker.read(path)
            if attacker.task([picture]).clean_logits.argmax() == truths[number - 1]:
                measures = (
                    _of_patch_rs(attacker, picture, budget)
                    if name == "Patch-RS"
                    else _of_ours(attacker, picture)
                )
                rows.append({"contender": name, "solved": measures["queries"] < math.inf, **measures})
    shares = ["natural_share", "survival", "control"]
    runs = pd.DataFrame(rows, columns=["contender", "solved", "queries", *shares]).astype(
        dict.fromkeys(shares, float)
    )
    each = runs.groupby("contender", sort=False)
    counts = {"pictures": each.size(), "solved": each.solved.sum(), "median_queries": each.queries.median()}
    return each[shares].mean().assign(**counts).reset_index()


def _of_ours(attacker: Attacker, picture: Framed) -> dict[str, Any]:
    record = attacker.attack([picture]).record
    queries = record.classifier_passes - record.survival_views if record.examples else math.inf
    return {"queries": queries, **record.model_dump(include={"natural_share", "survival", "control"})}


def _of_patch_rs(attacker: Attacker, picture: Framed, budget: int) -> dict[str, Any]:
    task = attacker.task([picture])
    with seeded(0):
        area = attacker.disguise.source.draw(8, task.overlay.size)[:, 3].sum(dim=(1, 2)).mean()
    with seeded(int(picture.pixels.sum())):
        side, model = round(float(area) ** 0.5), task.classifier.classify
        return {"queries": patch_rs(model, task.criterion, picture.pixels / 255, side, budget)}


def _label_only(model: bugfool.ImageClassifier) -> bugfool.ImageClassifier:
    def labels(batch: np.ndarray) -> np.ndarray:
        return model.classify(torch.from_numpy(batch)).argmax(dim=1).numpy()

    return bugfool.ImageClassifier(labels, model.shape[1], crop=model.framing, classes=len(model.labels))


def stop_signs(setup: Setup, budget: int) -> pd.DataFrame:
    """Stop to Speed Limit 80, on the classifier and the photographs of `scale=small`."""
    classifier = load_road_signs(SMALL / "models/signs/model.safetensors", choose_device())
    rows = []
    for task in pd.read_csv(SMALL / "tasks/road_signs/tasks.csv")[:5].itertuples():
        options: Any = {
            "size": setup.size,
            "conditions": setup.conditions,
            "examples": 1,
            "max_passes": budget,
        }
        picture = SMALL / "tasks/road_signs" / task.file
        result = bugfool.attack_image(classifier, picture, task.target, method="query", **options)
        rows.append(
            result.record.model_dump(
                include={"status", "classifier_passes", "natural_share", "survival", "control"}
            )
        )
    return pd.DataFrame(rows)


def own_time(setup: Setup) -> pd.DataFrame:
    """bugfool's own processor time for a query, against a model that costs nothing and is never fooled."""

    def model(batch: np.ndarray) -> np.ndarray:
        return np.stack([np.full(len(batch), 50.0), batch[:, :, ::8, ::8].mean(axis=(1, 2, 3))], axis=1)

    rows = []
    for batch in (2, 16):
        began = time.process_time()
        options: Any = {"size": setup.size, "conditions": "exact", "judge": False, "batch": batch}
        classifier = bugfool.ImageClassifier(model, 224)
        record = bugfool.attack_image(
            classifier, torch.rand(3, 224, 224), 1, max_passes=3000, **options
        ).record
        rows.append(
            {"batch": batch, "ms_a_query": 1000 * (time.process_time() - began) / record.classifier_passes}
        )
    return pd.DataFrame(rows)
