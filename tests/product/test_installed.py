"""The package as a user gets it: from a wheel, outside the checkout."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image, ImageDraw
from skimage import data

from bugfool.classifiers.fitting import fit
from bugfool.classifiers.road_signs import RoadSignNet, augmented
from bugfool.core.pictures import write_picture
from bugfool.datasets import gtsrb
from bugfool.datasets.standins import drawings
from tests import torchscript
from tests.toys import SeesLight, hiss, hum, toy_picture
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


def prepare_signs(folder):
    """A model file, its labels, and the folders train and val."""
    signs, numbers = map(torch.from_numpy, drawings.signs("train", 200, 32))
    signs, numbers = (each[(numbers == 1) | (numbers == 8) | (numbers == 14)] for each in (signs, numbers))
    kinds, classes = numbers.unique(return_inverse=True)  # harden needs pictures of every class
    labels, network = [gtsrb.LABELS[kind] for kind in kinds], RoadSignNet(len(kinds), 4)
    fit(network, signs, classes, augmented, steps=200, batch=16, rate=3e-3)
    program = torch.export.export(network, (signs[:2] / 255,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    torch.export.save(program, folder / "signs.pt2")
    (folder / "signs.txt").write_text("\n".join(labels))
    for number in range(24):
        name = f"{'train' if number < 20 else 'val'}/{labels[classes[number]]}/{number}.png"
        write_picture(folder / name, signs[number])


def start_service(command, folder):
    service = subprocess.Popen([sys.executable, command.split()[1]], cwd=folder, stderr=subprocess.DEVNULL)
    while True:
        assert service.poll() is None
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", 8741)) == 0:
                return service
        time.sleep(0.1)


def test_each_kind_of_model_is_attacked(shell, tmp_path):
    import transformers

    Image.fromarray(data.chelsea()).save(tmp_path / "cat.jpg")
    model, pictures = SeesLight().eval(), (torch.rand(1, 3, 48, 48),)
    torch.export.save(torch.export.export(model, pictures), tmp_path / "model.pt2")
    torchscript.trace(model, pictures).save(tmp_path / "model.pt")
    toy_picture().save(tmp_path / "plain.png")
    config = transformers.Wav2Vec2Config(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
        conv_dim=(8,) * 7,
        num_labels=40,
    )
    transformers.Wav2Vec2ForSequenceClassification(config).save_pretrained(tmp_path / "ear")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path / "ear")
    soundfile.write(tmp_path / "hum.wav", hum(), 16000)
    soundfile.write(tmp_path / "hiss.wav", hiss(), 16000)

    for number, arguments in enumerate(
        [
            "attack cat.jpg --model microsoft/resnet-50 --no-judge",
            "attack plain.png --model model.pt2 --size 32 --no-judge",
            "attack plain.png --model model.pt --input-size 48 --size 32 --no-judge",
            "attack-audio hum.wav --model ./ear --disguise hiss.wav --snr 0",
        ]
    ):
        shell(f"bugfool {arguments} --untargeted --conditions exact --examples 1 --out out{number}", tmp_path)
        assert json.loads((tmp_path / f"out{number}/result.json").read_text())["settings"]["method"] == "fast"


def test_every_command_of_the_tutorial(shell, tmp_path, mirror):
    Image.fromarray(data.chelsea()).save(tmp_path / "cat.jpg")
    (tmp_path / "photos").mkdir()
    for name in ("coffee", "rocket", "astronaut"):
        Image.fromarray(getattr(data, name)()).save(tmp_path / f"photos/{name}.jpg")
    mask = Image.new("L", (451, 300))
    mask.paste(255, (150, 0, 451, 300))
    mask.save(tmp_path / "mask.png")
    draw_leaves(tmp_path / "leaves", 10)
    prepare_signs(tmp_path)
    shutil.copy(mirror / "paper_inputs/no.wav", tmp_path)

    commands = []
    for language, text in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL
    ):
        if language == "python":
            (tmp_path / text.split()[1]).write_text(text)
        else:
            commands += re.sub("bugfool (train|harden)", r"\g<0> --steps 2", text).splitlines()
    with ExitStack() as services:
        for command in commands:
            if command.endswith("&"):
                services.callback(start_service(command, tmp_path).kill)
            else:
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
        "attack large.jpg --untargeted --model mobilenetv3_small_100.lamb_in1k --examples 2 --out out",
        "apply out/patches/0000.png large.jpg --x 4000 --y 3000 --out pasted.png",
    ):
        assert int(shell(f"python peak.py bugfool {command}", tmp_path).split()[-1]) < 2 * 1024**2
