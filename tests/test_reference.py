"""Adding a run to the tables and charts that git keeps."""

import shutil

import pandas as pd
import pytest

from bugfool.core.errors import InputError
from bugfool.figures import reference
from bugfool.figures.results import Results, write_tables
from bugfool.figures.shown import SHOWN
from tests.workflow.checkout import ROOT


@pytest.fixture
def kept(tmp_path):
    return shutil.copytree(ROOT / "results/reference", tmp_path / "reference")


@pytest.fixture
def add(kept, tmp_path, monkeypatch):
    """Adds one run of `fast` with these changes, and returns the runs that Figure 4 would show."""
    drawn = {}
    monkeypatch.setattr(
        reference, "write_figure", lambda results, name, *_, **__: drawn.update({name: results})
    )

    def call(caveats="", **changes):
        earlier = Results(kept, kept)
        tables = {file.stem: earlier.table(file.stem)[:0] for file in kept.glob("*.csv")}
        tables["attacks"] = earlier.attacks.query("method == 'fast'")[:1].assign(**changes)
        write_tables(tmp_path / "tables", tables, {"scale": "small", "caveats": caveats})
        reference.add_to_reference(Results(tmp_path), [], kept)
        return SHOWN["fig04_success"].runs(drawn["fig04_success"].attacks)

    return call


def test_a_repeated_run_replaces_its_row_and_all_else_stays(add, kept):
    before, digits = pd.read_csv(kept / "attacks.csv"), pd.read_csv(kept / "mnist.csv")
    add(classifier_passes=-1)
    after = pd.read_csv(kept / "attacks.csv")
    assert after.run.equals(before.run) and (after.classifier_passes != before.classifier_passes).sum() == 1
    assert pd.read_csv(kept / "mnist.csv").accuracy.equals(digits.accuracy)


def test_a_cell_that_has_barely_begun_is_kept_and_shrinks_no_bar(add, kept):
    before = add()
    assert add(run="new", size=48).run.tolist() == before.run.tolist() != []
    assert "new" in set(pd.read_csv(kept / "attacks.csv").run)


def test_stand_in_data_is_refused(add):
    with pytest.raises(InputError, match="stand-in"):
        add(caveats="stand-in data")
