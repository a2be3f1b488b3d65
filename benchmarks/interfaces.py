"""Whole commands and library calls, on small inputs and on ten times as much."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from PIL import Image
from skimage import data

import bugfool
from bugfool.analysis.places import confidence_map, relocate
from bugfool.classifiers.loading import cached
from bugfool.core.device import choose_device
from bugfool.datasets import moths
from bugfool.generators.cutouts import cut_out_all
from bugfool.generators.disguises import own_samples
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator
from bugfool.generators.rgba_training import train_generator

LIGHT = "mobilenetv3_small_100.lamb_in1k"


# A child inherits its parent's peak memory, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
assert subprocess.run(sys.argv[1:], capture_output=True).returncode in (0, 3)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def command(program: str, *arguments: object) -> dict[str, float]:
    line = [sys.executable, "-c", _MEASURE, Path(sys.executable).with_name(program), *map(str, arguments)]
    seconds, peak = map(float, subprocess.check_output(line).split())
    return {"seconds": seconds, "peak_mib": peak}


def _call(function: Callable[[], object]) -> dict[str, float]:
    began = time.perf_counter()
    function()
    return {"seconds": time.perf_counter() - began}


def time_interfaces() -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as name:
        folder, cat = Path(name), Image.fromarray(data.chelsea())
        cat.save(folder / "small.jpg")
        cat.resize((8000, 6000)).save(folder / "large.jpg")

        for count in (2, 20):
            (folder / f"{count} pictures").mkdir()
            for number in range(count):
                cat.rotate(number).save(folder / f"{count} pictures/{number}.jpg")

        def attack(picture: str, examples: int) -> dict[str, float]:
            source, out = folder / picture, folder / f"{Path(picture).stem}{examples}"
            options = ["--model", LIGHT, "--target", "peacock", "--examples", examples, "--out", out]
            return command("bugfool", "attack", source, *options, "--conditions", "exact")

        def digital(picture: str) -> dict[str, float]:
            options = ["--model", LIGHT, "--untargeted", "--out", folder / f"digital {picture}"]
            return command("bugfool", "attack", folder / picture, *options)

        patch = folder / "small30/patches/0000.png"
        rows = {
            "bugfool --help": command("bugfool", "--help"),
            "attack, 30 examples": attack("small.jpg", 30),
            "attack, 300 examples": attack("small.jpg", 300),
            "attack, 30 examples, 48 megapixels": attack("large.jpg", 30),
            "attack, 2 pictures": attack("2 pictures", 10),
            "attack, 20 pictures": attack("20 pictures", 10),
            "attack, digital, untargeted": digital("small.jpg"),
            "attack, digital, untargeted, 48 megapixels": digital("large.jpg"),
            "verify, 30 examples": command("bugfool", "verify", folder / "small30"),
            "verify, 300 examples": command("bugfool", "verify", folder / "small300"),
            "apply, 48 megapixels": command(
                "bugfool",
                "apply",
                patch,
                folder / "large.jpg",
                "--x",
                99,
                "--y",
                99,
                "--out",
                folder / "a.png",
            ),
            "dry run of scale=paper": command("snakemake", "--dry-run", "--config", "scale=paper"),
        }
        classifier, result = bugfool.load_image_classifier(LIGHT), bugfool.load_result(folder / "small300")
        rows["save_result, 300 examples"] = _call(partial(bugfool.save_result, result, folder / "again"))
        rows["relocation, 1,000 places"] = _call(partial(relocate, result, classifier, 100))
        rows["heatmap, 1,024 places"] = _call(partial(confidence_map, result, classifier, 7))
    with moths.photographs(cached(moths.EU, "BUGFOOL_MIRROR")) as paths:
        for count in (50, 500):
            rows[f"cut-outs, {count} photographs"] = _call(partial(cut_out_all, paths[:count], moths=True))
    generator = load_generator(SHIPPED_GENERATOR, choose_device())
    training = partial(train_generator, generator, own_samples(generator, 16), batch=8)
    for steps in (4, 40):
        rows[f"GAN, {steps} steps of 8"] = _call(partial(training, steps=steps))
    return pd.DataFrame(rows).T.reset_index(names="what")
