"""Speech Commands v0.02 (Warden 2018), read as a stream: nothing is unpacked."""

import io
import tarfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from bugfool.datasets.source import Remote, Source

_ARCHIVE = "speech_commands_v0.02.tar.gz"
_URL = f"http://download.tensorflow.org/data/{_ARCHIVE}"
_CHECKSUM = "sha256:af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58"
SOURCE = Source("speech_commands", (Remote(_ARCHIVE, _URL, _CHECKSUM),))
LABELS = ["_silence_", "_unknown_", "yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]
_SAMPLES = 16_000
_NOISE = "_background_noise_"
_MOST_PER_CLASS = 4000  # "_unknown_" alone would be 2 GB


def read_split(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """The 'train', 'test' or 'all' clips, as 16-bit seconds in name order, and their classes."""
    words, lists = [], {}
    for name, read in _members(folder):
        if name.endswith("_list.txt"):
            lists[name] = set(read().decode().split())
        elif name.endswith(".wav") and not name.startswith(_NOISE):
            words.append(name)
    testing, held_out = lists["testing_list.txt"], set().union(*lists.values())
    splits = {"train": set(words) - held_out, "test": set(words) & testing, "all": words}
    wanted = _drawn_evenly(splits[split])

    clips = {}
    for name, read in _members(folder):
        if name in wanted:
            samples = _samples(read())[:_SAMPLES]
            clips[name] = np.pad(samples, (0, _SAMPLES - len(samples)))
    # By speaker first, so that any first few clips hold several words.
    names = sorted(clips, key=lambda name: name.split("/")[::-1])
    return np.stack([clips.pop(name) for name in names]), np.array([_class_of(name) for name in names])


def read_noise(folder: Path) -> np.ndarray:
    """The background recordings, cut into 16-bit seconds."""
    noises = (read for name, read in _members(folder) if name.startswith(_NOISE) and name.endswith(".wav"))
    joined = np.concatenate([_samples(read()) for read in noises])
    return joined[: len(joined) // _SAMPLES * _SAMPLES].reshape(-1, _SAMPLES)


def _drawn_evenly(names: Iterable[str]) -> set[str]:
    """Up to the limit for each class, from its words in turn. The archive holds one word after another."""
    turns: Counter[str] = Counter()
    queues: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)
    for name in sorted(names, key=lambda name: (zlib.crc32(name.encode()), name)):  # mixes the speakers
        word = name.split("/")[0]
        turns[word] += 1
        queues[_class_of(name)].append((turns[word], name))
    return {name for queue in queues.values() for _, name in sorted(queue)[:_MOST_PER_CLASS]}


def _class_of(name: str) -> int:
    word = name.split("/")[0]
    return LABELS.index(word if word in LABELS else "_unknown_")


def _samples(content: bytes) -> np.ndarray:
    return soundfile.read(io.BytesIO(content), dtype="int16")[0]


def _members(folder: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Each file's name, and a way to read it before the next one comes."""
    with tarfile.open(folder / _ARCHIVE, "r|gz") as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name.removeprefix("./"), file.read
