import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image
from skimage import data
from torch.nn import functional as F

import bugfool
from benchmarks.decoys import DECOYS, painted, tinted
from bugfool.analysis import judging
from bugfool.analysis.naturalness import (
    PictureJudge,
    kernel_distance,
    picture_embedder,
    picture_references,
    stored_references,
)
from bugfool.analysis.neighbours import share
from bugfool.core.pictures import greyed, resized, to_bytes, write_picture
from bugfool.datasets import moths
from bugfool.generators.cutouts import cut_out_all
from bugfool.generators.disguises import CutOuts, own_samples
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator, save_generator
from tests.toys import SIDE, ToyEar, ToyNet, hiss, hum, stubborn_net

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def embed():
    return picture_embedder(CPU)


@pytest.fixture(scope="module")
def generator():
    return load_generator(SHIPPED_GENERATOR, CPU)


@pytest.fixture(scope="module")
def made(generator):
    torch.manual_seed(0)
    return own_samples(generator, 20) / 255


@pytest.fixture(scope="module")
def real(mirror, embed):
    """Cut-outs that are not among the shipped references."""
    with moths.photographs(mirror / "eu_moths") as paths:
        cutouts = cut_out_all(paths[::20], moths=True)[0] / 255
    references = stored_references(SHIPPED_GENERATOR)["128.references"].float()
    return cutouts[(F.normalize(embed(cutouts)) @ F.normalize(references).T).amax(dim=1) < 0.99]


def outline(patches):
    """An embedder that costs nothing, and sees neither colour nor grain."""
    return F.adaptive_avg_pool2d(patches[:, 3:], 4).flatten(1)


def leaves(count, variety=0.05):
    """8-bit green ellipses with veins."""
    down, right = torch.meshgrid(2 * [torch.linspace(-1, 1, 128)], indexing="ij")
    width, veins = (low + span * torch.rand(count, 1, 1, 1) for low, span in ((0.4, 0.4), (20, 10)))
    green = torch.tensor([0.2, 0.55, 0.15]).view(3, 1, 1) + variety * torch.randn(count, 3, 1, 1)
    colour = green * (1 + 0.2 * (veins * (down + right.abs())).sin())
    return to_bytes(torch.cat([colour, ((right / width) ** 2 + (down / 0.95) ** 2 < 1).float()], dim=1))


@pytest.mark.slow
@pytest.mark.parametrize("size", [16, 32, 40, 48, 64, 96, 128, 160])
def test_real_moths_pass_at_every_size(real, size):
    assert len(real) >= 30 and bugfool.natural_share(resized(real, size)) >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("size", [32, 64, 96, 128])
def test_decoys_fail_at_every_size(real, size):
    shares = {name: bugfool.natural_share(spoil(resized(real, size))) for name, spoil in DECOYS.items()}
    assert all(passed <= (0.2 if "speckle" in name else 0.05) for name, passed in shares.items()), shares


@pytest.mark.slow
def test_a_large_patch_hides_no_speckle_and_a_middling_one_no_blur(real):
    assert bugfool.natural_share(DECOYS["grey speckle"](resized(real, 256))) <= 0.1
    assert bugfool.natural_share(resized(resized(real, 24), 96)) <= 0.1


