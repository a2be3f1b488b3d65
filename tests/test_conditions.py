import itertools

import numpy as np
import pytest
import soundfile
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import bugfool
from bugfool.attack.base import Trials
from bugfool.attack.mix import Mix
from bugfool.attack.paste import Paste
from bugfool.attack.queries import QueryCounter
from bugfool.attack.verify import Verifier
from bugfool.attacks.margins import Margins
from bugfool.attacks.tasks import picture_task
from bugfool.core.device import seeded
from bugfool.core.framing import Framing
from bugfool.core.jpeg import SoftJpeg, through_jpeg
from bugfool.core.pictures import to_tensor
from bugfool.core.settings import FastSettings
from bugfool.transforms.camera import Camera, picture_transformations
from bugfool.transforms.photo import Photo
from bugfool.transforms.room import sound_transformations
from tests.test_driver import attack, victim
from tests.toys import BROWN, SIDE, SeesLight, ToyEar, hiss, hum, toy_picture

CAT = Image.fromarray(data.chelsea())
FIRST = torch.tensor([0])


@pytest.mark.parametrize("quality", [70, 95])
def test_soft_jpeg_makes_the_errors_of_the_real_codec(quality):
    picture = to_tensor(CAT.resize((90, 60)))
    real = through_jpeg(picture, quality).float()
    soft = 255 * SoftJpeg()(picture[None] / 255, torch.tensor([quality]))[0]
    assert (soft - real).abs().mean() < 0.7 * (picture - real).abs().mean()


@pytest.mark.parametrize("name", ["digital", "physical"])
@pytest.mark.parametrize("codec_device", ["cpu", None])  # without one, as on CUDA
def test_training_and_checking_take_the_same_sample_by_different_means(name, codec_device, monkeypatch):
    monkeypatch.setattr("bugfool.transforms.camera._CODEC_DEVICE", codec_device)
    overlay, conditions = Paste(to_tensor(CAT.resize((120, 80)))[None], 32), picture_transformations()[name]
    patch, pose = BROWN[..., :32, :32], torch.tensor([[70.0, 40, 20]])
    floats = (patch / 255).requires_grad_()
    with seeded(3):
        simulated = conditions.simulate(overlay, FIRST, floats, pose)
    with seeded(3):
        real = conditions.sample(overlay, FIRST, patch, pose) / 255
    exact = overlay.render(FIRST, patch, pose) / 255
    assert (simulated - real).abs().mean() < 0.4 * (exact - real).abs().mean()
    assert torch.autograd.grad(simulated.sum(), floats)[0][:, :3].min() > 0


@given(st.sampled_from(["digital", "physical"]), st.floats(-180, 180), st.integers(0, 1000))
def test_the_gradient_of_a_sample_leads_back_to_the_pixels_that_made_it(name, angle, seed):
    overlay, camera = (
        Paste(torch.zeros(1, 3, 96, 128, dtype=torch.uint8), 32),
        picture_transformations()[name],
    )
    plain, pose = torch.ones(1, 4, 32, 32), torch.tensor([[70.0, 44, angle]])
    plain[:, :3] = 0.2
    spotted = plain.clone()
    spotted[:, :3, 4:8, 22:26] = 0.8
    samples = []
    for patch in (spotted, plain.requires_grad_()):
        with seeded(seed):
            samples.append(camera.simulate(overlay, FIRST, patch, pose))
    (slope,) = torch.autograd.grad(samples[1], plain, samples[0] - samples[1].detach())
    assert torch.cosine_similarity(slope.flatten(), (spotted - plain).flatten(), dim=0) > 0.8


@pytest.mark.parametrize("name", ["digital", "physical"])
def test_a_sample_of_a_sound_keeps_its_pitch_and_stays_within_6_db_and_an_echo(name):
    clip = torch.from_numpy(hum() * 32767).short()
    input_ids, silence = FIRST.expand(8), torch.zeros(8, 4000, dtype=torch.int16)
    samples = (
        sound_transformations(16000)[name]
        .sample(Mix(clip[None], 4000), input_ids, silence, torch.zeros(8, 1))
        .float()
    )
    assert (torch.fft.rfft(samples).abs().argmax(dim=1) - 300).abs().max() <= 1
    gains = 20 * (samples.norm(dim=1) / clip.float().norm()).log10()
    assert gains.std() > 1 and gains.abs().max() < (6.5 if name == "digital" else 16)


@given(st.integers(40, 500), st.integers(40, 500), st.sampled_from([0.875, 0.95, 1.0, 1.15]))
def test_framing_agrees_with_timm(width, height, crop):
    image = CAT.resize((width, height))
    transform = timm.data.create_transform(
        64, crop_pct=crop, interpolation="bicubic", mean=(0,) * 3, std=(1,) * 3
    )
    ours = Framing(crop, squash=False)(image, (64, 64))
    assert (ours - 255 * transform(image)).abs().max() <= 2.01


