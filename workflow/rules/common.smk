# bugfool.planning works out the jobs and their keys. A rule says which files stand for its jobs,
# and what they need from the machine.

import shlex
import sys
import tomllib
from pathlib import Path

from bugfool.core.errors import InputError
from bugfool.core.files import ASSETS
from bugfool.planning.params import workflow_params
from bugfool.planning.plan import Plan
from bugfool.planning.schedule import Schedule

try:
    PARAMS = workflow_params(config, in_cluster_job=workflow.remote_exec)
    PLAN = Plan(PARAMS)
    SCHEDULE = Schedule(PLAN)
    SCHEDULE.remove_stale_markers()
except InputError as error:
    raise WorkflowError(str(error)) from None

RESULTS = PLAN.root.as_posix()
LOGS = f"logs/{PARAMS.scale}"
BATCHES = ".snakemake/batches"
GPUS = PLAN.scale.gpus
THREADS = PLAN.scale.threads
# Unless conda is asked for, jobs use this Python, whether or not its environment is activated.
if not workflow.deployment_settings.deployment_method:
    shell.prefix(
        f"set -euo pipefail; PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH; "
    )
print(
    f"Scale: {PARAMS.scale}. The paper's: snakemake --cores all --profile slurm --config scale=paper",
    file=sys.stderr,
)


wildcard_constraints:
    key="[0-9a-f]{16}",
    root="data|mirror",
    name="[^/]+",


def files(paths):
    """A finished job's key file decides by its name, so its time is ignored."""
    return [
        ancient(path) if path in SCHEDULE.finished_files else path for path in paths
    ]


def upstream(wildcards):
    return files(SCHEDULE.inputs(wildcards.key))


def folders(wildcards, output):
    jobs = SCHEDULE.units[Path(output.done).name.removeprefix("key-")]
    return " ".join(job.folder.name for job in jobs if not job.is_done())


def growing(amount):
    """A retry gets twice as much."""
    return lambda wildcards, attempt: amount * 2 ** (attempt - 1)


def minutes(cpu, paper):
    """A time limit: for the scales that run on a CPU, and for the paper's."""
    return growing(paper if PARAMS.scale == "paper" else cpu)
