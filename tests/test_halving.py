"""How `fast` shares its passes among candidates, seen through the interface of an attack."""

import pytest
import torch

from bugfool import ImageClassifier
from bugfool.attack.base import Trials
from bugfool.attacks.patch_pgd import PatchPgd
from bugfool.attacks.tasks import picture_task
from bugfool.core.pictures import to_tensor
from bugfool.core.settings import PgdSettings
from bugfool.generators.disguises import CutOuts
from tests.test_driver import attack, victim
from tests.toys import BROWN, ToyNet, toy_picture

NONE, ACTIVE = torch.zeros(0, dtype=torch.long), torch.tensor([True])


def pgd(conditions, **runners):
    """With 8 candidates, and rungs of 4 steps."""
    options = {"size": 64, "examples": 5, "batch": 2, "max_passes": 2000, "conditions": conditions}
    runners = PgdSettings(count=8, lap=4, **runners)
    settings = PatchPgd.configured("cpu", method="fast", runners=runners, **options)
    classifier = ImageClassifier(ToyNet((3, 96, 96)), 96, mean=0.5)
    task = picture_task(classifier, to_tensor(toy_picture(size=(96, 96)))[None], 1, settings)
    return PatchPgd(task, settings, CutOuts(BROWN))


def run(kind, iterations, margin_of, used=lambda trials: NONE):
    """The trials of each iteration, against a model that gives each candidate a fixed margin."""
    history, gradient = [], torch.randn(1, 4, 64, 64, generator=torch.Generator().manual_seed(0))
    for _ in range(iterations):
        proposal = kind.propose()
        patches, poses, ids, problems = proposal
        margins = margin_of(ids.float())
        history.append(trials := Trials(problems, problems, patches.detach(), poses, ids, margins, -margins))
        kind.update(proposal, trials, gradient.expand_as(patches))
        kind.advance(trials, used(trials), ACTIVE)
    return history


def tried(history):
    return set(torch.cat([trials.ids for trials in history]).tolist())


@pytest.mark.parametrize(("conditions", "left"), [("digital", {5}), ("exact", {5, 6})])
def test_a_stalled_attack_tries_every_candidate_and_keeps_the_best(conditions, left):
    history = run(pgd(conditions), 80, lambda ids: -1 - (ids - 5.2).abs())
    assert tried(history) == set(range(8)) and tried(history[-5:]) == left
    assert conditions != "exact" or all(len(trials.ids.unique()) == 2 for trials in history)


def test_an_attack_that_is_on_course_tries_no_more_candidates_than_its_batch():
    margins = iter(torch.linspace(-3, 1, 20))
    assert len(tried(run(pgd("exact"), 20, lambda ids: 0 * ids + next(margins)))) <= 2


def test_every_row_follows_the_first_winner_with_a_base_patch_of_its_own():
    kind = pgd("exact")
    [*_, before] = run(kind, 2, lambda ids: -ids - 1)
    run(kind, 1, lambda ids: ids - 0.5, used=lambda trials: trials.ids[1:])
    [after] = run(kind, 1, lambda ids: -ids - 1)
    assert not torch.equal(*before.poses) and torch.equal(after.poses, before.poses[1].expand(2, 3))
    bases = kind.base_patches(after.ids)
    textures = (after.patches - bases)[:, :3, 16:48, 16:48].flatten(1)
    assert not torch.equal(*bases) and torch.cosine_similarity(*textures, dim=0) > 0.9


def test_a_texture_grows_only_while_it_misses():
    def strength(margin):
        kind = pgd("digital", epsilon_growth=0.05, first_epsilon=0.02, max_epsilon=0.2, rate=0.02)
        last = run(kind, 80, lambda ids: 0 * ids + margin)[-1]
        return (last.patches - kind.base_patches(last.ids))[:, :3].square().mean().sqrt()

    assert 0 < 4 * strength(1) < strength(-1)


@pytest.mark.parametrize(
    ("conditions", "runners", "smooth"),
    [
        ("digital", {"first_epsilon": 0.3}, True),
        ("exact", {}, True),
        ("exact", {"first_epsilon": 0.3}, False),
        ("exact", {"free_at_limit": True}, False),
    ],
)
def test_a_texture_is_smooth_unless_an_exact_attack_needs_fine_detail(conditions, runners, smooth):
    last = run(kind := pgd(conditions, **runners), 5, lambda ids: 0 * ids + 1)[-1]
    texture = (last.patches - kind.base_patches(last.ids))[0, 0, 16:48, 16:48]
    likeness = torch.cosine_similarity(texture[1:].flatten(), texture[:-1].flatten(), dim=0)
    assert (likeness > 0.3) == smooth


def test_a_stuck_attack_starts_again_elsewhere_and_square_on():
    history = run(pgd("exact"), 410, lambda ids: 0 * ids - 1)
    before, after = (torch.cat([trials.poses for trials in part]) for part in (history[:399], history[401:]))
    assert not torch.isin(after[:, 0], before[:, 0]).any()
    assert (after[:, 2] * 180 % 90 == 0).all()


@pytest.mark.parametrize(("conditions", "offers"), [("exact", 2), ("digital", 0)])
def test_one_hit_is_offered_only_where_nothing_can_change(conditions, offers):
    [trials] = run(kind := pgd(conditions), 1, lambda ids: 0 * ids + 0.1)
    assert len(kind.promising(trials).ids) == offers


@pytest.mark.parametrize("method", ["fast", "eot"])
def test_the_batch_of_cuda_finds_about_as_many_examples_for_its_passes(method):
    def found(device_type):
        batch = PatchPgd.usual_batch(device_type, {})
        return attack(victim(method), method, examples=1000, max_passes=400, batch=batch).record.examples

    assert found("cuda") >= 0.6 * found("cpu") > 5
