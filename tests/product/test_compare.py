"""What is done with a finished audit: `compare` and `verify`."""

import html
import json
import shutil
from pathlib import Path

import pytest
import torch

import bugfool
from bugfool import ImageClassifier, InputError
from tests.product.commands import HALVES, block, edit
from tests.toys import SeesHalves, halves

STORED = Path(__file__).parents[1] / "stored"


class Hidden(SeesHalves):
    def forward(self, pictures):
        return super().forward(2 * pictures.detach() - pictures)


class Weaker(SeesHalves):
    """Colour counts for far more than light."""

    def forward(self, pictures):
        colour = (pictures[:, 0] - pictures[:, 2] - 0.05).relu().flatten(1).sum(dim=1, keepdim=True)
        return super().forward(pictures) * (1 - colour)


@pytest.fixture
def compare(tmp_path):
    def call(*names):
        table = bugfool.compare([tmp_path / name for name in names], page := tmp_path / "page.html")
        return table, html.unescape(page.read_text())

    return call


@pytest.mark.slow
def test_the_table_has_each_audits_own_figures_and_the_page_names_the_best(audit, compare):
    found = {
        name: audit(model, name, sizes=sizes, conditions=None, max_passes=60)
        for name, model, sizes in [("weak", Weaker(), "6,4"), ("firm", SeesHalves(), "4,6,8")]
    }
    table, page = compare("weak", "firm")
    assert len(table) == 8 and list(table["size"].unique()) == ["4px", "6px"]
    for row in table.itertuples():
        [size] = [size for size in found[row.audit].sizes if size.size == row.size]
        assert (row.clean, row.robust) == (size.clean_accuracy, size.by_conditions[row.conditions])
    assert '"firm" does best' in page and "may be chance" in page and "differ in their attack" not in page


def test_an_audit_of_format_1_is_compared_with_a_warning(run, tmp_path):
    command = ["compare", STORED / "audit-1", STORED / "audit-2", "--out", page := tmp_path / "page.html"]
    assert run(*command) == 0 and run.out.count("25.0%") == 2 and "digital" not in run.out
    assert "equally well" in page.read_text() and "differ in their attack" in page.read_text()
    assert run(*command) == 2 and "--replace" in run.err and run(*command, "--replace") == 0


def test_a_sample_is_compared_on_the_inputs_that_both_have(audit, compare):
    audit(out="whole", max_passes=40), audit(out="part", max_passes=40, sample=4)
    table, _ = compare("whole", "part")
    assert list(table.inputs) == [4, 4] and table.robust.nunique() == 1


def test_the_verdict_names_what_the_best_one_loses_on_clean_inputs(audit, compare):
    class Biased(SeesHalves):
        def forward(self, pictures):
            return super().forward(pictures) + torch.tensor([9.0, 0])

    data = [(halves(side, 10), side) for side in (0, 1)]
    audit(data=data, out="plain", max_passes=40), audit(Biased(), data=data, out="biased", max_passes=40)
    assert "With no attack it does worse: 50%, against 100%." in compare("plain", "biased")[1]


def test_an_inconclusive_audit_wins_no_comparison(audit, compare):
    audit(Hidden(), "masked", max_passes=20), audit(Weaker(), "honest", max_passes=20)
    assert 'inconclusive, because the audit "masked" is' in compare("masked", "honest")[1]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"sizes": 8}, "share no size"),
        ({"conditions": "digital"}, "share no conditions"),
        ({"target": "left"}, "their target"),
        ({"disguise": "square"}, "their disguise"),
        ({"data": [(halves(0, 50), 0)]}, "different inputs"),
    ],
)
def test_audits_of_different_things_are_refused(audit, compare, other, message, tmp_path):
    audit(out="a", max_passes=20, sample=1), audit(out="b", max_passes=20, sample=1, **other)
    with pytest.raises(InputError, match=message):
        compare("a", "b")
    assert not (tmp_path / "page.html").exists()


