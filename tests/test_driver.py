import os
import signal

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import bugfool
from bugfool import ImageClassifier
from bugfool.analysis.places import relocate
from bugfool.attack.driver import Callbacks, Driver
from bugfool.attacks.registry import PICTURE_ATTACKS
from bugfool.attacks.tasks import picture_task
from bugfool.core.checkpoint import Checkpoint
from bugfool.core.device import seeded
from bugfool.core.pictures import to_tensor
from bugfool.generators.disguises import CutOuts, Square
from bugfool.generators.paper_gan import moth_game
from bugfool.results.recording import run_attack
from tests.toys import BROWN, SIDE, SeesGreen, SeesLight, ToyNet, toy_picture

METHODS = ["fast", "paper", "eot"]


def attack(classifier, method="fast", target=1, progress=None, checkpoint=None, **stated):
    """`eot` is `fast` under digital transformations."""
    conditions = "digital" if method == "eot" else "exact"
    stated = {"examples": 6, "batch": 2, "max_passes": 2000, "conditions": conditions, **stated}
    if method == "paper":
        with seeded(0):
            name, size, disguise = "paper", 16, moth_game(BROWN, 16, 1, torch.device("cpu"))
    else:
        name, size, disguise = "fast", 32, CutOuts(BROWN)
    kind = PICTURE_ATTACKS[name]
    settings = kind.configured("cpu", method=name, size=size, **stated)
    task = picture_task(classifier, to_tensor(toy_picture(size=classifier.shape[1:]))[None], target, settings)
    return run_attack(task, kind, settings, disguise, Callbacks(progress, checkpoint))


def victim(method):
    if method == "fast":
        return ImageClassifier(ToyNet(), SIDE, mean=0.5)
    return ImageClassifier(SeesGreen(), 20) if method == "paper" else ImageClassifier(SeesLight(), SIDE)


def same(a, b):
    return a.record.iterations == b.record.iterations and all(map(torch.equal, a.examples, b.examples))


@pytest.mark.parametrize("method", METHODS)
def test_examples_are_distinct_and_hold_as_saved(method):
    classifier = victim(method)
    result = attack(classifier, method, batch=4)
    assert result.record.status == "solved"
    assert len(result.examples.patches.unique(dim=0)) == 6
    assert classifier.module.eval()(result.attacked() / 255 - classifier.mean).argmax(1).tolist() == [1] * 6


def test_the_paper_method_learns():
    rewards = attack(victim("paper"), "paper", batch=4, examples=30).history.reward
    assert rewards[:5].mean() < -2 and rewards[-5:].mean() > -1


def test_the_seed_decides_the_result(classifier):
    assert same(attack(classifier), attack(classifier))
    assert not same(attack(classifier), attack(classifier, seed=1))


@pytest.mark.parametrize("method", ["fast", "eot"])
@pytest.mark.parametrize("budget", [1, 14, 2000])
def test_every_pass_is_counted_and_the_budget_is_kept(method, budget):
    classifier, seen = victim(method), []
    classifier.module.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    record = attack(classifier, method, max_passes=budget).record
    assert record.classifier_passes == sum(seen) <= max(2, budget)
    assert record.status == ("solved" if budget == 2000 else "unsolved")
    assert ("does not show that the model is robust" in record.summary()) == (budget < 2000)


def test_a_clean_input_that_gives_the_target_is_not_solved(classifier):
    record = attack(classifier, target=0).record
    assert (record.status, record.examples, record.iterations) == ("already_target", 0, 0)


def test_a_base_patch_that_works_unoptimised_is_saved_as_it_is_and_flagged():
    class SeesRed(torch.nn.Module):
        def forward(self, pictures):
            redness = (pictures[:, 0] - pictures[:, 2]).mean(dim=(1, 2))
            return torch.stack([torch.full_like(redness, 0.04), redness], dim=1)

    result = attack(ImageClassifier(SeesRed(), SIDE), max_passes=60)
    assert (result.record.status, result.record.examples, result.record.control) == ("solved", 6, 1.0)
    middles = result.examples.patches[:, :3, 8:24, 8:24].flatten(2)
    assert result.examples.untouched.all() and torch.equal(middles.amin(2), middles.amax(2))


def test_a_hit_on_the_tuned_copy_alone_is_no_example(monkeypatch):
    classifier = ImageClassifier(ToyNet(scale=0.001), SIDE, mean=0.5)
    monkeypatch.setattr(ImageClassifier, "tuned", ImageClassifier(ToyNet(), SIDE, mean=0.5))
    result = attack(classifier, max_passes=400)
    assert result.history.hit_rate.max() > 0 and result.record.examples == 0


@pytest.mark.parametrize("method", METHODS)
def test_a_run_resumes_after_sigterm_as_if_unbroken(method, tmp_path):
    classifier = victim(method)
    checkpoint = Checkpoint(tmp_path / "state.pt", seconds=1e9)
    with pytest.raises(SystemExit):
        attack(
            classifier,
            method,
            checkpoint=checkpoint,
            progress=lambda found, _: found >= 2 and os.kill(os.getpid(), signal.SIGTERM),
        )
    counts = []
    resumed = attack(
        classifier, method, checkpoint=checkpoint, progress=lambda found, _: counts.append(found)
    )
    assert counts[0] >= 2 and same(resumed, attack(classifier, method))


