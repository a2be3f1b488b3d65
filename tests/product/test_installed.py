"""The package as a user gets it: from a wheel, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import data

from tests.workflow.checkout import ROOT, Checkout

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs commands in an environment whose bugfool is a wheel, built from a git URL."""
    base = tmp_path_factory.mktemp("installed")
    repository = Checkout.create(base / "repository", {}).path
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--wheel-dir", base, f"git+{repository.as_uri()}"], check=True
    )
    shutil.rmtree(repository)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", base / "venv"], check=True)
    subprocess.run(
        [*pip, "--python", base / "venv/bin/python", "install", "--no-deps", *base.glob("*.whl")], check=True
    )
    # The dependencies are borrowed: installing torch again would take minutes.
    [packages] = base.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    env = os.environ | {
        "PATH": f"{base / 'venv/bin'}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(base / "cache"),
    }
    env.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))  # noqa: PTH111

    def run(command, folder, **variables):
        done = subprocess.run(
            command, shell=True, cwd=folder, env=env | variables, text=True, capture_output=True
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    assert str(packages) in run("python -c 'import bugfool; print(bugfool.__file__)'", base)
    return run


def draw_leaves(folder, count):
    folder.mkdir()
    random, along = np.random.default_rng(0), np.linspace(0, np.pi, 40)
    for number in range(count):
        width, green = random.uniform(45, 75), tuple(random.integers((50, 100, 20), (130, 170, 60)).tolist())
        edge = [
            (100 + side * width * np.sin(a), 100 - side * 80 * np.cos(a)) for side in (1, -1) for a in along
        ]
        image = Image.new("RGB", (200, 200), (235, 230, 220))
        pen = ImageDraw.Draw(image)
        pen.polygon(edge, green)
        for y in range(50, 170, 20):
            pen.line([(100 - width / 2, y - 15), (100, y), (100 + width / 2, y - 15)], (40, 80, 30), 2)
        image.save(folder / f"leaf {number}.JPG")


def test_every_command_of_the_tutorial(shell, tmp_path, mirror):
    Image.fromarray(data.chelsea()).save(tmp_path / "cat.jpg")
    (tmp_path / "photos").mkdir()
    for name in ("coffee", "rocket", "astronaut"):
        Image.fromarray(getattr(data, name)()).save(tmp_path / f"photos/{name}.jpg")
    mask = Image.new("L", (451, 300))
    mask.paste(255, (150, 0, 451, 300))
    mask.save(tmp_path / "mask.png")
    draw_leaves(tmp_path / "leaves", 10)
    shutil.copy(mirror / "paper_inputs/no.wav", tmp_path)

    commands = []
    for language, text in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL
    ):
        if language == "python":
            (tmp_path / text.split()[1]).write_text(text)
        else:
            commands += text.replace("bugfool train", "bugfool train --steps 2").splitlines()
    for command in commands:
        shell(command, tmp_path, BUGFOOL_MIRROR=str(mirror))
    assert len(commands) > 10 and (tmp_path / "from-python/examples/0004.png").exists()


def test_a_48_megapixel_photograph_stays_under_2_gib(shell, tmp_path):
    Image.fromarray(data.chelsea()).resize((8000, 6000)).save(tmp_path / "large.jpg")
    (tmp_path / "peak.py").write_text(
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    for command in (
        "attack large.jpg --target peacock --model mobilenetv3_small_100.lamb_in1k --examples 2 --out out",
        "apply out/patches/0000.png large.jpg --x 4000 --y 3000 --out pasted.png",
    ):
        assert int(shell(f"python peak.py bugfool {command}", tmp_path).split()[-1]) < 2 * 1024**2
