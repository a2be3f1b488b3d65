"""What the tests of several commands share."""

import csv
import json

from PIL import Image

TOY = ["--model", "tests.toys:ToyNet", "--input-size", "48", "--mean", "0.5"]
HALVES = ["left", "=right <b>"]
EXACT = ["--conditions", "exact"]  # the toy model's noise patterns survive nothing else


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def record(folder):
    return json.loads((folder / "result.json").read_text())


def contents(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def link_in_place(path, elsewhere):
    path.symlink_to(path.rename(elsewhere))


def block(path, colour):
    """A disguise of one colour."""
    image = Image.new("RGBA", (40, 40))
    image.paste(colour, (4, 2, 36, 38))
    image.save(path)
    return path
