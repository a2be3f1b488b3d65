import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from bugfool import InputError
from bugfool.analysis.variety import variety
from bugfool.core.checkpoint import Checkpoint
from bugfool.core.device import seeded
from bugfool.core.pictures import resized, to_bytes
from bugfool.core.weights import save_tensors
from bugfool.generators.chirps import song_clips
from bugfool.generators.cutouts import cut_out
from bugfool.generators.disguises import Generated
from bugfool.generators.paper_gan import (
    KIND,
    ResidualGenerator,
    load_moth_game,
    moth_game,
    save_moth_game,
)
from bugfool.generators.rgba_game import TrainableGenerator, rgba_game
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, RgbaGenerator, load_generator
from bugfool.generators.rgba_training import train_generator
from bugfool.generators.wasserstein import gradient_penalty
from bugfool.generators.wavegan import WaveGenerator, wave_game
from tests.toys import BROWN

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
    game = moth_game(BROWN, 16, 1, CPU)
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
    pixels = torch.tensor([[200, 200, 200], [255, 199, 255]])[..., None, None].expand(2, 3, 16, 16)
    patches = ResidualGenerator(16, 1).as_patch((pixels + 0.1) / 127.5 - 1, 16)
    assert patches[:, 3].mean((1, 2)).tolist() == [0, 1]
    assert torch.equal(to_bytes(patches[:, :3]), pixels.byte())


@pytest.mark.parametrize(("size", "opaque"), [(8, 4), (16, 8), (128, 66)])
def test_a_sample_takes_the_patchs_size_before_it_gets_its_outline(size, opaque):
    # Black turns white over 8 stretched pixels, and 6 of them are darker than 200.
    half_black = torch.ones(1, 3, 16, 16).index_fill(3, torch.arange(8), -1)
    alpha = ResidualGenerator(16, 1).as_patch(half_black, size)[0, 3]
    assert alpha.tolist() == [[1] * opaque + [0] * (size - opaque)] * size


@pytest.mark.parametrize("resolution", [32, 64, 128])
def test_the_critic_goes_down_to_8_by_8(resolution):
    game = moth_game(BROWN, resolution, 1, CPU)
    assert game.critic[:-2](game.real(2)).shape == (2, resolution, 8, 8)


def test_the_critic_sees_black_as_minus_one_and_the_ground_as_one():
    cutouts = torch.zeros(1, 4, 128, 128, dtype=torch.uint8)
    cutouts[:, 3, 32:96, 32:96] = 255
    real = moth_game(cutouts, 16, 1, CPU).real(4)
    assert torch.allclose(real[..., 8, 8], -torch.ones(4, 3)) and (real[..., 0, 0] == 1).all()


@pytest.mark.parametrize(("resolution", "width"), [(48, 2), (256, 2), (32, 0)])
def test_an_impossible_wgan_is_refused(resolution, width):
    with pytest.raises(InputError, match="resolution among"):
        moth_game(BROWN, resolution, width, CPU)


def test_a_saved_wgan_comes_back_whole(tmp_path):
    game = moth_game(BROWN, 16, 3, CPU)
    game.pretrain(2, 2)
    save_moth_game(tmp_path / "game.safetensors", game)
    loaded = load_moth_game(tmp_path / "game.safetensors", BROWN, CPU)
    assert (loaded.generator.resolution, loaded.generator.width) == (16, 3)
    torch.testing.assert_close(loaded.state_dict(), game.state_dict(), rtol=0, atol=0)


def test_a_wgan_file_that_does_not_fit_is_refused(tmp_path):
    save_tensors(tmp_path / "game.safetensors", KIND, {}, resolution=16, width=1)
    with pytest.raises(InputError, match="does not fit"):
        load_moth_game(tmp_path / "game.safetensors", BROWN, CPU)


def test_the_trainable_generator_has_the_originals_output_and_gradients():
    original = load_generator(SHIPPED_GENERATOR, CPU).requires_grad_()
    folded, latents = TrainableGenerator(original, 1).network, original.latents(2)
    noises = iter([block.noise.permute(0, 3, 1, 2) for block in folded.blocks])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "randn_like", lambda _: next(noises))
        expected = original(latents)
    made = folded(latents)
    torch.testing.assert_close(made, expected, atol=1e-4, rtol=0)
    for ours, theirs in zip(
        torch.autograd.grad(made.square().mean(), list(folded.parameters())),
        torch.autograd.grad(expected.square().mean(), list(original.parameters())),
        strict=True,
    ):
        assert (ours - theirs).norm() < 0.01 * theirs.norm()


def test_the_critic_sees_a_white_halo_and_amplified_chroma():
    generator = TrainableGenerator(RgbaGenerator(), 4)
    pixels = torch.tensor([[1, 1, 1, 1], [1, 1, 1, 0], [0.5, 0.4, 0.3, 1]])[..., None, None]
    seen = generator.for_critic(pixels).flatten(1)
    torch.testing.assert_close(seen, torch.tensor([[1, 1, 1, 1], [-1, -1, -1, -1], [0.6, -0.2, -1, 1]]))


def test_an_attack_on_the_shipped_generator_moves_it_and_keeps_its_moths(monkeypatch):
    monkeypatch.setattr("bugfool.generators.rgba_game._REAL_SAMPLES", 16)
    game = rgba_game(load_generator(SHIPPED_GENERATOR, CPU), 4)
    generator, latents = game.generator, game.generator.latents(4)
    before = generator(latents).detach()
    for _ in range(6):
        game.play(samples := generator(generator.latents(2)), -100 * samples[:, :3].mean())
    after = generator(latents)
    assert after[:, :3].mean() > before[:, :3].mean() + 0.01
    assert ((after[:, 3] > 0.5) == (before[:, 3] > 0.5)).float().mean() > 0.9


def test_wavegan_makes_16384_samples():
    generator = WaveGenerator(1)
    assert generator(generator.latents(3)).shape == (3, 16384)


def test_an_untrained_wavegan_follows_its_latent():
    sounds = (generator := WaveGenerator(4))(generator.latents(8))
    assert sounds.var(dim=0).mean() > 0.1 * sounds.square().mean()


def test_a_narrow_critic_takes_five_steps_to_the_generators_one():
    game = wave_game(torch.randint(-999, 999, (2, 16384)).short(), 2, CPU, critic_width=1)
    game.pretrain(1, 2)
    steps = [{int(s["step"]) for s in optimiser.state.values()} for optimiser in game.optimisers().values()]
    assert steps == [{1}, {5}]
    assert (game.generator.project.out_features, game.critic[-1].in_features) == (512, 256)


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
