import json
import shutil

import pytest

from tests.workflow.checkout import SNAKEMAKE, worked_on

pytestmark = pytest.mark.slow

ATTACKS = {"light-00-fast-random-160", "light-01-fast-random-160"}
# The model hub's weights are not pushed, so a clone fetches them when it needs them.
AFTER_ATTACKS = {"weights", "attack", "naturalness", "relocation", "tables", "figures"}


def test_a_second_repro_does_nothing(finished):
    assert "up to date" in finished.run("dvc", "repro")
    assert "Nothing to be done" in finished.run(*SNAKEMAKE)


def test_forcing_a_finished_job_hides_no_other_work(finished):
    assert "attack" in finished.planned("--forcerun", "weights", "--config", "tasks=3")


def test_a_result_records_where_it_came_from(finished):
    record = json.loads(
        (finished.path / "results/demo/attacks/light-00-fast-random-160/result.json").read_text()
    )
    assert record["settings"]["size"] == 160 and record["versions"]["commit"] and record["hardware"]["name"]
    assert record["data"]["mobilenetv3_small_100.lamb_in1k"]["official"]


def test_a_clone_recomputes_nothing_and_redraws_without_models(clone, finished):
    assert "Running stage" not in clone.run("dvc", "repro")
    assert "Nothing to be done" in clone.run(*SNAKEMAKE)
    assert "attacks.light-fast-random-160.tasks" in clone.run("dvc", "metrics", "show")
    clone.run("dvc", "plots", "show")
    assert "fig04_success" in (clone.path / "dvc_plots/index.html").read_text()

    for folder in ("models", "figures"):
        shutil.rmtree(clone.path / "results/demo" / folder)
    clone.run("snakemake", "redraw", "--cores", "1")
    figure = "results/demo/figures/fig04_success.png"
    assert (clone.path / figure).read_bytes() == (finished.path / figure).read_bytes()
    assert not clone.has("data/*/*")()


def test_edits_rerun_what_they_touch_and_nothing_else(clone):
    clone.append("src/bugfool/attack/loop.py", "# a comment\n")
    assert clone.planned() == {}
    attack = clone.path / "results/demo/attacks/light-01-fast-random-160"
    attack.rename(clone.path / "aside")
    assert (planned := clone.planned()).keys() == AFTER_ATTACKS and planned["attack"] == {attack.name}
    (clone.path / "aside").rename(attack)
    (clone.path / "results/demo/figures/fig06_examples.png").unlink()
    assert clone.planned().keys() == {"figures"}
    clone.append("src/bugfool/figures/charts.py", "EDITED = True\n")
    assert clone.planned().keys() == {"figures"}
    clone.append("src/bugfool/attack/texture.py", "EDITED = True\n")
    assert (planned := clone.planned()).keys() == AFTER_ATTACKS and planned["attack"] == ATTACKS


def test_more_tasks_run_alone_and_an_experiment_reruns_only_attacks(clone):
    clone.set({"tasks": 3})
    assert worked_on(clone.run("dvc", "repro")) == {"light-02-fast-random-160"}
    assert "tasks" in clone.run("dvc", "metrics", "diff")

    output = clone.run("dvc", "exp", "run", "-S", "texture.rate=0.02", "-S", "tasks=1")
    assert worked_on(output) == {"light-00-fast-random-160"}
    record = json.loads(
        (clone.path / "results/demo/attacks/light-00-fast-random-160/result.json").read_text()
    )
    assert record["settings"]["texture"]["rate"] == 0.02
    assert len((clone.path / "results/demo/tables/attacks.csv").read_text().splitlines()) == 2
