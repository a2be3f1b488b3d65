import pandas as pd
import pytest
import torch
from torch import nn

import bugfool
from bugfool.analysis.listening import summarise_answers
from bugfool.analysis.places import confidence_map, grad_cam, mass_under_patches, relocate
from bugfool.analysis.variety import variety
from bugfool.core.pictures import to_image, to_tensor


@pytest.fixture
def result(classifier, picture, quick):
    return bugfool.attack_image(classifier, picture, 1, **quick)


def softmax_after_pasting(classifier, picture, patch, x, y, angle):
    pasted = to_tensor(bugfool.apply_patch(to_image(patch), picture, x, y, angle))
    return classifier.module.eval()(pasted[None] / 255 - 0.5).softmax(1)[0]


def test_heatmap_cells_equal_a_direct_paste_and_classify(result, classifier, picture):
    table = confidence_map(result, classifier, stride=12)
    assert len(table) == 16 and table.confidence.max() >= result.examples.confidences[0] - 1e-5
    for cell in table.itertuples():
        direct = softmax_after_pasting(
            classifier,
            picture,
            result.examples.patches[0],
            cell.x,
            cell.y,
            result.examples.poses[0, 2].item(),
        )
        assert cell.confidence == pytest.approx(direct[1].item(), rel=1e-3)


def test_relocation_tries_ten_places_for_each_example(result, classifier, picture):
    table = relocate(result, classifier, examples=3)
    assert table.example.tolist() == [0] * 10 + [1] * 10 + [2] * 10 and table.x.nunique() > 25
    for row in table.itertuples():
        direct = softmax_after_pasting(
            classifier, picture, result.examples.patches[row.example], row.x, row.y, row.angle
        )
        assert row.success == (direct.argmax() == 1)


def test_grad_cam_of_a_pooled_linear_head_is_its_weighted_feature_map():
    class Pooled(nn.Module):
        num_features = 3

        def forward_features(self, pictures):
            return pictures

        def forward_head(self, features):
            return features.mean(dim=(2, 3)) @ torch.tensor([[0.0, 2], [0, -1], [0, 0.5]])

        forward = forward_head

    picture = torch.rand(3, 6, 6)
    expected = (2 * picture[0] - picture[1] + 0.5 * picture[2]).relu() / 36
    assert torch.allclose(grad_cam(bugfool.ImageClassifier(Pooled(), 6), picture), expected, atol=1e-7)


def test_mass_under_a_patch(result):
    area = (result.examples.patches[:, 3] / 255).sum(dim=(1, 2)).mean().item()
    assert mass_under_patches(result, torch.ones(48, 48))["found"] == pytest.approx(area / 48**2, rel=0.03)
    result.examples.poses[:] = result.examples.poses[0].clone()
    spot = torch.zeros(48, 48)
    spot[int(result.examples.poses[0, 1]), int(result.examples.poses[0, 0])] = 1
    masses = mass_under_patches(result, spot)
    assert masses["found"] == pytest.approx(1) and masses["random"] < 0.95


def test_variety_against_a_hand_calculation():
    patches = torch.zeros(2, 4, 2, 2, dtype=torch.uint8)
    patches[0, 3, 0] = patches[1, 3, :, 0] = patches[1, 0] = 255
    assert variety(patches) == pytest.approx({"silhouette_variety": 2 / 3, "colour_variety": 1})


CLIPS = pd.DataFrame(
    {"clip": ["clip-a", "clip-b"], "kind": ["clean", "fast"], "word": "no", "target": "stop"}
)


def test_listening_answers_are_counted_once_each(tmp_path):
    rows = (
        'participant,clip,heard,abnormal\r\np1,clip-a,No.,none\r\np1,clip-b, no,"Birds, I think"\r\n,,,\r\n'
    )
    (tmp_path / "1.csv").write_text(rows, "utf-8-sig")
    (tmp_path / "1 (copy).csv").write_text(rows)
    (tmp_path / "2.csv").write_text("participant,clip,heard,abnormal\np2,clip-b,stop now,a hiss\n")
    table = summarise_answers(sorted(tmp_path.iterdir()), CLIPS)
    assert table.to_numpy().tolist() == [["clean", 1, 1, 1, 0, 0, 0], ["fast", 2, 2, 1, 1, 1, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("participant,clip,heard,abnormal\np,clip-z,no,\n", "clip-z"),
        ("participant;clip;heard;abnormal\n", "comma-separated"),
    ],
)
def test_answers_that_do_not_fit_are_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(bugfool.InputError, match=message):
        summarise_answers([tmp_path / "a.csv"], CLIPS)
