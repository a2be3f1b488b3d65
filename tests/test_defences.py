import io

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

import bugfool
from bugfool.attack.paste import Paste
from bugfool.core.pictures import to_image, to_tensor
from bugfool.defences.defended import Defended
from bugfool.defences.filters import compressed, gradients_smoothed
from bugfool.defences.patch_cleanser import PatchCleanser
from tests.toys import SeesHalves, halves


class SeesAnySpot(nn.Module):
    """Says class 1 if any pixel is coloured, and class 2 if the top left one is hidden."""

    def forward(self, pictures):
        colour = (pictures[:, 0] - pictures[:, 2]).abs().amax(dim=(1, 2))
        return torch.stack(
            [torch.full_like(colour, 3.0), 12 * colour, 4.0 * (pictures[:, 0, 0, 0] == 0.5)], dim=1
        )


def double_masking(model, picture, masks):
    """The paper's Algorithm 1, one pass at a time."""

    def answer(*hidden):
        return int(model(picture.where(~(hidden[0] | hidden[-1]), 0.5)[None]).argmax())

    first = torch.tensor([answer(mask) for mask in masks])
    majority = int(first.mode().values)
    for mask, label in zip(masks, first.tolist(), strict=True):
        if label != majority and all(answer(mask, second) == label for second in masks):
            return label
    return majority


def test_jpeg_is_the_real_codec_and_lets_a_gradient_through():
    picture = torch.randint(256, (3, 20, 24), dtype=torch.uint8)
    to_image(picture).save(file := io.BytesIO(), "JPEG", quality=75)
    values = (picture[None] / 255).requires_grad_()
    assert torch.equal(compressed(values)[0], to_tensor(Image.open(file)) / 255)
    assert torch.autograd.grad(compressed(values).sum(), values)[0].mean() > 0.5


@given(st.integers(8, 70), st.integers(8, 70))
def test_smoothing_darkens_speckle_up_to_any_edge_and_spares_the_rest(height, width):
    pictures = torch.full((1, 3, height, width), 0.6)
    assert torch.equal(gradients_smoothed(pictures), pictures)
    pictures = torch.rand(1, 1, height, width).expand(1, 3, -1, -1)
    assert (gradients_smoothed(pictures) / pictures)[..., -5:-1, -5:-1].mean() < 0.7


def test_smoothing_spares_a_lone_edge_beside_a_patch():
    pictures = torch.full((1, 3, 60, 60), 0.5)
    pictures[..., 50:] = 0.7
    pictures[..., :15, :15] = torch.rand(15, 15)
    smoothed = gradients_smoothed(pictures)
    assert torch.equal(smoothed[..., 30:], pictures[..., 30:]) and smoothed[..., :14, :14].mean() < 0.25


@given(st.integers(9, 40), st.integers(9, 40), st.integers(1, 8))
def test_some_mask_hides_a_patch_wherever_it_lies(height, width, patch):
    masks = PatchCleanser((height, width), patch).masks.float()
    hidden = nn.functional.avg_pool2d(masks, patch, 1) > 0.9999
    assert len(masks) <= 36 and hidden.any(dim=0).all()


@given(st.integers(4, 12), st.integers(0, 1000))
def test_some_mask_hides_a_turned_patch_of_the_defended_size(size, seed):
    torch.manual_seed(seed)
    masks = Defended(bugfool.ImageClassifier(SeesAnySpot(), 32), "patchcleanser", size).cleanser.masks
    overlay = Paste(torch.zeros(1, 3, 32, 32, dtype=torch.uint8), size)
    touched = (
        overlay(torch.zeros(20, dtype=torch.long), torch.ones(20, 4, size, size), overlay.random_poses(20))
        > 0
    )
    assert (~(touched[:, None] & ~masks).flatten(2).any(dim=2)).any(dim=1).all()


