"""A page that plays shuffled clean and attacked clips, and asks the paper's two questions."""

from bugfool.workflow.job import running

import hashlib
from pathlib import Path

import pandas as pd

from bugfool.core.tables import write_table
from bugfool.figures.pages import embedded_sound, write_page
from bugfool.workflow.stored import read_attack

with running(snakemake) as job:
    sounds, rows = {}, {}
    for result in map(read_attack, job.input.results):
        record = result.record
        assert record.target
        attacked = [(record.settings["method"], clip) for clip in result.attacked(slice(1))]
        for kind, samples in [("clean", result.overlay.clean[0]), *attacked]:
            # Named by content, so that the name gives nothing away and fits no other sound.
            name = f"clip-{hashlib.sha256(samples.numpy().tobytes()).hexdigest()[:10]}"
            sounds[name] = embedded_sound(samples)
            rows[name] = (name, kind, record.clean[0].label, record.target.label)
    write_table(
        Path(job.output.clips), pd.DataFrame(rows.values(), columns=["clip", "kind", "word", "target"])
    )
    write_page(Path(job.output.page), "listening.html.j2", clips=sorted(sounds.items()))
