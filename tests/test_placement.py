import pytest
import torch

from bugfool.attacks.pepg import PaperPepg, RankPepg, random_poses

OPTIMUM = torch.tensor([0.3, -0.25, 0.15])


@pytest.mark.parametrize(
    ("placement", "steps"),
    [(RankPepg(torch.zeros(3), decay=0.97), 100), (PaperPepg(3), 1500)],
    ids=["fast", "paper"],
)
def test_pepg_finds_a_known_optimum(placement, steps):
    for _ in range(steps):
        normalised = placement.propose(64)
        placement.learn(normalised, -(normalised - OPTIMUM).square().sum(dim=1))
    assert torch.allclose(placement.mean, OPTIMUM, atol=0.03)
    assert placement.sigma.max() < 0.1


def test_the_default_search_moves_most_of_the_way_before_it_settles():
    placement = RankPepg(torch.zeros(3))
    for _ in range(100):
        normalised = placement.propose(16)
        placement.learn(normalised, -(normalised - OPTIMUM).square().sum(dim=1))
    assert (placement.mean - OPTIMUM).norm() < OPTIMUM.norm() / 2
    assert torch.equal(placement.propose(4), placement.mean.expand(4, 3))


@pytest.mark.parametrize("reward", [0.0, -3.0])
@pytest.mark.parametrize(
    "build", [lambda: RankPepg(torch.zeros(3)), lambda: PaperPepg(3)], ids=["fast", "paper"]
)
def test_equal_rewards_move_nothing(build, reward):
    placement = build()
    placement.learn(placement.propose(8), torch.full((8,), reward))
    assert torch.equal(placement.mean, torch.zeros(3)) and (placement.sigma > 0.2).all()


@pytest.mark.parametrize("copies", [1, 16])
def test_the_papers_update_against_a_hand_calculation_at_any_batch(copies):
    placement = PaperPepg(1, sigma=0.5)
    # Offsets 0.2 and -1; rewards (-1, -3) and (-6, -2); so the baseline is -3.
    normalised, rewards = torch.tensor([[0.2], [-1.0], [-0.2], [1.0]]), torch.tensor([-1.0, -6, -3, -2])
    placement.learn(normalised.repeat_interleave(copies, 0), rewards.repeat_interleave(copies))
    step = 0.001 * 16  # a batch of 64 holds each pair 16 times
    assert placement.mean.item() == pytest.approx(2 * step * (0.2 * 2 / 4 + -1 * -4 / 8))
    assert placement.sigma.item() == pytest.approx(
        0.5 + step * (1 / 3 * (0.04 - 0.25) - 1 / 3 * (1 - 0.25)) / 0.5
    )


def test_random_places_fill_the_whole_range():
    normalised = random_poses(2000, 3)
    assert (
        (normalised.amin(0) < -0.98).all()
        and (normalised.amax(0) > 0.98).all()
        and normalised.abs().max() <= 1
    )
