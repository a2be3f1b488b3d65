import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from tests.workflow.checkout import SNAKEMAKE, TINY, Checkout

pytestmark = pytest.mark.slow

ON_GPU = ("pretrain", "attack")  # the cluster's GPU is a dummy, so they ask for it and use the CPU


@pytest.fixture
def slurm():
    if not shutil.which("slurmctld") or os.geteuid() != 0:
        pytest.skip("needs root, and Debian's slurmctld, slurmd, slurm-client and munge")
    script = Path(__file__).with_name("slurm.sh")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # a socket needs a short path
        try:
            subprocess.run([script, "start", folder], check=True)
            yield Path(folder)
        finally:
            subprocess.run([script, "stop", folder], check=False)


def test_the_workflow_completes_on_slurm_and_a_cancelled_job_resumes(slurm, tmp_path):
    params = TINY | {"checkpoint_seconds": 1000, "scales.demo.pretraining.steps": 30}
    checkout = Checkout.create(tmp_path / "a checkout", params)
    checkout.env["PATH"] = f"{slurm / 'bin'}:{checkout.env['PATH']}"

    def jobs(*states):
        fields = "JobID:|,Comment:|,tres-per-job:|,MinMemory:|,TimeLimit:"
        lines = checkout.run("squeue", "--noheader", *states, "--Format", fields).splitlines()
        return [line.split("|") for line in lines]

    process = checkout.start(
        *SNAKEMAKE,
        "fig04_success",
        "--profile",
        "slurm",
        "--set-resources",
        *(f"{rule}:gpu=1" for rule in ON_GPU),
    )
    try:
        checkout.wait_for(checkout.has("logs/demo/pretrain.log"), process)
        checkout.set({"sizes": [8]})  # jobs that start from now on must not see this
        [training] = [number for number, rule, *_ in jobs() if "rule_pretrain" in rule]
        checkout.wait_for(
            lambda: any(
                "training from" in log.read_text() for log in checkout.has("logs/demo/pretrain.log")()
            ),
            process,
        )
        checkout.run("scancel", training)
        assert process.wait(1200) == 0, (tmp_path / "background.log").read_text()[-6000:]
    finally:
        process.kill()

    submitted = jobs("--states", "all")
    first, retry = sorted(
        (job for job in submitted if "rule_pretrain" in job[1]), key=lambda job: int(job[0])
    )
    assert first[3:] != retry[3:]
    assert "resumed from" in checkout.has("logs/demo/pretrain.log")()[0].read_text()
    with_gpu = [(rule, gpus) for _, rule, gpus, *_ in submitted if "gpu" in gpus]
    # Both tries of the training, and one submission with one GPU for both attacks.
    assert len(with_gpu) == 3 and all(gpus.endswith("1") for _, gpus in with_gpu)
    assert not any("download" in rule for _, rule, *_ in submitted)
    bars = pd.read_csv(checkout.path / "results/demo/figures/fig04_success.csv")
    assert bars.loc[0, ["size", "tasks"]].tolist() == [299, 2]
