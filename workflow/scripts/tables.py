"""Gather every job's measurements in tables/ and metrics.json."""

from bugfool.workflow.job import running

from pathlib import Path

from bugfool.analysis.claims import claims_table
from bugfool.analysis.summary import headlines, road_signs_table
from bugfool.core.files import read_json, write_json
from bugfool.workflow.tables import gathered, store

with running(snakemake) as job:
    tables = gathered(job)
    tables["claims"] = claims_table(tables, job.recipe["real_data"])
    tables["road_signs"] = road_signs_table(tables["cells"])
    facts = store(job, tables, job.folder)
    generator = [read_json(Path(file)) for file in job.input.generator]
    metrics = {
        "attacks": headlines(tables["cells"]),
        "classifiers": {
            name: row.dropna().to_dict()
            for name, row in tables["classifiers"].set_index("classifier").iterrows()
        },
        "generator": generator[0] if generator else {},
    }
    write_json(Path(job.output.metrics), facts | metrics)
