"""An object detector is refused as a model, and the tutorial's recipe attacks it."""

import re
import runpy
import sys
from pathlib import Path

import pytest
import torch

import bugfool

tf = pytest.importorskip("transformers")

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()


@pytest.fixture(scope="module")
def detr(tmp_path_factory):
    """Tiny and untrained, with a bias that makes it find a stop sign in any picture."""
    torch.manual_seed(0)
    config = tf.DetrConfig(
        backbone_config=tf.ResNetConfig(embedding_size=4, hidden_sizes=[4] * 3, depths=[1] * 3),
        id2label={0: "cat", 1: "stop sign"},
        label2id={"cat": 0, "stop sign": 1},
        num_queries=3,
        d_model=16,
        **{f"{part}_{key}": 1 for part in ("encoder", "decoder") for key in ("layers", "attention_heads")},
        **{f"{part}_ffn_dim": 16 for part in ("encoder", "decoder")},
    )
    model = tf.DetrForObjectDetection(config)
    model.class_labels_classifier.bias.data[1] = 3
    model.save_pretrained(folder := tmp_path_factory.mktemp("detr"))
    return folder


def test_a_detector_is_refused_with_the_name_of_the_recipe(run, detr, picture, tmp_path):
    assert run("attack", picture, "--model", detr, "--untargeted", "--out", tmp_path / "out") == 2
    [heading] = re.findall(r'is an object detector.*docs/tutorial.md.*"(.*)"', run.err)
    assert f"\n## {heading}\n" in TUTORIAL


def test_the_recipe_attacks_the_detectors_own_decision(detr, picture, tmp_path, monkeypatch):
    [recipe] = re.findall(r"```python\n(# detector.py\n.*?)```", TUTORIAL, re.DOTALL)
    for real, quick in {"facebook/detr-resnet-50": str(detr), "=100": "=8, judge=False"}.items():
        assert recipe.count(real) == 1
        recipe = recipe.replace(real, quick)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["detector.py", str(picture)])
    Path("detector.py").write_text(recipe)
    names = runpy.run_path("detector.py")

    record = bugfool.load_result("hidden").record
    assert (record.clean[0].label, record.target.label) == ("found", "missed")
    assert record.settings["method"] == "fast" and record.iterations

    pictures, model = torch.randn(1, 3, 64, 64), names["Finds"](detr, "stop sign").detector
    boxes = tf.DetrImageProcessor().post_process_object_detection(model(pictures), threshold=0)[0]
    best = boxes["scores"][boxes["labels"] == 1].max().item()
    for threshold, answer in {best - 0.01: 1, best + 0.01: 0}.items():
        assert names["Finds"](detr, "stop sign", threshold)(pictures).argmax() == answer
