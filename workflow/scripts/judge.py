"""The judge's references, for moths other than those that the shipped judge knows."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.analysis.naturalness import picture_embedder, picture_references
from bugfool.core.weights import save_tensors
from bugfool.workflow.data import fetched
from bugfool.workflow.stored import read_items

with running(snakemake) as job:
    embed = picture_embedder(job.device, fetched(job.input.embedder) / "model.safetensors")
    save_tensors(Path(job.output.judge), "judge", picture_references(read_items(job.input.cutouts), embed))