def test_the_top_score_is_the_papers_decision():
    model = nn.Sequential(nn.Conv2d(3, 3, 3, bias=False), nn.AdaptiveMaxPool2d(1), nn.Flatten())
    pictures, cleanser = torch.rand(12, 3, 12, 12), PatchCleanser((12, 12), 4)
    pictures[:6, :, 5:7, 5:7] = 20 * torch.randn(6, 3, 2, 2)
    decisions = [double_masking(model, picture, cleanser.masks) for picture in pictures]
    assert (
        cleanser(model, pictures).argmax(dim=1).tolist()
        == decisions
        != model(pictures).argmax(dim=1).tolist()
    )


def test_a_certificate_needs_every_pair_of_masks():
    def model(pictures):
        """Wrong only if two opposite corners are both hidden, which takes two masks."""
        hidden = (pictures[:, 0, 0, 0] == 0.5) & (pictures[:, 0, -1, -1] == 0.5)
        return torch.stack([torch.ones(len(pictures)), 2.0 * hidden], dim=1)

    cleanser, pictures = PatchCleanser((24, 24), 6), torch.full((1, 3, 24, 24), 0.2)
    assert not model(pictures.where(~cleanser.masks, 0.5)).argmax(dim=1).any()
    assert not cleanser.certifies(model, pictures, torch.tensor([0]))
    assert cleanser.certifies(lambda some: model(some) * torch.tensor([1, 0]), pictures, torch.tensor([0]))


@pytest.mark.parametrize("method", ["fast", "query"])
def test_no_attack_beats_a_certificate(method, sticker):
    class SeesColour(SeesAnySpot):
        def forward(self, pictures):
            return super().forward(pictures)[:, :2] + pictures.mean(dim=(1, 2, 3))[:, None] * torch.tensor(
                [0, 1]
            )

    classifier, picture = bugfool.ImageClassifier(SeesColour(), 24), Image.new("RGB", (24, 24), (60, 60, 60))
    assert Defended(classifier, "patchcleanser", 6).certifies(
        to_tensor(picture)[None] / 255, torch.tensor([0])
    )
    options = {
        "size": 6,
        "examples": 1,
        "conditions": "exact",
        "max_passes": 200,
        "method": method,
        "disguise": sticker,
    }
    assert bugfool.attack_image(classifier, picture, None, **options).record.status == "solved"
    defended = bugfool.attack_image(classifier, picture, None, defence="patchcleanser", **options).record
    assert (defended.status, defended.examples) == ("unsolved", 0) and defended.classifier_passes > 180


@pytest.mark.parametrize("defence", ["jpeg", "lgs", "patchcleanser"])
def test_the_attack_knows_the_defence_and_so_does_verify(defence, sticker, tmp_path):
    classifier = bugfool.ImageClassifier(SeesHalves(), 16)
    options = {"size": 8, "examples": 2, "conditions": "exact", "max_passes": 400, "disguise": sticker}
    result = bugfool.attack_image(classifier, halves(0, 6), None, defence=defence, **options)
    record = result.record
    assert (record.status, record.settings["method"], record.model["defence"]) == ("solved", "fast", defence)
    assert (
        Defended(classifier, defence, 8).classify(result.attacked() / 255).argmax(dim=1)
        != record.clean[0].index
    ).all()
    bugfool.save_result(result, tmp_path / "out")
    found = bugfool.verify(tmp_path / "out", classifier)
    assert found.holds and not found.unchecked


def test_a_defence_that_cannot_apply_is_refused(classifier, picture, quick):
    with pytest.raises(bugfool.InputError, match="one of jpeg, lgs, patchcleanser"):
        bugfool.attack_image(classifier, picture, 1, defence="JPG", **quick)
    with pytest.raises(bugfool.InputError, match="the whole picture"):
        bugfool.attack_image(classifier, picture, 1, defence="patchcleanser", **quick | {"size": 40})


def test_patchcleanser_masks_with_the_models_mean():
    model, seen = SeesHalves(), []
    defended = Defended(bugfool.ImageClassifier(model, 16, mean=(0.2, 0.3, 0.4)), "patchcleanser", 4)
    model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    defended.classify(torch.ones(1, 3, 16, 16))
    assert not seen[0][0, :, 0, 0].any() and seen[0][0, :, -1, -1].all()
