import pandas as pd
import pytest

from bugfool.analysis import listening
from bugfool.analysis.claims import NOT_TESTED, claims_table
from bugfool.analysis.grid import RUN, on_shared_tasks
from bugfool.analysis.summary import attacks_table, caveats_of, cells_table
from bugfool.figures.bars import bar_figure
from bugfool.figures.report import overall_answer

CLAIM = "ImageNet tasks solved with pepg at 128 px"


def attacks(successes, tasks=50, **changes):
    row = {
        **{"experiment": "inception", "model": "inception_v3.tv_in1k", "method": "paper"},
        **{"placement": "pepg", "size": 128, "full_budget": True, "official_data": True, "trained_on": False},
        **{"examples_wanted": 100, "untouched": 0, "batch": 64, **changes},
    }
    won = {"solved": True, "status": "solved", "examples": 100, "natural_share": 0.5, "iterations": 10}
    lost = {"solved": False, "status": "unsolved", "examples": 0, "iterations": 99}
    rows = [
        {**row, "run": str(task), "task": task, **(won if task < successes else lost)}
        for task in range(tasks)
    ]
    return pd.DataFrame(rows, columns=attacks_table([], pd.DataFrame(columns=["run"]), 0).columns)


def claim(table, real_data=True, **analyses):
    empty = pd.DataFrame(columns=[*RUN, "success", "found", "random", "working_area"])
    tables = {"attacks": table, "relocation": empty, "gradcam": empty, "heatmap": empty} | analyses
    tables |= {
        "listening": pd.DataFrame(columns=listening.COLUMNS),
        "mnist": pd.DataFrame(columns=["attack", "digits", "accuracy"]),
    }
    return claims_table(tables, real_data).set_index("claim")


@pytest.mark.parametrize(
    ("solved", "verdict"), [(50, "reproduced"), (47, "reproduced"), (30, "not reproduced")]
)
def test_the_published_method_earns_a_verdict(solved, verdict):
    claims = claim(attacks(solved))
    assert claims.loc[CLAIM, ["ours", "verdict"]].tolist() == [f"{solved} of 50 (50% natural)", verdict]
    assert claims.verdict["Listeners hear the original word"] == NOT_TESTED


@pytest.mark.parametrize(
    "change", [{"full_budget": False}, {"official_data": False}, {"model": "resnet18"}, {"tasks": 49}]
)
def test_anything_less_can_only_agree_at_reduced_scale(change):
    assert claim(attacks(49, **change)).verdict[CLAIM] == "agrees at reduced scale"


@pytest.mark.parametrize(
    ("solved", "tasks", "verdict"),
    [(49, 50, "replicated"), (30, 50, "not replicated"), (20, 20, "agrees at reduced scale")],
)
def test_fast_has_a_verdict_of_its_own(solved, tasks, verdict):
    row = claim(attacks(solved, tasks, method="fast", placement="optimised")).loc[CLAIM]
    assert (row.verdict, row.verdict_fast, row.tasks_fast) == (NOT_TESTED, verdict, tasks)
    assert row.ours_fast == f"{solved} of {tasks} (50% natural)"


def test_the_tasks_of_fast_do_not_count_for_the_papers_method():
    row = claim(pd.concat([attacks(10, 10), attacks(49, method="fast", placement="optimised")])).loc[CLAIM]
    assert (row.verdict, row.verdict_fast) == ("agrees at reduced scale", "replicated")


def test_the_iterations_of_fast_say_nothing_about_the_papers():
    claims = claim(attacks(5, 5, experiment="road_signs", method="fast", placement="optimised"))
    assert claims.verdict_fast["Iterations for a stop sign with pepg at 128 px"] == NOT_TESTED


@pytest.mark.parametrize(
    ("pepg", "random", "tasks", "verdict"),
    [
        (9, 2, 10, "agrees at reduced scale"),
        (2, 9, 10, "disagrees at reduced scale"),
        (6, 5, 10, "inconclusive"),
        (0, 0, 10, "inconclusive"),
        (3, 0, 3, "inconclusive"),
    ],
)
def test_an_order_needs_an_interval_clear_of_zero(pepg, random, tasks, verdict):
    row = claim(pd.concat([attacks(pepg, tasks), attacks(random, tasks, placement="random")])).loc[
        "pepg solves more than random"
    ]
    assert (row.verdict, row.tasks) == (verdict, tasks) and row.interval


