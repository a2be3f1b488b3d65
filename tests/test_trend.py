"""When an attack is given up."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from bugfool.attack.trend import Trend

BUDGET = 200


def given_up_at(margins):
    trend, problem = Trend(1), torch.tensor([0])
    verdicts = (
        trend.hopeless(problem, margin[None], torch.tensor([BUDGET - spent]))
        for spent, margin in enumerate(margins, 1)
    )
    return next((spent for spent, hopeless in enumerate(verdicts, 1) if hopeless), None)


@given(st.floats(0.1, 50), st.integers(1, BUDGET - 20), st.floats(0.3, 1))
def test_an_attack_that_would_succeed_is_never_given_up_though_it_slows_down(gap, needed, power):
    assert given_up_at(gap * ((torch.arange(BUDGET) / needed) ** power - 1)[:needed]) is None


def test_an_attack_that_gains_too_little_is_given_up_early():
    assert given_up_at(torch.linspace(-10, -5, BUDGET)) < BUDGET / 4
