"""A default audit: its cost, and what a plain masked PGD makes of the pictures that it left right."""

import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pandas as pd
import torch
from PIL import Image, ImageOps

import bugfool
from benchmarks.masked_pgd import fools
from bugfool.api.labelled import labelled_sources
from bugfool.classifiers.base import Classifier
from bugfool.classifiers.loading import cached
from bugfool.core.device import seeded
from bugfool.datasets import nips17
from bugfool.generators.disguises import Generated, Square
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator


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


def default_audit(model: str, count: int) -> pd.DataFrame:
    """One row for each size. Seconds are the processor's, after the model is loaded."""
    classifier = bugfool.load_image_classifier(model)
    with tempfile.TemporaryDirectory() as name:
        folder, out = labelled_folder(Path(name, "pictures"), count), Path(name, "audit")
        began, passes = time.process_time(), classifier.passes
        with _timing_the_model(classifier) as in_model:
            audit = bugfool.audit(classifier, folder, out)
        seconds = time.process_time() - began
        costs = {
            "pictures": count,
            "seconds": seconds,
            "passes": classifier.passes - passes,
            "share_outside_model": 1 - sum(in_model) / seconds,
            "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }
        table = pd.read_csv(out / "pictures.csv")
        rows = [
            {"size": size.size, **size.by_conditions, "square": size.square_accuracy}
            | _checked(classifier, folder, table[table["size"] == size.size], int(size.amount))
            for size in audit.sizes
        ]
    return pd.DataFrame(rows).assign(**costs)


def _checked(classifier: Classifier, folder: Path, rows: pd.DataFrame, side: int) -> dict[str, str]:
    sources = {source.name: source for source in labelled_sources(folder, classifier).items}
    moths, verdicts = Generated(load_generator(SHIPPED_GENERATOR, torch.device("cpu"))), {}
    for name, disguise, column in (("moth", moths, "outcome"), ("square", Square(), "square_outcome")):
        left = [sources[file] for file in rows.file[rows[column] == "not fooled"]]
        with seeded(0):
            fooled = [fools(classifier, s.read() / 255, s.truth, disguise.draw(1, side)[0]) for s in left]
        verdicts[f"{name}_fooled_by_pgd"] = f"{sum(fooled)} of {len(fooled)}"
    return verdicts


@contextmanager
def _timing_the_model(classifier: Classifier) -> Iterator[list[float]]:
    """Gives the seconds of each forward and each backward pass, of the model and its tuned copy."""
    spans, call = list[float](), Classifier.__call__

    def timed(self: Classifier, inputs: torch.Tensor) -> torch.Tensor:
        began = time.process_time()
        logits = call(self, inputs)
        if self.name == classifier.name:
            spans.append(time.process_time() - began)
            if logits.requires_grad:
                logits.register_hook(lambda _: spans.append(-time.process_time()))
                inputs.register_hook(lambda _: spans.append(time.process_time()))
        return logits

    with mock.patch.object(Classifier, "__call__", timed):
        yield spans