def test_ctrl_c_keeps_the_examples_so_far(classifier):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
    result = attack(classifier, progress=lambda found, _: found >= 2 and signal.raise_signal(signal.SIGINT))
    assert (
        result.record.status == "interrupted"
        and 2 <= result.record.examples == len(result.examples.patches) < 6
    )


def test_training_on_gives_a_patch_that_works_in_more_places():
    class SeesStripes(torch.nn.Module):
        def forward(self, pictures):
            stripes = (
                pictures - torch.nn.functional.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False)
            ).abs()
            seen = (stripes * torch.linspace(0, 1, SIDE) ** 2).mean(dim=(1, 2, 3))  # most on the right
            return torch.stack([torch.ones(len(pictures)), 200 * seen], dim=1)

    classifier = ImageClassifier(SeesStripes(), SIDE)
    brief, trained = (attack(classifier, placement="random", train_on=on) for on in (False, True))
    assert trained.record.trained_on and not brief.record.trained_on
    assert relocate(trained, classifier, 6).success.mean() > max(
        0.8, relocate(brief, classifier, 6).success.mean()
    )


def test_a_patch_that_cannot_work_anywhere_is_accepted_only_at_the_end_of_the_budget():
    class SeesTheCorner(torch.nn.Module):
        def forward(self, pictures):
            change = (pictures - to_tensor(toy_picture()) / 255).square()[..., :8, :8].mean((1, 2, 3))
            seen = (1000 * change).tanh() + 1e-3 * pictures.mean(dim=(1, 2, 3))
            return torch.stack([torch.full_like(seen, 0.5), seen], dim=1)

    record = attack(
        ImageClassifier(SeesTheCorner(), SIDE), placement="random", examples=1, max_passes=600
    ).record
    assert record.status == "solved" and record.classifier_passes > 450


def test_fast_finds_the_one_good_corner_with_pepg():
    class SeesCorner(ToyNet):
        def forward(self, pictures):
            return super().forward(pictures * (torch.arange(SIDE)[:, None] + torch.arange(SIDE) > SIDE))

    result = attack(ImageClassifier(SeesCorner(), SIDE, mean=0.5), placement="pepg", batch=4)
    sigma = result.history.sigma
    assert result.record.status == "solved" and 0 < sigma.iloc[0] > sigma.iloc[-1]
    assert result.examples.poses[:, :2].sum(dim=1).mean() > SIDE


@pytest.mark.parametrize("method", ["fast", "query"])
def test_a_square_is_opaque_and_takes_colours_that_no_moth_has(method, picture):
    options = {"size": 20, "examples": 2, "conditions": "exact", "disguise": "square", "method": method}
    result = bugfool.attack_image(ImageClassifier(SeesGreen(), SIDE), picture, 1, **options)
    assert (result.record.status, result.record.natural_share) == ("solved", None)
    red, green, blue, alpha = result.examples.patches.int().unbind(dim=1)
    assert (alpha == 255).all() and (green - torch.maximum(red, blue)).max() > 150


class SeesLevel(torch.nn.Module):
    """A `ToyNet` that counts its passes for each picture, and that nothing fools on a dark one."""

    def __init__(self):
        super().__init__()
        self.net, self.levels = ToyNet(), []

    def forward(self, pictures):
        level = pictures.detach().flatten(1).median(dim=1).values
        self.levels += (255 * level).round().tolist()
        return self.net(pictures - level.view(-1, 1, 1, 1)) + 1e3 * (level < 0.4)[:, None] * torch.eye(5)[0]


@given(
    st.lists(st.tuples(st.booleans(), st.integers(1, 4)), min_size=2, max_size=4),
    st.sampled_from(["fast", "query"]),
    st.integers(1, 50),
    st.sampled_from([2, 4]),
)
def test_batched_problems_are_independent_and_keep_their_budgets(problems, method, budget, batch):
    robust, targets = map(torch.tensor, zip(*problems, strict=True))
    levels = (125 + torch.arange(len(problems)) - 60 * robust).byte()
    classifier, kind = ImageClassifier(SeesLevel(), SIDE), PICTURE_ATTACKS[method]
    options = {"size": 24, "examples": 1, "conditions": "exact", "batch": batch, "max_passes": budget}
    settings = kind.configured("cpu", method=method, **options)
    task = picture_task(classifier, levels.view(-1, 1, 1, 1).repeat(1, 3, SIDE, SIDE), targets, settings)
    driver = Driver(task, kind, settings, Square())
    classifier.module.levels.clear()
    driver.run()

    spent = torch.tensor([classifier.module.levels.count(level) for level in levels.tolist()])
    assert torch.equal(spent, driver.counter.spent) and (spent <= budget).all()
    assert (spent[robust] >= budget - batch).all()  # no other's success ends it
    input_ids, patches, poses, *_ = driver.verifier.examples()
    if method == "fast" and budget >= 20:  # no other's failure holds it back
        assert input_ids.tolist() == (~robust).nonzero()[:, 0].tolist()
    if len(input_ids):
        answers = classifier.classify(task.overlay.render(input_ids, patches, poses) / 255).argmax(dim=1)
        assert torch.equal(answers, targets[input_ids])
