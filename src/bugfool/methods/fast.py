"""`fast` for pictures: frozen draws under a faint texture."""

import torch

from bugfool.attack.loop import UNWATCHED, Watch, run_attack
from bugfool.attack.method import Method, log_odds_loss
from bugfool.attack.paste import Paste
from bugfool.attack.placement import Placement, RankPepg
from bugfool.attack.result import Result
from bugfool.attack.task import Task
from bugfool.core.settings import FastSettings
from bugfool.generators.disguises import Disguise
from bugfool.methods.race import OwnPlaces, Race, lanes
from bugfool.methods.reserve import Reserve

_PATIENCE, _PATIENCE_IN_VIEWS = 400, 1000  # iterations
_PASSES_FOR_A_RUNNER = 25  # a short budget cannot afford a full race


def attack(task: Task, settings: FastSettings, disguise: Disguise, watch: Watch = UNWATCHED) -> Result:
    return run_attack(task, settings, lambda: assemble(task, settings, disguise), watch)


def assemble(task: Task, settings: FastSettings, disguise: Disguise) -> Method:
    assert isinstance(task.overlay, Paste)
    # The smaller the patch, the more depends on its place.
    wanted = round(settings.runners.count * min(4, max(1, (64 / settings.size) ** 2)))
    count = max(lanes(settings), min(wanted, settings.max_passes // _PASSES_FOR_A_RUNNER))
    if settings.placement == "pepg":
        count = 1  # one search for a place
    # A patch that must survive needs more room, and a closer successor, than an exact one.
    choice = 1 if task.conditions.is_exact else 3
    draws = disguise.draw(choice * count, settings.size)
    race = Race(
        draws[draws[:, 3].sum(dim=(1, 2)).topk(count).indices],
        task.overlay.starts(task.sensitivity, count),
        Reserve(disguise, settings.size, min(settings.texture.reserve, 2 * choice * settings.examples)),
        settings,
    ).to(task.classifier.device)
    facts = {"items": disguise.items}
    if settings.placement == "random":
        return Method(race, Placement(torch.zeros(3)), log_odds_loss, train_on=settings.train_on, facts=facts)
    patience = _PATIENCE if task.conditions.is_exact else _PATIENCE_IN_VIEWS
    placement = RankPepg(race.places[0]) if settings.placement == "pepg" else OwnPlaces(race)
    return Method(race, placement, log_odds_loss, patience=patience, facts=facts)