@pytest.mark.slow
def test_real_moths_cut_out_by_other_code_pass(mirror):
    if not (mirror / "eu_moths/cutouts.zip").exists():
        pytest.skip("this mirror has no cut-outs")
    with zipfile.ZipFile(mirror / "eu_moths/cutouts.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith("webp")][::25]
        real = np.stack([Image.open(io.BytesIO(archive.read(name))).convert("RGBA") for name in names])
    assert bugfool.natural_share(real.transpose(0, 3, 1, 2) / 255) >= 0.85


def test_the_judge_tells_moths_from_moth_shapes(made):
    assert bugfool.natural_share(made) >= 0.75
    for colour in (torch.rand(20, 3, 1, 1), torch.rand(20, 3, 128, 128)):
        assert bugfool.natural_share(painted(made, colour)) == 0
    spotted = made.clone()
    spotted[:, :3, 52:76, 52:76] = torch.tensor([0.8, 0.1, 0.8]).view(3, 1, 1)
    assert bugfool.natural_share(spotted) == bugfool.natural_share(torch.zeros(1, 4, 32, 32)) == 0


def test_a_moths_colours_and_grain_on_a_square_are_no_moth(made):
    wings = made[:, :, 56:88, 48:80]
    assert bugfool.natural_share(wings) <= 0.1


def test_most_moths_of_fast_pass_for_real_ones():
    """On a real classifier, with the paper's patch on the paper's share of the picture."""
    classifier = bugfool.load_image_classifier("test_resnet.r160_in1k", device="cpu")
    picture = Image.fromarray(data.chelsea())
    record = bugfool.attack_image(classifier, picture, "Persian cat", examples=60, conditions="exact").record
    assert record.status == "solved" and record.control <= 0.2 and record.natural_share >= 0.5


@pytest.mark.parametrize("variety", [0, 0.05])
def test_colours_are_held_against_the_disguises_own(variety):
    judge = PictureJudge(picture_references(leaves(100, variety), outline), outline)
    for size in (24, 48, 96):
        unseen = resized(leaves(60, variety) / 255, size)
        assert share(judge(to_bytes(unseen))) >= 0.85
        assert not judge(to_bytes(unseen[:, [1, 0, 2, 3]])).any()  # as brown as a moth
    assert bugfool.natural_share(unseen) == 0


def test_draws_from_nearly_alike_items_pass_as_those_and_moths_do_not(embed, made):
    items = leaves(50, variety=0)
    judge = PictureJudge(picture_references(items, embed, (64,)), embed)
    assert share(judge(to_bytes(CutOuts(items).draw(30, 64)))) >= 0.85
    leafy_moths = resized(painted(made, items[:20, :3] / 255), 64)
    assert share(judge(to_bytes(leafy_moths))) <= 0.1


def test_each_patch_gets_its_own_verdict():
    items = leaves(60)
    judge = PictureJudge(picture_references(items, outline, (128,)), outline)
    mixed = torch.stack([items[:20], items[:20, [1, 0, 2, 3]]], dim=1).flatten(0, 1)
    verdicts = judge(mixed)
    assert verdicts.tolist() == [judge(patch[None]).item() for patch in mixed]
    assert verdicts[::2].any() and not verdicts[1::2].any() and judge(mixed[:0]).shape == (0,)


def test_a_file_with_only_embeddings_gets_colours_from_its_generator(generator, made, embed, tmp_path):
    kept = tuple(f"{size}.{name}" for size in (32, 64, 128) for name in ("references", "threshold"))
    shipped = stored_references(SHIPPED_GENERATOR)
    save_generator(tmp_path / "old.safetensors", generator, {key: shipped[key].float() for key in kept})
    judge = PictureJudge(stored_references(tmp_path / "old.safetensors"), embed)
    assert share(judge(to_bytes(resized(made, 48)))) >= 0.75
    assert not judge(to_bytes(tinted(resized(made, 48), 1.2, 0.7, 1.2))).any()


@pytest.mark.parametrize(
    ("patches", "message"),
    [
        ([torch.rand(4, 8, 8)], "not list"),
        (torch.rand(4, 8, 8), r"\[n, 4, side, side\]"),
        (torch.rand(2, 3, 8, 8), "RGBA"),
        (torch.rand(2, 4, 8, 9), "squares"),
        (torch.rand(2, 8, 8, 4), "channels-last"),
        (torch.rand(0, 4, 8, 8), "at least one patch"),
        (torch.rand(2, 4, 2, 2), "at least 4 px"),
        (torch.ones(2, 4, 8, 8, dtype=torch.uint8), "divide"),
        (torch.full((2, 4, 8, 8), 255.0), "255.00"),
        (torch.full((2, 4, 8, 8), -1.0), "-1.00"),
        (torch.full((2, 4, 8, 8), torch.nan), "nan"),
    ],
)
def test_natural_share_refuses_anything_but_rgba_squares(patches, message):
    with pytest.raises(bugfool.InputError, match=message):
        bugfool.natural_share(patches)


@pytest.fixture(scope="module")
def folder_of_leaves(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaves")
    torch.manual_seed(0)
    for number, leaf in enumerate(leaves(50)):
        write_picture(folder / f"{number}.png", leaf)
    return folder


def assert_not_judged(result, reason, folder):
    bugfool.save_result(result, folder / "out")
    record = bugfool.load_result(folder / "out").record
    assert record.natural_share is None and reason in record.not_judged
    with_examples = record.model_copy(update={"examples": 1})
    assert f"natural share not measured ({record.not_judged})" in with_examples.summary()


@pytest.mark.parametrize("reason", ["turned off", "50 items, and this has 1", "no references", "no example"])
def test_the_record_says_why_pictures_were_not_judged(reason, picture, quick, generator, tmp_path):
    save_generator(tmp_path / "bare.safetensors", generator)
    options = {
        "turned off": {"judge": False},
        "no references": {"disguise": tmp_path / "bare.safetensors"},
        "no example": {"disguise": None},
    }.get(reason, {})
    classifier = bugfool.ImageClassifier(stubborn_net(), SIDE, mean=0.5)
    result = bugfool.attack_image(classifier, picture, 1, **quick | {"size": 8, "max_passes": 4} | options)
    assert_not_judged(result, reason, tmp_path)


def test_an_interrupted_judge_keeps_the_examples(
    classifier, picture, quick, folder_of_leaves, tmp_path, monkeypatch
):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(judging, "picture_embedder", lambda _: interrupted)
    result = bugfool.attack_image(classifier, picture, 1, **quick | {"disguise": folder_of_leaves})
    assert result.record.examples and result.record.status == "interrupted"
    assert_not_judged(result, "interrupted", tmp_path)


def test_a_model_of_one_channel_is_not_blamed_for_grey_leaves(picture, quick, folder_of_leaves, monkeypatch):
    monkeypatch.setattr(judging, "picture_embedder", lambda _: outline)
    classifier = bugfool.ImageClassifier(ToyNet((1, SIDE, SIDE), 0.3), SIDE, mean=0.5, channels=1)
    result = bugfool.attack_image(classifier, picture, 1, **quick | {"disguise": folder_of_leaves})
    items = leaves(60)
    result.examples.patches[:] = to_bytes(greyed(resized(items[: result.record.examples] / 255, 24)))
    leaf_judge = judging.PictureJudging(items, CPU, on=True)
    leaf_judge.record(result)
    assert result.record.natural_share >= 0.75 and result.record.not_judged is None
    assert not leaf_judge.verdicts(result.examples.patches).any()


def test_the_record_says_why_sound_was_not_judged(tmp_path):
    soundfile.write(tmp_path / "hiss.wav", hiss(), 16000)
    ear, clip = bugfool.SoundClassifier(ToyEar()), torch.from_numpy(hum())
    result = bugfool.attack_audio(ear, clip, 1, disguise=tmp_path / "hiss.wav", examples=1, max_passes=20)
    assert_not_judged(result, "50 items", tmp_path)
    judging.SongJudging(None, ear).record(result)
    assert "no references" in result.record.not_judged


def test_the_judge_of_sound_needs_no_picture_model_and_the_rule_needs_neither():
    script = (
        "import sys, bugfool.analysis.neighbours; assert 'torchaudio' not in sys.modules;"
        "import bugfool.analysis.song_naturalness; assert 'timm' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_kid_is_zero_only_between_like_samples():
    a, b = torch.randn(2, 400, 16)
    assert abs(kernel_distance(a, b)) < 0.02 < 1 < kernel_distance(a, b + 1)
