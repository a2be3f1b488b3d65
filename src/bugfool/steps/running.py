"""Running one attack in the workflow."""

from collections.abc import Callable

from bugfool.attack.loop import run_attack
from bugfool.attack.methods import Method
from bugfool.attack.store import write_result
from bugfool.attack.task import Task
from bugfool.core.settings import AttackSettings
from bugfool.steps.workspace import Workspace


def attack_and_store(
    work: Workspace,
    task: Task,
    settings: AttackSettings,
    build: Callable[[Task, AttackSettings], Method],
    **disguise: object,
) -> None:
    result = run_attack(task, settings, build, checkpoint=work.checkpoint)
    if result.record.status == "interrupted":
        raise KeyboardInterrupt  # half a run must not get its key
    result.record.data = work.data
    result.record.disguise |= disguise
    write_result(work.folder, result, packed=True)
