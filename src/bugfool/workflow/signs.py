"""The labelled road signs of a job: GTSRB's, or drawn ones."""

from bugfool.classifiers.road_signs import SIDE
from bugfool.datasets import gtsrb
from bugfool.datasets.standins import drawings
from bugfool.workflow.data import fetched
from bugfool.workflow.job import Job
from bugfool.workflow.supervised import Split


def read_signs(job: Job, split: str) -> Split:
    if job.recipe["real_data"]:
        return gtsrb.read_split(fetched(job.input.signs), split, SIDE)
    return drawings.signs(split, 500, SIDE)
