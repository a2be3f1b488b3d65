import json
import os
import shutil

import pytest

from tests.workflow.checkout import SNAKEMAKE, jobs_in

pytestmark = pytest.mark.slow


def record_of(checkout, task):
    return json.loads(
        (checkout.path / f"results/demo/attacks/light-{task}-fast-random-299/result.json").read_text()
    )


def test_a_second_repro_does_nothing(finished):
    assert "up to date" in finished.run("dvc", "repro")
    assert "Nothing to be done" in finished.run(*SNAKEMAKE)


def test_a_result_records_where_it_came_from(finished):
    record = record_of(finished, "00")
    assert record["settings"]["size"] == 160  # all of this model's picture, as 299 px is of the paper's
    assert record["versions"]["commit"] and record["hardware"]["name"]
    assert record["data"]["test_resnet.r160_in1k"]["official"]


def test_a_clone_recomputes_nothing_and_redraws_without_models(clone, finished):
    assert "Running stage" not in clone.run("dvc", "repro")
    assert "Nothing to be done" in clone.run(*SNAKEMAKE)
    assert "attacks.light-fast-random-299.tasks" in clone.run("dvc", "metrics", "show")
    clone.run("dvc", "plots", "show")
    assert "fig04_success" in (clone.path / "dvc_plots/index.html").read_text()

    for folder in ("models", "figures"):
        shutil.rmtree(clone.path / "results/demo" / folder)
    clone.run("snakemake", "redraw", "--cores", "1")
    figure = "results/demo/figures/fig04_success.png"
    assert (clone.path / figure).read_bytes() == (finished.path / figure).read_bytes()
    assert not clone.has("data/*/*")()


def test_a_changed_input_is_noticed_whatever_its_time(clone):
    clone.append(tasks := "results/demo/tasks/imagenet/tasks.csv", "\n")
    os.utime(clone.path / tasks, (10**9, 10**9))
    assert len(clone.planned()["attack"]) == 2


def test_results_without_snakemakes_records_are_not_taken_for_fresh(clone):
    shutil.rmtree(clone.path / "results/demo/.snakemake")
    assert clone.planned().keys() >= {"cutouts", "imagenet_tasks", "pretrain", "attack", "fig04_success"}


def test_more_tasks_run_alone_though_the_weights_must_be_fetched(clone):
    clone.set({"tasks": 3})
    clone.replace("dvc.yaml", "scale=demo", "scale=demo --until tables")
    ran = jobs_in(clone.run("dvc", "repro"))
    assert ran["attack"] == ran["relocation"] == {"light-02-fast-random-299"} and "samples" not in ran
    assert "tasks" in clone.run("dvc", "metrics", "diff")


def test_an_experiment_in_a_temporary_folder_runs_its_own_code_and_only_attacks(clone):
    # The installed package lacks this edit.
    clone.replace("src/bugfool/attack/base.py", '"items": disguise.items', '"items": "edited"')
    clone.replace("dvc.yaml", "scale=demo", "scale=demo --until attack")
    ran = jobs_in(
        clone.run("dvc", "exp", "run", "--temp", "--name", "one", "-S", "runners.rate=0.02", "-S", "tasks=1")
    )
    assert ran["attack"] == {"light-00-fast-random-299"} and "pretrain" not in ran
    clone.run("dvc", "get", ".", "results/demo/attacks/light-00-fast-random-299/result.json", "--rev", "one")
    record = json.loads((clone.path / "result.json").read_text())
    assert (record["settings"]["runners"]["rate"], record["disguise"]["items"]) == (0.02, "edited")
