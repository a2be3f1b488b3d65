import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from bugfool import InputError
from bugfool.analysis.variety import variety
from bugfool.core.checkpoint import Checkpoint
from bugfool.core.device import seeded
from bugfool.core.pictures import resized, to_bytes
from bugfool.generators.chirps import song_clips
from bugfool.generators.cutouts import cut_out
from bugfool.generators.disguises import Generated
from bugfool.generators.paper_gan import ResidualGenerator, published_game
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, RgbaGenerator, load_generator
from bugfool.generators.rgba_training import train_generator
from bugfool.generators.wasserstein import gradient_penalty
from bugfool.generators.wavegan import WaveGenerator
from tests.test_loop import BROWN

CPU = torch.device("cpu")


def photograph(points, ground=(225, 225, 220)):
    image = Image.new("RGB", (240, 180), ground)
    ImageDraw.Draw(image).polygon(points, (110, 70, 40))
    grain = np.random.default_rng(0).normal(0, 4, (180, 240, 3))
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))


PINNED = [(30, 35), (120, 60), (210, 35), (180, 140), (120, 125), (60, 140)]


@pytest.mark.parametrize("ground", [(225, 225, 220), (90, 130, 190), (15, 15, 15)])
def test_a_pinned_moth_is_cut_from_a_plain_ground(ground):
    cutout = cut_out(photograph(PINNED, ground), moths=True)
    solid = cutout[3] > 250
    assert solid.float().mean() == pytest.approx(12750 / (1.05 * 180) ** 2, rel=0.15)
    assert (cutout[:3, solid].float().median(1).values - torch.tensor([110, 70, 40])).abs().max() < 3


def test_a_jpeg_on_a_perfectly_even_ground_gets_no_halo(tmp_path):
    image = Image.new("RGB", (200, 200), (235, 230, 220))
    ImageDraw.Draw(image).ellipse((40, 20, 160, 180), (70, 140, 40))
    image.save(tmp_path / "leaf.jpg")
    cutout = cut_out(Image.open(tmp_path / "leaf.jpg"))
    assert (cutout[2, cutout[3] > 128] > 180).float().mean() < 0.06


def test_only_moths_must_be_symmetric():
    lopsided = photograph([(40, 20), (40, 160), (200, 160)])
    assert cut_out(lopsided)[3].max() == 255
    with pytest.raises(InputError, match="not symmetric"):
        cut_out(lopsided, moths=True)


def test_an_empty_photograph_is_rejected():
    with pytest.raises(InputError):
        cut_out(Image.new("RGB", (100, 100), "grey"))


def test_resizing_takes_no_colour_from_transparent_pixels():
    patch = torch.tensor([[[1.0, 0], [0, 0]], [[0, 1], [1, 1]], [[0, 0], [0, 0]], [[1, 0], [0, 0]]])
    assert resized(patch[None], 1).flatten().tolist() == [1, 0, 0, 0.25]


def test_draws_are_the_generators_larger_moths():
    generator = load_generator(SHIPPED_GENERATOR, CPU)
    chosen, ordinary = Generated(generator).draw(16, 50), generator(0.8 * generator.latents(16))
    assert chosen.shape == (16, 4, 50, 50)
    assert chosen[:, 3].mean() > ordinary[:, 3].mean() + 0.04


def test_large_draws_are_more_varied_than_small_ones():
    moths = Generated(load_generator(SHIPPED_GENERATOR, CPU))
    large, small = (variety(to_bytes(moths.draw(24, size)))["silhouette_variety"] for size in (128, 32))
    assert large > small + 0.05


def test_the_gradient_penalty_against_hand_calculations():
    slope = torch.tensor([3.0, 4.0], requires_grad=True)
    penalty = gradient_penalty(lambda x: x @ slope, torch.rand(5, 2), torch.rand(5, 2))
    penalty.backward()
    assert penalty.item() == pytest.approx((5 - 1) ** 2)
    assert slope.grad.tolist() == pytest.approx([2 * 4 * 3 / 5, 2 * 4 * 4 / 5])
    # For x^2 between 0 and 1, the mean of (2u - 1)^2 over uniform u is 1/3.
    curved = gradient_penalty(torch.square, torch.zeros(20000, 1), torch.ones(20000, 1))
    assert curved.item() == pytest.approx(1 / 3, abs=0.01)


def test_wgan_training_moves_towards_the_real_colour():
    game = published_game(BROWN, 16, CPU, width=1)
    game.generator_optimiser.param_groups[0]["lr"] = 2e-3

    def gap():
        return (game.generator(game.generator.latents(32)).mean(0) - game.real(32).mean(0)).abs().mean()

    before = gap()
    game.pretrain(160, 8)
    assert gap() < 0.7 * before


@pytest.mark.parametrize("size", [32, 64, 128])
def test_the_published_generator_has_its_published_shape(size):
    with torch.device("meta"):
        generator = ResidualGenerator(size, 8)
        assert generator.project.out_features == 8 * size * 8 * 8
        assert generator(generator.latents(2)).shape == (2, 3, size, size)


def test_near_white_is_transparent():
    pixels = torch.tensor([[200, 200, 200], [255, 199, 255]]).T[None, :, None] / 255
    assert ResidualGenerator(16, 1).as_patch(pixels)[0, 3, 0].tolist() == [0, 1]


def test_wavegan_makes_16384_samples():
    generator = WaveGenerator(1)
    assert generator(generator.latents(3)).shape == (3, 16384)


def test_gan_training_resumes_as_if_unbroken(tmp_path):
    def train(steps, checkpoint=None):
        with seeded(0):
            return train_generator(RgbaGenerator(), BROWN, steps=steps, batch=2, checkpoint=checkpoint)

    checkpoint = Checkpoint(tmp_path / "state.pt", seconds=0)
    train(1, checkpoint)
    (resumed, curve), (unbroken, expected) = train(2, checkpoint), train(2)
    assert curve.equals(expected)
    assert all(map(torch.equal, resumed.state_dict().values(), unbroken.state_dict().values()))


def test_song_is_found_and_silence_dropped():
    recording = torch.randn(16000 * 10) * 1e-3
    for second in (2, 7):
        recording[16000 * second :][:3000] += 0.3 * torch.sin(torch.arange(3000.0))
    clips = song_clips(recording).float()
    assert len(clips) == 2
    assert (clips[:, 5000:11400].square().sum(1) > 0.95 * clips.square().sum(1)).all()
    with pytest.raises(InputError, match="silent"):
        song_clips(torch.zeros(16000))
