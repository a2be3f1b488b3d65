"""Files as people really save them give the same result as clean ones."""

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import bugfool
from bugfool import InputError
from bugfool.api.inputs import as_clip, as_image, as_mask
from bugfool.classifiers.labels import find_class, read_labels
from bugfool.core.pictures import fitted
from tests.toys import LABELS, ToyEar, hum

COLOURS = np.array(
    [[[200, 30, 30], [30, 200, 30], [30, 30, 200]], [[90, 90, 90], [250, 250, 20], [0, 0, 0]]], np.uint8
)
CLEAN = Image.fromarray(COLOURS).resize((96, 64), Image.Resampling.NEAREST)
GREY = CLEAN.convert("L")


def turned_by_exif(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    CLEAN.rotate(90, expand=True).save(path, exif=exif, quality=98)


PICTURES = {
    "exif.jpg": (turned_by_exif, CLEAN),
    "grey.png": (GREY.save, GREY),
    "palette.png": (CLEAN.quantize(8).save, CLEAN),
    "rgba.png": (CLEAN.convert("RGBA").save, CLEAN),
    "transparent.png": (Image.new("LA", (9, 9)).save, Image.new("L", (9, 9), 255)),
    "cmyk.jpg": (lambda path: CLEAN.convert("CMYK").save(path, quality=98), CLEAN),
    "16 bits.png": (Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257).save, GREY),
    "lossy.webp": (lambda path: CLEAN.save(path, quality=98), CLEAN),
    "Café été.PNG": (CLEAN.save, CLEAN),
}


@pytest.mark.parametrize("name", PICTURES)
def test_pictures(name, tmp_path):
    save, expected = PICTURES[name]
    save(tmp_path / name)
    ours = fitted(as_image(tmp_path / name), 32, 32).permute(1, 2, 0).numpy()
    assert np.abs(ours - np.asarray(expected.convert("RGB").resize((32, 32)), float)).mean() < 2


def test_a_tensor_is_the_same_picture():
    assert as_image(torch.tensor(np.asarray(CLEAN)).permute(2, 0, 1)[None] / 255).tobytes() == CLEAN.tobytes()


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (torch.rand(3, 8, 8) * 255, "0 to 255"),
        (torch.ones(3, 8, 8, dtype=torch.uint8), "0 to 255"),
        (torch.linspace(-2, 2.6, 192).view(3, 8, 8), "normalised"),
        (torch.rand(8, 8, 3), "channels-last"),
        (torch.full((3, 8, 8), torch.nan), "must lie in"),
        (torch.rand(2, 3, 8, 8), "must be .channels"),
        (np.zeros((8, 8, 3)), "not ndarray"),
    ],
)
def test_tensors_in_another_convention_are_refused(tensor, message):
    with pytest.raises(InputError, match=message):
        as_image(tensor)


def test_a_mask_is_resized_with_its_picture():
    mask = Image.new("RGBA", (96, 64))
    mask.paste("white", (48, 0, 96, 64))
    assert as_mask(mask, CLEAN, 8, 8).tolist() == [[False] * 4 + [True] * 4] * 8
    with pytest.raises(InputError, match="the mask is 64 x 96"):
        as_mask(mask.rotate(90, expand=True), CLEAN, 8, 8)


EAR = bugfool.SoundClassifier(ToyEar())


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "channels"),
    [
        ("stereo.wav", 16000, "PCM_16", 2),
        ("8k.wav", 8000, "PCM_16", 1),
        ("24 bits.WAV", 48000, "PCM_24", 1),
        ("float.wav", 44100, "FLOAT", 1),
        ("a.flac", 22050, "PCM_16", 1),
        ("a.mp3", 44100, "MPEG_LAYER_III", 2),
    ],
)
def test_sounds(name, rate, subtype, channels, tmp_path):
    soundfile.write(tmp_path / name, np.stack([hum(rate)] * channels, axis=1), rate, subtype)
    assert np.abs(as_clip(tmp_path / name, EAR).numpy() / 32768 - hum()).mean() < 0.01


def test_a_short_clip_is_padded_and_a_long_one_is_never_cut(tmp_path):
    soundfile.write(tmp_path / "short.wav", hum(seconds=0.5), 16000)
    clip = as_clip(tmp_path / "short.wav", EAR)
    assert len(clip) == 16000 and clip[7990:8000].any() and not clip[8000:].any()
    soundfile.write(tmp_path / "long.wav", hum(seconds=1.01), 16000)
    with pytest.raises(InputError, match=r"lasts 1\.010 s"):
        as_clip(tmp_path / "long.wav", EAR)


def test_a_float_clip_past_full_scale_is_turned_down(tmp_path):
    soundfile.write(tmp_path / "loud.wav", hum(level=1.5), 16000, "FLOAT")
    assert np.abs(as_clip(tmp_path / "loud.wav", EAR).numpy() / 32768 - hum(level=1)).max() < 0.01


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "aiff"])
@pytest.mark.parametrize("kept", [0, 20, 0.5])
def test_a_truncated_sound_is_refused(tmp_path, suffix, kept):
    soundfile.write(path := tmp_path / f"cut.{suffix}", hum(), 16000)
    content = path.read_bytes()
    path.write_bytes(content[: kept if isinstance(kept, int) else len(content) // 2])
    with pytest.raises(InputError, match=r"cut\."):
        as_clip(path, EAR)


@pytest.mark.parametrize(
    ("wanted", "index"),
    [("TABBY", 1), (" Tabby_Cat ", 1), ("tabby, tabby cat", 1), ("0", 0), (3, 3), ("#2", 2)],
)
def test_labels(wanted, index):
    assert find_class(LABELS, wanted) == index


@pytest.mark.parametrize(
    ("wanted", "message"),
    [("crane", "#2 .crane.; #3"), ("taby", "nearest are: #1"), ("5", "0 to 4"), (-1, "0 to 4")],
)
def test_unknown_or_ambiguous_labels_list_the_candidates(wanted, message):
    with pytest.raises(InputError, match=message):
        find_class(LABELS, wanted)


def test_a_number_that_is_a_name_and_an_index_is_never_off_by_one():
    with pytest.raises(InputError, match="ambiguous"):
        find_class(["1", "2", "3"], "2")
    assert (find_class(["1", "2", "3"], "3"), find_class(["0", "1"], "1")) == (2, 1)


@given(
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.integers(0, 3),
    st.sampled_from(["", " ", "\t"]),
)
def test_a_labels_file_reads_the_same_however_it_was_saved(
    tmp_path_factory, newline, encoding, blanks, padding
):
    path = tmp_path_factory.mktemp("labels") / "labels.txt"
    path.write_bytes((f"{padding}{newline}".join(["émeu", "a, b"]) + newline * blanks).encode(encoding))
    assert read_labels(path) == ["émeu", "a, b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"a\n\nb", "class 1"), ("é\nb".encode("cp1252"), "UTF-8"), ("a\nb".encode("utf-16"), "UTF-8")],
)
def test_a_doubtful_labels_file_is_refused(tmp_path, content, message):
    (tmp_path / "labels.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "labels.txt")
