"""The clean picture's Grad-CAM, and how much of it lies under one run's patches."""

from bugfool.workflow.job import running

from pathlib import Path

import numpy as np
import pandas as pd

from bugfool.analysis.places import grad_cam, mass_under_patches
from bugfool.core.tables import write_table
from bugfool.workflow.pictures import load_classifier
from bugfool.workflow.stored import read_attack

with running(snakemake) as job:
    result = read_attack(job.input.result)
    cam = grad_cam(load_classifier(job), result.overlay.clean[0] / 255)
    np.savez_compressed(job.output.map, map=(cam / cam.max().clamp_min(1e-30)).half().numpy())
    rows = [mass_under_patches(result, cam)] if result.record.examples else []
    write_table(Path(job.output.table), pd.DataFrame(rows, columns=["found", "random"]))
