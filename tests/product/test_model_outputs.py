"""No way of writing a model may make it look safer than its logits are."""

import itertools

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import bugfool
from bugfool import ImageClassifier, InputError
from bugfool.core.device import exact_convolutions
from tests import torchscript
from tests.product.test_models import Wrapped
from tests.toys import SIDE, ToyNet

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def wrap(model, **options):
    return ImageClassifier(model, SIDE, mean=0.5, **options)


def pictures(count=3):
    return torch.rand(count, 3, SIDE, SIDE, generator=torch.Generator().manual_seed(1))


def true_logits(inputs):
    return ToyNet().eval()(inputs - 0.5)


def sure_net(*after):
    net = ToyNet()
    for parameter in net.parameters():
        parameter.data *= 500
    return nn.Sequential(net, *after).eval()


def by_hand(logits):
    weights = (logits - logits.amax(1, keepdim=True)).exp()
    return weights / weights.sum(1, keepdim=True)


def with_own_flags(logits):
    with torch.backends.cudnn.flags(enabled=False):
        return logits


def in_inference_mode():
    with torch.inference_mode():
        return wrap(ToyNet())


class OneAtATime(ToyNet):
    def forward(self, inputs):
        return self.linear(inputs.reshape(1, -1))


SURE = {
    "softmax": lambda: sure_net(nn.Softmax(1)),
    "squeezed": lambda: Wrapped(lambda logits: (500 * logits).softmax(1).squeeze().double()),
    "logarithm": lambda: Wrapped(lambda logits: ((500 * logits).softmax(1) + 1e-9).log()),
    "frozen": lambda: torchscript.freeze(torchscript.script(sure_net(nn.Softmax(1)))),
    "traced": lambda: torchscript.trace(sure_net(nn.Softmax(1)), pictures()),
}


@pytest.mark.parametrize("kind", SURE)
def test_a_saturated_softmax_is_as_vulnerable_as_its_logits(kind, picture, quick):
    bare, squashed = (bugfool.attack_image(wrap(m), picture, 1, **quick) for m in (sure_net(), SURE[kind]()))
    assert (squashed.record.status, squashed.record.iterations) == ("solved", bare.record.iterations)


@pytest.mark.parametrize("target", [1, None])
def test_saturated_probabilities_that_hide_their_logits_are_refused(target, picture, quick):
    with pytest.raises(InputError, match="saturated"):
        bugfool.attack_image(wrap(Wrapped(lambda logits: by_hand(500 * logits))), picture, target, **quick)


@pytest.mark.parametrize(
    "after",
    [
        by_hand,
        lambda logits: logits.softmax(1)[:, [0, 1, 2, 4, 3]],
        lambda logits: (logits.softmax(1) + (logits / 2).softmax(1)) / 2,
    ],
    ids=["by hand", "reordered", "ensemble"],
)
def test_probabilities_are_the_models_own(after):
    assert torch.allclose(wrap(Wrapped(after))(pictures()).softmax(1), after(true_logits(pictures())))


ONE_SCORE = {
    "logit": lambda margin: margin,
    "sigmoid": torch.sigmoid,
    "by hand": lambda margin: 1 / (1 + (-margin).exp()),
}


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
@pytest.mark.parametrize("kind", ONE_SCORE)
def test_one_score_gives_two_classes(kind, shape, picture, quick):
    model = Wrapped(lambda logits: ONE_SCORE[kind](logits[:, 1] - logits[:, 0]).view(shape))
    result = bugfool.attack_image(wrap(model, labels=["no", "yes"]), picture, "yes", **quick)
    assert result.record.status == "solved"
    own = true_logits(result.attacked() / 255)[:, :2].softmax(1)[:, 1]
    assert torch.allclose(result.examples.confidences, own, atol=1e-4)


@pytest.mark.parametrize(
    "after", [torch.sigmoid, F.hardsigmoid, lambda logits: logits.sigmoid()[:, :3], ONE_SCORE["by hand"]]
)
def test_multi_label_scores_are_refused(after):
    with pytest.raises(InputError, match="multi-label"):
        wrap(Wrapped(after))


@pytest.mark.parametrize("width", [1, 2, 5])
def test_logits_that_happen_to_look_like_probabilities_stay_logits(width):
    model = Wrapped(lambda logits: logits[:, -width:] / 5000 + 0.5).eval()
    assert torch.allclose(wrap(model)(pictures())[:, -width:], model(pictures() - 0.5))


@pytest.mark.parametrize("after", [F.dropout, lambda logits: F.dropout(logits, 0.05).softmax(1)])
def test_a_model_that_is_not_deterministic_is_refused(after):
    before = torch.get_rng_state()
    with pytest.raises(InputError, match="not deterministic"):
        wrap(Wrapped(after))
    assert torch.equal(before, torch.get_rng_state())


def test_rounding_that_differs_between_calls_is_allowed_and_no_more():
    calls = itertools.count()
    assert len(wrap(Wrapped(lambda logits: logits + 1e-5 * next(calls))).labels) == 5
    with pytest.raises(InputError, match="not deterministic"):
        wrap(Wrapped(lambda logits: logits + 0.1 * next(calls)))


AWKWARD = {
    "squeeze": lambda: Wrapped(torch.squeeze),
    "early squeeze": lambda: Wrapped(lambda logits: logits.squeeze().softmax(1)),
    "batch of 1": OneAtATime,
    "mixes its batch": lambda: Wrapped(lambda logits: logits.mean(0).expand_as(logits)),
    "frozen": lambda: torchscript.freeze(torchscript.script(ToyNet().eval())),
    "frozen double": lambda: torchscript.freeze(torchscript.script(ToyNet().double().eval())).eval(),
    "traced": lambda: torchscript.trace(ToyNet().eval(), pictures()),
    "cudnn flags": lambda: Wrapped(with_own_flags),
    "inference parameters": torch.inference_mode()(lambda: ToyNet()),
}


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_models_are_attacked(kind, tune, picture, quick):
    result = bugfool.attack_image(wrap(AWKWARD[kind](), tune=tune), picture, 1, **quick)
    assert result.record.status == "solved"
    own = true_logits(result.attacked() / 255).softmax(1)[:, 1]
    assert torch.allclose(result.examples.confidences, own, atol=1e-4)


def test_inference_mode_may_build_a_classifier_but_not_attack_it(picture, quick):
    classifier = in_inference_mode()
    with torch.inference_mode(), pytest.raises(InputError, match="inference_mode"):
        bugfool.attack_image(classifier, picture, 1, **quick)
    assert bugfool.attack_image(classifier, picture, 1, **quick).record.status == "solved"


def test_convolutions_are_exact_only_inside_the_block():
    cudnn = torch.backends.cudnn
    with exact_convolutions():
        assert (cudnn.conv.fp32_precision, cudnn.allow_tf32) == ("ieee", False)
    assert (cudnn.conv.fp32_precision, cudnn.allow_tf32) == ("tf32", True)


@pytest.mark.parametrize(("mean", "std"), [((124, 116, 104), (58, 57, 57)), (127.5, 1), (0, 255)])
def test_a_mean_or_deviation_in_0_to_255_is_refused(mean, std):
    with pytest.raises(InputError, match=r"pixels in \[0, 1\]"):
        ImageClassifier(ToyNet(), SIDE, mean=mean, std=std)


@pytest.mark.parametrize("mean", [0, 120])
def test_a_model_may_take_0_to_255(mean):
    classifier = ImageClassifier(ToyNet(), SIDE, mean=mean / 255, std=1 / 255)
    assert torch.allclose(classifier.prepare(pictures()), pictures() * 255 - mean, atol=1e-3)
