"""Speech Commands v0.02 (Warden 2018), read as a stream: nothing is unpacked."""

import io
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from bugfool.datasets.source import Remote, Source

_ARCHIVE = "speech_commands_v0.02.tar.gz"
SOURCE = Source(
    "speech_commands",
    (
        Remote(
            _ARCHIVE,
            f"http://download.tensorflow.org/data/{_ARCHIVE}",
            "sha256:af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58",
        ),
    ),
)
LABELS = ["_silence_", "_unknown_", "yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]
_SAMPLES = 16_000
_NOISE = "_background_noise_"
_MOST_PER_CLASS = 4000  # "_unknown_" alone would be 2 GB


def read_split(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """The 'train', 'test' or 'all' clips, as 16-bit seconds in name order, and their classes."""
    lists = {
        name: set(text.decode().split()) for name, text in _members(folder, lambda n: n.endswith("_list.txt"))
    }
    testing, held_out = lists["testing_list.txt"], set().union(*lists.values())
    counts: Counter[int] = Counter()

    def wanted(name: str) -> bool:
        in_split = {"train": name not in held_out, "test": name in testing, "all": True}[split]
        is_word = name.endswith(".wav") and not name.startswith(_NOISE)
        return in_split and is_word and counts[_class_of(name)] < _MOST_PER_CLASS

    clips = {}
    for name, content in _members(folder, wanted):
        samples = _samples(content)[:_SAMPLES]
        clips[name] = np.pad(samples, (0, _SAMPLES - len(samples)))
        counts[_class_of(name)] += 1
    # By speaker first, so that any first few clips hold several words.
    names = sorted(clips, key=lambda name: name.split("/")[::-1])
    return np.stack([clips.pop(name) for name in names]), np.array([_class_of(name) for name in names])


def read_noise(folder: Path) -> np.ndarray:
    """The background recordings, cut into 16-bit seconds."""
    members = _members(folder, lambda name: name.startswith(_NOISE) and name.endswith(".wav"))
    joined = np.concatenate([_samples(content) for _, content in members])
    return joined[: len(joined) // _SAMPLES * _SAMPLES].reshape(-1, _SAMPLES)


def _class_of(name: str) -> int:
    word = name.split("/")[0]
    return LABELS.index(word if word in LABELS else "_unknown_")


def _samples(content: bytes) -> np.ndarray:
    return soundfile.read(io.BytesIO(content), dtype="int16")[0]


def _members(folder: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(folder / _ARCHIVE, "r|gz") as archive:
        for member in archive:
            name = member.name.removeprefix("./")
            if member.isfile() and wanted(name) and (file := archive.extractfile(member)):
                yield name, file.read()
