import shutil
from pathlib import Path

import pytest

from bugfool import InputError
from bugfool.core.settings import TextureSettings
from bugfool.planning import code
from bugfool.planning.params import read_params
from bugfool.planning.plan import Plan
from bugfool.planning.schedule import Schedule

ROOT = Path(__file__).parent.parent
PARAMS = ROOT / "params.yaml"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def keys(**overrides):
    return {
        job.folder: (job.rule, job.key)
        for job in Plan(read_params(PARAMS, {"scale": "small", **overrides})).jobs.values()
    }


def changed(before, after):
    return {rule for folder, (rule, key) in after.items() if before.get(folder) != (rule, key)}


ANALYSES = {"naturalness", "relocation", "gradcam", "heatmap", "tables", "figures"}


def test_the_workflow_and_the_command_share_their_defaults():
    assert read_params(PARAMS).texture == TextureSettings()


def test_the_papers_grid():
    plan = Plan(read_params(PARAMS, {"scale": "paper"}))
    attacks = [job.folder.name for job in plan.jobs.values() if job.rule == "attack"]
    assert sum(name.startswith("inception") for name in attacks) == 600 and len(attacks) == 660


def test_an_attack_setting_touches_only_its_attacks_and_what_follows():
    before, after = keys(), keys(texture={"rate": 0.123})
    assert changed(before, after) == {"attack", *ANALYSES}
    assert all(before[folder] == after[folder] for folder in before if "-paper-" in folder.name)


def test_count_grouping_and_resources_are_in_no_tasks_key():
    before = keys()
    assert (
        keys(scales={"small": {"tasks_per_job": 1, "threads": 8, "gpus": 1}}, checkpoint_seconds=1) == before
    )
    more = keys(tasks=9)
    assert {rule for folder, (rule, key) in before.items() if more[folder][1] != key} == {"tables", "figures"}


def test_other_data_in_the_mirror_is_noticed(tmp_path, monkeypatch):
    (tmp_path / "mnist").mkdir()
    monkeypatch.setenv("BUGFOOL_MIRROR", str(tmp_path))
    (tmp_path / "mnist/SHA256SUMS").write_text("1  a")
    before = keys()
    (tmp_path / "mnist/SHA256SUMS").write_text("2  a")
    assert changed(before, keys()) == {"download", "digit_classifier", "digit_attacks", "tables", "figures"}


@pytest.fixture
def edit(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "src", tmp_path / "src")
    monkeypatch.setattr(code, "_SOURCES", tmp_path / "src")

    def forget():
        code.fingerprint.cache_clear()
        code._read.cache_clear()

    def rerun_rules(file, change):
        before, path = keys(), tmp_path / "src/bugfool" / file
        path.write_text(change(path.read_text()))
        forget()
        return changed(before, keys())

    yield rerun_rules
    forget()


@pytest.mark.parametrize(
    ("file", "rules"),
    [
        ("figures/charts.py", {"figures"}),
        ("cli/attack.py", set()),
        ("planning/params.py", set()),
        ("datasets/fetch.py", set()),
        ("datasets/mnist.py", {"digit_classifier", "digit_attacks", "tables", "figures"}),
        ("analysis/heatmap.py", {"heatmap", "tables", "figures"}),
        (
            "attack/texture.py",
            {"attack", "audio_attack", "song_naturalness", "listening_kit", "listening_summary", *ANALYSES},
        ),
    ],
)
def test_a_change_of_code_touches_what_runs_it(edit, file, rules):
    assert edit(file, lambda text: text + "\nANSWER = 0\n") - {"samples"} == rules


def test_comments_docstrings_and_layout_touch_nothing(edit):
    assert (
        edit(
            "attack/loop.py",
            lambda text: "# note\n" + text.replace('"""The one', '"""Our one').replace("\n\n", "\n\n\n"),
        )
        == set()
    )


def test_a_result_made_anew_brings_its_analyses_with_it():
    plan = Plan(read_params(PARAMS))
    for job in plan.jobs.values():
        if not job.source:
            job.folder.mkdir(parents=True)
            job.key_file.touch()

    def pending():
        return {Path(file).parent.name for file in Schedule(plan).of("results") if not Path(file).exists()}

    assert pending() == set() and Schedule(plan).inputs(plan.others["samples"].key) == sorted(
        str(job.key_file) for job in plan.others["samples"].upstream if not job.source
    )
    shutil.rmtree("results/demo/attacks/light-00-fast-random-64")
    assert pending() == {"attack", "naturalness", "relocation"}

    for marker in (Path(file) for file in Schedule(plan).of("results") if not Path(file).exists()):
        marker.parent.mkdir(parents=True)
        marker.touch()
    Schedule(plan).remove_stale_markers()
    assert pending() == {"attack", "naturalness", "relocation"}


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ({"sede": 1}, "sede"),
        ({"scale": "huge"}, "scale"),
        ({"sizes": [0]}, "sizes"),
        ({"experiments": ["inception"]}, "experiments"),
        ({"sizes": []}, "sizes"),
        ({"tasks": 5}, "tasks"),
        ({"scale": "paper", "sizes": [48]}, "sizes"),
        ({"texture": {"rate": "nan"}}, "texture.rate"),
        ({"scales": {"paper": {"wgan": {"batch": 3}}}}, "scales.paper.wgan.batch"),
    ],
)
def test_bad_params_are_refused_by_name(overrides, name):
    with pytest.raises(InputError, match=name):
        read_params(PARAMS, overrides)


def test_params_saved_on_windows_read_the_same_but_a_repeated_key_is_refused(tmp_path):
    path = tmp_path / "params.yaml"
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(PARAMS.read_text(), encoding, newline="\r\n")
        assert read_params(path) == read_params(PARAMS)
    path.write_text(PARAMS.read_text() + "seed: 1\n")
    with pytest.raises(InputError, match='duplicate key "seed"'):
        read_params(path)
