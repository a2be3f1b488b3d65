"""Train the road-sign classifier on GTSRB, or on drawn signs."""

from bugfool.workflow.job import running

from functools import partial
from pathlib import Path

from bugfool.classifiers.road_signs import RoadSignNet, augmented, save_road_signs
from bugfool.datasets import gtsrb
from bugfool.workflow.supervised import read_signs, train_and_test

with running(snakemake) as job:
    build = partial(RoadSignNet, len(gtsrb.LABELS), job.recipe["width"])
    network = train_and_test(job, build, partial(read_signs, job), augmented, 255, 1e-3)
    save_road_signs(Path(job.output.model), network, gtsrb.LABELS)
