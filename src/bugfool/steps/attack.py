"""One attack on one picture."""

from pathlib import Path
from typing import Any

from bugfool.attack import methods
from bugfool.attack.paste import Paste
from bugfool.attack.task import Task
from bugfool.core.pictures import fitted, open_picture
from bugfool.core.settings import AttackSettings
from bugfool.core.weights import load_tensors
from bugfool.generators.disguises import Generated
from bugfool.generators.paper_gan import KIND
from bugfool.generators.rgba_gan import load_generator
from bugfool.steps.picture_models import load_model
from bugfool.steps.running import attack_and_store
from bugfool.steps.tasks import read_task
from bugfool.steps.wgan import new_game
from bugfool.steps.workspace import WEIGHTS, Workspace


def run(
    work: Workspace,
    settings: AttackSettings,
    tasks: Path,
    task: int,
    model: dict[str, Any],
    generator: Path | None,
    cutouts: Path | None = None,
    wgan: Path | None = None,
) -> None:
    if (found := read_task(tasks, task)) is None:
        return
    path, target = found
    classifier = load_model(**model, device=work.device)
    overlay = Paste(fitted(open_picture(path), *classifier.shape[1:])[None], settings.size)

    def build(task: Task, settings: AttackSettings) -> methods.Method:
        if cutouts and wgan:
            game = new_game(cutouts, generator, settings.size, work.device)
            game.load_state_dict(load_tensors(wgan / WEIGHTS, KIND)[0])
            return methods.paper(task, settings, game, published=generator is None)
        assert generator
        return methods.fast(task, settings, Generated(load_generator(generator / WEIGHTS, work.device)))

    attack_and_store(work, Task.of(classifier, overlay, target), settings, build)
