import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bugfool import InputError
from bugfool.attack.mix import Mix
from bugfool.attack.paste import Paste

FIRST = torch.tensor([0])
normalised = st.floats(-1.5, 1.5, width=32)


def noise(*shape):
    return torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(1))


def pasted_by_scipy(scene, patch, x, y, angle):
    patch = patch.numpy() / 255
    layer = np.concatenate([patch[:3] * patch[3], patch[3:]])
    rows, columns = np.indices(scene.shape[1:])
    # With y pointing up, anticlockwise is a product with e^(i angle); this undoes it.
    source = ((columns + 0.5 - x) - 1j * (rows + 0.5 - y)) * np.exp(-1j * np.radians(angle))
    middle = (patch.shape[1] - 1) / 2
    where = [middle - source.imag, middle + source.real]
    moved = np.stack(
        [ndimage.map_coordinates(plane, where, order=1, mode="grid-constant") for plane in layer]
    )
    return (moved[:3] + scene.numpy() / 255 * (1 - moved[3])) * 255


@given(
    st.integers(4, 30), st.floats(0, 70, width=32), st.floats(0, 50, width=32), st.floats(-180, 180, width=32)
)
def test_pasting_agrees_with_scipy(size, x, y, angle):
    scene, patch = noise(3, 50, 70), noise(4, size, size)
    ours = Paste(scene[None], size).render(FIRST, patch[None], torch.tensor([[x, y, angle]]))[0]
    assert np.abs(ours.numpy() - pasted_by_scipy(scene, patch, x, y, angle)).max() < 0.51


def test_a_quarter_turn_is_anticlockwise_and_the_origin_is_top_left():
    patch = noise(4, 8, 8)
    patch[3] = 255
    result = Paste(noise(1, 3, 20, 30), 8).render(FIRST, patch[None], torch.tensor([[24.0, 6, 90]]))[0]
    assert np.array_equal(result[:, 2:10, 20:28], np.rot90(patch[:3].numpy(), axes=(1, 2)))


@given(normalised, normalised, normalised)
def test_the_centre_stays_half_a_side_from_each_edge(a, b, c):
    x, y, angle = Paste(noise(1, 3, 50, 70), 20).poses(torch.tensor([[a, b, c]]))[0]
    assert 10 <= x <= 60 and 10 <= y <= 40 and -180 <= angle <= 180


@given(st.integers(8, 21), st.integers(0, 100))
def test_no_pixel_outside_the_mask_changes(size, seed):
    mask = torch.zeros(60, 80, dtype=torch.bool)
    mask[5:28, 10:50] = mask[25:60, 45:80] = True
    overlay = Paste(torch.zeros(1, 3, 60, 80, dtype=torch.uint8), size, mask)
    torch.manual_seed(seed)
    white = torch.full((40, 4, size, size), 255, dtype=torch.uint8)
    covered = overlay.render(FIRST.expand(40), white, overlay.random_poses(40)).sum(dim=(0, 1)) > 0
    assert covered[:25].any() and covered[35:].any() and not covered[~mask].any()


def test_a_mask_with_no_room_is_refused():
    with pytest.raises(InputError, match="no white area"):
        Paste(noise(1, 3, 20, 20), 8, torch.eye(20, dtype=torch.bool))


def test_the_search_starts_on_the_most_sensitive_spot():
    overlay, sensitivity = Paste(noise(1, 3, 50, 70), 20), torch.zeros(3, 50, 70)
    sensitivity[:, 24:36, 39:51] = 1
    assert overlay.poses(overlay.starts(sensitivity, 1))[0].tolist() == pytest.approx([45, 30, 0], abs=0.02)


@given(st.integers(4, 40), st.booleans(), st.integers(0, 99))
def test_where_a_search_starts_a_patch_is_pasted_unblurred(size, masked, seed):
    mask = torch.ones(50, 70, dtype=torch.bool)
    mask[:, :11] = not masked
    overlay = Paste(torch.zeros(1, 3, 50, 70, dtype=torch.uint8), size, mask if masked else None)
    torch.manual_seed(seed)
    poses = overlay.poses(overlay.starts(torch.rand(3, 50, 70), 4))
    white = torch.full((4, 4, size, size), 255, dtype=torch.uint8)
    pictures = overlay.render(FIRST.expand(4), white, poses)
    assert pictures.unique().tolist() == [0, 255]
    assert (pictures[..., mask] > 0).sum() == (pictures > 0).sum() == 4 * 3 * size**2


@given(st.floats(0.01, 1), normalised)
def test_mixing_is_a_sum_that_never_clips_or_wraps(level, unit):
    clip = (torch.sin(torch.arange(4000) / 9) * 32767 * level).round().short()
    chirp = (torch.sin(torch.arange(1000) / 2) * 9000).short()
    overlay = Mix(clip[None], 1000)
    pose = overlay.poses(torch.tensor([[unit]]))
    expected = clip.double()
    expected[int(pose) : int(pose) + 1000] += chirp
    expected /= max(1, expected.max() / 32767, expected.min() / -32768)
    assert (overlay.render(FIRST, chirp[None], pose)[0] - expected).abs().max() < 0.51


def test_with_a_mask_places_start_at_the_peaks_inside_it_and_spread_over_it():
    mask = torch.zeros(224, 224, dtype=torch.bool)
    mask[110:, 110:] = True
    paste = Paste(torch.zeros(1, 3, 224, 224, dtype=torch.uint8), 40, mask)
    y, x = torch.meshgrid(torch.arange(224.0), torch.arange(224.0), indexing="ij")
    outside, inside = ((-((x - at) ** 2 + (y - at) ** 2) / 900).exp() for at in (60, 190))
    starts = paste.poses(paste.starts((outside + 0.1 * inside)[None], 20))
    assert len(starts.unique(dim=0)) == 20 and (starts[0, :2] - 190).abs().max() <= 2
    assert (paste.random_poses(200)[:, :2].amin(dim=1) < 132).float().mean() < 0.15
