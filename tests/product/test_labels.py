"""Every form of labels gives the right class, or is refused."""

import json

import pytest

from bugfool import ImageClassifier, InputError
from bugfool.api.listing import labelled_inputs
from bugfool.classifiers.label_files import read_labels
from bugfool.classifiers.labels import class_names
from tests.toys import SIDE, ToyNet

NAMES = ["wasp", "ant", "bee"]
BY_NAME = {"ant": 1, "bee": 2, "wasp": 0}
BY_INDEX = {1: "ant", 2: "bee", 0: "wasp"}


def lines(form):
    return "\n".join(form.format(name=name, index=index) for name, index in BY_NAME.items())


def read(tmp_path, text, name="labels.txt"):
    (tmp_path / name).write_text(text, "utf-8")
    return read_labels(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        *map(lines, ["{name},{index}", "{index},{name}", "{index};{name};", "{name}\t{index}.0"]),
        *map(lines, ['"{name}", "{index}"', "{index} {name}", "{index}: '{name}',", "{index}. {name}"]),
        *map(lines, ["{name} {index}", "{name}: {index}", "{index},n0123456{index},{name}"]),
        lines("{name},{index:E}"),
        '"wasp",\n"ant",\n"bee",',
        "My classes\nname,index\n\n" + lines("{name},{index}"),
        "names:\n" + lines("  {index}: {name}"),
        "n02206856 wasp\nn02219486 ant\nn0212 bee",
        *map(json.dumps, [NAMES, BY_NAME, BY_INDEX]),
        *map(repr, [NAMES, BY_NAME, BY_INDEX]),
        json.dumps({"id2label": BY_INDEX, "label2id": {"stale": 0}, "size": 3, "bias": True}, indent=2),
        json.dumps({"label2id": {name: str(index) for name, index in BY_NAME.items()}}),
        json.dumps({index: [f"n0123456{index}", name] for index, name in BY_INDEX.items()}),
    ],
)
def test_files(text, tmp_path):
    assert read(tmp_path, text) == NAMES


@pytest.mark.parametrize("text", ["1,bee\n0,ant, emmet", 'bee,1\n"ant, emmet",0', "bee,1\nant, emmet,0"])
def test_synonyms_are_kept(text, tmp_path):
    assert read(tmp_path, text) == ["ant, emmet", "bee"]


@pytest.mark.parametrize(
    "names",
    [
        ["20 km/h", "30 km/h", "stop"],
        ["1 star", "2 stars", "3 stars"],
        ["0 to 9", "10 to 19", "20 or more"],
        ["healthy", "grade 2", "grade 1"],
        ["Boeing 747", "Airbus 320"],
        ["2", "0", "1"],
        ["[noise]", "[speech]"],
        ["001.Albatross", "002.Auklet"],
    ],
)
def test_numbers_and_brackets_may_be_part_of_a_name(names, tmp_path):
    assert read(tmp_path, "\n".join(names)) == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 ant\n2 bee\n3 wasp", "from 0 to 2, but they start at 1"),
        ("0 ant\n1 bee\n7 wasp", "2 is missing"),
        ("ant,10\nbee,20", "start at 10"),
        ("ant,0\nbee,1\nwasp,1", "1 comes twice"),
        ("0,ant,1\n1,bee,0", "more than one column"),
        ('{"0": 1, "1": 2, "2": 0}', "more than one column"),
        ('{"0": "ant", "1": "bee", "1": "wasp"}', "'1' comes twice"),
        ('{"ant": "small", "bee": "large"}', "whole-number index"),
        ('[{"id": 1, "name": "ant"}]', "is not a class name"),
        ('["ant", "bee"', "not valid JSON"),
        (" \n", "is empty"),
        ("{'ant', 'bee'}", "no order"),
    ],
)
def test_a_file_with_no_sure_order_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_python_mappings():
    assert class_names(BY_NAME, 3) == class_names(BY_INDEX, 3) == NAMES
    assert class_names({"1": 0, "2": 1, "0": 2}, 3) == ["1", "2", "0"]
    with pytest.raises(InputError, match="start at 1"):
        class_names({"ant": 1, "bee": 2}, 2)
    with pytest.raises(InputError, match="no order"):
        class_names(set(NAMES), 3)


def test_a_classifier_takes_a_mapping():
    labels = {"e": 4, "a": 0, "c": 2, "b": 1, "d": 3}
    assert ImageClassifier(ToyNet(), SIDE, labels=labels).labels == list("abcde")


@pytest.mark.parametrize(
    "text",
    [
        *map(
            lines, ["{index},{name},1200", "{name};{index};0.25", "{index},insect,{name}", "{index},{name},"]
        ),
        "id,folder,name\n" + lines("{index},dir_{name},{name}"),
        "0,wasp,stings\n1,ant,\n2,bee,",
    ],
)
def test_an_extra_column_is_no_part_of_a_name(text, tmp_path):
    assert read(tmp_path, text) == NAMES


def test_two_columns_of_names_need_a_heading(tmp_path):
    with pytest.raises(InputError, match="more than one column could hold the names"):
        read(tmp_path, lines("{index},dir_{name},{name}"))


@pytest.mark.parametrize(
    "names", [sorted(map(str, range(12))), ["00001", "00014", "00002"], ["A", "a", "B"], ["1", "2", "0"]]
)
def test_a_folder_with_a_labels_very_name_is_that_class(names, tmp_path):
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.png").touch()
    found = labelled_inputs(tmp_path, "picture", names).classes
    assert found == {f"{name}/1.png": index for index, name in enumerate(names)}


def test_a_folder_is_no_index_where_classes_are_called_by_numbers(tmp_path):
    (tmp_path / "0").mkdir()
    (tmp_path / "0/1.png").touch()
    with pytest.raises(InputError, match="none is called 0"):
        labelled_inputs(tmp_path, "picture", ["1", "2", "3"])