@pytest.mark.parametrize("changed", ["disguise", "inputs", "input size"])
def test_the_same_names_do_not_hide_a_difference(compare, changed, tmp_path):
    for number, out in enumerate("ab"):
        differs = {name: number * (name == changed) for name in ("disguise", "inputs", "input size")}
        disguise = block(tmp_path / "disguise.png", (140, 110, 90 * differs["disguise"], 255))
        model = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(16), SeesHalves())
        model = ImageClassifier(model, 16 + 16 * differs["input size"])
        data = [(halves(0, 50, differs["inputs"]), 0)]
        bugfool.audit(model, data, tmp_path / out, sizes=6, disguise=disguise, max_passes=20)
    with pytest.raises(InputError, match="cannot be compared"):
        compare("a", "b")


def test_what_is_no_audit_gets_one_line(run, tmp_path):
    old, page = STORED / "audit-1", tmp_path / "page.html"
    edit(shutil.copytree(old, tmp_path / "newer") / "audit.json", '"format": 1', '"format": 99')
    edit(shutil.copytree(old, tmp_path / "edited") / "pictures.csv", "file,", "name,")
    cut = shutil.copytree(old, tmp_path / "cut") / "pictures.csv"
    cut.write_text(cut.read_text().splitlines()[0])
    edit(shutil.copytree(old, tmp_path / "flattered") / "pictures.csv", "gradient", "not fooled")
    for others, message in [
        ([], "two or more"),
        ([old], "two or more"),
        ([STORED / "format-2/picture"], "audit.json"),
        ([tmp_path / "newer"], "newer bugfool"),
        *(([tmp_path / name], "pictures.csv") for name in ("edited", "cut", "flattered")),
    ]:
        assert run("compare", old, *others, "--out", page) == 2
        assert message in run.err and run.err.count("\n") == 1 and not page.exists()


@pytest.mark.parametrize("options", [{"conditions": None}, {"target": 1}, {"defence": "jpeg"}])
def test_an_audit_is_verified(audit, run, halves_model, options, tmp_path):
    audit(sizes="4,6", max_passes=20, **options)
    count = len(list(tmp_path.glob("out/examples/*")))
    assert run("verify", tmp_path / "out", *halves_model) == 0
    assert count and f"{count} are intact, and {count} fool it" in run.out


def test_an_audit_that_fooled_nothing_is_verified_too(audit, run, halves_model, tmp_path):
    assert audit(data=[(halves(0, 120), 0)], sizes=4, max_passes=20).worst.square_accuracy == 1
    assert run("verify", tmp_path / "out", *halves_model) == 0 and "only a new audit" in run.out


def flatter(out, **figures):
    record = json.loads((out / "audit.json").read_text())
    record["sizes"][0] |= figures
    (out / "audit.json").write_text(json.dumps(record))


DAMAGE = {
    "000000.png": lambda out: halves(0, 10).save(out / "examples/000000.png"),
    "000001.png": lambda out: (out / "examples/000001.png").unlink(),
    "pictures.csv": lambda out: edit(out / "pictures.csv", "gradient", "not fooled"),
    "report.html": lambda out: edit(out / "report.html", "4 of the 6", "1 of the 6"),
    "figures of": lambda out: flatter(out, attacked_accuracy=0.75),
    "the figures": lambda out: flatter(out, clean_accuracy=1.0),
    "at 6 px": lambda out: flatter(out, attacked_interval=[0.24, 0.26]),
    "do not agree": lambda out: flatter(out, by_conditions={"exact": 0.75, "digital": 0.25}),
}


@pytest.mark.parametrize("named", DAMAGE)
def test_an_edited_audit_fails(run, halves_model, named, tmp_path):
    shutil.copytree(STORED / "audit-2", tmp_path / "out")
    DAMAGE[named](tmp_path / "out")
    assert run("verify", tmp_path / "out", *halves_model) == 3 and named in run.out.partition("failed:")[2]


def test_an_audit_is_not_verified_by_another_model(run, tmp_path):
    shutil.copytree(STORED / "audit-2", tmp_path / "out")
    (other := SeesHalves()).linear.weight.data *= -1
    found = bugfool.verify(tmp_path / "out", ImageClassifier(other, 16, labels=HALVES))
    assert not found.holds and found.as_saved == 0 and "not the weights" in found.unchecked[-1]
    assert run("verify", tmp_path / "out") == 2 and "give --model" in run.err
    assert run("verify", tmp_path / "out", "--model", "tests.toys:ToyNet", "--input-size", 48) == 2