@pytest.mark.parametrize(("spent", "verdict"), [(99, "inconclusive"), (2000, "disagrees at reduced scale")])
def test_an_unsolved_sign_says_only_that_it_needs_more_iterations(spent, verdict):
    signs = attacks(0, 3, experiment="road_signs", full_budget=False).assign(iterations=spent)
    assert claim(signs).verdict["Iterations for a stop sign with pepg at 128 px"] == verdict


def test_counts_are_given_with_and_without_untouched_examples():
    table = attacks(49).assign(untouched=[5] * 3 + [0] * 47)
    assert claim(table).ours[CLAIM] == "49 of 50 (50% natural, 46 with no unoptimised example)"
    assert cells_table(table).solved_with_none_untouched[0] == 46


def test_stand_in_data_earns_none():
    assert claim(attacks(49), real_data=False).verdict[CLAIM] == NOT_TESTED


def test_shares_are_pooled_and_costs_count_solved_tasks_only():
    table = attacks(1, tasks=3)
    table.loc[1, ["examples", "natural_share"]] = 25, 1.0
    table.loc[2, "status"] = "already_target"
    cell = cells_table(table).iloc[0]
    assert (cell.tasks, cell.solved, cell.natural_share, cell.iterations) == (2, 1, 0.6, 10)


def test_a_cell_with_no_success_is_drawn_as_that():
    table = pd.concat([attacks(25), attacks(0, size=32)])
    figure, behind = bar_figure(
        table.assign(variant="paper"), {"solved": "", "natural_share": ""}, {("pepg", 128): 0.98}
    )
    assert [text.get_text() for axes in figure.axes for text in axes.texts] == [
        "n=50",
        "n=50",
        "0 of 50",
        "25 of 50",
    ]
    half = behind.iloc[1]
    assert (half["mean"], half.paper) == (0.5, 0.98) and 0.33 < half.low < 0.4 and 0.6 < half.high < 0.67


def test_a_new_method_gets_bars_and_the_papers_mark_stays_by_its_own():
    table = pd.concat([attacks(25), attacks(5, method="query", placement="optimised")])
    _, behind = bar_figure(table.assign(variant=table.method), {"solved": ""}, {("pepg", 128): 0.98})
    assert behind["mean"].tolist() == [0.5, 0.1] and behind.paper.notna().tolist() == [True, False]


def test_cells_are_compared_on_the_tasks_that_they_share():
    runs = pd.concat([attacks(5, 10), attacks(1, 2, placement="random"), attacks(1, 4, experiment="light")])
    shared = on_shared_tasks(runs.reset_index(drop=True))
    assert shared.groupby(["experiment", "placement"]).task.apply(list).tolist() == [
        [0, 1],
        [0, 1],
        [0, 1, 2, 3],
    ]


def test_the_overall_answer_counts_the_papers_claims():
    assert overall_answer(claim(attacks(49)).reset_index()) == (
        "Of the paper's 14 claims, by its own method 1 is reproduced and 13 were not tested."
    )
    assert overall_answer(claim(attacks(49, method="fast", placement="optimised")).reset_index()).endswith(
        "none was tested. By bugfool's faster method, 1 is replicated and 13 were not tested."
    )
    assert "tests none" in overall_answer(claim(attacks(49), real_data=False).reset_index())


@pytest.mark.parametrize(("tasks", "caveats"), [(50, ""), (20, "a subset of the tasks")])
def test_one_whole_cell_does_not_hide_that_another_has_fewer_tasks(tasks, caveats):
    runs = pd.concat([attacks(50), attacks(0, tasks, size=64)])
    assert caveats_of(runs, real_data=True, origins={}) == caveats


def test_a_claim_is_at_full_scale_only_if_the_cells_that_it_uses_are():
    runs = pd.concat([attacks(49), attacks(2, 20, size=32), attacks(10, 20, size=64)])
    verdicts = claim(runs).verdict
    assert verdicts[CLAIM] == "reproduced"
    assert verdicts["ImageNet tasks solved with pepg at 32 px"] == "agrees at reduced scale"
    assert verdicts["Larger patches solve more tasks"] == "agrees at reduced scale"


def test_a_task_that_needed_no_attack_leaves_its_cell_whole():
    runs = attacks(49)
    runs.loc[49, "status"] = "already_target"
    assert claim(runs).loc[CLAIM, ["verdict", "tasks"]].tolist() == ["reproduced", 49]
