"""What a Snakemake user expects of a workflow."""

import json
import shutil

import pytest

from tests.workflow.checkout import ROOT, SNAKEMAKE, Checkout, jobs_in

pytestmark = pytest.mark.slow

ATTACKS = {"light-00-fast-random-299", "light-01-fast-random-299"}
OF_ATTACKS = {"fig04_success", "fig05_iterations", "fig06_examples", "success_against_naturalness"}
OF_ATTACKS |= {"fig07_relocation", "fig08_relocated_random"}
AFTER_ATTACKS = {"attack", "naturalness", "relocation", "tables", "page", *OF_ATTACKS}


@pytest.fixture(scope="module")
def unrun(tmp_path_factory):
    """With the shipped params, for dry runs."""
    checkout = Checkout.create(tmp_path_factory.mktemp("unrun") / "a checkout", {"moths": "eu"})
    checkout.env["HF_HUB_OFFLINE"] = "1"
    return checkout


def test_a_figure_plans_only_what_it_shows(unrun):
    planned = unrun.planned("fig04_success", "--config", "scale=paper")
    assert len(planned["attack"]) == 600 and all(run.startswith("inception") for run in planned["attack"])
    needed = {"download", "cutouts", "wgan", "pretrain", "imagenet_tasks", "attack", "naturalness"}
    assert planned.keys() == {*needed, "fig04_success"}
    assert not any(name in planned["download"] for name in ("birds", "speech_commands", "speech_model"))


def test_a_new_size_is_kept(unrun):
    planned = unrun.planned("--config", "scale=small", "sizes=[64,96]", "experiments=[inception]", "tasks=1")
    cells = ("fast-optimised-64", "fast-optimised-96", "paper-pepg-64", "paper-pepg-96")
    assert planned["attack"] >= {f"inception-00-{cell}" for cell in cells}


def test_a_nested_setting_can_be_changed_on_the_command_line(clone):
    result = "results/demo/attacks/light-00-fast-random-299/result.json"
    before = json.loads((clone.path / result).read_text())["settings"]["texture"]
    clone.run(*SNAKEMAKE, result, "--config", "texture={symmetry: 0.9}")
    assert json.loads((clone.path / result).read_text())["settings"]["texture"] == before | {"symmetry": 0.9}


def test_a_result_can_be_asked_for_by_name_and_a_deleted_one_is_made_again(clone):
    result = "results/demo/attacks/light-01-fast-random-299/result.json"
    assert clone.planned(result) == {}
    assert clone.planned(result.replace("299", "96")) == {"attack": {"light-01-fast-random-96"}}
    (clone.path / result).unlink()
    after = AFTER_ATTACKS - {"fig06_examples"}  # it shows the other task
    assert (planned := clone.planned()).keys() == after
    assert planned["attack"] == {"light-01-fast-random-299"}
    assert jobs_in(clone.run(*SNAKEMAKE, result)).keys() == {"attack"}
    assert clone.planned().keys() == after - {"attack"}


def test_forcing_a_rule_reruns_it_and_all_that_follows(finished):
    assert (planned := finished.planned("-R", "attack")).keys() == AFTER_ATTACKS and planned[
        "attack"
    ] == ATTACKS
    after_training = AFTER_ATTACKS | {"pretrain", "samples", "fig02_moths", "training"}
    assert finished.planned("-R", "pretrain").keys() == after_training


def test_the_rule_graph_and_the_report_show_finished_rules(finished, tmp_path):
    graph = finished.run("snakemake", "--rulegraph")
    assert all(f'"{rule}"' in graph for rule in ("download", "pretrain", *AFTER_ATTACKS))
    finished.run("snakemake", "--report", str(tmp_path / "report.html"))
    assert "Tasks solved, and below" in (tmp_path / "report.html").read_text()


def test_edits_rerun_what_they_touch_and_nothing_else(clone):
    clone.append("src/bugfool/attack/driver.py", "# a comment\n")
    clone.append("src/bugfool/attacks/song.py", "MAX_DECIBELS = 9\n")
    assert clone.planned() == {}
    clone.replace("src/bugfool/figures/charts.py", "share of tasks solved", "solved")
    assert clone.planned().keys() == OF_ATTACKS | {"fig02_moths", "training", "page"}
    clone.append("src/bugfool/attacks/patch_pgd.py", "PatchPgd = None\n")
    assert (planned := clone.planned())["attack"] == ATTACKS and "pretrain" not in planned


def test_a_cpus_result_never_passes_for_a_gpus(clone):
    clone.set({"scales.demo.gpus": 1})
    assert clone.planned()["attack"] == ATTACKS
    clone.env["CUDA_VISIBLE_DEVICES"] = ""
    assert "set the scale's gpus to 0" in clone.run(*SNAKEMAKE, "models", ok=False)


def test_the_papers_grid_has_what_it_needs_and_no_more(unrun):
    output = unrun.run(*SNAKEMAKE, "--dry-run", "--config", "scale=paper")
    planned = jobs_in(output)
    grid = {run for run in planned["attack"] if run[-1].isdigit()}
    assert len(grid) == 660 and "inception-49-paper-random-32" in grid
    assert "wavegan" not in planned and "costa_rica" not in output and "gpu=1" in output
    assert "costa_rica" not in unrun.run("dvc", "dag", "--outs", "--dot", "pipelines/paper/dvc.yaml:paper")
    assert not unrun.has("data/*/*")()


def test_results_of_format_1_can_be_redrawn_and_are_never_overwritten(tmp_path):
    checkout = Checkout.create(tmp_path / "a checkout")
    shutil.copytree(ROOT / "tests/stored/format-1/workflow", checkout.path / "results/demo")
    checkout.run("snakemake", "redraw", "--cores", "1")
    for figure in ("fig06_examples", "fig10_heatmap", "fig11_gradcam"):
        assert "light-00-fast-pepg-128" in (checkout.path / f"results/demo/figures/{figure}.csv").read_text()
    assert "move it away" in checkout.run(*SNAKEMAKE, ok=False)
    assert checkout.has("results/demo/attacks/light-00-fast-pepg-128/result.json")()
