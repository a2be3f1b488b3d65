"""The NIPS-17 tasks, or their stand-ins."""

import shutil
from pathlib import Path

from bugfool.datasets import nips17
from bugfool.datasets.standins import photographs
from bugfool.steps.tasks import write_tasks
from bugfool.steps.workspace import Workspace


def run(work: Workspace, data: Path | None) -> None:
    tasks = nips17.read_tasks(data) if data else photographs.read_tasks()
    for path, _ in tasks:
        shutil.copyfile(path, work.folder / path.name)
    write_tasks(work.folder, [path.name for path, _ in tasks], [target for _, target in tasks])
