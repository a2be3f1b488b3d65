import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bugfool.attacks.markings import Markings
from bugfool.core.settings import TextureSettings

shares = st.floats(0, 1)


def marked(texture, relaxation=0.0, colours=(0.45, 0.3, 0.15), **settings):
    """The change that a faint texture makes to a base patch of one colour, at the texture's own scale."""
    bases = torch.tensor([*colours, 1]).view(1, 4, 1, 1).expand(1, 4, *texture.shape[2:])
    markings = Markings(TextureSettings(**settings), bases)
    return (markings(bases, texture / 100, torch.tensor(relaxation)) - bases)[:, :3] * 100


def flat(rgb):
    return torch.tensor(rgb).float().view(1, 3, 1, 1).expand(1, 3, 8, 8)


@pytest.mark.parametrize(("rgb", "kept"), [((1, 1, 1), 1), ((1, 0, -1), 0.5), ((-1, 2, -1), 0.25)])
def test_lightness_is_kept_a_moths_hue_reduced_and_green_most_of_all(rgb, kept):
    assert torch.allclose(marked(flat(rgb), colour=0.5, stray_colour=0.25), kept * flat(rgb), atol=1e-3)


def test_a_leaf_varies_along_its_own_green():
    green = flat((-1, 2, -1))
    assert torch.allclose(marked(green, colours=(0.2, 0.5, 0.2), colour=0.5), green / 2, atol=1e-3)


def test_a_brown_moth_fades_to_grey_but_never_turns_blue():
    assert torch.allclose(marked(100 * flat((-1, 0, 1))), 15 * flat((-1, 0, 1)), atol=1e-3)


def test_full_symmetry_gives_both_wings_the_same_markings():
    markings = marked(torch.randn(1, 3, 9, 9), symmetry=1)
    assert markings.std() > 0.3 and torch.allclose(markings, markings.flip(-1), atol=1e-4)


def test_a_dark_moth_has_fainter_markings():
    assert marked(flat((1, 1, 1)), colours=(0.1,) * 3, shading=1).mean() < 0.5


def test_full_relaxation_leaves_the_texture_as_it_is():
    texture = torch.randn(1, 3, 8, 8)
    assert torch.allclose(marked(texture, 1.0, colours=(0.15,) * 3, shading=1), texture, atol=1e-4)
    assert torch.equal(marked(texture, relaxation=1.0, last_resort=0), marked(texture))


@given(shares, shares, shares)
def test_markings_never_strengthen_a_texture(relaxation, colour, symmetry):
    texture = torch.randn(1, 3, 8, 8)
    assert marked(texture, relaxation, colour=colour, symmetry=symmetry).norm() <= texture.norm() + 1e-3
