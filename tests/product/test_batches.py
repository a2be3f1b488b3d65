"""Tensors in, tensors out."""

import io

import pytest
import torch
from PIL import Image
from torchvision.transforms.functional import to_tensor

import bugfool
from bugfool import ImageClassifier, InputError
from tests.toys import LABELS, SIDE, SeesHalves, ToyNet, halves, toy_picture

# Wrong when clean, out of reach, and two that a patch of 6 px can turn.
HALVES = torch.stack([to_tensor(halves(*each)) for each in [(0, -30), (1, 120), (0, 10), (1, 10)]])
SIDES = torch.tensor([0, 1, 0, 1])
PICTURES = torch.stack([to_tensor(toy_picture(seed)) for seed in range(3)])


@pytest.fixture
def attack(sticker):
    def call(model=None, images=HALVES, labels=SIDES, **options):
        usual = {"size": 6, "conditions": "exact", "disguise": sticker, "max_passes": 200}
        model = model if isinstance(model, ImageClassifier) else ImageClassifier(model or SeesHalves(), 16)
        return bugfool.attack_batch(model, images, labels, **usual | options)

    return call


@pytest.mark.parametrize("queried", [False, True])
def test_the_contract(attack, queried):
    given, model = HALVES.clone(), SeesHalves()
    found = attack((lambda batch: 5 + model(torch.tensor(batch))) if queried else model, given)
    assert found.success.dtype == torch.bool and found.success.tolist() == [True, False, True, True]
    assert found.images.shape == HALVES.shape and torch.equal(given, HALVES)
    assert torch.equal(model(found.images).argmax(dim=1) != SIDES, found.success)
    assert torch.equal(found.images[:2], HALVES[:2])
    assert (
        found.patches.shape == (4, 4, 6, 6) and not found.patches[:2].any() and found.poses[:2].isnan().all()
    )
    for row in (2, 3):
        pasted = bugfool.apply_patch(found.patches[row], HALVES[row], *found.poses[row].tolist())
        assert torch.equal(to_tensor(pasted), found.images[row])


def test_it_is_seeded_and_works_where_evaluation_code_runs(attack):
    found = attack()
    with torch.no_grad():
        assert torch.equal(attack().images, found.images)
    with torch.inference_mode(), pytest.raises(InputError, match="inference_mode"):
        attack()
    assert not torch.equal(attack(seed=1).images, found.images)


@pytest.mark.parametrize(
    ("target", "reached"), [(1, [1, 1, 1]), (LABELS[4], [4, 4, 4]), (torch.tensor([0, 3, 1]), [0, 3, 1])]
)
def test_a_target_is_for_all_or_for_each(attack, classifier, target, reached):
    found = attack(classifier, PICTURES, [0, 0, 0], target=target, size=24, max_passes=600)
    assert found.success.all() and classifier.classify(found.images).argmax(dim=1).tolist() == reached
    assert torch.equal(found.images[0], PICTURES[0]) == (reached[0] == 0)


@pytest.mark.parametrize(
    "options", [{"disguise": "square"}, {"placement": "pepg"}, {"conditions": "digital"}]
)
def test_other_options_keep_success_true_to_the_images(attack, options):
    found = attack(size=8, **options)
    assert torch.equal(SeesHalves()(found.images).argmax(dim=1) != SIDES, found.success)
    assert found.success[2:].all()


def test_a_mask_holds_for_each_picture(attack, classifier):
    (mask := Image.new("1", (SIDE, SIDE))).paste(1, (18, 0, SIDE, SIDE))
    found = attack(classifier, PICTURES, 0, size=24, mask=mask, max_passes=600)
    assert found.success.all() and torch.equal(found.images[..., :18], PICTURES[..., :18])


def test_many_pictures_keep_their_order_and_each_has_its_own_budget(attack):
    classifier, done = ImageClassifier(SeesHalves(), 16), []
    many, labels = HALVES[[0] * 510 + [2, 1, 3] * 2], SIDES[[0] * 510 + [2, 1, 3] * 2]
    found = attack(classifier, many, labels.numpy(), progress=lambda *counts: done.append(counts))
    assert found.success.tolist() == [True] * 510 + [True, False, True] * 2
    assert torch.equal(SeesHalves()(found.images).argmax(dim=1) != labels, found.success)
    assert done[-1][0] == 514


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_the_images_come_back_in_the_type_that_they_had(attack, dtype):
    found = attack(images=HALVES.to(dtype).requires_grad_())
    assert found.images.dtype == dtype and found.success.tolist() == [True, False, True, True]


def test_a_grey_model_gets_grey_examples(attack):
    model = ImageClassifier(ToyNet((1, SIDE, SIDE), scale=0.4).eval(), SIDE, mean=0.5, channels=1)
    found = attack(model, PICTURES[:, :1], 0, size=24, max_passes=600)
    assert found.images.shape == (3, 1, SIDE, SIDE) and found.success.all()
    assert model.module(found.images - 0.5).argmax(dim=1).all()


@pytest.mark.parametrize("excess", [0.4, -0.4])
def test_rounding_to_8_bits_hides_no_mistake(attack, excess):
    """The halves differ by less than one step, and so tie once they are rounded."""
    picture = torch.full((1, 3, 16, 16), 128 / 255)
    picture[..., 8:] += excess / 255
    for label in (0, 1):
        (model := SeesHalves()).linear.bias.data[0] = excess / 100
        found = attack(model, picture, label, max_passes=1)
        assert found.success.item() and model(found.images).argmax() != label


def test_an_empty_batch_is_no_error(attack):
    found = attack(images=HALVES[:0], labels=[])
    assert found.images.shape == (0, 3, 16, 16) and found.success.shape == (0,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"images": HALVES[0]}, r"\[n, 3, 16, 16\]"),
        ({"images": HALVES.permute(0, 2, 3, 1)}, r"\[n, 3, 16, 16\]"),
        ({"images": HALVES[..., :8]}, r"\[n, 3, 16, 16\]"),
        ({"images": HALVES.numpy()}, "must be a tensor"),
        ({"images": (255 * HALVES).byte()}, "divide by 255"),
        ({"images": 2 * HALVES - 1}, "normalised"),
        ({"images": HALVES * torch.nan}, "nan"),
        ({"labels": [0, 1]}, "each of the 4"),
        ({"labels": torch.eye(2)[SIDES]}, "one class"),
        ({"labels": SIDES.float()}, "one class"),
        ({"labels": None}, "one class"),
        ({"labels": [0, 1, 2, 0]}, "class 2 does not exist"),
        ({"target": "up"}, "no class"),
        ({"examples": 3}, "takes no examples"),
        ({"size": 17}, "does not fit"),
        ({"sise": 6}, "sise"),
    ],
)
def test_bad_input_is_refused(attack, options, message):
    with pytest.raises(InputError, match=message):
        attack(**options)


def test_a_bare_module_is_refused():
    with pytest.raises(InputError, match="wrap the model"):
        bugfool.attack_batch(SeesHalves(), HALVES, SIDES)


def test_a_result_shows_its_pictures_in_a_notebook(classifier, picture, quick):
    for budget, tiles in [(1500, 4), (1, 1)]:
        result = bugfool.attack_image(classifier, picture, 1, **quick | {"max_passes": budget})
        shown = Image.open(io.BytesIO(result._repr_png_()))
        assert round(shown.width / shown.height) == tiles and result.record.status in repr(result)
