import hashlib
import os
import signal
import threading

import numpy as np
import pytest

from bugfool.core.files import sha256
from tests.server import Reply, serving
from tests.workflow.checkout import SNAKEMAKE, Checkout, jobs_in

pytestmark = pytest.mark.slow


@pytest.fixture
def fresh(tmp_path):
    return Checkout.create(tmp_path / "a checkout")


def assert_same_results(a, b):
    # In the order of the work, so that a failure shows where the two runs parted.
    assert np.array_equal(
        *(np.load(checkout.path / "results/demo/models/cutouts/items.npz")["items"] for checkout in (a, b))
    )
    curve = "results/demo/models/generator/curve.csv"
    assert (a.path / curve).read_text() == (b.path / curve).read_text()
    generator = "results/demo/models/generator/model.safetensors"
    assert sha256(a.path / generator) == sha256(b.path / generator)
    assert len(runs := [run.relative_to(a.path) for run in a.path.glob("results/demo/attacks/*")]) == 2
    for run in runs:
        for table in ("examples.csv", "history.csv"):
            assert (a.path / run / table).read_text() == (b.path / run / table).read_text()
        assert np.array_equal(
            *(np.load(checkout.path / run / "patches.npz")["patches"] for checkout in (a, b))
        )


def test_kills_during_training_and_attacking_lose_nothing(fresh, finished):
    fresh.set({"checkpoint_seconds": 0.01})
    command = (*SNAKEMAKE, "--until", "attack")
    fresh.kill_when(fresh.has("results/demo/models/generator/.resume-*.pt"), *command)
    fresh.kill_when(fresh.has("results/demo/attacks/light-01-*/.resume-*.pt"), *command)
    assert "resumed from" in (fresh.path / "logs/demo/pretrain.log").read_text()
    ran = jobs_in(fresh.run(*command))
    assert "pretrain" not in ran and "light-01-fast-random-299" in ran["attack"]
    assert "resumed from" in (fresh.path / "logs/demo/attack/light-01-fast-random-299.log").read_text()
    assert_same_results(fresh, finished)


def test_a_download_survives_a_kill_and_becomes_a_mirror(fresh):
    first, second, hold = b"first" * 1000, b"second" * 1000, threading.Event()
    with serving() as server:
        server.replies = {
            "/a": [Reply(first)],
            "/b": [Reply(second[:2000], length=len(second), hold=hold), Reply(second)],
        }
        toy = f'Source("mnist", (Remote("a", "{server.url}/a"), Remote("b", "{server.url}/b")))'
        fresh.append(
            "src/bugfool/datasets/catalogue.py",
            f'from bugfool.datasets.source import Remote, Source\nSOURCES = {{"mnist": {toy}}}\n',
        )
        fresh.kill_when(lambda: "/b" in server.requests, *SNAKEMAKE, "mirror")
        hold.set()
        fresh.run(*SNAKEMAKE, "mirror")
        assert server.requests == ["/a", "/b", "/b"]
    assert len(list(fresh.path.glob("mirror/models/*/model.safetensors"))) == 3

    fresh.env |= {"BUGFOOL_MIRROR": "mirror", "HF_HUB_OFFLINE": "1", "HF_HOME": str(fresh.path / "no hub")}
    fresh.run(*SNAKEMAKE, "fetch")
    fresh.run("dvc", "repro", "pipelines/data/dvc.yaml:data@mnist")
    assert (fresh.path / "data/mnist/b").read_bytes() == second and fresh.has(
        "data/models/*/model.safetensors"
    )()

    (fresh.path / "mirror/mnist/b").write_bytes(b"other")
    (fresh.path / "mirror/mnist/SHA256SUMS").write_text(f"{hashlib.sha256(b'other').hexdigest()}  b\n")
    fresh.run("dvc", "repro", "pipelines/data/dvc.yaml:data@mnist")
    assert (fresh.path / "data/mnist/b").read_bytes() == b"other" and not (
        fresh.path / "data/mnist/a"
    ).exists()


@pytest.mark.parametrize(
    ("params", "name"), [({"sede": 1}, "sede"), ({"tasks": -1}, "tasks"), ({"scale": "huge"}, "scale")]
)
def test_bad_params_stop_before_any_job(fresh, params, name):
    fresh.set(params)
    assert f"params.yaml: {name}: " in fresh.run(*SNAKEMAKE, ok=False)
    assert not (fresh.path / "results/demo").exists()


def test_a_second_run_is_refused_and_edited_code_stores_nothing(fresh):
    process = fresh.start(*SNAKEMAKE, "models")
    fresh.wait_for(fresh.has("logs/demo/cutouts.log"), process)
    os.killpg(process.pid, signal.SIGSTOP)
    try:
        assert "another run is working" in fresh.run(*SNAKEMAKE, "models", ok=False)
        fresh.replace("src/bugfool/generators/rgba_training.py", "RATE = 4e-4", "RATE = 5e-4")
    finally:
        os.killpg(process.pid, signal.SIGCONT)
    assert process.wait() != 0 and "the code changed" in (fresh.path / "logs/demo/pretrain.log").read_text()
    assert not fresh.has("results/demo/models/generator/model.safetensors")()


def test_too_few_moths_stop_the_run_and_name_the_other_data_set(fresh, mirror):
    if (mirror / "costa_rica_moths/images").exists():
        pytest.skip("this mirror has the Costa Rica photographs")
    fresh.env["BUGFOOL_MIRROR"] = str(mirror)
    assert "moths: eu" in fresh.run(*SNAKEMAKE, "models", "--config", "moths=costa_rica", ok=False)
    assert not fresh.has("results/demo/models/generator/model.safetensors")()


@pytest.mark.parametrize("as_mirror", [False, True])
def test_a_fetch_never_deletes_files_that_a_user_put_in_its_folder(fresh, as_mirror):
    (folder := fresh.path / "data/mnist").mkdir(parents=True)
    (folder / "SHA256SUMS").write_text("mine")
    # An empty mirror, so that nothing could be downloaded if the guard failed.
    fresh.env["BUGFOOL_MIRROR"] = "data" if as_mirror else "no mirror"
    assert "move the" in fresh.run(*SNAKEMAKE, "fetch_mnist", ok=False)
    assert (folder / "SHA256SUMS").read_text() == "mine"
