"""Files as people really save them give the same result as clean ones."""

import os
import resource
import sys

import cv2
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
from bugfool.classifiers.label_files import read_labels
from bugfool.classifiers.labels import find_class
from bugfool.core.framing import Framing
from bugfool.core.pictures import PICTURE_SUFFIXES, fitted
from bugfool.core.sound import SOUND_SUFFIXES, read_sound, to_int16, write_sound
from bugfool.generators.songs import Recordings
from bugfool.transforms.photo import Photo
from bugfool.verification.changes import sound_changes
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


def levels(picture, white, kind=np.uint16):
    """Saves the picture with this level for white. Pillow cannot write 16-bit colour."""
    values = (np.asarray(picture, float) * white / 255).round().astype(kind)
    return lambda path: cv2.imwrite(str(path), values[..., ::-1] if values.ndim == 3 else values)


PICTURES = {
    "exif.jpg": (turned_by_exif, CLEAN),
    "grey.png": (GREY.save, GREY),
    "palette.png": (CLEAN.quantize(8).save, CLEAN),
    "rgba.png": (CLEAN.convert("RGBA").save, CLEAN),
    "transparent.png": (Image.new("LA", (9, 9)).save, Image.new("L", (9, 9), 255)),
    "cmyk.jpg": (lambda path: CLEAN.convert("CMYK").save(path, quality=98), CLEAN),
    "16 bits.png": (Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257).save, GREY),
    "lossy.webp": (lambda path: CLEAN.save(path, quality=98), CLEAN),
    "IMG_1.HEIC": (lambda path: CLEAN.save(path, quality=98, chroma=444), CLEAN),
    "saved.jfif": (lambda path: CLEAN.save(path, quality=98, subsampling=0), CLEAN),
    "targa.tga": (CLEAN.save, CLEAN),
    "16-bit colour.png": (levels(CLEAN, 65535), CLEAN),
    "16-bit colour.tif": (levels(CLEAN, 65535), CLEAN),
    "16 bits in 32.tif": (levels(GREY, 65535, np.int32), GREY),
    "Café été.PNG": (CLEAN.save, CLEAN),
}


@pytest.mark.parametrize("name", PICTURES)
def test_pictures(name, tmp_path):
    save, expected = PICTURES[name]
    save(tmp_path / name)
    ours = fitted(as_image(tmp_path / name), 32, 32).permute(1, 2, 0).numpy()
    assert np.abs(ours - np.asarray(expected.convert("RGB").resize((32, 32)), float)).mean() < 2
    assert (tmp_path / name).suffix.lower() in PICTURE_SUFFIXES


def test_other_files_are_not_taken_for_pictures():
    assert PICTURE_SUFFIXES.isdisjoint({".pdf", ".h5", ".mpg", ".ps", ".txt", ".json"})


@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("picture", [GREY, CLEAN], ids=["grey", "colour"])
@pytest.mark.parametrize("bits", [8, 12, 14])
def test_fewer_bits_stored_in_16_are_refused(suffix, picture, bits, tmp_path):
    levels(picture, 2**bits - 1)(tmp_path / f"scan.{suffix}")
    with pytest.raises(InputError, match=f"only {bits} of its 16 bits"):
        as_image(tmp_path / f"scan.{suffix}")


@pytest.mark.parametrize("white", [2**20, -1000])
def test_levels_outside_16_bits_are_refused(white, tmp_path):
    levels(GREY, white, np.int32)(tmp_path / "scan.tif")
    with pytest.raises(InputError, match="no fixed white level"):
        as_image(tmp_path / "scan.tif")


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
    squashed, cropped = (Photo(CLEAN.copy, CLEAN.size, f, (8, 8)) for f in (Framing(), Framing(0.5, False)))
    assert as_mask(mask, squashed).tolist() == [[False] * 4 + [True] * 4] * 8
    mask.paste("white", (40, 0, 96, 64))  # the crop shows columns 32 to 64
    assert as_mask(mask, cropped).tolist() == [[False] * 2 + [True] * 6] * 8
    with pytest.raises(InputError, match="the mask is 64 x 96"):
        as_mask(mask.rotate(90, expand=True), squashed)


EAR = bugfool.SoundClassifier(ToyEar())


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "channels"),
    [
        ("stereo.wav", 16000, "PCM_16", 2),
        ("8k.wav", 8000, "PCM_16", 1),
        ("24 bits.WAV", 48000, "PCM_24", 1),
        ("float.wav", 44100, "FLOAT", 1),
        ("odd.wav", 44101, "PCM_16", 1),
        ("a.flac", 22050, "PCM_16", 1),
        ("a.mp3", 44100, "MPEG_LAYER_III", 2),
    ],
)
def test_sounds(name, rate, subtype, channels, tmp_path):
    soundfile.write(tmp_path / name, np.stack([hum(rate)] * channels, axis=1), rate, subtype)
    assert np.abs(as_clip(tmp_path / name, EAR).numpy() / 32768 - hum()).mean() < 0.01


def test_channels_that_cancel_are_refused_and_others_are_mixed(tmp_path):
    for second in (hum() * 0, np.random.default_rng(0).uniform(-0.3, 0.3, 16000)):
        soundfile.write(tmp_path / "two.wav", np.stack([hum(), second], axis=1), 16000)
        assert np.abs(as_clip(tmp_path / "two.wav", EAR).numpy() / 32768 - (hum() + second) / 2).max() < 1e-3
    soundfile.write(tmp_path / "two.wav", np.stack([hum(), -0.9 * hum()], axis=1) + 0.2, 16000)
    with pytest.raises(InputError, match="cancel"):
        as_clip(tmp_path / "two.wav", EAR)


def test_songs_and_defences_work_at_an_odd_rate():
    songs = Recordings(to_int16(torch.tensor(hum()).expand(2, -1)), 44101).draw(3, 22050)
    assert torch.fft.rfft(songs).abs().argmax(dim=1).tolist() == [150] * 3  # 300 Hz, in steps of 2
    sound = to_int16(torch.tensor(hum(44101)))
    assert (sound_changes(44101)["half rate and back"](sound) - sound).abs().float().mean() < 30


def test_a_voice_memo_is_told_what_to_become(tmp_path):
    (memo := tmp_path / "memo.m4a").write_bytes(b"\0\0\0\x1cftypM4A " + bytes(500))
    with pytest.raises(InputError, match="convert it to WAV"):
        as_clip(memo, EAR)
    assert memo.suffix in SOUND_SUFFIXES


@pytest.mark.parametrize("room", [10, 5000])
def test_no_room_for_a_sound_is_an_os_error(room, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
            write_sound(tmp_path / "full.wav", to_int16(torch.tensor(hum())))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
def test_names_that_are_not_utf8(tmp_path):
    name, sound = tmp_path / os.fsdecode(b"caf\xe9"), to_int16(torch.tensor(hum()))
    write_sound(path := name.with_suffix(".wav"), sound)
    assert torch.equal(read_sound(path), sound) and torch.equal(as_clip(path, EAR), sound)
    for suffix in (".png", ".tif", ".heic"):
        CLEAN.save(tmp_path / f"plain{suffix}")
        assert as_image((tmp_path / f"plain{suffix}").rename(name.with_suffix(suffix))).size == CLEAN.size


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
