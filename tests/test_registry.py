"""A new attack is one file and one line of the registry."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.toys import halves

ROOT = Path(__file__).parent.parent
NEW_ATTACK = '''
import torch

from bugfool.attack.base import Attack, Proposal


class Bleach(Attack):
    """White squares at random places."""

    def propose(self):
        print("bleaching at", self.settings.size)
        ids = torch.randint(2**31, (self.settings.batch,), device=self.device)
        colours = 1 - 0.02 * torch.rand(len(ids), 3, *[self.settings.size] * 2, device=self.device)
        patches = torch.cat([colours, torch.ones_like(colours[:, :1])], dim=1)
        return Proposal(patches, 2 * torch.rand(len(ids), 3, device=self.device) - 1, ids)

    def update(self, proposal, trials, gradients):
        pass

    def base_patches(self, ids):
        return torch.zeros(len(ids), 4, self.settings.size, self.settings.size)
'''
USES = """
import sys
import bugfool
from bugfool.cli import main
from tests.toys import SeesHalves, halves

classifier = bugfool.ImageClassifier(SeesHalves(), 16)
options = {"disguise": sys.argv.pop(1), "conditions": "exact"}
result = bugfool.attack_image(classifier, halves(0, 20), 1, method="bleach", size=8, examples=2, **options)
bugfool.save_result(result, "python")
bugfool.audit(classifier, "data", "audit", sizes=4, max_passes=20, **options)
main()
"""


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """Runs Python in a copy of the sources that has the new attack."""
    folder = tmp_path_factory.mktemp("extended")
    for name in ("src", "workflow", "profiles"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("Snakefile", "params.yaml"):
        shutil.copy(ROOT / name, folder)
    (folder / "src/bugfool/attacks/bleach.py").write_text(NEW_ATTACK)
    text = (registry := folder / "src/bugfool/attacks/registry.py").read_text()
    entry = '"bleach": Bleach, "paper":'
    registry.write_text("from bugfool.attacks.bleach import Bleach\n" + text.replace('"paper":', entry, 1))

    def run(*arguments):
        env = os.environ | {"PYTHONPATH": f"{folder / 'src'}{os.pathsep}{ROOT}"}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return folder, run


def test_it_serves_python_the_command_and_an_audit(extended, sticker):
    folder, run = extended
    for side in (0, 1):
        (folder / f"data/{side}").mkdir(parents=True)
        halves(side, 100).save(folder / f"data/{side}/plain.png")
    halves(0, 20).save(folder / "picture.png")
    command = "attack picture.png --model tests.toys:SeesHalves --input-size 16 --target 1 --method bleach"
    options = "--size 8 --examples 2 --conditions exact --disguise square --out command"
    printed = run("-c", USES, sticker, *command.split(), *options.split())
    for name in ("python", "command"):
        record = json.loads((folder / name / "result.json").read_text())
        assert (record["status"], record["settings"]["method"]) == ("solved", "bleach")
    assert "bleaching at 4" in printed  # the audit's size


def test_the_workflow_plans_it(extended):
    _, run = extended
    config = ["experiments=[light]", "methods=[fast,bleach]"]
    planned = run("-m", "snakemake", "fig04_success", "--dry-run", "--cores", "1", "--config", *config)
    assert "attacks/light-00-bleach-optimised-128/result.json" in planned
