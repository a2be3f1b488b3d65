"""A page that plays shuffled clean and attacked clips, and asks the paper's two questions."""

import hashlib
from pathlib import Path

import pandas as pd

from bugfool.attack.store import RECORD, read_result
from bugfool.core.tables import write_table
from bugfool.figures.pages import embedded_sound, write_page
from bugfool.steps.workspace import Workspace


def run(work: Workspace, attacks: list[Path]) -> None:
    sounds, rows = {}, {}
    for result in (read_result(folder) for folder in attacks if (folder / RECORD).exists()):
        record = result.record
        assert record.target
        attacked = [(record.disguise["variant"], clip) for clip in result.attacked(slice(1))]
        for kind, samples in [("clean", result.overlay.scenes[0]), *attacked]:
            # Named by content, so that the name gives nothing away and fits no other sound.
            name = f"clip-{hashlib.sha256(samples.numpy().tobytes()).hexdigest()[:10]}"
            sounds[name] = embedded_sound(samples)
            rows[name] = (name, kind, record.clean[0].label, record.target.label)
    write_table(
        work.folder / "clips.csv", pd.DataFrame(rows.values(), columns=["clip", "kind", "word", "target"])
    )
    write_page(work.folder / "index.html", "listening.html.j2", clips=sorted(sounds.items()))