@given(st.sampled_from([(700, 300), (150, 400)]), st.booleans(), st.floats(12, 52), st.floats(-180, 180))
def test_a_photo_shows_the_model_its_example_and_changes_nothing_else(size, squash, x, angle):
    original = CAT.resize(size)
    photo = Photo(original.copy, size, Framing(0.875, squash), (64, 64))
    patch, pose = torch.full((4, 24, 24), 255, dtype=torch.uint8), torch.tensor([x, 30, angle])
    example = Paste(photo.framing(original, photo.shape)[None], 24).render(FIRST, patch[None], pose[None])[0]
    assert (photo.as_input(patch, pose).float() - example).abs().mean() < 1.3
    changed = (np.asarray(photo.attacked(patch, pose)) != np.asarray(original)).any(axis=2)
    left, top, right, bottom = photo.framing.box(size, photo.shape)
    assert 0 < changed.sum() < 0.3 * (right - left) * (bottom - top)


def test_a_margin_is_safe_only_if_steady_and_seen_often():
    margins = Margins(3)
    for number in range(12):
        margins.record(torch.tensor([0, 1]), torch.tensor([2.0, 1.0]) + (-1) ** number * torch.tensor([1, 3]))
    margins.record(torch.tensor([2]), torch.tensor([9.0]))
    assert margins.safe(1.0).tolist() == [True, False, False]


def test_examples_that_were_trained_to_survive_do_and_exact_ones_do_not():
    exact, lasting = (attack(victim(method), method).record for method in ("fast", "eot"))
    assert exact.survival_conditions == lasting.survival_conditions == "digital"
    assert exact.survival < 0.3 and lasting.survival > 0.8 and lasting.survival_views == 50


@pytest.mark.parametrize(("hits", "examples"), [(7, 0), (8, 1)])
def test_an_example_must_hold_in_8_of_10_samples(monkeypatch, hits, examples):
    shown = itertools.cycle([False] * (10 - hits) + [True] * hits)

    def sample(self, overlay, input_ids, patches, poses):
        good = torch.tensor([next(shown) for _ in input_ids]).view(-1, 1, 1, 1)
        return torch.where(good, overlay.render(input_ids, patches, poses), overlay.clean[input_ids])

    found = attack(victim("eot"), "eot", examples=1)
    task = picture_task(victim("eot"), found.overlay.clean, 1, FastSettings(**found.record.settings))
    verifier = Verifier(task, 1, QueryCounter(task.classifier, 1, 100))
    monkeypatch.setattr(Camera, "sample", sample)
    input_ids, patches, poses, *_ = found.examples
    verifier.verify(Trials(FIRST, input_ids, patches / 255, poses, FIRST, FIRST, FIRST), 0.0 * patches)
    assert len(verifier.examples().patches) == examples


def test_the_defaults_are_digital_with_photos_that_open_again(sticker, tmp_path):
    classifier = bugfool.ImageClassifier(SeesLight(28.5), SIDE, crop=0.9)
    result = bugfool.attack_image(classifier, toy_picture(size=(300, 200)), 1, disguise=sticker)
    bugfool.save_result(result, tmp_path)
    assert (result.record.settings["conditions"], result.record.examples, result.record.patch_size) == (
        "digital",
        10,
        21,
    )
    photos = [photo() for photo in bugfool.load_result(tmp_path).photos]
    assert [photo.size for photo in photos] == [(300, 200)] * 10
    inputs = torch.stack([classifier.framing(photo, (SIDE, SIDE)) for photo in photos]) / 255
    assert classifier.classify(inputs).argmax(dim=1).tolist() == [1] * 10


@pytest.mark.parametrize(("size", "side"), [("50%", 24), (" 30 % ", 14), ("20px", 20), ("20", 20)])
def test_a_size_is_pixels_or_a_share(classifier, picture, quick, size, side):
    assert (
        bugfool.attack_image(
            classifier, picture, 1, **quick | {"size": size, "max_passes": 1}
        ).record.patch_size
        == side
    )


def test_birdsong_survives_a_room(tmp_path):
    soundfile.write(tmp_path / "hiss.wav", hiss(), 16000)
    clip, ear = torch.from_numpy(hum()).float(), bugfool.SoundClassifier(ToyEar())
    record = bugfool.attack_audio(
        ear, clip, 1, disguise=tmp_path / "hiss.wav", snr=10, examples=2, conditions="physical"
    ).record
    assert (record.status, record.survival_conditions) == ("solved", "physical") and record.survival >= 0.8


def test_a_simulated_print_can_be_as_pale_as_a_real_one():
    """One published printer and camera send black to 60 of 255, and leave 66% of the contrast."""
    overlay, patch = Paste(torch.full((1, 3, 96, 96), 128, dtype=torch.uint8), 64), torch.ones(1, 4, 64, 64)
    input_ids, poses = FIRST.expand(100), torch.tensor([[48.0, 48, 0]]).expand(100, -1)

    def printed(level, conditions):
        patch[:, :3] = level
        with seeded(0):
            samples = picture_transformations()[conditions].simulate(
                overlay, input_ids, patch.expand(100, -1, -1, -1), poses
            )
        return samples[..., 44:52, 44:52].mean(dim=(1, 2, 3))

    black, white = printed(0, "physical"), printed(1, "physical")
    assert ((black > 60 / 255) & (white - black < 0.66)).any() and black.min() < 0.03
    assert printed(0, "digital").max() < 0.02
