"""Audit one form of the road-sign classifier, on test signs."""

from bugfool.workflow.job import running

from pathlib import Path

import torch

from bugfool.auditing.run import run_audit
from bugfool.auditing.sources import Source, Sources
from bugfool.auditing.threats import Threat
from bugfool.classifiers.road_signs import SIDE, load_road_signs
from bugfool.core.device import seeded
from bugfool.core.settings import AuditSettings
from bugfool.defences.defended import Defended
from bugfool.generators.disguises import Generated
from bugfool.generators.rgba_gan import load_generator
from bugfool.output.folder import Output
from bugfool.workflow.pictures import load_judge
from bugfool.workflow.supervised import read_signs

with running(snakemake) as job:
    signs, classes = map(torch.from_numpy, read_signs(job, "test"))
    with seeded(0):
        chosen = torch.randperm(len(signs))[: job.recipe["signs"]].tolist()
    settings, size = job.settings(AuditSettings), job.recipe["size"]
    classifier = load_road_signs(Path(job.input.classifier), job.device, SIDE)
    threat = Threat(
        Defended(classifier, settings.defence, size) if settings.defence else classifier,
        f"{size / SIDE:.0%}",
        size,
        settings,
        Generated(load_generator(Path(job.input.generator), job.device)),
        load_judge(job),
    )
    sources = [Source(f"test sign {n}", int(classes[n]), signs[n].contiguous) for n in chosen]
    facts = {"disguise": "moths", "not_judged": None}
    run_audit([threat], Sources("test signs", sources), facts, Output(job.folder, replace=False))
