"""Train the digit classifier on MNIST, or on drawn digits."""

from bugfool.workflow.job import running

from functools import partial
from pathlib import Path

from bugfool.classifiers.digits import KIND, augmented, digit_net
from bugfool.core.weights import save_tensors
from bugfool.workflow.supervised import digits, train_and_test

with running(snakemake) as job:
    network = train_and_test(job, digit_net, partial(digits, job), augmented, 255, 3e-3)
    save_tensors(Path(job.output.model), KIND, network.state_dict())
