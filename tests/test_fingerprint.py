"""An edit reruns the jobs whose results it can change, and no others."""

import shutil
from pathlib import Path

import pytest

from bugfool import InputError
from bugfool.workflow import fingerprint as module

ROOT = Path(__file__).parent.parent
PICTURE_ATTACKS = {"attack fast", "attack query", "attack_paper"}
SOUND_ATTACKS = {"audio_attack_fast", "audio_attack_paper"}
COSTLY = PICTURE_ATTACKS | SOUND_ATTACKS | {"pretrain", "wgan", "wavegan"}


def fingerprints():
    jobs = {name: name.split() for name in {*COSTLY, "figure"}}
    return {
        name: module.fingerprint(ROOT / f"workflow/scripts/{script}.py", *method)
        for name, (script, *method) in jobs.items()
    }


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A copy to edit, and its fingerprints."""
    shutil.copytree(ROOT / "src", folder := tmp_path_factory.mktemp("copy") / "src")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_SOURCES", folder)
        yield folder, fingerprints()


@pytest.fixture
def rerun_after(sources, monkeypatch):
    folder, before = sources

    def edit(file, change):
        text = (path := folder / "bugfool" / file).read_text()
        assert change(text) != text
        path.write_text(change(text))
        # The others need not be parsed again.
        edited, unedited = module._Module(path), module._Module.at
        path.write_text(text)
        monkeypatch.setattr(module._Module, "at", lambda at: edited if at == path else unedited(at))
        return {name for name, after in fingerprints().items() if after != before[name]}

    return edit


def rebinding(name):
    return lambda text: f"{text}\n{name} = None\n"


@pytest.mark.parametrize(
    ("file", "name", "scripts"),
    [
        ("attacks/song.py", "with_gain", {"audio_attack_fast"}),
        ("attack/mix.py", "Mix", SOUND_ATTACKS),
        ("transforms/room.py", "sound_transformations", SOUND_ATTACKS),
        ("core/settings.py", "SoundSettings", {"audio_attack_fast"}),
        ("attacks/patch_pgd.py", "PatchPgd", {"attack fast"}),
        ("attacks/random_search.py", "RandomSearch", {"attack query"}),
        ("generators/paper_gan.py", "moth_game", {"attack_paper", "wgan"}),
        ("attack/criterion.py", "Criterion", PICTURE_ATTACKS | SOUND_ATTACKS),
        ("core/tuning.py", "descend", COSTLY - {"attack fast", "attack query"}),
        ("api/images.py", "attack_image", set()),
    ],
)
def test_a_change_of_code_touches_what_runs_it(rerun_after, file, name, scripts):
    assert rerun_after(file, rebinding(name)) & COSTLY == scripts


@pytest.mark.parametrize(
    ("old", "new", "touches"),
    [
        ("A docstring", "Other words", False),
        ("\n\n", "\n\n\n# a note\n", False),
        ("value: int", "value: float", False),
        ("too large", "too big", False),
        ("a log", "news", False),
        ("reading", "opening", False),
        ("unused = 1", "unused = 2", False),
        ("value > 3", "value > 4", True),
        ("ValueError", "KeyError", True),
        ("import floor as", "import ceil as", True),
    ],
)
def test_comments_layout_types_and_messages_touch_nothing(old, new, touches, tmp_path):
    script = '''"""A docstring."""
from math import floor as whole

def work(value: int):
    unused = 1
    print("a log")
    with refusing("reading", OSError):
        if value > 3:
            raise ValueError("too large")
    return whole(value)
'''
    (tmp_path / "a.py").write_text(script)
    (tmp_path / "b.py").write_text(script.replace(old, new))
    assert (module.fingerprint(tmp_path / "a.py") != module.fingerprint(tmp_path / "b.py")) == touches


def test_an_edit_to_a_figure_only_redraws_it(rerun_after):
    assert rerun_after("figures/charts.py", lambda text: f"{text}\nassert True\n") == {"figure"}


@pytest.mark.parametrize(
    "script",
    [
        "import bugfool\nbugfool.attack_image()",
        "import bugfool.attacks.patch_pgd\nbugfool.attacks.patch_pgd.PatchPgd()",
        "import bugfool.attacks.patch_pgd as quick\nquick.PatchPgd()",
        "from bugfool.api import attack_image\nattack_image()",
        "from bugfool import attack_image\nattack_image()",
        "from bugfool import api\napi.attack_image()",
    ],
)
def test_every_form_of_import_is_followed(script, rerun_after, tmp_path):
    (path := tmp_path / "script.py").write_text(script)
    before = module.fingerprint(path)
    rerun_after("attacks/patch_pgd.py", rebinding("PatchPgd"))
    assert module.fingerprint(path) != before


@pytest.mark.parametrize("script", ["from bugfool import *", "from . import helper"])
def test_an_import_that_cannot_be_followed_is_refused(script, tmp_path):
    (path := tmp_path / "script.py").write_text(script)
    with pytest.raises(InputError, match="cannot follow"):
        module.fingerprint(path)
