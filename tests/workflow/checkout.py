"""A copy of this repository, in which the real commands run."""

import copy
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
SNAKEMAKE = ("snakemake", "--cores", "all")

TINY = {  # its patch covers the whole picture, which is the easiest task
    "experiments": ["light"],
    "methods": ["fast"],
    "placements": ["random"],
    "sizes": [299],
    "checkpoint_seconds": 0.5,
    "scales.demo.pretraining": {"from_shipped": True, "steps": 8, "batch": 2, "kid_samples": 16},
    "scales.demo.light.tasks": 2,
    "scales.demo.light.survival": None,
    "scales.demo.light.examples": 2,
    "scales.demo.light.relocated_examples": 1,
    "scales.demo.light.passes.fast": 200,
}


class Checkout:
    def __init__(self, path):
        self.path = path
        dropped = ("GIT_", "BUGFOOL_", "PYTHONDONTWRITEBYTECODE")  # or each job compiles the sources again
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(dropped)}
        identity = {
            f"GIT_{role}_{key}": value
            for role in ("AUTHOR", "COMMITTER")
            for key, value in {"NAME": "test", "EMAIL": "test@example.org"}.items()
        }
        self.env = inherited | identity | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        self.env["DVC_SITE_CACHE_DIR"] = str(path.parent / "dvc-site-cache")

    @classmethod
    def create(cls, path, params=TINY):
        listed = subprocess.check_output(
            ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT, text=True
        )
        for name in filter(None, listed.split("\0")):
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, path / name)
        checkout = cls(path)
        checkout.set(params)
        checkout.run("git", "init", "--quiet")
        checkout.commit()
        return checkout

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--allow-empty", "--message", "state")

    def set(self, params):
        yaml = YAML()
        content = yaml.load(self.path / "params.yaml")
        for dotted, value in params.items():
            *parents, key = dotted.split(".")
            # A later key may reach into this value, which other tests share.
            (content.mlget(parents) if parents else content)[key] = copy.deepcopy(value)
        yaml.dump(content, self.path / "params.yaml")

    def replace(self, file, old, new):
        text = (self.path / file).read_text()
        assert old in text
        (self.path / file).write_text(text.replace(old, new))

    def append(self, file, text):
        with (self.path / file).open("a") as opened:
            opened.write(text)

    def run(self, *command, ok=True):
        """What the command printed."""
        done = subprocess.run(
            command,
            cwd=self.path,
            env=self.env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=1500,
        )
        assert (done.returncode == 0) == ok, done.stdout[-6000:]
        return done.stdout

    def start(self, *command):
        with (self.path.parent / "background.log").open("a") as log:
            return subprocess.Popen(
                command, cwd=self.path, env=self.env, stdout=log, stderr=log, start_new_session=True
            )

    def wait_for(self, condition, process):
        while not (found := condition()):
            assert process.poll() is None, (self.path.parent / "background.log").read_text()[-6000:]
            time.sleep(0.05)
        return found

    def kill_when(self, condition, *command):
        process = self.start(*command)
        try:
            self.wait_for(condition, process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def has(self, pattern):
        return lambda: list(self.path.glob(pattern))

    def planned(self, *arguments):
        """The rules that a dry run would run, and the folder that each of their jobs would fill."""
        return jobs_in(self.run(*SNAKEMAKE, *arguments, "--dry-run"))


def jobs_in(output):
    rules = {}
    for rule, file in re.findall(r"rule (\w+):\n(?: +input: .*\n)? +output: ([^,\n]+)", output):
        rules.setdefault(rule, set()).add(Path(file).parent.name)
    return rules
