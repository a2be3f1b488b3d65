import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from PIL import Image

import bugfool
from tests.toys import LABELS, SIDE, ToyNet, toy_picture

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

MIRROR = os.environ.get("BUGFOOL_MIRROR")
LONGEST_GROUPS = ("test_installed", "finished", "test_demo", "test_slurm", "test_snakemake", "test_rules")


def group_of(item):
    return "finished" if "finished" in item.fixturenames else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps tests that share a costly fixture on one worker, and leaves no long group to run alone."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    ranks = {group: rank for rank, group in enumerate(LONGEST_GROUPS)}
    items.sort(key=lambda item: ranks.get(group_of(item), len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def hidden_mirror():
    """Only tests that ask for it may see it. Removed on import, it would never reach the workers."""
    os.environ.pop("BUGFOOL_MIRROR", None)


@pytest.fixture(scope="session")
def mirror():
    if not MIRROR:
        pytest.skip("needs the real data sets: set BUGFOOL_MIRROR")
    return Path(MIRROR).resolve()


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def classifier():
    return bugfool.ImageClassifier(ToyNet(), SIDE, mean=0.5, labels=LABELS)


@pytest.fixture(scope="session")
def picture(tmp_path_factory):
    path = tmp_path_factory.mktemp("inputs") / "picture.png"
    toy_picture().save(path)
    return path


@pytest.fixture(scope="session")
def sticker(tmp_path_factory):
    """A disguise that costs nothing to draw from."""
    path = tmp_path_factory.mktemp("inputs") / "sticker.png"
    image = Image.new("RGBA", (40, 40))
    image.paste((140, 110, 90, 255), (4, 2, 36, 38))
    image.save(path)
    return path


@pytest.fixture
def quick(sticker):
    return {"size": 24, "examples": 4, "disguise": sticker, "max_passes": 1500, "conditions": "exact"}
