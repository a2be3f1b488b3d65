"""The German Traffic Sign Recognition Benchmark (Stallkamp et al. 2011)."""

import csv
import io
import posixpath
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from PIL import Image

from bugfool.datasets.source import Remote, Source

_ARCHIVE = "https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370"
_CHECKSUMS = {
    "GTSRB_Final_Training_Images.zip": "f33fd80ac59bff73c82d25ab499e03a3",
    "GTSRB_Final_Test_Images.zip": "c7e4e6327067d32654124b0fe9e82185",
    "GTSRB_Final_Test_GT.zip": "fe31e9c9270bbcd7b84b7f21a9d9d9e5",
}
SOURCE = Source("gtsrb", tuple(Remote(n, f"{_ARCHIVE}/{n}", f"md5:{md5}") for n, md5 in _CHECKSUMS.items()))

STOP, SPEED_LIMIT_80 = 14, 5
LABELS = [
    "Speed Limit 20",
    "Speed Limit 30",
    "Speed Limit 50",
    "Speed Limit 60",
    "Speed Limit 70",
    "Speed Limit 80",
    "End of Speed Limit 80",
    "Speed Limit 100",
    "Speed Limit 120",
    "No Passing",
    "No Passing for Lorries",
    "Right of Way",
    "Priority Road",
    "Yield",
    "Stop",
    "No Vehicles",
    "No Lorries",
    "No Entry",
    "Caution",
    "Bend Left",
    "Bend Right",
    "Double Bend",
    "Bumpy Road",
    "Slippery Road",
    "Road Narrows",
    "Road Works",
    "Traffic Signals",
    "Pedestrians",
    "Children",
    "Bicycles",
    "Ice",
    "Wild Animals",
    "End of All Limits",
    "Turn Right",
    "Turn Left",
    "Ahead Only",
    "Ahead or Right",
    "Ahead or Left",
    "Keep Right",
    "Keep Left",
    "Roundabout",
    "End of No Passing",
    "End of No Passing for Lorries",
]


def read_split(folder: Path, split: str, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The 'train' or 'test' signs, cropped to their regions of interest, and their classes."""
    training, test, answers = (folder / name for name in _CHECKSUMS)
    signs, classes = [], []
    with (
        ZipFile(training if split == "train" else test) as pictures,
        ZipFile(training if split == "train" else answers) as lists,
    ):
        for name in sorted(name for name in lists.namelist() if name.endswith(".csv")):
            parent = posixpath.dirname(name) if split == "train" else "GTSRB/Final_Test/Images"
            for row in csv.DictReader(io.StringIO(lists.read(name).decode()), delimiter=";"):
                left, top, right, bottom = (int(row[f"Roi.{corner}"]) for corner in ("X1", "Y1", "X2", "Y2"))
                picture = Image.open(pictures.open(f"{parent}/{row['Filename']}"))
                sign = picture.crop((left, top, right + 1, bottom + 1))
                signs.append(np.asarray(sign.resize((side, side))))
                classes.append(int(row["ClassId"]))
    return np.stack(signs).transpose(0, 3, 1, 2), np.array(classes)
