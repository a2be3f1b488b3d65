import pytest
import torch
from bugfool.attack.perturbation import Trials
from bugfool.methods.race import Race

from bugfool.attacks.markings import rms
from bugfool.attacks.reserve import Reserve
from bugfool.core.settings import FastSettings, PgdSettings
from bugfool.generators.disguises import CutOuts
from tests.test_loop import BROWN

NONE = torch.zeros(0, dtype=torch.long)


def race(conditions, **runners):
    settings = FastSettings(
        size=16,
        examples=1,
        batch=2,
        max_passes=1000,
        conditions=conditions,
        runners=PgdSettings(**runners),
    )
    return Race(CutOuts(BROWN).draw(8, 16), torch.rand(8, 3), Reserve(CutOuts(BROWN), 16, 4), settings)


def run(race, iterations, lead_of):
    for _ in range(iterations):
        draws = race.draw(2, torch.tensor(False))
        leads = lead_of(draws.codes.float())
        race.learn(draws, draws.patches.sum(dim=(1, 2, 3)), leads)
        race.retire(NONE)
    return Trials(NONE.new_zeros(2), draws.patches, torch.zeros(2, 3), draws.codes, leads > 0, -leads)


@pytest.mark.parametrize(("conditions", "left"), [("digital", {5}), ("exact", {5, 6})])
def test_the_best_runners_are_left_and_exact_rows_never_repeat(conditions, left):
    run(runners := race(conditions), 40, lambda runner: -(runner - 5.2).abs())
    assert set(runners.rows.tolist()) == left


def test_every_lane_follows_the_winner_with_a_draw_of_its_own():
    run(runners := race("exact"), 3, lambda runner: -runner)
    place = runners.places[3].clone()
    runners.retire(torch.tensor([3]))
    first, second = runners.rows
    assert torch.equal(runners.places[runners.rows], place.expand(2, 3))
    assert torch.equal(runners.delta[first], runners.delta[second]) and runners.delta[first].any()
    assert not torch.equal(runners.draws[first], runners.draws[second])


@pytest.mark.parametrize(("lead", "limit"), [(-1, "max_epsilon"), (1, "first_epsilon")])
def test_a_texture_grows_only_while_it_misses(lead, limit):
    run(runners := race("digital", epsilon_growth=0.05), 60, lambda runner: 0 * runner + lead)
    [winner] = runners.racing
    assert runners.epsilon[winner].item() == pytest.approx(getattr(PgdSettings(), limit))
    assert (rms(runners.delta) <= runners.epsilon + 1e-6).all()


@pytest.mark.parametrize(("conditions", "offers"), [("exact", 2), ("digital", 0)])
def test_one_hit_is_offered_only_where_nothing_can_change(conditions, offers):
    trials = run(runners := race(conditions), 1, torch.ones_like)
    assert len(runners.candidates(trials).codes) == offers


def test_a_restart_races_anew_from_other_places():
    run(runners := race("digital"), 40, lambda runner: -runner)
    places = runners.places.clone()
    runners.restart()
    assert len(runners.racing) == 8 and not runners.delta.any() and (runners.places != places).all()
