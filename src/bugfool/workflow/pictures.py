"""The classifier, the task and the judge of a picture experiment's job."""

from collections.abc import Callable
from pathlib import Path

from torch import Tensor

from bugfool.analysis.naturalness import PictureJudge, picture_embedder, stored_references
from bugfool.attack.base import Attack
from bugfool.attacks.tasks import picture_task
from bugfool.classifiers.base import ImageClassifier
from bugfool.classifiers.road_signs import load_road_signs
from bugfool.classifiers.timm_models import published_classifier
from bugfool.core.names import PAPER_SIDE
from bugfool.core.pictures import fitted, open_picture
from bugfool.core.settings import SMALLEST_PATCH
from bugfool.core.weights import load_tensors
from bugfool.generators.disguises import Disguise
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR
from bugfool.workflow.data import fetched
from bugfool.workflow.job import Job
from bugfool.workflow.stored import read_task, store_attack


def load_classifier(job: Job) -> ImageClassifier:
    if job.wildcards.experiment == "road_signs":
        return load_road_signs(Path(job.input.classifier), job.device)
    folder = fetched(job.input.classifier)
    return published_classifier(folder.name, job.device, folder / "model.safetensors")


def attack_picture(job: Job, kind: type[Attack], disguise: Disguise) -> None:
    """On ImageNet, a patch covers as much of the picture as the run's size does of the paper's 299 px."""
    classifier = load_classifier(job)
    path, target = read_task(job)
    options = dict(job.recipe["settings"])
    if job.wildcards.experiment != "road_signs":
        options["size"] = max(SMALLEST_PATCH, round(options["size"] * min(classifier.shape[1:]) / PAPER_SIDE))
    settings = kind.configured(job.device.type, **options)
    task = picture_task(classifier, fitted(open_picture(path), *classifier.shape[1:])[None], target, settings)
    store_attack(job, task, kind, settings, disguise)


def load_judge(job: Job) -> Callable[[Tensor], Tensor]:
    if job.recipe["judge"] == "own":
        references = load_tensors(Path(job.input.judge), "judge")[0]
    else:
        references = stored_references(SHIPPED_GENERATOR)
    weights = fetched(job.input.embedder) / "model.safetensors"
    return PictureJudge(references, picture_embedder(job.device, weights))
