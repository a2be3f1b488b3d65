"""Synthesised command words and birdsong."""

import numpy as np
from scipy import signal

from bugfool.datasets.speech_commands import LABELS

_RATE = 16_000
_SEEDS = {"train": 0, "test": 1}
# Voiced sounds have three formants; hissed ones have one band of noise.
_VOICED = {
    "i": (280, 2250, 2900),
    "e": (550, 1800, 2500),
    "a": (730, 1150, 2450),
    "o": (500, 850, 2400),
    "u": (320, 800, 2250),
    "n": (250, 1500, 2600),
    "l": (360, 1100, 2900),
    "r": (400, 1100, 1500),
    "g": (220, 1900, 2200),
}
_HISSED = {"s": 3900, "f": 2200, "t": 3100, "p": 900}
_SPELLINGS = {
    "yes": "ieess",
    "no": "nnoou",
    "up": "aap",
    "down": "taaun",
    "left": "leeft",
    "right": "raait",
    "on": "oonn",
    "off": "ooff",
    "stop": "stoop",
    "go": "goou",
}


def words(split: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """16-bit seconds of speech, and their classes."""
    random = np.random.default_rng(_SEEDS[split])
    classes = np.arange(count) % len(LABELS)
    clips = random.normal(size=(count, _RATE)) * random.uniform(2e-4, 2e-3, (count, 1))
    for clip, index in zip(clips, classes, strict=True):
        if LABELS[index] != "_silence_":
            spelling = _SPELLINGS.get(LABELS[index]) or "".join(random.choice([*_VOICED, *_HISSED], 4))
            word = _spoken(spelling, random)
            start = random.integers(2000, _RATE - len(word) - 2000)
            clip[start : start + len(word)] += word * random.uniform(0.15, 0.5)
    return (clips * 32767).astype(np.int16), classes


def _spoken(spelling: str, random: np.random.Generator) -> np.ndarray:
    length = random.integers(1200, 1800)
    pitch = random.uniform(95, 220)
    tract = random.uniform(0.93, 1.1)
    glide = np.linspace(1.1, 0.9, length * (len(spelling) + 1))
    buzz = signal.sawtooth(np.cumsum(glide) * 2 * np.pi * pitch / _RATE)
    word = np.zeros_like(buzz)
    for place, letter in enumerate(spelling):
        span = slice(place * length, (place + 2) * length)
        source = buzz[span] if letter in _VOICED else random.normal(size=2 * length)
        peaks = _VOICED.get(letter) or (_HISSED[letter],)
        sound = sum(signal.lfilter(*signal.iirpeak(tract * peak, 7, _RATE), source) for peak in peaks)
        word[span] += sound / np.std(sound) * (1 if letter in _VOICED else 0.4) * np.hanning(2 * length)
    return word / np.abs(word).max()


def birdsong(count: int) -> np.ndarray:
    """Recordings of two seconds, each with one phrase of repeated, sweeping calls."""
    random = np.random.default_rng(0)
    recordings = random.normal(size=(count, 2 * _RATE)) * 4e-2
    for recording in recordings:
        along = np.linspace(0, 1, random.integers(700, 2400))
        low, high = random.uniform(0.7, 1.3, 2) * np.exp(random.uniform(np.log(400), np.log(2000)))
        trill = random.uniform(0, 0.2) * low * np.sin(2 * np.pi * random.uniform(1, 6) * along)
        phase = np.cumsum(low + (high - low) * along + trill) * 2 * np.pi / _RATE
        note = sum(np.sin(k * phase) * random.uniform(0.1, 0.5) for k in (1, 2, 3)) * np.hanning(len(along))
        for start in range(8_000, 23_000, len(note) + random.integers(100, 900)):
            recording[start : start + len(note)] += note * random.uniform(0.3, 0.6)
    return recordings.astype(np.float32)
