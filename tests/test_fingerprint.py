"""An edit reruns the jobs whose results it can change, and no others."""

import shutil
from pathlib import Path

import pytest

from bugfool import InputError
from bugfool.workflow import fingerprint as module

ROOT = Path(__file__).parent.parent
PICTURE_ATTACKS = {"attack_fast", "attack_paper"}
SOUND_ATTACKS = {"audio_attack_fast", "audio_attack_paper"}
COSTLY = PICTURE_ATTACKS | SOUND_ATTACKS | {"pretrain", "wgan", "wavegan"}


def fingerprints():
    return {name: module.fingerprint(ROOT / f"workflow/scripts/{name}.py") for name in {*COSTLY, "figure"}}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    shutil.copytree(ROOT / "src", folder := tmp_path_factory.mktemp("copy") / "src")
    return folder


@pytest.fixture
def rerun_after(sources, monkeypatch):
    monkeypatch.setattr(module, "_SOURCES", sources)

    def edit(file, old, new):
        before, text = fingerprints(), (path := sources / "bugfool" / file).read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        # The others need not be parsed again.
        edited, unedited = module._Module(path), module._Module.at
        path.write_text(text)
        monkeypatch.setattr(module._Module, "at", lambda at: edited if at == path else unedited(at))
        return {name for name, after in fingerprints().items() if after != before[name]}

    return edit


@pytest.mark.parametrize(
    ("file", "old", "new", "scripts"),
    [
        ("methods/song.py", "MAX_DECIBELS = 12", "MAX_DECIBELS = 9", {"audio_attack_fast"}),
        ("attack/mix.py", ".round()", ".floor()", SOUND_ATTACKS),
        ("attack/room.py", "_GAIN = 6.0", "_GAIN = 3.0", SOUND_ATTACKS),
        ("core/sound.py", "RATE = 16_000", "RATE = 8000", SOUND_ATTACKS),
        ("core/settings.py", "snr: Decibels = 20.0", "snr: Decibels = 9.0", {"audio_attack_fast"}),
        ("methods/runners.py", "_PEAK = 4.0", "_PEAK = 3.0", {"attack_fast"}),
        ("generators/paper_gan.py", "200 / 255", "0.8", {"attack_paper", "wgan"}),
        ("attack/goal.py", "1e-3", "1e-2", PICTURE_ATTACKS | SOUND_ATTACKS),
        ("core/tuning.py", "optimiser.zero_grad()", "optimiser.zero_grad(False)", COSTLY - {"attack_fast"}),
        (
            "core/jitter.py",
            "import functional as F",
            "import init as F",
            COSTLY - {"wavegan"} - SOUND_ATTACKS,
        ),
        ("cli/attack.py", "= 10", "= 11", set()),
        ("figures/charts.py", "share of tasks solved", "solved", set()),
    ],
)
def test_a_change_of_code_touches_what_runs_it(rerun_after, file, old, new, scripts):
    assert rerun_after(file, old, new) & COSTLY == scripts


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("attack/loop.py", '"""The one', '# a note\n"""Our one'),
        ("attack/loop.py", "\n\n", "\n\n\n"),
        ("attack/goal.py", "logits: Tensor", "logits: object"),
        ("core/weights.py", "upgrade to read it", "please upgrade"),
        ("core/weights.py", "cannot read {path}", "unable to read {path}"),
        ("core/errors.py", "{what}: ", "{what} - "),
        ("core/checkpoint.py", "resumed from", "going on from"),
        ("classifiers/logits.py", "multi-label", "multilabel"),
    ],
)
def test_comments_layout_types_and_messages_touch_nothing(rerun_after, file, old, new):
    assert rerun_after(file, old, new) == set()


def test_an_edit_to_a_figure_redraws_it(rerun_after):
    assert rerun_after("figures/charts.py", "share of tasks solved", "solved") == {"figure"}


@pytest.mark.parametrize(
    "script",
    [
        "import bugfool\nbugfool.attack_image()",
        "import bugfool.methods.fast\nbugfool.methods.fast.attack()",
        "import bugfool.methods.fast as quick\nquick.attack()",
        "from bugfool.api import attack_image\nattack_image()",
        "from bugfool import attack_image\nattack_image()",
        "from bugfool import api\napi.attack_image()",
    ],
)
def test_every_form_of_import_is_followed(script, rerun_after, tmp_path):
    (path := tmp_path / "script.py").write_text(script)
    before = module.fingerprint(path)
    rerun_after("methods/runners.py", "_PEAK = 4.0", "_PEAK = 3.0")
    assert module.fingerprint(path) != before


@pytest.mark.parametrize("script", ["from bugfool import *", "from . import helper"])
def test_an_import_that_cannot_be_followed_is_refused(script, tmp_path):
    (path := tmp_path / "script.py").write_text(script)
    with pytest.raises(InputError, match="cannot follow"):
        module.fingerprint(path)
