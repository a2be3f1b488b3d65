"""An audit, against a folder run with one example each and against ART's patch on each picture."""

import math
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from PIL import Image, ImageOps

import bugfool
from benchmarks.contenders import ART_RATE, Setup
from benchmarks.interfaces import command
from bugfool.api.auditing import Auditor
from bugfool.attack.criterion import Criterion
from bugfool.classifiers.loading import cached
from bugfool.datasets import nips17

_ART_PASSES = 400


def labelled_folder(folder: Path, count: int) -> Path:
    """The 50 NIPS-17 pictures, then mirrored, then cropped a little more each time."""
    source = cached(nips17.SOURCE, "BUGFOOL_MIRROR")
    truths = pd.read_csv(source / "dev_dataset.csv").set_index("ImageId").TrueLabel - 1
    paths = [path for path, _ in nips17.read_tasks(source)]
    for number in range(count):
        turn, path = number // len(paths), paths[number % len(paths)]
        picture = ImageOps.crop(Image.open(path), 2 * (turn // 2))
        (subfolder := folder / str(truths[path.stem])).mkdir(parents=True, exist_ok=True)
        (ImageOps.mirror(picture) if turn % 2 else picture).save(subfolder / f"{number}.png")
    return folder


def against_others(setup: Setup, count: int, contenders: list[str]) -> pd.DataFrame:
    """Whole commands, but ART as a library call. None is judged."""
    with tempfile.TemporaryDirectory() as name:
        folder, out = labelled_folder(Path(name, "pictures"), count), Path(name)
        common = ["--model", setup.model, "--conditions", setup.conditions, "--no-judge"]
        rows = {
            "audit": command("bugfool", "audit", folder, *common, "--sizes", setup.size, "--out", out / "a")
        }
        audit = bugfool.Audit.model_validate_json((out / "a/audit.json").read_bytes())
        rows["audit"] |= {"attacking": audit.seconds, "accuracy": audit.worst.attacked_accuracy}
        if "folder" in contenders:
            one_each = ["--untargeted", "--examples", 1, "--size", setup.size]
            rows["folder"] = command("bugfool", "attack", folder, *common, *one_each, "--out", out / "f")
        if "ART" in contenders:
            rows["ART"] = _art(setup, folder, audit.worst.attacked_accuracy)
    return pd.DataFrame(rows).T.reset_index(names="contender").assign(pictures=count)


def _art(setup: Setup, folder: Path, accuracy: float) -> dict[str, float]:
    """With a disc of a moth's area, and with hindsight the least budget that reaches this accuracy."""
    from benchmarks.art import run_art

    auditor = Auditor(bugfool.load_image_classifier(setup.model), {"sizes": setup.size, "judge": False})
    area = float(auditor.disguise.source.draw(16, setup.size)[:, 3].sum()) / 16
    sources, runs, began = auditor.sources(auditor.listed(folder)), [], time.perf_counter()
    scenes = torch.stack([source.read() for source in sources])
    answers, reading = auditor.classifier.classify(scenes / 255).argmax(dim=1), time.perf_counter() - began

    def enough(hits: list[bool], _: float) -> bool:
        return any(hits) or len(hits) >= _ART_PASSES

    for source, scene, answer in zip(sources, scenes, answers, strict=True):
        if answer == source.truth:
            goal, diameter = Criterion(answer[None], targeted=False), round(2 * math.sqrt(area / math.pi))
            runs.append(run_art(auditor.classifier, scene, goal, diameter, enough, ART_RATE, 1)[0])
    table = pd.DataFrame(runs)
    for budget in range(1, _ART_PASSES + 1):
        if (left := ((table.passes > budget) | (table.examples == 0)).sum() / len(sources)) <= accuracy:
            break
    seconds = (table.seconds * (budget / table.passes).clip(upper=1)).sum()
    return {"attacking": reading + seconds, "accuracy": left, "budget": budget}
