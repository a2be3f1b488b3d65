# The settings of a run, and what keeps its results fresh. Nothing here is about the paper.

import json
import os
import sys
from pathlib import Path

import snakemake.benchmark
import snakemake.workflow
from filelock import FileLock, Timeout
from snakemake.persistence import file as file_persistence

# This checkout's own code, even if another is installed: `dvc exp run --temp` works on a copy.
sys.path.insert(0, str(Path(workflow.basedir, "src")))
os.environ.update(PYTHONPATH=sys.path[0])

from bugfool.core.errors import InputError
from bugfool.workflow import data
from bugfool.workflow.fingerprint import fingerprint, registered_methods
from bugfool.workflow.params import Params, read_params

# A cluster job parses these files again, maybe hours later, and must not see an edit.
if workflow.remote_exec:
    frozen = json.loads(os.getenv("BUGFOOL_RUN"))
    PARAMS, CODE = Params(**frozen["params"]), frozen["code"]
else:
    try:
        PARAMS = read_params(Path("params.yaml"), config)
        scripts = Path(workflow.basedir, "workflow/scripts")
        CODE = {path.stem: fingerprint(path) for path in scripts.glob("*.py")}
        CODE |= {f"attack {name}": fingerprint(scripts / "attack.py", name) for name in registered_methods()}
    except InputError as error:
        raise WorkflowError(str(error)) from None
    os.environ.update(BUGFOOL_RUN=json.dumps({"params": PARAMS.model_dump(), "code": CODE}))
    print(
        f"Scale: {PARAMS.scale}. The paper's: snakemake --cores all --profile slurm --config scale=paper",
        file=sys.stderr,
    )

config["checkpoint_seconds"] = PARAMS.checkpoint_seconds
SCALE = PARAMS.current
RESULTS = f"results/{PARAMS.scale}"
LOGS = f"logs/{PARAMS.scale}"
DEVICE = "cuda" if SCALE.gpus else "cpu"
ENV = "../envs/bugfool.yaml"

# Snakemake's records lie beside the scale's results, so that DVC can version the two together.
RECORDS = Path(RESULTS, ".snakemake").absolute()
snakemake.workflow.FilePersistence = lambda **options: file_persistence.FilePersistence(
    **options | {"path": RECORDS}
)

# Snakemake compares an input's checksum only if the input is newer than the job's oldest file, and a
# pull leaves any times. Benchmarks dated to 1970 make it compare always. DVC needs the times to differ.
if workflow.is_main_process:
    for path in Path(RESULTS).glob("[!.]*/**/benchmark.tsv"):
        os.utime(path, ns=(path.stat().st_mtime_ns % 10**13,) * 2)

# Reading the memory map of a process with torch in it, twice a second, adds an eighth to a short job.
snakemake.benchmark.BENCHMARK_INTERVAL_SHORT = 3

# Unlike Snakemake's own lock, this one dies with its holder.
LOCK = FileLock(RECORDS / "lock", timeout=0)


onstart:
    try:
        LOCK.acquire()
    except Timeout:
        raise WorkflowError(f"another run is working on {RESULTS}") from None
    if any(Path(RESULTS).glob("[!.]*/**/key-*")) and any(
        job.output for job in workflow.dag.needrun_jobs()
    ):
        raise WorkflowError(
            f"{RESULTS} is of format 1, and a run would replace it: move it away, or only redraw"
        )
    # DVC expects each of these, even after a run that was narrowed to need none.
    for folder in ("data", "models", "tasks", "attacks", "analysis", "listening"):
        Path(RESULTS, folder).mkdir(exist_ok=True)
    restore_absent_data()
